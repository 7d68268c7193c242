// The detectors' marks, the reader's annotations and the consensus, as one kind of thing to draw and pick.
// A shape has a `mark` if a detector made it, an `annotation` if the read shows it, an `item` if that is stored,
// and a `finding` in the consensus.

import { bandOn, selectedLesion, sightingOn } from "./lesions.js";
import { isSelected, state, visibleSources } from "./state.js";

/** @import { Read } from "./read.js" */
/** @import { Sheet } from "./sheet.js" */

const SOURCE_COLOURS = ["#f5bd4f", "#62c6f2", "#dd94f0", "#f29a76", "#b8c0ff"];
const COLOURS = { accepted: "#5fd39a", agreed: "#5fd39a", disputed: "#ff6b57", rejected: "#7d8590" };
const ARTERY_COLOUR = "#f08ca0";

export const colourOf = (source) => SOURCE_COLOURS[state.study.sources.findIndex(({ id }) => id === source)];

/**
 * @param {Mark} mark
 * @returns {Shape}
 */
function modelShape(sheet, source, mark, more = {}) {
  return {
    sheet,
    mark,
    source,
    id: mark.id,
    kind: mark.kind,
    box: mark.box,
    ring: visibleSources().indexOf(source),
    colour: colourOf(source),
    origin: { model: mark.model, score: mark.score },
    members: mark.members?.map((member) => modelShape(sheet, source, member, { member: true })),
    ...more,
  };
}

/** @type {WeakMap<Marks, {ring: number, shapes: Shape[]}>} kept between frames, as a breast can hold thousands */
const made = new WeakMap();

/** @param {Sheet} sheet */
function modelShapes(sheet, source, ring) {
  const result = sheet.result(source);
  if (result.status !== "analysed") return [];
  if (made.get(result)?.ring !== ring) {
    const shapesFor = (marks, more) => marks.map((mark) => modelShape(sheet, source, mark, more));
    const clusters = shapesFor(result.clusters);
    const arterial = shapesFor(result.arterial, { colour: ARTERY_COLOUR, small: true });
    const members = clusters.flatMap((cluster) => cluster.members);
    made.set(result, { ring, shapes: [...clusters, ...members, ...shapesFor(result.calcifications), ...arterial] });
  }
  return made.get(result).shapes;
}

/** The clusters in this view of the selected lesion and of the one pointed at, where they are below the threshold. */
const unmarkedPartners = (sheet) =>
  [sightingOn(sheet), bandOn(sheet)?.partner]
    .filter((sighting) => sighting && !sighting.marked)
    .map(({ cluster }) => modelShape(sheet, visibleSources()[0], cluster, { dashed: true }));

const judged = (status) => ({ status, colour: COLOURS[status], dashed: status === "rejected" });

/**
 * What the server says that the read holds, and then the edits that are on their way.
 * @param {Read} read
 */
function annotationsOf({ confirmed, pending, mode }) {
  /** @type {Map<string, Partial<Shape>>} */
  const said = new Map();
  const readers = Object.keys(confirmed.opinions).length;
  for (const finding of confirmed.findings) {
    const { id, mark, state: status, dispute } = finding;
    const votes = `${Object.keys(finding.readers).length}/${readers}${dispute === "pathology" ? " pathology?" : ""}`;
    const together = mode === "consensus" && { finding, label: mark.kind === "box" ? votes : "" };
    said.set(id, { annotation: mark, item: confirmed.items[id], status, ...together });
  }
  const shown = new Map(said);
  for (const { id, after } of pending.filter((change) => change.id !== "verdict")) {
    const status = after?.rejected ? "rejected" : "accepted";
    if (after) shown.set(id, { ...said.get(id), annotation: after, item: after, status });
    else shown.delete(id);
  }
  return shown;
}

/**
 * @param {Sheet} sheet
 * @returns {Shape[]}
 */
export function shapesOf(sheet) {
  if (sheet.refusal) return [];
  const proposed = visibleSources(sheet).flatMap((source, ring) => modelShapes(sheet, source, ring));
  const shapes = new Map([...unmarkedPartners(sheet), ...proposed].map((shape) => [shape.id, shape]));
  const { read, draft } = sheet;
  for (const [id, shown] of read ? annotationsOf(read) : []) {
    const { kind, origin, x, y, box = [x, y, x, y] } = shown.annotation;
    const look = judged(read.confirmed.withdrawn ? "rejected" : shown.status);
    const small = kind === "point" && Boolean(origin);
    shapes.set(id, { origin, ...shapes.get(id), sheet, id, kind, small, box, ...look, ...shown });
  }
  if (draft) shapes.set(draft.id, { ...shapes.get(draft.id), ...judged("accepted"), ...draft });
  return [...shapes.values()];
}

export const shownShapes = (sheet) =>
  shapesOf(sheet).filter((shape) => (shape.status ? state.showAnnotations : state.showMarks));

export const selectedShape = () => (state.selection ? shapesOf(state.selection.sheet).find(isSelected) : undefined);

/** What a decision applies to: a lesion's marks in each view on screen if it was stepped to, else the one picked. */
export function selectedShapes() {
  const lesion = state.selection?.wholeLesion && selectedLesion();
  if (!lesion) return [selectedShape()].filter(Boolean);
  return lesion.sightings
    .filter(({ sheet, marked }) => marked && state.layout.flat().includes(sheet))
    .flatMap(({ sheet, cluster }) => shapesOf(sheet).filter(({ id }) => id === cluster.id));
}
