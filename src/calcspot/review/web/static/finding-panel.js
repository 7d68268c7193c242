// The selected lesion or mark, with its measurements.

import { get } from "./api.js";
import { centreOf, sizeMm } from "./camera.js";
import { consensusSummary, labelDetails, opinionsOn } from "./consensus-panel.js";
import { ask } from "./dialog.js";
import { byId, count, definitions, fill, h, menu, toggle, write } from "./dom.js";
import { accept, amend, reject, remove } from "./editing.js";
import { changeInWords, lesionDetails } from "./lesion-details.js";
import { lesions, selectedLesion, studySummary } from "./lesions.js";
import { Pane } from "./pane.js";
import { selectedShape, selectedShapes } from "./shapes.js";
import { isSelected, state, visibleSources, warn } from "./state.js";
import { fieldMm, LABELS, otherStops } from "./stepping.js";

export const PATHOLOGIES = [
  [null, "Pathology –"],
  ["benign", "Benign"],
  ["malignant", "Malignant"],
];

/** @type {Pane | null} */
let inset = null;
let insetShows = "";

export async function showFiltered() {
  const shape = selectedShape();
  const source = shape?.source ?? visibleSources()[0];
  if (!shape?.sheet.picture || !source)
    return warn("Select a mark first. Filtered images need the marks to be on show.");
  const gallery = h("div.filtered", h("p.quiet", "Filtering the image…"));
  const { label } = state.study.sources.find(({ id }) => id === source);
  ask(`Behind the mark in ${shape.sheet.fullLabel}: ${label}, ${fieldMm(shape).toFixed(0)} mm across`, gallery);
  const figure = ({ name, png, range }) =>
    h("figure", h("img", { src: png, alt: name }), h("figcaption", name, h("p.quiet", range)));
  const query = { ...centreOf(shape.box), side_mm: fieldMm(shape) };
  const figures = await get(`images/${shape.sheet.id}/filtered/${source}`, query, { limitMs: 0 }).then(
    (images) => images.map(figure),
    (error) => [h("p.bad", error.message)],
  );
  gallery.replaceChildren(...figures);
}

export function drawInset(shape) {
  const wanted = shape?.sheet.picture ? shape : null;
  byId("inset").hidden = !wanted;
  if (inset?.sheet !== wanted?.sheet) {
    inset?.close();
    inset = wanted && new Pane(wanted.sheet, {});
    byId("inset").replaceChildren(inset?.element ?? "");
  }
  if (!inset) return;
  // The view holds still while a mark in it is picked or dragged.
  if (insetShows !== shape.id && !(inset.pointer && shape.kind === "point")) {
    inset.holder.camera = { centre: centreOf(shape.box), zoom: Math.min(...inset.size) / fieldMm(shape) };
  }
  insetShows = shape.id;
  inset.draw();
}

/** @param {Shape} shape */
function measurements(shape) {
  const { sheet, kind, box, mark, origin } = shape;
  const made = mark?.measurements;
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
    ...opinionsOn(shape),
  ];
}

/** Buttons for the selected marks, which are those of one lesion or a single one. */
function decisions(shapes) {
  const disabled = !["own", "consensus"].includes(state.mode) || shapes.some(({ sheet }) => sheet.earlierExam);
  const all = (...wanted) => shapes.every(({ status }) => wanted.includes(status));
  const isJudged = shapes.some(({ item, finding }) => !item || item.origin || item.rejected || finding);
  const pathologies = new Set(shapes.map(({ annotation }) => annotation?.pathology ?? null));
  const pathology = pathologies.size === 1 ? [...pathologies][0] : null;
  const options = state.mode === "consensus" ? [...PATHOLOGIES, ["unknown", "Cannot be told"]] : PATHOLOGIES;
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
      (all("accepted", "agreed") || shapes[0].finding?.dispute === "pathology") &&
      menu("Cluster’s pathology", options, pathology, setPathology, disabled),
  ];
}

function summary() {
  if (state.mode === "consensus") return consensusSummary();
  const [found, others, study] = [lesions().length, otherStops().length, studySummary()];
  if (visibleSources().length && !study) return "Analysing…";
  const counts = [found && count(found, "lesion"), others && count(others, found ? "other cluster" : "cluster")];
  if (found || others) return `${counts.filter(Boolean).join(" and ")}. Press Space to step through.`;
  if (!visibleSources().length) return "Press P for a calcification, or B for a cluster’s box.";
  const counted = state.sheets.filter(({ notCounted }) => !notCounted);
  const isAnalysed = (sheet) =>
    !sheet.refusal && visibleSources().every((id) => sheet.result(id).status === "analysed");
  const whole = study.status === "analysed" && counted.every(isAnalysed);
  return whole ? `${state.study.nothing_marked}.` : "Not every image was analysed.";
}

/** @param {Lesion} [lesion] */
function title(lesion) {
  if (lesion) return `Lesion ${lesion.number} of ${studySummary().lesions.length}`;
  const stops = otherStops();
  const shape = selectedShape() ?? stops.find(isSelected);
  if (!shape) return "Findings";
  const number = stops.findIndex(isSelected) + 1;
  const noun = { point: "Calcification", box: "Cluster", [LABELS]: "Assessment" }[shape.kind];
  return `${noun}${number ? ` ${number} of ${stops.length}` : ""} · ${shape.sheet.fullLabel}`;
}

export function drawFindingPanel() {
  const [shape, shapes, { selection }] = [selectedShape(), selectedShapes(), state];
  const lesion = shape && selectedLesion();
  write("finding-title", title(lesion));
  byId("finding-title").classList.toggle("warning", Boolean(shape?.sheet.earlierExam));
  drawInset(selection?.wholeLesion ? null : shape);
  fill(byId("gaps"), studySummary()?.gaps ?? [], (gaps) => gaps.map((gap) => h("p.bad", gap)));
  const read = selection?.id === LABELS ? selection.sheet.read?.confirmed : null;
  if (read?.labels.length) {
    return fill(byId("finding"), [state.case.opened, selection.sheet.id, read.revision], () =>
      labelDetails(selection.sheet),
    );
  }
  if (!shape) return fill(byId("finding"), summary(), (text) => h("p.quiet", text));
  const judged = shapes.map(({ sheet, id, status, annotation }) => [sheet.id, id, status, annotation]);
  const told = lesion && [
    lesion.sentence,
    lesion.number,
    lesion.sightings.map(({ marked }) => marked),
    changeInWords(lesion),
  ];
  fill(byId("finding"), [measurements(shape), told, judged, state.mode, visibleSources()], () => [
    lesion ? lesionDetails(lesion) : definitions(measurements(shape)),
    shapes.length > 0 && decisions(shapes),
  ]);
}
