// One image on screen: a canvas of pixels, a canvas of marks, and the pointer's work on them.

import { Projection, pixelAt } from "./camera.js";
import { h } from "./dom.js";
import { shapeAt, startGesture } from "./gestures.js";
import { greyTable } from "./greys.js";
import { bandOn, sightingOn } from "./lesions.js";
import { drawBand, drawFrame, drawMagnifier, drawRuler, drawScaleBar, drawShapes } from "./overlay.js";
import { paintPicture } from "./paint.js";
import { showsTwin } from "./prior.js";
import { selectedShapes, shownShapes } from "./shapes.js";
import { redraw, state, update } from "./state.js";

const CLICK_SLACK = 3; // CSS pixels
const WHEEL_PER_DOUBLING = 300;
const REST_MS = 120; // a pointer that stays this long points at something
const resizes = new ResizeObserver(redraw);

export class Pane {
  /** @type {Camera | null} */
  fitted = null;
  /** @type {Point | null} */
  pointer = null;
  gesture = null;
  paired = false;
  restTimer = 0;
  captions = null;

  /**
   * @param {import("./sheet.js").Sheet} sheet
   * @param {{camera?: Camera}} holder It keeps the reader's pan and zoom. While that is null, `fitted` is used.
   */
  constructor(sheet, holder = sheet) {
    this.sheet = sheet;
    this.holder = holder;
    this.isInset = holder !== sheet;
    this.pixels = h("canvas.pixels").getContext("2d", { alpha: false });
    this.overlay = h("canvas.overlay").getContext("2d");
    this.element = h("div.pane", this.pixels.canvas, this.overlay.canvas);
    this.drawnFrom = new Map();
    this.listen();
    resizes.observe(this.element);
  }

  close() {
    resizes.unobserve(this.element);
    clearTimeout(this.restTimer);
  }

  get camera() {
    return this.holder.camera ?? this.fitted;
  }

  set camera(camera) {
    if (this.isInset) this.holder.camera = camera;
    else this.sheet.look(camera);
    redraw();
  }

