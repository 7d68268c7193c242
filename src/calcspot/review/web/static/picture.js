// An image's pixels at full depth. Code 0 is padding; code c stands for the value `offset + c * step`.

import { get, getBytes } from "./api.js";

/** @typedef {Pixels & PictureFacts} Picture */

/** @returns {Promise<Picture>} */
export async function loadPicture(id) {
  const facts = await get(`images/${id}`);
  const codes = new Uint16Array(await getBytes(`images/${id}/pixels`, { sha256: facts.sha256 }));
  return Object.assign(new Pixels(codes, facts.width, facts.height), facts);
}

class Pixels {
  constructor(codes, width, height) {
    this.pyramid = [{ codes, width, height }];
    this.level(2); // now, so that a preloaded case opens at once
  }

  /**
   * Part of the image on a grid whose cells span `stepX` by `stepY` pixels.
   * A cell takes its brightest pixel, so a speck of one pixel shows at any zoom.
   */
  sample(left, top, width, height, stepX, stepY) {
    const depth = Math.max(0, Math.ceil(Math.log2(Math.min(stepX, stepY))) - 1);
    return brightest(this.level(depth), left, top, width, height, stepX / 2 ** depth, stepY / 2 ** depth);
  }

  /** The code at a stored point. Outside the image it is that of padding. */
  codeAt({ x, y }) {
    const [{ codes, width, height }] = this.pyramid;
    const [column, row] = [Math.round(x), Math.round(y)];
    return column >= 0 && column < width && row >= 0 && row < height ? codes[row * width + column] : 0;
  }

  level(depth) {
    if (!this.pyramid[depth]) {
      const finer = this.level(depth - 1);
      const [width, height] = [Math.ceil(finer.width / 2), Math.ceil(finer.height / 2)];
      this.pyramid[depth] = { codes: brightest(finer, 0, 0, width, height, 2, 2), width, height };
    }
    return this.pyramid[depth];
  }
}

// Every cell looks at the same number of pixels, overlapping if need be: else the noise would show as a grid.
function brightest(source, left, top, width, height, stepX, stepY) {
  const { codes, width: stride } = source;
  const [spanX, spanY] = [Math.ceil(stepX), Math.ceil(stepY)];
  const [lastX, lastY] = [stride - spanX, source.height - spanY];
  const columns = Int32Array.from({ length: width }, (_, x) => Math.min(Math.floor((left + x) * stepX), lastX));
  const cells = new Uint16Array(width * height);
  for (let y = 0; y < height; y++) {
    const start = Math.min(Math.floor((top + y) * stepY), lastY) * stride;
    const row = cells.subarray(y * width, (y + 1) * width);
    for (let down = 0; down < spanY; down++) {
      for (let across = 0; across < spanX; across++) raise(row, codes, columns, start + down * stride + across);
    }
  }
  return cells;
}

function raise(row, codes, columns, start) {
  for (let x = 0; x < row.length; x++) {
    const rise = codes[start + columns[x]] - row[x];
    row[x] += rise & ~(rise >> 31); // a maximum without a branch, which noise would mispredict
  }
}
