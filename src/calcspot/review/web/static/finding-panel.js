// The selected lesion or mark, with its measurements.

import { get } from "./api.js";
import { centreOf, sizeMm } from "./camera.js";
import { ask } from "./dialog.js";
import { byId, count, definitions, fill, h, menu, toggle } from "./dom.js";
import { accept, amend, reject, remove } from "./editing.js";
import { lesionDetails } from "./lesion-details.js";
import { lesions, selectedLesion, studySummary } from "./lesions.js";
import { Pane } from "./pane.js";
import { selectedShape, selectedShapes, tour, visibleSources } from "./shapes.js";
import { state, warn } from "./state.js";
import { fieldMm, isPresentStop } from "./stepping.js";

export const PATHOLOGIES = [
  [null, "Pathology –"],
  ["benign", "Benign"],
  ["malignant", "Malignant"],
];

let inset = null;

export async function showFiltered() {
  const shape = selectedShape();
  const source = shape?.source ?? visibleSources()[0];
  if (!shape?.sheet.picture || !source)
    return warn("Select a mark first. Filtered images need the marks to be on show.");
  const gallery = h("div.filtered", h("p.quiet", "Filtering the image…"));
  const { label } = state.study.sources.find(({ id }) => id === source);
  ask(`Behind the mark: ${label}, ${fieldMm(shape).toFixed(0)} mm across`, gallery);
  const figure = ({ name, png, range }) =>
    h("figure", h("img", { src: png, alt: name }), h("figcaption", name, h("p.quiet", range)));
  const query = { ...centreOf(shape.box), side_mm: fieldMm(shape) };
  const figures = await get(`images/${shape.sheet.id}/filtered/${source}`, query, { limitMs: 0 }).then(
    (images) => images.map(figure),
    (error) => [h("p.bad", error.message)],
  );
  gallery.replaceChildren(...figures);
}

function drawInset(shape) {
  const wanted = shape?.sheet.picture ? shape : null;
  byId("inset").hidden = !wanted;
  if (inset?.sheet !== wanted?.sheet) {
    inset?.close();
    inset = wanted && new Pane(wanted.sheet, {});
    byId("inset").replaceChildren(inset?.element ?? "");
  }
  if (!inset) return;
  // The view holds still while a mark in it is picked or dragged.
  if (inset.shown !== shape.id && !(inset.pointer && shape.kind === "point")) {
    inset.holder.camera = { centre: centreOf(shape.box), zoom: Math.min(...inset.size) / fieldMm(shape) };
  }
  inset.shown = shape.id;
  inset.draw();
}

function measurements({ sheet, kind, box, mark, finding, origin }) {
  const made = mark?.measurements;
  const everybody = Object.keys(sheet.read?.confirmed.opinions ?? {});
  const size =
    sheet.picture &&
    kind === "box" &&
    `${sizeMm(sheet.picture, box)
      .map((mm) => mm.toFixed(1))
      .join(" × ")} mm`;
  return [
    ["Score", origin && `${origin.score.toFixed(2)} by ${origin.model}`],
    made ? ["Extent", `${made.extent_mm} mm`] : ["Box", size],
    made && [
      "Specks",
      `${made.count}, ${made.mean_diameter_mm} mm on average, ${Math.round(made.density_per_cm2)}/cm²`,
    ],
    made && ["Looks", [made.morphology, made.distribution].filter(Boolean).join(", ")],
    ["Type", mark?.type],
    ["Diameter", mark?.diameter_mm && `${mark.diameter_mm.toFixed(2)} mm`],
    ["Pixel", kind === "point" && `x ${box[0]}, y ${box[1]}`],
    finding && ["Marked by", finding.readers.join(", ") || "the consensus alone"],
    finding && ["Not by", everybody.filter((name) => !finding.readers.includes(name)).join(", ")],
  ];
}

