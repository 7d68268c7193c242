"""The squares of tissue that are diagnosed. A region is a box (x0, y0, x1, y1) in working pixels."""

from collections.abc import Sequence

import cv2
import numpy as np

from calcspot.errors import InputError
from calcspot.imaging.breast import MIN_SIDE_MM, Breast
from calcspot.imaging.filters import resize
from calcspot.imaging.frame import Frame
from calcspot.mammogram import Mammogram

REGION_MM = 25.6  # the paper's 128 pixels of a mini-MIAS film
MAX_CROP_MM = 100
SKIN_TOLERANCE_MM = 1.5


def crop_as_breast(image: Mammogram, spacing_mm: float) -> Breast:
    """A ready crop as a working image. All of it is taken as tissue: fat beside a dense spot can pass for air."""
    stored = np.array([image.width, image.height])
    width, height = np.rint(stored * image.spacing_mm / spacing_mm).astype(int).tolist()
    pixels = image.pixels.astype(float)
    pixels = resize(((pixels - pixels.min()) / np.ptp(pixels)).astype(np.float32), width, height)
    frame = Frame.of_resize(stored, (width, height))
    return Breast(pixels, np.ones(pixels.shape, bool), spacing_mm, frame, max(image.spacing_mm))


def whole(breast: Breast) -> np.ndarray:
    """The one region that is all of a crop."""
    return np.array([[0, 0, *breast.mask.shape[::-1]]]) - 0.5


def regions_round(centres: np.ndarray, spacing_mm: float) -> np.ndarray:
    """The paper's square round each (x, y) centre."""
    half = REGION_MM / 2 / spacing_mm
    return np.hstack([centres - half, centres + half])


def check_crop(image: Mammogram) -> None:
    """Refuse an image that cannot be diagnosed as one region."""
    size_mm = np.multiply((image.width, image.height), image.spacing_mm)
    size = f"at this spacing the image is {size_mm[0]:.1f} x {size_mm[1]:.1f} mm"
    if size_mm.max() > MAX_CROP_MM:
        raise InputError(
            f"{size}, and a ready crop is at most {MAX_CROP_MM} mm; "
            "say where to look, with --at X,Y or in a table's columns x and y"
        )
    if size_mm.min() < MIN_SIDE_MM:
        raise InputError(f"{size}, and each side needs {MIN_SIDE_MM} mm; check the spacing, or cut a larger crop")
    if np.ptp(np.percentile(image.pixels, (1, 99))) == 0:
        raise InputError("the crop is flat but for a few pixels; cut one with tissue")


def check_point(image: Mammogram, breast: Breast, x: float, y: float) -> None:
    """Refuse a point, in stored pixels, round which there is no tissue to diagnose."""
    point = f"the point ({x:g}, {y:g})"
    if not (-0.5 <= x <= image.width - 0.5 and -0.5 <= y <= image.height - 0.5):
        raise InputError(
            f"{point} is outside the image, which has {image.width} x {image.height} pixels; "
            "give the column, then the row, counted from the top left"
        )
    if not _square(breast.mask, breast.frame.to_working((x, y))[0], SKIN_TOLERANCE_MM / breast.spacing_mm).any():
        raise InputError(f"{point} is outside the breast; give the column, then the row, counted from the top left")
    middle = _square(image.pixels, np.array([x, y]), REGION_MM / 4 / np.array(image.spacing_mm))
    if middle.min() == middle.max():
        raise InputError(f"the region at {point} is flat: its pixels are all {middle.min():g}; choose one with tissue")


def draw_normal_centres(breast: Breast, count: int, seed: Sequence[int]) -> np.ndarray:
    """Random (x, y) centres of regions that lie within the breast, or as deep in it as any can."""
    depth = cv2.distanceTransform(np.pad(breast.mask[::4, ::4], 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1] * 4
    places = np.argwhere(depth >= min(REGION_MM / 2 / breast.spacing_mm, depth.max() / 2))
    return np.random.default_rng(seed).choice(places, count)[:, ::-1] * 4.0


def cut_out(breast: Breast, regions: np.ndarray) -> np.ndarray:
    """The paper's square at the middle of each region, of shape (n, side, side). It stays inside the working image."""
    side = round(REGION_MM / breast.spacing_mm)
    short = np.maximum(side - np.array(breast.pixels.shape), 0)
    pixels = np.pad(breast.pixels, np.column_stack([short // 2, short - short // 2]), mode="symmetric")
    corners = np.rint((regions[:, :2] + regions[:, 2:] - side + 1) / 2).astype(int)
    x, y = corners.clip(0, np.array(pixels.shape[::-1]) - side).T
    return np.lib.stride_tricks.sliding_window_view(pixels, (side, side))[y, x]


def _square(pixels: np.ndarray, centre: np.ndarray, reach: float | np.ndarray) -> np.ndarray:
    (x0, y0), (x1, y1) = np.rint([centre - reach, centre + reach + 1]).astype(int).clip(0)
    return pixels[y0:y1, x0:x1]
