"""A box of a stored image, in the working image's pixels."""

from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np

from calcspot.imaging.filters import area_weights, resize

MAX_SCALE_ERROR = 0.01
_ANCHOR_REACH = 200  # pixels from the centre. A trim of 3 moves the window off the anchor only seldom.
_ROWS_AT_ONCE = 48  # so that they stay in the processor's cache
_ANCHOR_MARGIN = 4  # pixels at the window's edge, where filters see its border


@dataclass(frozen=True)
class Resampled:
    """Working pixels, and where they lie in the stored image.

    Attributes:
        pixels: float32, and the caller's to alter.
        corner: The stored (x, y) of their top left corner, counted from the stored image's top left corner.
        step: The (x, y) size of one, in stored pixels.
    """

    pixels: np.ndarray
    corner: np.ndarray
    step: np.ndarray


def resample_box(pixels: np.ndarray, start: np.ndarray, stop: np.ndarray, step: np.ndarray) -> Resampled:
    """The box from `start` to `stop`, each (x, y), in the whole number of pixels that is nearest to `step` in size."""
    size = np.rint((stop - start) / step).astype(int).clip(1)
    return Resampled(resize(pixels[start[1] : stop[1], start[0] : stop[0]], *size), start, (stop - start) / size)


def resample_anchored(
    pixels: np.ndarray, start: np.ndarray, stop: np.ndarray, step: np.ndarray, anchor: np.ndarray
) -> Resampled:
    """The box on a grid that has a corner at `anchor`, and a step within 1% of `step`. All four are (x, y).

    The grid does not depend on the box, so two boxes give the same values wherever they overlap.
    """
    stored_period, working_period = np.array([_ratio(wanted) for wanted in step.tolist()]).T
    step = stored_period / working_period
    # Whole periods are resampled, so that each falls the same way, and then cut back to the box.
    first = start - (start - anchor) % stored_period
    last = stop + (anchor - stop) % stored_period
    (left, top), (right, bottom) = (-first).clip(0), (last - pixels.shape[::-1]).clip(0)
    box = pixels[first[1] + top : last[1], first[0] + left : last[0]]
    if left or top or right or bottom:
        box = np.pad(box, ((top, bottom), (left, right)), mode="symmetric")
    working = _resize_periods(box, stored_period, working_period)
    (x0, y0), (x1, y1) = np.rint((np.array([start, stop]) - first) / step).astype(int)
    return Resampled(working[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)], first + (x0, y0) * step, step)


def find_anchor(pixels: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The (x, y) of the sharpest bright speck near `centre`. It stays on that speck when the image is trimmed."""
    (x0, y0), (x1, y1) = np.rint([centre - _ANCHOR_REACH, centre + _ANCHOR_REACH]).astype(int).clip(0)
    window = pixels[y0:y1, x0:x1].astype(np.float32)
    peaks = cv2.subtract(cv2.GaussianBlur(window, (3, 3), 0), cv2.GaussianBlur(window, (7, 7), 0))
    inner = slice(_ANCHOR_MARGIN, -_ANCHOR_MARGIN)
    return np.add(cv2.minMaxLoc(peaks[inner, inner])[3], (x0, y0)) + _ANCHOR_MARGIN


def _resize_periods(box: np.ndarray, stored_period: np.ndarray, working_period: np.ndarray) -> np.ndarray:
    """What `resize` gives for a box of whole (x, y) periods. Shrinking repeats one small matrix, which is quicker."""
    width, height = box.shape[::-1] // stored_period * working_period
    if (stored_period <= working_period).any():
        return resize(box, width, height)
    across, down = (
        area_weights(old, new, np.arange(old)) for old, new in zip(stored_period, working_period, strict=True)
    )
    working = np.empty((height, width), np.float32)
    periods = 1 + _ROWS_AT_ONCE // stored_period[1]
    for stored, out in zip(
        _strips(box, periods * stored_period[1]), _strips(working, periods * len(down)), strict=True
    ):
        rows = down @ stored.astype(np.float32).reshape(-1, stored_period[1], box.shape[1])
        np.matmul(rows.reshape(-1, stored_period[0]), across.T, out=out.reshape(-1, len(across)))
    return working


def _strips(image: np.ndarray, height: int) -> list[np.ndarray]:
    return [image[top : top + height] for top in range(0, len(image), height)]


def _ratio(step: float) -> tuple[int, int]:
    """The smallest numbers of stored and of working pixels that span the same length, at nearly this step."""
    pairs = ((round(working * step), working) for working in count(1))
    return next((stored, working) for stored, working in pairs if abs(stored / working / step - 1) <= MAX_SCALE_ERROR)
