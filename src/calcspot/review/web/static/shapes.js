// The detectors' marks, the reader's annotations and the consensus, as one kind of thing to draw and pick.
// A shape has a `mark` if a detector made it, an `annotation` if the read shows it, an `item` if that is stored,
// and a `finding` in the consensus.

import { lesions, selectedLesion } from "./lesions.js";
import { state } from "./state.js";

const SOURCE_COLOURS = ["#f5bd4f", "#62c6f2", "#dd94f0", "#f29a76", "#b8c0ff"];
const COLOURS = { accepted: "#5fd39a", agreed: "#5fd39a", disputed: "#ff6b57", rejected: "#7d8590" };
const ARTERY_COLOUR = "#f08ca0";

export const colourOf = (source) => SOURCE_COLOURS[state.study.sources.findIndex(({ id }) => id === source)];

const boxOf = (item) => item.box ?? [item.x, item.y, item.x, item.y];

export const holds = ([x0, y0, x1, y1], [x, y]) => x >= x0 && x <= x1 && y >= y0 && y <= y1;

// A decision is saved under its mark's id, and so finds the mark again in any later run.
export const idOf = (maker, kind, box) => [maker, kind, ...box.map((value) => value.toFixed(1))].join(":");

/** The detectors whose marks may be shown, on the case or on one sheet of it. */
export function visibleSources(sheet) {
  const isShown = ["own", "detector"].includes(state.mode) && !state.case.withheld && !sheet?.earlierExam?.withheld;
  return isShown ? [...state.sources.keys()] : [];
}

/** The clusters that a detector marks at the slider's setting. Null stands for the result's own threshold. */
export function markedClusters(sheet, source) {
  const threshold = state.sources.get(source);
  const isMarked = (cluster) => (threshold === null ? cluster.marked : !cluster.type && cluster.score >= threshold);
  return (sheet.result(source).clusters ?? []).filter(isMarked);
}

function modelShape(sheet, source, kind, mark, more) {
  const { model, model_id: modelId, calcifications } = sheet.result(source);
  const member = (index) => modelShape(sheet, source, "point", calcifications[index], { member: true });
  return {
    sheet,
    kind,
    mark,
    source,
    ring: visibleSources().indexOf(source),
    box: boxOf(mark),
    colour: colourOf(source),
    id: idOf(modelId, kind, boxOf(mark)),
    origin: { model, score: mark.score },
    diameter_mm: mark.diameter_mm,
    members: mark.calcifications?.map(member),
    ...more,
  };
}

const made = new WeakMap();

// Kept between frames, as a breast can hold thousands of marks.
function modelShapes(sheet, source, ring) {
  const [result, key] = [sheet.result(source), [state.sources.get(source), ring].join()];
  if (made.get(result)?.key !== key) made.set(result, { key, shapes: makeModelShapes(sheet, source) });
  return made.get(result).shapes;
}

function makeModelShapes(sheet, source) {
  const clusters = markedClusters(sheet, source).map((cluster) => modelShape(sheet, source, "box", cluster));
  const members = new Map(clusters.flatMap((cluster) => cluster.members).map((member) => [member.mark, member]));
  const others = (sheet.result(source).calcifications ?? []).filter((mark) => !members.has(mark));
  const alone = others.filter((mark) => mark.marked && !mark.marked_as_member);
  // No artery is drawn inside a marked cluster, which it would seem to explain away.
  const isClear = (mark) => !mark.marked && !clusters.some(({ box }) => holds(box, boxOf(mark)));
  const hasArtery = sheet.result(source).artery_length_mm !== 0;
  const arterial = others.filter((mark) => hasArtery && mark.type === "arterial" && isClear(mark));
  return [
    ...clusters,
    ...members.values(),
    ...alone.map((mark) => modelShape(sheet, source, "point", mark)),
    ...arterial.map((mark) => modelShape(sheet, source, "point", mark, { colour: ARTERY_COLOUR, small: true })),
  ];
}