/** Buttons for the selected marks, which are those of one lesion or a single one. */
function decisions(shapes) {
  const disabled = !["own", "consensus"].includes(state.mode) || shapes.some(({ sheet }) => sheet.earlierExam);
  const all = (...wanted) => shapes.every(({ status }) => wanted.includes(status));
  const isJudged = shapes.some(({ item, finding }) => !item || item.origin || item.rejected || finding);
  const pathologies = new Set(shapes.map(({ annotation }) => annotation?.pathology ?? null));
  const pathology = pathologies.size === 1 ? [...pathologies][0] : null;
  const setPathology = (chosen) => amend(selectedShapes(), { pathology: chosen });
  return [
    h(
      "p.row",
      isJudged &&
        h(
          "span.group",
          toggle("Accept", all("accepted"), accept, { disabled, title: "A" }),
          toggle("Reject", all("rejected"), reject, { disabled, title: "R" }),
        ),
      shapes.some(({ item }) => item) && h("button", { onclick: remove, disabled, title: "Delete" }, "Delete"),
      h("span.spacer"),
      visibleSources().length > 0 && h("button", { onclick: showFiltered, title: "F" }, "Filtered images"),
    ),
    shapes.length > 1 && h("p.quiet.small", "A decision holds for both views. Click a mark to judge it alone."),
    shapes[0].kind === "box" &&
      all("accepted", "agreed") &&
      menu("Cluster’s pathology", PATHOLOGIES, pathology, setPathology, disabled),
  ];
}

function consensusSummary() {
  if (state.sheets.some(({ awaitsRead }) => awaitsRead)) return "Loading the reads…";
  const states = state.sheets.flatMap(({ read }) => read?.confirmed.findings ?? []).map((one) => one.state);
  const among = (...wanted) => states.filter((one) => wanted.includes(one)).length;
  return `${among("agreed")} agreed, ${among("disputed")} disputed, ${among("accepted", "rejected")} settled.`;
}

function summary(stops) {
  if (state.mode === "consensus") return consensusSummary();
  const [found, study] = [lesions().length, studySummary()];
  const others = stops.length - found;
  const counts = [found && count(found, "lesion"), others && count(others, found ? "other cluster" : "cluster")];
  if (stops.length) return `${counts.filter(Boolean).join(" and ")}. Press Space to step through.`;
  if (!visibleSources().length) return "Press P for a calcification, or B for a cluster’s box.";
  if (!study) return "Analysing…";
  const counted = state.sheets.filter(({ notCounted }) => !notCounted);
  const isAnalysed = (sheet) =>
    !sheet.refusal && visibleSources().every((id) => sheet.result(id).status === "analysed");
  const whole = study.status === "analysed" && counted.every(isAnalysed);
  return whole ? `${state.study.nothing_marked}.` : "Not every image was analysed.";
}

function title(shape, lesion, stops) {
  if (!shape) return "Findings";
  if (lesion) return `Lesion ${stops.findIndex(isPresentStop) + 1} of ${lesions().length}`;
  const others = stops.slice(lesions().length);
  const number = others.findIndex(isPresentStop) + 1;
  const noun = shape.kind === "point" ? "Calcification" : "Cluster";
  return `${noun}${number ? ` ${number} of ${others.length}` : ""} · ${shape.sheet.label}`;
}

export function drawFindingPanel() {
  const [shape, shapes, stops] = [selectedShape(), selectedShapes(), tour()];
  const lesion = shape && selectedLesion();
  fill(byId("finding-title"), title(shape, lesion, stops), (text) => text);
  drawInset(state.selection?.wholeLesion ? null : shape);
  fill(byId("gaps"), studySummary()?.gaps ?? [], (gaps) => gaps.map((gap) => h("p.bad", gap)));
  if (!shape) return fill(byId("finding"), summary(stops), (text) => h("p.quiet", text));
  const judged = shapes.map(({ id, status, annotation }) => [id, status, annotation]);
  const facts = [measurements(shape), lesion?.sentence, lesion?.sightings.length, judged, state.mode, visibleSources()];
  fill(byId("finding"), facts, () => [
    lesion ? lesionDetails(lesion) : definitions(measurements(shape)),
    shapes.length > 0 && decisions(shapes),
  ]);
}
