// The detectors' marks, the reader's annotations and the consensus, as one kind of thing to draw and pick.
// A shape has a `mark` if a detector made it, an `item` if the read holds it, and a `finding` in the consensus.

import { state } from "./state.js";

const SOURCE_COLOURS = ["#f5bd4f", "#62c6f2", "#dd94f0", "#f29a76", "#b8c0ff"];
const COLOURS = { accepted: "#5fd39a", agreed: "#5fd39a", disputed: "#ff6b57", rejected: "#7d8590" };

export const colourOf = (source) => SOURCE_COLOURS[state.study.sources.findIndex(({ id }) => id === source)];

const boxOf = (item) => item.box ?? [item.x, item.y, item.x, item.y];

// A decision is saved under its mark's id, and so finds the mark again in any later run.
const idOf = (maker, kind, box) => [maker, kind, ...box.map((value) => value.toFixed(1))].join(":");

export const visibleSources = () => (state.case.withheld ? [] : [...state.sources.keys()]);

/** The clusters that a detector marks at the slider's setting. Null stands for its own operating point. */
export function markedClusters(sheet, source) {
  const threshold = state.sources.get(source);
  const isMarked = (cluster) => (threshold === null ? cluster.marked : !cluster.type && cluster.score >= threshold);
  return (sheet.result(source).clusters ?? []).filter(isMarked);
}

const made = new WeakMap();

// Kept between frames, as a breast can hold thousands of marks.
function modelShapes(sheet, source, ring) {
  const [result, key] = [sheet.result(source), [state.sources.get(source), ring].join()];
  if (made.get(result)?.key !== key) made.set(result, { key, shapes: makeModelShapes(sheet, source, ring) });
  return made.get(result).shapes;
}

function makeModelShapes(sheet, source, ring) {
  const { calcifications = [], model, model_id: modelId } = sheet.result(source);
  const shape = (kind, mark, more) => ({
    sheet,
    kind,
    mark,
    source,
    ring,
    box: boxOf(mark),
    colour: colourOf(source),
    id: idOf(modelId, kind, boxOf(mark)),
    origin: { model, score: mark.score },
    ...more,
  });
  const speck = (mark, member) => shape("point", mark, { member, diameter_mm: mark.diameter_mm });
  const clusters = markedClusters(sheet, source).map((cluster) =>
    shape("box", cluster, { members: cluster.calcifications.map((index) => speck(calcifications[index], true)) }),
  );
  const members = new Map(clusters.flatMap((cluster) => cluster.members).map((member) => [member.mark, member]));
  const alone = calcifications.filter((mark) => mark.marked && !members.has(mark)).map((mark) => speck(mark, false));
  return [...clusters, ...members.values(), ...alone];
}

const judged = (status) => ({ status, colour: COLOURS[status], dashed: status === "rejected" });

function findingShape(sheet, finding) {
  const { kind } = finding.mark;
  const box = boxOf(finding.mark);
  const id = finding.decision ?? idOf("settled", kind, box);
  const label =
    kind === "box" && `${finding.readers.length}/${Object.keys(sheet.read.confirmed.consensus.verdicts).length}`;
  return { sheet, id, kind, box, finding, label, ...judged(finding.state) };
}

function shapesOf(sheet) {
  if (sheet.refusal) return [];
  const { items = {}, confirmed } = sheet.read ?? {};
  const proposed = confirmed?.consensus
    ? confirmed.consensus.findings
        .filter(({ decision }) => !decision || items[decision])
        .map((one) => findingShape(sheet, one))
    : visibleSources().flatMap((source, ring) => (state.mode === "own" ? modelShapes(sheet, source, ring) : []));
  const shapes = new Map(proposed.map((shape) => [shape.id, shape]));
  for (const [id, item] of Object.entries(items)) {
    if (item.kind === "verdict") continue;
    const status = item.rejected ? "rejected" : "accepted";
    shapes.set(id, { ...shapes.get(id), sheet, id, item, kind: item.kind, box: boxOf(item), ...judged(status) });
  }
  if (sheet.draft) shapes.set(sheet.draft.id, { ...shapes.get(sheet.draft.id), ...judged("accepted"), ...sheet.draft });
  return [...shapes.values()];
}

export const shownShapes = (sheet) =>
  shapesOf(sheet).filter((shape) => (shape.status ? state.showAnnotations : state.showMarks));

/** What the step key visits: clusters, best score first, and in the consensus every difference. */
export function tour() {
  const isStop = ({ kind, finding }) => kind === "box" || (finding && finding.state !== "agreed");
  const rank = ({ mark, ring }) => (mark ? ring - Math.atan(mark.score) / 4 : Infinity);
  const position = ({ sheet, box }) => state.sheets.indexOf(sheet) * 1e6 + box[1];
  return state.sheets
    .flatMap(shapesOf)
    .filter(isStop)
    .sort((a, b) => rank(a) - rank(b) || position(a) - position(b));
}

export const isSelected = ({ sheet, id }) => sheet === state.selection?.sheet && id === state.selection.id;

export const selectedShape = () => state.selection && shapesOf(state.selection.sheet).find(isSelected);
