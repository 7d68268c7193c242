// The one place where stored pixels and the screen meet. A stored pixel's centre has whole coordinates.

const MAX_PIXEL_ZOOM = 32;
const MIN_ZOOM = 0.5;

/** A picture seen on a canvas, with the stored point `camera.centre` in the middle, at `camera.zoom` pixels a mm. */
export class Projection {
  /**
   * @param {PictureFacts} picture
   * @param {Camera} camera
   */
  constructor(picture, { centre, zoom }, width, height) {
    this.picture = picture;
    this.zoom = zoom;
    this.width = width;
    this.height = height;
    const { transpose, flip_x: flipX, flip_y: flipY } = picture.hanging;
    const [scaleX, scaleY] = picture.spacing_mm.map((mm) => Number((mm * zoom).toPrecision(12)));
    const [signX, signY] = [flipX ? -1 : 1, flipY ? -1 : 1];
    const turn = transpose ? [0, signY * scaleX, signX * scaleY, 0] : [signX * scaleX, 0, 0, signY * scaleY];
    this.scaleX = scaleX;
    this.scaleY = scaleY;

    // It maps pixel corners. A whole offset keeps the picture sharp.
    this.matrix = new DOMMatrix([...turn, 0, 0]);
    const middle = this.toScreen(centre);
    this.matrix.e = Math.round(width / 2 - middle.x);
    this.matrix.f = Math.round(height / 2 - middle.y);
  }

  toScreen({ x, y }) {
    const { a, b, c, d, e, f } = this.matrix;
    return { x: a * (x + 0.5) + c * (y + 0.5) + e, y: b * (x + 0.5) + d * (y + 0.5) + f };
  }

  toStored(point) {
    const { x, y } = this.matrix.inverse().transformPoint(point);
    return { x: x - 0.5, y: y - 0.5 };
  }

  boxToScreen([x0, y0, x1, y1]) {
    return boxRound(this.toScreen({ x: x0, y: y0 }), this.toScreen({ x: x1, y: y1 }));
  }

  /** Another picture laid over this one. `affine` takes this one's stored points to the other's. */
  overlaid(other, affine) {
    const projection = new Projection(other, { centre: { x: 0, y: 0 }, zoom: this.zoom }, this.width, this.height);
    projection.matrix = this.matrix.translate(0.5, 0.5).multiply(affine.inverse()).translate(-0.5, -0.5);
    return projection;
  }

  /** The camera that shows the stored point `anchor` at the screen point `place`. */
  cameraWith(anchor, place, zoom = this.zoom) {
    const { picture, width, height } = this;
    zoom = Math.min(Math.max(zoom, MIN_ZOOM), MAX_PIXEL_ZOOM * actualZoom(picture));
    const centred = new Projection(picture, { centre: anchor, zoom }, width, height);
    return { centre: centred.toStored({ x: width - place.x, y: height - place.y }), zoom };
  }
}

/** The camera that shows the same part of the breast in another picture of that view, at the same scale. */
export function matchingCamera({ centre, zoom }, picture, other) {
  const [from, to] = [picture, other].map((one) => new Projection(one, { centre: centreOf(one.breast), zoom }, 0, 0));
  return { centre: to.toStored(from.toScreen(centre)), zoom };
}

/** The zoom at which an image pixel is a device pixel. */
export const actualZoom = (picture) => 1 / Math.min(...picture.spacing_mm);

export function boxRound(...points) {
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

/** @param {Box} box */
export const centreOf = ([x0, y0, x1, y1]) => ({ x: (x0 + x1) / 2, y: (y0 + y1) / 2 });

/**
 * A stored box's width and height in mm, as it hangs.
 * @param {PictureFacts} picture
 * @param {Box} box
 */
export function sizeMm({ spacing_mm: [mmX, mmY], hanging }, [x0, y0, x1, y1]) {
  const size = [(x1 - x0) * mmX, (y1 - y0) * mmY];
  return hanging.transpose ? size.reverse() : size;
}

/** The stored pixel nearest to a point. */
export const pixelAt = ({ width, height }, { x, y }) => ({
  x: Math.min(Math.max(Math.round(x), 0), width - 1),
  y: Math.min(Math.max(Math.round(y), 0), height - 1),
});
