// What is drawn over a picture: marks, the ruler, the scale bar and the magnifier.

import { actualZoom, boxRound, Projection, sizeMm } from "./camera.js";
import { paintPicture } from "./paint.js";
import { state } from "./state.js";

const BOX_GAP = 4; // between a box and its outline, in CSS pixels
const POINT_GAP = 5;
const SMALL_POINT_GAP = 3; // zoomed out, for points that come by the hundred
const MEMBERS_FROM_ZOOM = 7; // CSS pixels a mm; below it the rings in a cluster would run together
const MAGNIFIER_SIDE = 300;
const TYPICAL_DIAMETER_MM = 0.4;
const GUIDE_COLOUR = "#8fd0ff";

const px = (cssPixels) => cssPixels * devicePixelRatio;

// A large member of an accepted cluster would wipe out the rings of those beside it.
const diameterMm = (/** @type {Shape} */ { member, annotation, mark }) =>
  (!(member && annotation) && mark?.diameter_mm) || TYPICAL_DIAMETER_MM;
const speckRadius = (projection, shape) => (diameterMm(shape) / 2) * projection.zoom;

/** Where a shape's line runs: a box, or the square round its ring. Each detector keeps its own distance. */
export function outlineOf(projection, shape) {
  const pointGap = shape.small && projection.zoom < px(MEMBERS_FROM_ZOOM) ? SMALL_POINT_GAP : POINT_GAP;
  const gap =
    px(3 * (shape.ring ?? 0)) + (shape.kind === "box" ? px(BOX_GAP) : speckRadius(projection, shape) + px(pointGap));
  const [x0, y0, x1, y1] = projection.boxToScreen(shape.box);
  return [x0 - gap, y0 - gap, x1 + gap, y1 + gap];
}

/** An annotation is drawn at any zoom, since it will be exported. */
export const isDrawn = (projection, /** @type {Shape} */ { member, annotation }) =>
  !member || Boolean(annotation) || (state.showMembers && projection.zoom >= px(MEMBERS_FROM_ZOOM));

