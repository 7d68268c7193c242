// The words in a pane's corners, away from the chest wall.

import { actualZoom } from "./camera.js";
import { count, fill, h } from "./dom.js";
import { windowOf } from "./greys.js";
import { rulerText } from "./overlay.js";
import { markedClusters, visibleSources } from "./shapes.js";
import { state } from "./state.js";

export const MARKINGS = { partial: "Partial", clusters: "Clusters", complete: "Complete", normal: "Free" };
const DECLARED = { clusters: "All clusters annotated", complete: "Complete", normal: "Free of calcifications" };

/** "No clusters", "failed" and "not run" must never look alike. */
function detection(sheet, source) {
  const { status, reason } = sheet.result(source);
  const name = visibleSources().length > 1 ? `${state.study.sources.find(({ id }) => id === source).label}: ` : "";
  if (status === "pending") return ["p", `${name}Analysing…`];
  if (status !== "analysed") return ["p.bad", `${name}Not analysed: ${reason}`];
  const clusters = markedClusters(sheet, source).length;
  const hidden = state.showMarks ? "" : " (marks off)";
  return ["p", `${name}${clusters ? count(clusters, "cluster") : "No clusters"} marked${hidden}`];
}

const warnings = (sheet) => [
  ...new Set(
    [sheet.picture, sheet.read?.confirmed, ...visibleSources().map((id) => sheet.result(id))].flatMap(
      (one) => one?.warnings ?? [],
    ),
  ),
];

const rounded = (value, width) => value.toFixed(Math.max(0, 2 - Math.floor(Math.log10(width))));

function display({ sheet, camera }) {
  const { voi, centre, width } = windowOf(sheet);
  return [
    sheet.ruler && ["p.ruler", `Ruler ${rulerText(sheet)}`],
    ["p.zoom", `${Math.round((100 * camera.zoom) / actualZoom(sheet.picture))}%${state.inverted ? " · inverted" : ""}`],
    ["p.window", `${voi.name} · C ${rounded(centre, voi.width)} W ${rounded(width, voi.width)}`],
  ];
}

export function captionPane(pane) {
  const { sheet, element } = pane;
  const { picture, refusal, label } = sheet;
  element.classList.toggle("active", sheet === state.active && state.sheets.length > 1);
  element.classList.toggle("wall-left", Boolean(picture) && !picture.hanging.wall_right);
  pane.captions ??= element.appendChild(h("div"));

  const corners = { "div.corner.top": [["p.label", label]] };
  if (picture) {
    corners["div.corner.top"].push(
      ...visibleSources().map((source) => state.mode === "own" && detection(sheet, source)),
      ["p.good", DECLARED[sheet.verdict.marking]],
      ...warnings(sheet).map((warning) => ["p.bad", warning]),
    );
    corners["div.corner.bottom"] = display(pane);
  } else {
    corners["div.message"] = refusal
      ? [
          ["strong.bad", "Not shown"],
          ["p", refusal],
        ]
      : [["p.quiet", "Loading…"]];
  }
  fill(pane.captions, corners, () =>
    Object.entries(corners).map(([corner, lines]) =>
      h(
        corner,
        lines.map((line) => line?.[1] && h(...line)),
      ),
    ),
  );
}
