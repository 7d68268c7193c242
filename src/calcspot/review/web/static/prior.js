// Reading with the earlier exam: which place of it matches this one, in which greys, and the flicker between the two.

import { LatestAnswer } from "./api.js";
import { centreOf } from "./camera.js";
import { matchGreys } from "./greys.js";
import { awaitsChanges, sightingOn } from "./lesions.js";
import { selectedShape } from "./shapes.js";
import { state, update, warn } from "./state.js";

/** @import { Sheet } from "./sheet.js" */

const FLICKER_MS = 450;
const SAME_PLACE_MM = 10; // the view may move this far before the exams are aligned anew

/** @type {WeakMap<Sheet, LatestAnswer>} */
const registrations = new WeakMap();
let timer = null;

export function hasEarlierExam() {
  if (!state.earlierSheets.length) warn("No earlier exam of this woman is in the folder.");
  return state.earlierSheets.length > 0;
}

export function toggleFlicker() {
  clearInterval(timer);
  if (state.flicker || !hasEarlierExam()) return update({ flicker: null });
  if (!state.layout.flat().some(({ twin }) => twin)) return warn("The earlier exam has none of the views on screen.");
  update({ flicker: "present" });
  timer = setInterval(() => {
    if (state.flicker) update({ flicker: state.flicker === "present" ? "earlier" : "present" });
    else clearInterval(timer);
  }, FLICKER_MS);
}

/**
 * The selected mark, or else the middle of what is on screen.
 * @param {Sheet} sheet
 */
function placeOfInterest(sheet) {
  const shape = selectedShape();
  const box = sightingOn(sheet)?.cluster.box ?? (shape?.sheet === sheet && shape.box);
  if (box) return centreOf(box);
  const { x, y } = sheet.camera?.centre ?? centreOf(sheet.picture.breast);
  const step = SAME_PLACE_MM / sheet.picture.spacing_mm[0];
  const rounded = (value, size) => Math.min(Math.max(Math.round(Math.round(value / step) * step), 0), size);
  return { x: rounded(x, sheet.picture.width), y: rounded(y, sheet.picture.height) };
}

/** The registration near a place: the selected lesion's own if it has one. Null while it is on its way. */
function registrationAt(sheet, place) {
  const earlier = sightingOn(sheet)?.earlier;
  if (earlier?.affine && earlier.image === sheet.twin.id) {
    return { affine: earlier.affine, matches: !earlier.is_estimate };
  }
  if (sightingOn(sheet) && awaitsChanges()) return null;
  if (!registrations.has(sheet)) registrations.set(sheet, new LatestAnswer("the alignment", { limitMs: 0 }));
  const files = sheet.picture.sha256.slice(0, 8) + sheet.twin.picture.sha256.slice(0, 8);
  return registrations.get(sheet).to(`images/${sheet.id}/earlier-place`, { ...place, files });
}

/**
 * Bring a sheet's `alignment` with its twin up to date. Exams are aligned while they flicker or a mark is selected.
 * @param {Sheet} sheet
 */
export function align(sheet) {
  const { twin } = sheet;
  const isWanted = Boolean(
    twin && state.layout.flat().includes(sheet) && (state.flicker || (state.showPrior && state.selection)),
  );
  if (isWanted) twin.load();
  sheet.isAligning = isWanted && !twin.refusal && !sheet.refusal;
  if (!isWanted || !sheet.picture || !twin.picture) {
    sheet.alignment = null;
    return;
  }
  const place = placeOfInterest(sheet);
  const registration = registrationAt(sheet, place);
  sheet.isAligning = !registration;
  const key = JSON.stringify([place, registration]);
  if (!registration || key === sheet.alignment?.key) return;
  if (registration.refusal) {
    sheet.alignment = { key, doubt: `Not aligned: ${registration.refusal}` };
    return;
  }
  const [[a, c, e], [b, d, f]] = registration.affine;
  const affine = new DOMMatrix([a, b, c, d, e, f]);
  const doubt = registration.matches ? "" : "The alignment is only an estimate";
  sheet.alignment = { key, affine, doubt, greys: matchGreys(sheet.picture, twin.picture, place, affine) };
}

/** Whether a sheet's pane shows its twin for now. */
export const showsTwin = (sheet) => state.flicker === "earlier" && Boolean(sheet.alignment?.affine);