/** @param {Shape[]} shapes */
export function drawShapes(context, projection, shapes, selectedIds) {
  shapes = shapes.filter((shape) => {
    const [x0, y0, x1, y1] = outlineOf(projection, shape);
    return x1 >= 0 && y1 >= 0 && x0 <= projection.width && y0 <= projection.height;
  });
  for (const shape of shapes.filter((shape) => isDrawn(projection, shape))) {
    const [x0, y0, x1, y1] = outlineOf(projection, shape);
    const selected = selectedIds.includes(shape.id);
    const path = new Path2D();
    if (shape.kind === "point") path.arc((x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2, 0, 2 * Math.PI);
    else if (shape.mark && !shape.item) brackets(path, x0, y0, x1, y1);
    else path.rect(x0, y0, x1 - x0, y1 - y0);
    context.setLineDash(shape.dashed ? [px(3), px(3)] : []);
    stroke(context, path, shape.colour, selected ? 2.8 : shape.kind === "box" ? 2 : shape.status ? 1.6 : 1);
    context.setLineDash([]);
    if (shape.label && projection.zoom < px(MEMBERS_FROM_ZOOM))
      write(context, shape.label, x0, y0 - px(5), shape.colour);
  }

  // A neighbour's line may cross a speck, so the overlay is wiped wherever there is one.
  context.save();
  context.globalCompositeOperation = "destination-out";
  context.fillStyle = "#000";
  for (const shape of shapes.filter(({ kind }) => kind === "point")) {
    const { x, y } = projection.toScreen({ x: shape.box[0], y: shape.box[1] });
    context.beginPath();
    context.arc(x, y, speckRadius(projection, shape) + px(2), 0, 2 * Math.PI);
    context.fill();
  }
  context.restore();
}

function brackets(path, x0, y0, x1, y1) {
  const arm = Math.min(x1 - x0, y1 - y0, px(70)) * 0.3;
  for (const [x, across] of [
    [x0, arm],
    [x1, -arm],
  ]) {
    for (const [y, down] of [
      [y0, arm],
      [y1, -arm],
    ]) {
      path.moveTo(x + across, y);
      path.lineTo(x, y);
      path.lineTo(x, y + down);
    }
  }
}

/** The places in this view that are about as far from the nipple as the spot in the other. */
export function drawBand(context, projection, outline) {
  const path = new Path2D();
  for (const { x, y } of outline.map(([x, y]) => projection.toScreen({ x, y }))) path.lineTo(x, y);
  path.closePath();
  // A tint would get in the way of reading magnified tissue.
  if (projection.zoom < px(MEMBERS_FROM_ZOOM)) Object.assign(context, { fillStyle: `${GUIDE_COLOUR}10` }).fill(path);
  strokeDashed(context, path);
}

/** A named frame round a stored box, clear of a mark's own line. */
export function drawFrame(context, projection, { box, text, dashed }) {
  const [x0, y0, x1, y1] = outlineOf(projection, { kind: "box", box, ring: 2 });
  const path = new Path2D();
  path.roundRect(x0, y0, x1 - x0, y1 - y0, px(6));
  if (dashed) strokeDashed(context, path);
  else stroke(context, path, GUIDE_COLOUR, 2);
  write(context, text, (x0 + x1) / 2, y1 + px(15), GUIDE_COLOUR, "center");
}

function strokeDashed(context, path) {
  context.setLineDash([px(6), px(6)]);
  stroke(context, path, GUIDE_COLOUR, 1.2);
  context.setLineDash([]);
}

export const rulerText = ({ picture, ruler }) => `${Math.hypot(...sizeMm(picture, boxRound(...ruler))).toFixed(1)} mm`;

export function drawRuler(context, projection, sheet) {
  const [from, to] = sheet.ruler.map((end) => projection.toScreen(end));
  const angle = Math.atan2(to.y - from.y, to.x - from.x);
  const [tickX, tickY] = [px(5) * Math.sin(angle), -px(5) * Math.cos(angle)];
  const ticks = [from, to].map(({ x, y }) => `M${x - tickX} ${y - tickY}L${x + tickX} ${y + tickY}`);
  stroke(context, new Path2D(`M${from.x} ${from.y}L${to.x} ${to.y}${ticks.join("")}`), GUIDE_COLOUR, 1.2);
  write(context, rulerText(sheet), to.x + px(10), to.y - px(8), GUIDE_COLOUR);
}

/** A round number of mm, in the lower corner away from the chest wall. */
export function drawScaleBar(context, { picture, zoom, width, height }) {
  const mm = [50, 20, 10, 5, 2, 1, 0.5, 0.2].find((length) => length * zoom <= px(100)) ?? 0.1;
  const left = picture.hanging.wall_right ? px(10.5) : width - px(10.5) - mm * zoom;
  const bottom = height - px(10.5);
  stroke(context, new Path2D(`M${left} ${bottom - px(4)}V${bottom}h${mm * zoom}v${-px(4)}`), "#d5dae1", 1);
  write(context, `${mm} mm`, left + (mm * zoom) / 2, bottom - px(7), "#d5dae1", "center");
}

/** The tissue round the pointer without marks, at twice the pane's zoom, and at least 2:1. */
export function drawMagnifier(context, projection, colours, pointer) {
  const side = Math.round(px(MAGNIFIER_SIDE));
  const zoom = 2 * Math.max(projection.zoom, actualZoom(projection.picture));
  const lens = new Projection(projection.picture, { centre: projection.toStored(pointer), zoom }, side, side);
  const [left, top] = [Math.round(pointer.x - side / 2), Math.round(pointer.y - side / 2)];
  const frame = new Path2D(`M${left} ${top}h${side}v${side}h${-side}z`);
  context.save();
  context.clip(frame);
  paintPicture(context, lens, colours, left, top);
  context.restore();
  stroke(context, frame, "#858d99", 1);
}

// The dark edge keeps a line visible on dense tissue.
function stroke(context, path, colour, width) {
  Object.assign(context, { strokeStyle: "#0005", lineWidth: px(width + 1.4) }).stroke(path);
  Object.assign(context, { strokeStyle: colour, lineWidth: px(width) }).stroke(path);
}

function write(context, text, x, y, colour, textAlign = "left") {
  const font = `${px(12)}px system-ui, sans-serif`;
  Object.assign(context, {
    font,
    textAlign,
    fillStyle: colour,
    strokeStyle: "#000a",
    lineWidth: px(3),
    lineJoin: "round",
  });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}
