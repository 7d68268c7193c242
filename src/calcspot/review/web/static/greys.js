// From pixel codes to screen greys. Dragging shifts and stretches the file's own curve, so a sigmoid stays one.

import { state } from "./state.js";

/** @import { Picture } from "./picture.js" */
/** @import { Sheet } from "./sheet.js" */

const DRAG_PER_WIDTH = 600;
const DRAG_PER_DOUBLING = 250;
const WIDEST = 64; // times the file's own width
const OPAQUE = 0xff000000;
const MATCHED_FIELD_MM = 50;
const MATCHED_SAMPLES = 50; // along each side of that field

/** How far across a drag may go: from a window of two grey levels to one that is nearly flat. */
export function widthDragLimits({ picture, voi }) {
  const narrowest = Math.min(1, (2 * picture.step) / picture.vois[voi].width);
  return [narrowest, WIDEST].map((factor) => Math.ceil(DRAG_PER_DOUBLING * Math.log2(factor)));
}

export const within = (value, /** @type {number[]} */ [low, high]) => Math.min(Math.max(value, low), high);

/**
 * The `gain` and `shift` that give the earlier picture the greys of the present one, in the tissue round a place.
 * They match the median and the spread, which no calcification can move. Null if either picture is flat there.
 * @param {Picture} present
 * @param {Picture} earlier
 */
export function matchGreys(present, earlier, { x, y }, affine) {
  const offsets = Array.from({ length: MATCHED_SAMPLES }, (_, at) => (at / MATCHED_SAMPLES - 0.5) * MATCHED_FIELD_MM);
  const [mmX, mmY] = present.spacing_mm;
  const pairs = offsets
    .flatMap((across) => offsets.map((down) => ({ x: x + across / mmX, y: y + down / mmY })))
    .map((point) => [present.codeAt(point), earlier.codeAt(affine.transformPoint(point))])
    .filter((codes) => Math.min(...codes) > 1); // neither padding nor clipped to black
  const [now, then] = [present, earlier].map(({ offset, step }, side) => {
    const codes = Uint16Array.from(pairs, (pair) => pair[side]).sort();
    const [low, median, high] = [0.1, 0.5, 0.9].map((share) => codes[Math.floor(share * codes.length)]);
    return { median: offset + median * step, spread: (high - low) * step };
  });
  const gain = now.spread / then.spread;
  return gain > 0 && Number.isFinite(gain) ? { gain, shift: now.median - gain * then.median } : null;
}

/** @param {Sheet} sheet */
export const matchedGreys = ({ earlierExam, twin }) => (earlierExam && twin?.picture ? twin.alignment?.greys : null);

/**
 * An earlier picture whose greys are matched has the window of the present one.
 * @param {Sheet} shown
 */
export function windowOf(shown) {
  const sheet = matchedGreys(shown) ? shown.twin : shown;
  const voi = sheet.picture.vois[sheet.voi];
  const { x, y } = state.windowDrag;
  return {
    voi,
    centre: voi.centre + (voi.width * y) / DRAG_PER_WIDTH,
    width: voi.width * 2 ** (within(x, widthDragLimits(sheet)) / DRAG_PER_DOUBLING),
  };
}

const tables = new WeakMap();

/** The RGBA colour of each code. Padding stays black, inverted too. */
export function greyTable(sheet) {
  const { voi, centre, width } = windowOf(sheet);
  const { gain, shift } = matchedGreys(sheet) ?? { gain: 1, shift: 0 };
  const key = [sheet.voi, sheet.twin?.voi, centre, width, gain, shift, state.inverted].join();
  if (tables.get(sheet.picture)?.key === key) return tables.get(sheet.picture);

  const { offset, step, codes, curve_widths: curveWidths } = sheet.picture;
  const last = voi.curve.length - 1;
  const colours = new Uint32Array(codes).fill(OPAQUE);
  for (let code = 1; code < codes; code++) {
    const value = gain * (offset + code * step) + shift;
    const place = Math.min(Math.max((value - centre) / width / curveWidths + 0.5, 0), 1) * last;
    const below = Math.min(Math.floor(place), last - 1);
    const level = voi.curve[below] + (voi.curve[below + 1] - voi.curve[below]) * (place - below);
    colours[code] = OPAQUE | (0x010101 * Math.round(255 * (state.inverted ? 1 - level : level)));
  }
  tables.set(sheet.picture, { key, colours });
  return tables.get(sheet.picture);
}
