// The words in a pane's corners, away from the chest wall.

import { actualZoom } from "./camera.js";
import { count, fill, h } from "./dom.js";
import { matchedGreys, windowOf } from "./greys.js";
import { changeInWords, whatWasThere } from "./lesion-details.js";
import { selectedLesion, sightingOn } from "./lesions.js";
import { rulerText } from "./overlay.js";
import { showsTwin } from "./prior.js";
import { state, visibleSources } from "./state.js";

/** @import { Sheet } from "./sheet.js" */

export const MARKINGS = { partial: "Partial", clusters: "Clusters", complete: "Complete", normal: "Free" };
const DECLARED = { clusters: "All clusters annotated", complete: "Complete", normal: "Free of calcifications" };

/** "No clusters", "failed" and "not run" must never look alike. */
function detection(sheet, source) {
  const { status, reason, clusters } = sheet.result(source);
  const name = visibleSources().length > 1 ? `${state.study.sources.find(({ id }) => id === source).label}: ` : "";
  if (status === "pending") return ["p", `${name}${state.failedLoads.size ? "Marks not loaded yet" : "Analysing…"}`];
  if (status !== "analysed") return ["p.bad", `${name}Not analysed: ${reason}`];
  const hidden = state.showMarks ? "" : " (marks off)";
  return ["p", `${name}${clusters.length ? count(clusters.length, "cluster") : "No clusters"} marked${hidden}`];
}

function arteries(sheet) {
  const [source] = visibleSources(sheet);
  const lengthMm = source && sheet.result(source).artery_length_mm;
  return lengthMm >= 1 && ["p.artery", `Calcified artery: ${lengthMm.toFixed(0)} mm`];
}

/** @param {Sheet} sheet */
function readLines(sheet) {
  if (sheet.awaitsRead) return [["p.bad", sheet.wantedRead.refusal ?? "Annotations not loaded yet"]];
  if (!sheet.read) return [];
  const { withdrawn, locked, disputes } = sheet.read.confirmed;
  return [
    withdrawn ? ["p.bad", "Your read is withdrawn"] : ["p.good", DECLARED[sheet.declaration.marking]],
    disputes && ["p.bad", `Disputed: ${disputes}`],
    locked && state.case.withheld && ["p", "Locked: edits are kept apart"],
    state.mode === "blind" && !locked && ["p", "Not locked yet"],
    !state.showAnnotations && ["p.bad", "Annotations are hidden (O)"],
  ];
}

/**
 * Whenever two exams are on screen, each picture names its own.
 * @param {Sheet} sheet
 */
function examLines(sheet) {
  const { earlierExam, twin } = sheet;
  if (!state.showPrior && !state.flicker) return [];
  const lesion = selectedLesion();
  if (earlierExam) {
    const earlier = sightingOn(twin)?.earlier;
    return [
      ["p.earlier", `Earlier exam, ${earlierExam.date}`],
      earlier?.image === sheet.id && ["p.change", `At the place of lesion ${lesion.number}: ${whatWasThere(earlier)}`],
    ];
  }
  const isTwin = showsTwin(sheet);
  return [
    isTwin ? ["p.earlier", `Earlier exam, ${twin.earlierExam.date}`] : ["p.present", `This exam, ${state.case.date}`],
    sightingOn(sheet) && ["p.change", `Lesion ${lesion.number}: ${changeInWords(lesion)}`],
    !twin && ["p", "The earlier exam has no such view"],
    state.flicker &&
      twin && [
        "p",
        twin.refusal
          ? `The earlier view is not shown: ${twin.refusal}`
          : `Flicker: the marks are those of ${state.case.date}`,
      ],
    sheet.isAligning ? ["p", "Aligning the exams…"] : ["p.bad", sheet.alignment?.doubt],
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
    matchedGreys(sheet) && ["p", "Greys matched to the later exam"],
    ["p.window", `${voi.name} · C ${rounded(centre, width)} W ${rounded(width, width)}`],
  ];
}

/** @param {import("./pane.js").Pane} pane */
export function captionPane(pane) {
  const { sheet, element } = pane;
  const { picture, refusal, label } = sheet;
  element.classList.toggle("active", sheet === state.active && state.sheets.length > 1);
  element.classList.toggle("wall-left", Boolean(picture) && !picture.hanging.wall_right);
  pane.captions ??= element.appendChild(h("div"));

  /** @type {Record<string, any[]>} lines, each a selector and its text */
  const corners = { "div.corner.top": [["p.label", label], ...examLines(sheet), ["p", sheet.notCounted]] };
  if (picture) {
    // What is said of this exam must never stand under the other's date.
    if (!(state.flicker && sheet.twin && !sheet.earlierExam))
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
        lines.map((line) => line?.[1] && h(line[0], line[1])),
      ),
    ),
  );
}
