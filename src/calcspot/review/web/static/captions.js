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
  if (status === "pending") return ["p", `${name}${state.failedLoads.size ? "Marks not loaded yet" : "Analysing…"}`];
  if (status !== "analysed") return ["p.bad", `${name}Not analysed: ${reason}`];
  const clusters = markedClusters(sheet, source).length;
  const hidden = state.showMarks ? "" : " (marks off)";
  return ["p", `${name}${clusters ? count(clusters, "cluster") : "No clusters"} marked${hidden}`];
}

function arteries(sheet) {
  const [source] = visibleSources(sheet);
  const lengthMm = source && sheet.result(source).artery_length_mm;
  return lengthMm >= 1 && ["p.artery", `Calcified artery: ${lengthMm.toFixed(0)} mm`];
}

function readLines(sheet) {
  if (sheet.awaitsRead) return [["p.bad", sheet.wantedRead.refusal ?? "Annotations not loaded yet"]];
  if (!sheet.read) return [];
  const { withdrawn, locked, findings } = sheet.read.confirmed;
  const disputed = findings.filter((finding) => finding.state === "disputed").length;
  return [
    withdrawn ? ["p.bad", "Your read is withdrawn"] : ["p.good", DECLARED[sheet.declaration.marking]],
    disputed > 0 && ["p.bad", `${count(disputed, "disputed mark")}`],
    locked && state.case.withheld && ["p", "Locked: edits are kept apart"],
    state.mode === "blind" && !locked && ["p", "Not locked yet"],
    !state.showAnnotations && ["p.bad", "Annotations are hidden (O)"],
  ];
}

function warnings(sheet) {
  const sources = [sheet.picture, sheet.read?.confirmed, ...visibleSources(sheet).map((id) => sheet.result(id))];
  return [...new Set(sources.flatMap((one) => one?.warnings ?? []))];
}

const rounded = (value, width) => value.toFixed(Math.max(0, 2 - Math.floor(Math.log10(width))));

function display({ sheet, camera }) {
  const { voi, centre, width } = windowOf(sheet);
  return [
    sheet.ruler && ["p.ruler", `Ruler ${rulerText(sheet)}`],
    ["p.zoom", `${Math.round((100 * camera.zoom) / actualZoom(sheet.picture))}%${state.inverted ? " · inverted" : ""}`],
    ["p.window", `${voi.name} · C ${rounded(centre, width)} W ${rounded(width, width)}`],
  ];
}

export function captionPane(pane) {
  const { sheet, element } = pane;
  const { picture, refusal, label } = sheet;
  element.classList.toggle("active", sheet === state.active && state.sheets.length > 1);
  element.classList.toggle("wall-left", Boolean(picture) && !picture.hanging.wall_right);
  pane.captions ??= element.appendChild(h("div"));

  const exam = sheet.earlierExam && ["p.earlier", `Earlier exam, ${sheet.earlierExam.date}`];
  const corners = { "div.corner.top": [["p.label", label], exam, ["p", sheet.notCounted]] };
  if (picture) {
    corners["div.corner.top"].push(
      ...visibleSources(sheet).map((source) => detection(sheet, source)),
      sheet.earlierExam?.withheld && visibleSources().length > 0 && ["p", "Marks hidden until its case is locked"],
      arteries(sheet),
      ...readLines(sheet),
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
