// Going from one lesion or mark to the next, and magnifying it.

import { centreOf, sizeMm } from "./camera.js";
import { byId } from "./dom.js";
import { hang, reveal } from "./layout.js";
import { otherViews } from "./lesions.js";
import { isSelected, selectedShape, tour } from "./shapes.js";
import { state, update } from "./state.js";

const MIN_FIELD_MM = 12;
const MIN_LESION_FIELD_MM = 30; // enough to show the tissue round a small cluster

let lastStop = null;

const longestSideMm = ({ sheet, box }) => (sheet.picture ? Math.max(...sizeMm(sheet.picture, box)) : 0);

export const fieldMm = (shape) => Math.max(MIN_FIELD_MM, 1.5 * longestSideMm(shape));

export const isPresentStop = (stop) => (stop.sightings ?? [stop]).some(isSelected);

export function stepFinding(step) {
  const stops = tour();
  const round = [state.case.opened, state.mode].join();
  // Drawing a point selects it, which must not send the reader back to the first lesion.
  const resumed = state.selection && lastStop?.round === round ? lastStop.index : -1;
  const present = stops.some(isPresentStop) ? stops.findIndex(isPresentStop) : resumed;
  const next = stops.at(present < 0 ? Math.min(step, 0) : (present + step) % stops.length);
  if (!next) return;
  lastStop = { round, index: stops.indexOf(next) };
  update({ showMarks: true, showAnnotations: true, pointedAt: null });
  if (next.sightings) return showLesion(next);
  reveal(next.sheet);
  if (next.sheet.camera) next.sheet.look({ ...next.sheet.camera, centre: centreOf(next.box) });
  update({ selection: { sheet: next.sheet, id: next.id } });
}

/** Its views side by side at one scale. If only one shows it, the breast's other view hangs whole beside that. */
function showLesion({ sightings }) {
  const shown = sightings.map(({ sheet, cluster }) => ({ sheet, box: cluster.box }));
  const sheets = shown.map(({ sheet }) => sheet);
  if (sheets.length === 1) sheets.push(...otherViews(sheets[0]).slice(0, 1));
  const order = state.case.pairs.flat().map((position) => state.sheets[position]);
  const layout = order.filter((sheet) => sheets.includes(sheet)).map((sheet) => [sheet]);
  const { sheet, id } = sightings.find(({ marked }) => marked);
  const layoutBefore = state.layoutBefore ?? state.layout;
  hang(layout, sheet);

  const { clientWidth, clientHeight } = byId("panes");
  const field = Math.max(MIN_LESION_FIELD_MM, 1.5 * Math.max(...shown.map(longestSideMm)));
  const zoom = (Math.min(clientWidth / layout.length, clientHeight) * devicePixelRatio) / field;
  for (const one of shown) one.sheet.look({ centre: centreOf(one.box), zoom });
  update({ selection: { sheet, id, wholeLesion: true }, layoutBefore });
}

/** Back to the hanging that stepping to a lesion took the place of. */
export const leaveLesion = () => state.layoutBefore && hang(state.layoutBefore);

export function zoomToFinding() {
  const shape = selectedShape();
  if (!shape?.sheet.picture) return;
  reveal(shape.sheet);
  shape.sheet.look({ centre: centreOf(shape.box), zoom: (innerHeight * devicePixelRatio) / 3 / fieldMm(shape) });
}
