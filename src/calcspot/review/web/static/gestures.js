// What a drag does. A gesture starts at a screen point, and has `move(point)` and perhaps `end(point, moved)`.

import { boxRound, pixelAt } from "./camera.js";
import { add, amend, mayEdit, newId, place } from "./editing.js";
import { widthDragLimits, within } from "./greys.js";
import { isDrawn, outlineOf } from "./overlay.js";
import { shownShapes } from "./shapes.js";
import { state, update } from "./state.js";

const REACH = 5; // CSS pixels
const MIN_BOX_SIDE = 3; // stored pixels
const [MIDDLE_BUTTON, RIGHT_BUTTON] = [1, 2];

export function startGesture(pane, start, button) {
  if (button === RIGHT_BUTTON) return windowing(pane, start);
  if (button === MIDDLE_BUTTON) return panning(pane, start);
  // Nothing is drawn on a picture that is the earlier exam's half of the time.
  if (state.flicker && ["point", "box", "ruler"].includes(state.tool)) update({ flicker: null });
  return TOOLS[state.tool](pane, start);
}

/** The ring that a screen point is in, else the box whose outline it is on, else the smallest box round it. */
export function shapeAt({ sheet, projection }, { x, y }) {
  const reach = REACH * devicePixelRatio;
  const hits = shownShapes(sheet)
    .filter((shape) => isDrawn(projection, shape))
    .map((shape) => {
      const [x0, y0, x1, y1] = outlineOf(projection, shape);
      if (shape.kind === "point") {
        const distance = Math.hypot(x - (x0 + x1) / 2, y - (y0 + y1) / 2);
        return distance <= (x1 - x0) / 2 && { shape, grip: true, order: distance };
      }
      const depth = Math.min(x - x0, x1 - x, y - y0, y1 - y);
      const grip = depth <= reach;
      const corner = Math.min(x - x0, x1 - x) <= 2 * reach && Math.min(y - y0, y1 - y) <= 2 * reach;
      return depth >= -reach && { shape, grip, corner, order: (grip ? 1e3 : 1e6) + x1 - x0 };
    });
  return hits.filter(Boolean).sort((a, b) => a.order - b.order)[0];
}

const pixelUnder = ({ sheet, projection }, point) => pixelAt(sheet.picture, projection.toStored(point));

const hasArea = ([x0, y0, x1, y1]) => x1 - x0 >= MIN_BOX_SIDE && y1 - y0 >= MIN_BOX_SIDE;

const select = (shape) => update({ selection: shape ? { sheet: shape.sheet, id: shape.id } : null });

function panning(pane, start, onClick) {
  const anchor = pane.projection.toStored(start);
  return {
    move: (point) => (pane.camera = pane.projection.cameraWith(anchor, point)),
    end: (_, moved) => moved || onClick?.(),
  };
}

// The offset is taken from the drag's start, so coming back to it restores the window exactly.
function windowing({ sheet }, start) {
  const { x, y } = state.windowDrag;
  const along = (axis, point) => Math.round((point[axis] - start[axis]) / devicePixelRatio);
  const dragTo = (point) => ({ x: within(x + along("x", point), widthDragLimits(sheet)), y: y + along("y", point) });
  return { move: (point) => update({ windowDrag: dragTo(point) }) };
}

/** Show the box that `boxAt(point)` gives while dragging, and hand the last one to `finish`. */
function drafting({ sheet }, { id, kind }, boxAt, finish, onClick) {
  return {
    move: (point) => (sheet.draft = { id, kind, sheet, box: boxAt(point) }),
    end(point, moved) {
      sheet.draft = null;
      if (moved) finish(boxAt(point));
      else onClick?.();
    },
  };
}

/**
 * @param {import("./pane.js").Pane} pane
 * @param {Point} start
 * @param {{shape: Shape, corner?: boolean}} hit
 */
function moving(pane, start, { shape, corner }) {
  const from = pixelUnder(pane, start);
  const [x0, y0, x1, y1] = shape.box;
  const { width, height } = pane.sheet.picture;
  const farCorner = { x: from.x < (x0 + x1) / 2 ? x1 : x0, y: from.y < (y0 + y1) / 2 ? y1 : y0 };
  function boxAt(point) {
    const to = pixelUnder(pane, point);
    if (shape.kind === "point") return boxRound(to, to);
    if (corner) return boxRound(farCorner, to);
    const dx = Math.min(Math.max(to.x - from.x, -x0), width - 1 - x1);
    const dy = Math.min(Math.max(to.y - from.y, -y0), height - 1 - y1);
    return [x0 + dx, y0 + dy, x1 + dx, y1 + dy];
  }
  return drafting(
    pane,
    shape,
    boxAt,
    (box) => (shape.kind === "point" || hasArea(box)) && amend([shape], place(shape.kind, box)),
    () => select(shape),
  );
}

const TOOLS = {
  select(pane, start) {
    const hit = shapeAt(pane, start);
    if (hit?.grip && hit.shape.item && state.mode !== "blind" && !state.flicker) return moving(pane, start, hit);
    return panning(pane, start, () => (hit || !pane.isInset) && select(hit?.shape));
  },

  window: windowing,

  ruler(pane, start) {
    const from = pixelUnder(pane, start);
    pane.sheet.ruler = null;
    return { move: (point) => (pane.sheet.ruler = [from, pixelUnder(pane, point)]) };
  },

  point(pane, start) {
    const [exact, pixel] = [pane.projection.toStored(start), pixelUnder(pane, start)];
    const onImage = Math.max(Math.abs(exact.x - pixel.x), Math.abs(exact.y - pixel.y)) <= 0.5;
    const box = boxRound(pixel, pixel);
    const taken = shownShapes(pane.sheet).some((shape) => shape.status === "accepted" && `${shape.box}` === `${box}`);
    return panning(pane, start, () => onImage && !taken && add(pane.sheet, "point", box));
  },

  box(pane, start) {
    if (!mayEdit()) return null;
    const from = pixelUnder(pane, start);
    const finish = (box) => hasArea(box) && add(pane.sheet, "box", box);
    return drafting(pane, { id: newId(), kind: "box" }, (point) => boxRound(from, pixelUnder(pane, point)), finish);
  },
};
