"""Each candidate's outline at half its height, and the size and contrast that follow from it."""

from dataclasses import dataclass

import cv2
import numpy as np

from calcspot.imaging.filters import disk
from calcspot.methods.network.normalise import SPACING_MM, Normalised

_SMALL_REACH, _LARGE_REACH = 6, 40
_COARSE_CONTRAST = 10.0
_COARSE_PIXELS = 40
_GAP = disk(2)
_MOMENTS = ("m00", "m10", "m01", "mu20", "mu11", "mu02")


@dataclass(frozen=True)
class Shapes:
    """One row a calcification. `peaks` are indices into the points outlined: a second peak on one body has no row.

    The columns of `sizes` are diameter in mm, contrast and elongation.
    """

    peaks: np.ndarray
    centres: np.ndarray
    sizes: np.ndarray
    outlines: list[np.ndarray]


def outline_all(image: Normalised, points: np.ndarray) -> Shapes:
    """Outline the peaks at `points`, which come best first."""
    pixels = np.pad(image.breast.pixels, _LARGE_REACH, "reflect")
    taken = np.zeros(image.signal.shape, np.uint8)
    rows, outlines = [], []
    for index, (x, y) in enumerate(points.tolist()):
        if taken[y, x]:
            continue
        noise = float(image.noise[y, x])
        region, height, is_coarse = _region(pixels, x + _LARGE_REACH, y + _LARGE_REACH, noise)
        corner = (x - len(region) // 2, y - len(region) // 2)
        outline = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=corner)[0][0]
        cv2.drawContours(taken, [cv2.convexHull(outline) if is_coarse else outline], 0, (1,), cv2.FILLED)
        moments = cv2.moments(region, True)
        rows.append([index, *corner, height / noise, *(moments[key] for key in _MOMENTS)])
        outlines.append(outline[:, 0])

    peaks, left, top, contrasts, area, sum_x, sum_y, xx, xy, yy = np.reshape(rows, (-1, 10)).T
    # The axes of the ellipse with the same moments; a pixel's own spread is 1/12.
    middle, gap = (xx + yy) / (2 * area) + 1 / 12, np.hypot(xx - yy, 2 * xy) / (2 * area)
    sizes = np.c_[4 * np.sqrt(middle + gap) * SPACING_MM, contrasts, np.sqrt((middle + gap) / (middle - gap))]
    return Shapes(peaks.astype(int), np.c_[left + sum_x / area, top + sum_y / area], sizes, outlines)


def _region(pixels: np.ndarray, x: int, y: int, noise: float) -> tuple[np.ndarray, float, bool]:
    """A square mask round the peak, its height above the tissue, and whether it is one coarse body."""
    region, height, spilt = _grow(pixels, x, y, _SMALL_REACH, 0.5)
    # A bright peak may be a lump on a coarse calcification; a faint one that spills over just lies on a fibre.
    if spilt or height > _COARSE_CONTRAST * noise:
        body, body_height, body_spilt = _grow(pixels, x, y, _LARGE_REACH, 0.42)
        if not body_spilt and body_height > _COARSE_CONTRAST * noise and np.count_nonzero(body) > _COARSE_PIXELS / 2:
            body = cv2.morphologyEx(body, cv2.MORPH_CLOSE, _GAP)  # a rim is seldom whole
            if _is_one_body(body):
                return body, body_height, True
    if spilt:
        region = region[_SMALL_REACH - 1 : _SMALL_REACH + 2, _SMALL_REACH - 1 : _SMALL_REACH + 2].copy()
    return region, height, False


def _grow(pixels: np.ndarray, x: int, y: int, reach: int, share: float) -> tuple[np.ndarray, float, bool]:
    """The region above a share of the peak's height, that height, and whether the region meets the window's edge."""
    window = pixels[y - reach : y + reach + 1, x - reach : x + reach + 1]
    rim = np.concatenate((window[0], window[-1], window[:, 0], window[:, -1]))
    rim.sort()
    peak = float(window[reach, reach])
    height = max(peak - float(rim[len(rim) // 2]), 0.0)
    above = (window >= peak - (1 - share) * height).view(np.uint8)
    left, top, width, depth = cv2.floodFill(above, None, (reach, reach), (2,), flags=8)[3]
    return above >> 1, height, min(left, top) == 0 or max(left + width, top + depth) == len(window)


def _is_one_body(region: np.ndarray) -> bool:
    """A coarse calcification is round or a rod, with a clean edge; touching specks on dense tissue are ragged."""
    contour = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
    area, hull = cv2.contourArea(contour), cv2.convexHull(contour)
    smooth = cv2.arcLength(contour, True) < 1.25 * cv2.arcLength(hull, True)
    return area >= max(_COARSE_PIXELS, 0.8 * cv2.contourArea(hull)) and smooth
