// From pixel codes to screen greys. Dragging shifts and stretches the file's own curve, so a sigmoid stays one.

import { state } from "./state.js";

const DRAG_PER_WIDTH = 600;
const DRAG_PER_DOUBLING = 250;
const WIDEST = 64; // times the file's own width
const OPAQUE = 0xff000000;

/** How far across a drag may go: from a window of two grey levels to one that is nearly flat. */
export function widthDragLimits({ picture, voi }) {
  const narrowest = Math.min(1, (2 * picture.step) / picture.vois[voi].width);
  return [narrowest, WIDEST].map((factor) => Math.ceil(DRAG_PER_DOUBLING * Math.log2(factor)));
}

export const within = (value, [low, high]) => Math.min(Math.max(value, low), high);

export function windowOf(sheet) {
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
  const key = [sheet.voi, centre, width, state.inverted].join();
  if (tables.get(sheet.picture)?.key === key) return tables.get(sheet.picture);

  const { offset, step, codes, curve_widths: curveWidths } = sheet.picture;
  const last = voi.curve.length - 1;
  const colours = new Uint32Array(codes).fill(OPAQUE);
  for (let code = 1; code < codes; code++) {
    const place = Math.min(Math.max((offset + code * step - centre) / width / curveWidths + 0.5, 0), 1) * last;
    const below = Math.min(Math.floor(place), last - 1);
    const level = voi.curve[below] + (voi.curve[below + 1] - voi.curve[below]) * (place - below);
    colours[code] = OPAQUE | (0x010101 * Math.round(255 * (state.inverted ? 1 - level : level)));
  }
  tables.set(sheet.picture, { key, colours });
  return tables.get(sheet.picture);
}
