"""The regions that are diagnosed. A region is a box (x0, y0, x1, y1) in working pixels."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from calcspot.datasets.places import FRACTIONS, are_fractions
from calcspot.errors import InputError, RefusalCode
from calcspot.findings import Box, Point
from calcspot.imaging.breast import MIN_SIDE_MM, Breast
from calcspot.imaging.filters import resize
from calcspot.imaging.frame import Frame
from calcspot.mammogram import Mammogram

REGION_MM = 25.6  # the wavelet paper's 128 pixels of a mini-MIAS film
MAX_ALL_TISSUE_MM = 100  # a larger picture in which no breast is found is no crop of tissue
MIN_BOX_MM = 6  # a smaller box is widened, so that it can hold a cluster
SKIN_TOLERANCE_MM = 1.5


def prepare_crop(image: Mammogram, spacing_mm: float, prepare: Callable[[Mammogram], Breast]) -> Breast:
    """A crop of any size, up to a whole mammogram, as `prepare` gives it to the detector.

    A small crop in which that finds no breast is taken as all tissue, with a warning.
    """
    try:
        return prepare(image)
    except InputError as error:
        if max(np.multiply((image.width, image.height), image.spacing_mm)) > MAX_ALL_TISSUE_MM:
            raise
        warning = f"all of the crop was taken as tissue, though detect would refuse it: {error.code.cause}"
    return replace(as_all_tissue(image, spacing_mm), warnings=(warning,))


def as_all_tissue(image: Mammogram, spacing_mm: float) -> Breast:
    """A crop as a working image, with no search for the breast."""
    stored_size = np.array([image.width, image.height])
    size_mm = stored_size * image.spacing_mm
    if size_mm.min() < MIN_SIDE_MM:
        raise InputError(
            f"at this spacing the image is {size_mm[0]:.1f} x {size_mm[1]:.1f} mm, and each side needs "
            f"{MIN_SIDE_MM} mm; check the spacing, or cut a larger crop",
            RefusalCode.TOO_SMALL,
        )
    if np.ptp(np.percentile(image.pixels[::2, ::2], (1, 99))) == 0:
        raise InputError("the crop is flat but for a few pixels; cut one with tissue", RefusalCode.FLAT)
    width, height = np.rint(size_mm / spacing_mm).astype(int).tolist()
    pixels = image.pixels.astype(float)
    pixels = resize(((pixels - pixels.min()) / np.ptp(pixels)).astype(np.float32), width, height)
    frame = Frame.of_resize(stored_size, (width, height))
    everywhere = np.ones(pixels.shape, bool)
    return Breast(pixels, everywhere, spacing_mm, frame, max(image.spacing_mm), image_kind=image.header.image_kind)


def whole_region(breast: Breast) -> np.ndarray:
    """The one region that is all of a working image: shape (1, 4)."""
    height, width = breast.mask.shape
    return np.array([[0, 0, width, height]]) - 0.5


def regions_round(centres: np.ndarray, spacing_mm: float) -> np.ndarray:
    """The 25.6 mm square round each (x, y) centre: shape (n, 4)."""
    half = REGION_MM / 2 / spacing_mm
    return np.hstack([centres - half, centres + half])


def points_inside(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The indices of the (x, y) points that lie in a region."""
    return np.flatnonzero(((points >= box[:2]) & (points <= box[2:])).all(axis=1))


def region_at(image: Mammogram, breast: Breast, place: Point | Box) -> np.ndarray:
    """The region for a point or a box in stored pixels: the 25.6 mm square round the point, or the box itself."""
    if are_fractions(place):
        raise InputError(f"the coordinates {FRACTIONS}")
    corners = np.reshape(place, (-1, 2))
    _check_point(image, breast, *corners.mean(axis=0).tolist())
    corners = breast.frame.to_working(corners)
    side_mm = REGION_MM if len(corners) == 1 else MIN_BOX_MM
    half = np.maximum(np.ptp(corners, axis=0), side_mm / breast.spacing_mm) / 2
    return np.hstack([corners.mean(axis=0) - half, corners.mean(axis=0) + half])


def _check_point(image: Mammogram, breast: Breast, x: float, y: float) -> None:
    """Refuse a point, in stored pixels, round which there is no tissue to diagnose."""
    point = f"the point ({x:g}, {y:g})"
    if not (-0.5 <= x <= image.width - 0.5 and -0.5 <= y <= image.height - 0.5):
        raise InputError(
            f"{point} is outside the image, which has {image.width} x {image.height} pixels; "
            "give the column, then the row, counted from the top left"
        )
    middle = _square(image.pixels, np.array([x, y]), REGION_MM / 4 / np.array(image.spacing_mm))
    if middle.min() == middle.max():
        raise InputError(
            f"the region at {point} is flat, with all its pixels {middle.min():g}, so it is outside the breast or "
            "clipped; give the column, then the row, of a place with tissue"
        )
    if not _square(breast.mask, breast.frame.to_working((x, y))[0], SKIN_TOLERANCE_MM / breast.spacing_mm).any():
        raise InputError(f"{point} is outside the breast; give the column, then the row, counted from the top left")


def draw_normal_centres(breast: Breast, count: int, seed: Sequence[int]) -> np.ndarray:
    """Random (x, y) centres of regions that lie within the breast, or as deep in it as any can."""
    stride = 4
    inside = np.pad(breast.mask[::stride, ::stride], 1).view(np.uint8)
    depth = cv2.distanceTransform(inside, cv2.DIST_C, 3)[1:-1, 1:-1] * stride
    places = np.argwhere(depth >= min(REGION_MM / 2 / breast.spacing_mm, depth.max() / 2))
    return np.random.default_rng(seed).choice(places, count)[:, ::-1] * float(stride)


def _square(pixels: np.ndarray, centre: np.ndarray, reach: float | np.ndarray) -> np.ndarray:
    (x0, y0), (x1, y1) = np.rint([centre - reach, centre + reach + 1]).astype(int).clip(0)
    return pixels[y0:y1, x0:x1]