/** The selected lesion's cluster in this view, where it scores below the threshold. */
function unmarkedPartners(sheet) {
  return (selectedLesion()?.sightings ?? [])
    .filter((sighting) => sighting.sheet === sheet && !sighting.marked)
    .map(({ source, cluster }) => modelShape(sheet, source, "box", cluster, { dashed: true }));
}

const readerCount = (confirmed) => Object.keys(confirmed?.opinions ?? {}).length;

const judged = (status) => ({ status, colour: COLOURS[status], dashed: status === "rejected" });

/** What the server says that the read holds, and then the edits that are on their way. */
function annotationsOf({ confirmed, pending, mode }) {
  const shown = new Map(
    confirmed.findings.map((finding) => {
      const { id, mark, state: status } = finding;
      const label = mark.kind === "box" && `${finding.readers.length}/${readerCount(confirmed)}`;
      return [
        id,
        { annotation: mark, item: confirmed.items[id], status, ...(mode === "consensus" && { finding, label }) },
      ];
    }),
  );
  for (const { id, after } of pending.filter((change) => change.id !== "verdict")) {
    const status = after?.rejected ? "rejected" : "accepted";
    if (after) shown.set(id, { ...shown.get(id), annotation: after, item: after, status });
    else shown.delete(id);
  }
  return shown;
}

export function shapesOf(sheet) {
  if (sheet.refusal) return [];
  const proposed = visibleSources(sheet).flatMap((source, ring) => modelShapes(sheet, source, ring));
  const shapes = new Map([...unmarkedPartners(sheet), ...proposed].map((shape) => [shape.id, shape]));
  const { read } = sheet;
  for (const [id, shown] of read ? annotationsOf(read) : []) {
    const { kind, origin } = shown.annotation;
    const look = judged(read.confirmed.withdrawn ? "rejected" : shown.status);
    const small = kind === "point" && Boolean(origin);
    shapes.set(id, {
      origin,
      ...shapes.get(id),
      sheet,
      id,
      kind,
      small,
      box: boxOf(shown.annotation),
      ...look,
      ...shown,
    });
  }
  if (sheet.draft) shapes.set(sheet.draft.id, { ...shapes.get(sheet.draft.id), ...judged("accepted"), ...sheet.draft });
  return [...shapes.values()];
}

export const shownShapes = (sheet) =>
  shapesOf(sheet).filter((shape) => (shape.status ? state.showAnnotations : state.showMarks));

/** What the step key visits: lesions, then other clusters, and in the consensus every difference. */
export function tour() {
  const inLesions = new Set(lesions().flatMap(({ sightings }) => sightings.map(({ sheet, id }) => sheet.id + id)));
  const isStop = ({ sheet, id, kind, mark, item, finding }) =>
    !inLesions.has(sheet.id + id) &&
    !(sheet.notCounted && mark && !item) &&
    (kind === "box" || (finding && finding.state !== "agreed"));
  // Differences come first, settled ones too, so that a decision does not change the order.
  const isDifference = ({ sheet, finding }) => finding?.readers.length < readerCount(sheet.read?.confirmed);
  const rank = (shape) =>
    shape.mark ? shape.ring - Math.atan(shape.mark.score) / 4 : isDifference(shape) ? -1 : Infinity;
  const position = ({ sheet, box }) => state.sheets.indexOf(sheet) * 1e6 + box[1];
  const others = state.sheets
    .flatMap(shapesOf)
    .filter(isStop)
    .sort((a, b) => rank(a) - rank(b) || position(a) - position(b));
  return [...lesions(), ...others];
}

export const isSelected = ({ sheet, id }) => sheet === state.selection?.sheet && id === state.selection.id;

export const selectedShape = () => state.selection && shapesOf(state.selection.sheet).find(isSelected);

/** What a decision applies to: a lesion's marks in each view on screen if it was stepped to, else the one picked. */
export function selectedShapes() {
  const lesion = state.selection?.wholeLesion && selectedLesion();
  if (!lesion) return [selectedShape()].filter(Boolean);
  return lesion.sightings
    .filter(({ sheet, marked }) => marked && state.layout.flat().includes(sheet))
    .flatMap(({ sheet, id }) => shapesOf(sheet).filter((shape) => shape.id === id));
}
