// Going from one lesion, mark or dispute to the next, and magnifying it.

import { centreOf, sizeMm } from "./camera.js";
import { hang, hungOrder, paneSize, reveal, showPrior } from "./layout.js";
import { awaitsLesions, isSelectedLesion, lesions, otherViews, selectedLesion } from "./lesions.js";
import { hasEarlierExam } from "./prior.js";
import { selectedShape, shapesOf } from "./shapes.js";
import { isSelected, state, update } from "./state.js";

/** The id by which an image's BI-RADS and pathology are selected, in the consensus. */
export const LABELS = "labels";

const MIN_FIELD_MM = 12;
const MIN_LESION_FIELD_MM = 30; // enough to show the tissue round a small cluster

let lastStop = null;

const longestSideMm = ({ sheet, box }) => (sheet.picture ? Math.max(...sizeMm(sheet.picture, box)) : 0);

export const fieldMm = (shape) => Math.max(MIN_FIELD_MM, 1.5 * longestSideMm(shape));

/**
 * What the step key visits after the lesions: in the consensus each difference, settled too, so that a decision does
 * not change the order; then the other clusters.
 * @returns {Shape[]}
 */
export function otherStops() {
  const sightings = lesions().flatMap((lesion) => lesion.sightings);
  const inLesions = new Set(sightings.map(({ sheet, cluster }) => sheet.id + cluster.id));
  const isDifference = (/** @type {Shape} */ { kind, finding }) =>
    kind === LABELS || (finding && finding.state !== "agreed");
  const isCluster = (/** @type {Shape} */ { sheet, id, kind, mark, item, dashed }) =>
    kind === "box" && !inLesions.has(sheet.id + id) && (item || !(mark && (sheet.notCounted || dashed)));
  const labels = state.sheets
    .filter(({ read }) => read?.confirmed.labels.length)
    .map((sheet) => ({ sheet, id: LABELS, kind: LABELS, box: [0, 1e5, 0, 1e5] }));
  const rank = (stop) => (stop.mark ? stop.ring - Math.atan(stop.mark.score) / 4 : isDifference(stop) ? -1 : 1e3);
  const position = ({ sheet, box }) => state.sheets.indexOf(sheet) * 1e6 + box[1];
  return [...state.sheets.flatMap(shapesOf), ...labels]
    .filter((stop) => isDifference(stop) || isCluster(stop))
    .sort((a, b) => rank(a) - rank(b) || position(a) - position(b));
}

const isPresent = (stop) => (stop.sightings ? isSelectedLesion(stop) : isSelected(stop));

const keyOf = (stop) => (stop.sightings ? stop.sightings[0].cluster.id : stop.sheet.id + stop.id);

const awaitsStops = () => !state.failedLoads.size && (awaitsLesions() || state.sheets.some((one) => one.awaitsRead));

/** A step that is asked for too early is taken once the findings have come. */
export function stepFinding(step) {
  state.wantedStep = awaitsStops() ? step : 0;
  if (state.wantedStep) return;
  const stops = [...lesions(), ...otherStops()];
  const round = [state.case.opened, state.mode].join();
  let present = stops.findIndex(isPresent);
  // Drawing a point selects it, which must not send the reader back to the first lesion.
  if (present < 0 && state.selection && lastStop?.round === round) {
    const keys = stops.map(keyOf);
    present = lastStop.visited.map((key) => keys.indexOf(key)).findLast((index) => index >= 0) ?? -1;
  }
  const next = stops.at(present < 0 ? Math.min(step, 0) : (present + step) % stops.length);
  if (!next) return;
  lastStop = { round, visited: stops.slice(0, stops.indexOf(next) + 1).map(keyOf) };
  update({ showMarks: true, showAnnotations: true, pointedAt: null });
  if ("sightings" in next) return showLesion(next);
  reveal(next.sheet);
  if (next.sheet.camera && next.kind !== LABELS) next.sheet.look({ ...next.sheet.camera, centre: centreOf(next.box) });
  update({ selection: { sheet: next.sheet, id: next.id } });
}

/** @param {Lesion} lesion */
const lengthMm = ({ sightings, extent_mm: extentMm }) =>
  Math.max(extentMm ?? 0, ...sightings.map(({ sheet, cluster }) => longestSideMm({ sheet, box: cluster.box })));

/**
 * Its views side by side at one scale. If only one shows it, the breast's other view hangs whole beside that.
 * @param {Lesion} lesion
 */
function showLesion(lesion) {
  const { sightings } = lesion;
  const sheets = sightings.map(({ sheet }) => sheet);
  if (sheets.length === 1) sheets.push(...otherViews(sheets[0]).slice(0, 1));
  const { sheet, cluster } = sightings.find(({ marked }) => marked);
  const layoutBefore = state.layoutBefore ?? state.layout;
  const shown = hungOrder().filter((one) => sheets.includes(one));
  hang(
    shown.map((one) => [one]),
    sheet,
  );
  const zoom = Math.min(...paneSize()) / Math.max(MIN_LESION_FIELD_MM, 1.5 * lengthMm(lesion));
  for (const one of sightings) one.sheet.look({ centre: centreOf(one.cluster.box), zoom });
  update({ selection: { sheet, id: cluster.id, wholeLesion: true }, layoutBefore });
}

/** Back to the hanging that stepping to a lesion took the place of. */
export const leaveLesion = () => state.layoutBefore && hang(state.layoutBefore);

/** Show or hide the earlier exam. A selected lesion is shown now and then, as large as before if it still fits. */
export function togglePrior() {
  if (!hasEarlierExam()) return;
  const lesion = selectedLesion();
  if (state.showPrior || !lesion) return showPrior(!state.showPrior);
  if (!state.selection.wholeLesion || !state.selection.sheet.camera) showLesion(lesion);
  showPrior(true);
  const fitting = Math.min(...paneSize()) / (1.2 * lengthMm(lesion));
  for (const { sheet } of lesion.sightings) {
    if (sheet.camera) sheet.look({ ...sheet.camera, zoom: Math.min(sheet.camera.zoom, fitting) });
  }
}

export function zoomToFinding() {
  const shape = selectedShape();
  if (!shape?.sheet.picture) return;
  reveal(shape.sheet);
  shape.sheet.look({ centre: centreOf(shape.box), zoom: (innerHeight * devicePixelRatio) / 3 / fieldMm(shape) });
}
