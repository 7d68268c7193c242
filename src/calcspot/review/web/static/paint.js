// Painting a picture's pixels.

import { boxRound } from "./camera.js";

const scratch = document.createElement("canvas").getContext("2d");

/** Paint what the projection shows, with its top left corner at `left`, `top`. */
export function paintPicture(context, projection, colours, left = 0, top = 0) {
  const { picture } = projection;
  context.fillStyle = "#000";
  context.fillRect(left, top, projection.width, projection.height);

  // Zoomed out, a cell is one screen pixel. Zoomed in, it is one stored pixel, which the canvas enlarges.
  const [stepX, stepY] = [Math.max(1, 1 / projection.scaleX), Math.max(1, 1 / projection.scaleY)];
  const corners = [0, projection.width].flatMap((x) => [0, projection.height].map((y) => ({ x, y })));
  const [x0, y0, x1, y1] = boxRound(...corners.map((corner) => projection.toStored(corner)));
  const [column, width] = cellsBetween(x0, x1, stepX, picture.width);
  const [row, height] = cellsBetween(y0, y1, stepY, picture.height);
  if (width <= 0 || height <= 0) return;

  const cells = picture.sample(column, row, width, height, stepX, stepY);
  const image = new ImageData(width, height);
  const rgba = new Uint32Array(image.data.buffer);
  for (let index = 0; index < cells.length; index++) rgba[index] = colours[cells[index]];
  Object.assign(scratch.canvas, { width, height });
  scratch.putImageData(image, 0, 0);

  context.save();
  context.setTransform(new DOMMatrix().translate(left, top).multiply(projection.matrix).scale(stepX, stepY));
  context.imageSmoothingEnabled = Math.max(projection.scaleX, projection.scaleY) > 1;
  context.imageSmoothingQuality = "high";
  context.drawImage(scratch.canvas, column, row);
  context.restore();
}

function cellsBetween(from, to, step, size) {
  const first = Math.max(0, Math.floor(from / step) - 2);
  return [first, Math.min(Math.ceil(size / step), Math.ceil(to / step) + 3) - first];
}
