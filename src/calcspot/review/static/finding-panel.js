// The selected mark, magnified, with its measurements.

import { get } from "./api.js";
import { centreOf, sizeMm } from "./camera.js";
import { ask } from "./dialog.js";
import { byId, count, definitions, fill, h, menu, toggle } from "./dom.js";
import { amend, judge, remove } from "./editing.js";
import { reveal } from "./layout.js";
import { Pane } from "./pane.js";
import { isSelected, selectedShape, tour, visibleSources } from "./shapes.js";
import { state, update, warn } from "./state.js";

const MIN_FIELD_MM = 12;
export const PATHOLOGIES = [
  [null, "Pathology –"],
  ["benign", "Benign"],
  ["malignant", "Malignant"],
];

let inset = null;

const fieldMm = ({ sheet, box }) => Math.max(MIN_FIELD_MM, 1.5 * Math.max(...sizeMm(sheet.picture, box)));

export function stepFinding(step) {
  const stops = tour();
  const present = stops.findIndex(isSelected);
  const next = stops.at(present < 0 ? Math.min(step, 0) : (present + step) % stops.length);
  if (!next) return;
  reveal(next.sheet);
  if (next.sheet.camera) next.sheet.camera = { ...next.sheet.camera, centre: centreOf(next.box) };
  update({ selection: { sheet: next.sheet, id: next.id }, showMarks: true });
}

export function zoomToFinding() {
  const shape = selectedShape();
  if (!shape?.sheet.picture) return;
  reveal(shape.sheet);
  shape.sheet.camera = { centre: centreOf(shape.box), zoom: (innerHeight * devicePixelRatio) / 3 / fieldMm(shape) };
}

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
  const figures = await get(`images/${shape.sheet.id}/filtered/${source}`, query).then(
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

function measurements({ sheet, kind, box, mark, item, finding, origin = item?.origin }) {
  const made = mark?.measurements;
  const everybody = Object.keys(sheet.read?.confirmed.consensus?.verdicts ?? {});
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
    made && ["Looks", `${made.morphology}, ${made.distribution}`],
    ["Diameter", mark?.diameter_mm && `${mark.diameter_mm.toFixed(2)} mm`],
    ["Pixel", kind === "point" && `x ${box[0]}, y ${box[1]}`],
    finding && ["Marked by", finding.readers.join(", ") || "the consensus alone"],
    finding && ["Not by", everybody.filter((name) => !finding.readers.includes(name)).join(", ")],
  ];
}

function details(shape) {
  const { kind, status, item } = shape;
  const disabled = state.mode === "blind";
  const isJudged = !item || item.origin || item.rejected || shape.finding;
  const pathology = (item ?? shape.finding?.mark)?.pathology ?? null;
  return [
    definitions(measurements(shape)),
    h(
      "p.row",
      isJudged &&
        h(
          "span.group",
          toggle("Accept", status === "accepted", () => judge(false), { disabled, title: "A" }),
          toggle("Reject", status === "rejected", () => judge(true), { disabled, title: "R" }),
        ),
      item && h("button", { onclick: remove, disabled, title: "Delete" }, "Delete"),
      h("span.spacer"),
      !state.case.withheld && h("button", { onclick: showFiltered, title: "F" }, "Filtered images"),
    ),
    kind === "box" &&
      (status === "accepted" || status === "agreed") &&
      menu(
        "Cluster’s pathology",
        PATHOLOGIES,
        pathology,
        (chosen) => amend(selectedShape(), { pathology: chosen }),
        disabled,
      ),
  ];
}

function summary(stops) {
  if (state.mode === "consensus") {
    const states = state.sheets.flatMap(({ read }) => read?.confirmed.consensus.findings ?? []).map((one) => one.state);
    const among = (...wanted) => states.filter((one) => wanted.includes(one)).length;
    return `${among("agreed")} agreed, ${among("disputed")} disputed, ${among("accepted", "rejected")} settled.`;
  }
  if (stops.length) return `${count(stops.length, "cluster")}. Press Space to step through them.`;
  const results = state.sheets
    .filter(({ refusal }) => !refusal)
    .flatMap((sheet) => visibleSources().map((id) => sheet.result(id)));
  if (state.mode !== "own" || !results.length) return "Press P for a calcification, or B for a cluster’s box.";
  if (results.some(({ status }) => status === "pending")) return "Analysing…";
  const whole = results.every(({ status }) => status === "analysed") && state.sheets.every(({ refusal }) => !refusal);
  return whole ? `${state.study.nothing_marked}.` : "Not every image was analysed.";
}

export function drawFindingPanel() {
  const [shape, stops] = [selectedShape(), tour()];
  const noun = shape?.kind === "point" ? "Calcification" : "Cluster";
  const number = stops.findIndex(isSelected) + 1;
  const title = shape ? `${noun}${number ? ` ${number} of ${stops.length}` : ""} · ${shape.sheet.label}` : "Findings";
  fill(byId("finding-title"), title, () => title);
  drawInset(shape);
  if (shape)
    fill(byId("finding"), [measurements(shape), shape.status, shape.item, state.mode, state.case.withheld], () =>
      details(shape),
    );
  else fill(byId("finding"), summary(stops), (text) => h("p.quiet", text));
}