  /** Width and height in device pixels. */
  get size() {
    return [this.element.clientWidth, this.element.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  }

  get projection() {
    const [width, height] = this.size;
    return this.camera && this.sheet.picture && new Projection(this.sheet.picture, this.camera, width, height);
  }

  zoomTo(zoom, place = this.pointer) {
    const { projection } = this;
    place ??= { x: projection.width / 2, y: projection.height / 2 };
    this.camera = projection.cameraWith(projection.toStored(place), place, zoom);
  }

  draw() {
    const { projection, sheet, overlay } = this;
    if (!sheet.picture && this.element.dataset.painted) {
      for (const { canvas } of [this.pixels, overlay]) canvas.width = 0; // the file was replaced
      delete this.element.dataset.painted;
      this.drawnFrom.clear();
    }
    if (!projection) return;
    const { width, height } = projection;
    const { key, colours } = greyTable(sheet);
    if (overlay.canvas.width !== width || overlay.canvas.height !== height) {
      for (const { canvas } of [this.pixels, overlay]) Object.assign(canvas, { width, height });
    }
    const view = [sheet.picture.sha256, projection.matrix, width, height];
    if (!this.isInset && showsTwin(sheet)) {
      const { twin, alignment } = sheet;
      const isNew = this.isNew("picture", [view, greyTable(twin).key, alignment.key]);
      if (isNew)
        paintPicture(this.pixels, projection.overlaid(twin.picture, alignment.affine), greyTable(twin).colours);
    } else if (this.isNew("picture", [view, key])) paintPicture(this.pixels, projection, colours);
    this.element.dataset.painted = sheet.name;

    const shapes = shownShapes(sheet);
    const selected = selectedShapes().flatMap((shape) => (shape.sheet === sheet ? [shape.id] : []));
    const [band, frame] = this.isInset ? [] : [bandOn(sheet)?.outline, this.frame];
    const lens = state.magnifier && !this.isInset && !state.flicker && this.pointer;
    const marks = shapes.map(({ id, colour, label, status, box }) => id + colour + label + (status && box));
    const facts = [view, marks, selected, band, frame, state.showMembers, sheet.ruler, lens && [lens, key]];
    if (!this.isNew("overlay", facts)) return;
    overlay.clearRect(0, 0, width, height);
    if (band) drawBand(overlay, projection, band);
    if (frame) drawFrame(overlay, projection, frame);
    drawShapes(overlay, projection, shapes, selected);
    if (sheet.ruler) drawRuler(overlay, projection, sheet);
    drawScaleBar(overlay, projection);
    if (lens) drawMagnifier(overlay, projection, colours, lens);
  }

  /** The partner of the cluster that is pointed at; or in the earlier exam, the selected lesion's place. */
  get frame() {
    const { sheet } = this;
    const partner = bandOn(sheet)?.partner;
    if (partner) return { box: partner.cluster.box, text: "Joined partner", dashed: false };
    const earlier = sheet.earlierExam && state.showMarks && sightingOn(sheet.twin)?.earlier;
    if (!earlier?.box || earlier.image !== sheet.id) return null;
    return { box: earlier.box, text: earlier.is_estimate ? "About here" : "Same place", dashed: true };
  }

  /** Whether a canvas was last drawn from other facts than these. */
  isNew(canvas, facts) {
    const [before, now] = [this.drawnFrom.get(canvas), JSON.stringify(facts)];
    this.drawnFrom.set(canvas, now);
    return now !== before;
  }

  // A click's coordinates name a device pixel's corner, and its middle is what the reader aims at.
  pointOf({ clientX, clientY }) {
    const { left, top } = this.element.getBoundingClientRect();
    const middle = (position, edge) =>
      Math.floor(position * devicePixelRatio) - Math.round(edge * devicePixelRatio) + 0.5;
    return { x: middle(clientX, left), y: middle(clientY, top) };
  }

  listen() {
    const on = (type, handle) => this.element.addEventListener(type, handle, { passive: false });
    on("contextmenu", (event) => event.preventDefault());
    on("pointerdown", (event) => this.press(event));
    on("pointermove", (event) => this.move(this.pointOf(event)));
    on("pointerup", (event) => this.release(this.pointOf(event)));
    on("pointercancel", () => this.release(null));
    on("pointerleave", () => {
      this.pointer = null;
      clearTimeout(this.restTimer);
      if (state.pointedAt) update({ pointedAt: null });
      if (state.magnifier) redraw();
    });
    on("wheel", (event) => {
      event.preventDefault();
      if (!this.projection) return;
      update({ active: this.sheet });
      this.zoomTo(this.camera.zoom * 2 ** (-event.deltaY / WHEEL_PER_DOUBLING), this.pointOf(event));
    });
  }

  press(event) {
    update({ active: this.sheet });
    if (!this.projection) return;
    const start = this.pointOf(event);
    const gesture = startGesture(this, start, event.button);
    this.gesture = gesture && { ...gesture, start, moved: false };
    this.element.setPointerCapture(event.pointerId);
  }

  move(point) {
    const { gesture } = this;
    this.pointer = point;
    if (gesture) {
      gesture.moved ||=
        Math.hypot(point.x - gesture.start.x, point.y - gesture.start.y) > CLICK_SLACK * devicePixelRatio;
      if (gesture.moved) gesture.move(point);
    } else if (this.projection) {
      this.element.classList.toggle("over-mark", state.tool === "select" && Boolean(shapeAt(this, point)?.grip));
      clearTimeout(this.restTimer);
      this.restTimer = setTimeout(() => this.pointAt(point), REST_MS);
    }
    if (gesture || state.magnifier) redraw();
  }

  pointAt(point) {
    const { sheet, projection } = this;
    if (projection) update({ pointedAt: { sheet, ...pixelAt(sheet.picture, projection.toStored(point)) } });
  }

  release(point) {
    if (point) this.gesture?.end?.(point, this.gesture.moved);
    this.gesture = this.sheet.draft = null;
    redraw();
  }
}
