"""Each candidate's outline at half its height, and the size and contrast that follow from it."""

from dataclasses import dataclass

import cv2
import numpy as np

from calcspot.methods.network.normalise import Normalised
from calcspot.pixels.morphology import disk

# A speck is sought in a small window, and a coarse body, up to 8 mm across, in a large one. Reaches are in pixels.
_SPECK_REACH, _BODY_REACH = 6, 40
_SPECK_LEVEL, _BODY_LEVEL = 0.5, 0.42  # of the peak's height; a body's is lower, as its peak is a lump on it
_BODY_CONTRAST = 10.0  # in deviations of the noise
_BODY_PIXELS = 40
_BODY_SOLIDITY = 0.8  # the least share of its convex hull that a body fills
_BODY_ROUGHNESS = 1.25  # the most that its perimeter is, over its hull's
_RIM_GAP = disk(2)
_PIXEL_VARIANCE = 1 / 12
_MOMENTS = ("m00", "m10", "m01", "mu20", "mu11", "mu02")


@dataclass(frozen=True)
class Shapes:
    """One row a calcification.

    Attributes:
        centres: Working (x, y), shape (n, 2).
        diameter_mm: The long axis of the ellipse with the outline's moments.
        contrast: The peak's height above the tissue round it, in deviations of the noise.
        elongation: The long axis over the short one.
    """

    centres: np.ndarray
    diameter_mm: np.ndarray
    contrast: np.ndarray
    elongation: np.ndarray


@dataclass(frozen=True)
class Outlined:
    """`kept` are indices into the peaks that were outlined: a second peak on one body has no row.

    Each of `outlines` is a polygon of working (x, y), shape (corners, 2).
    """

    kept: np.ndarray
    shapes: Shapes
    outlines: list[np.ndarray]


@dataclass(frozen=True)
class _Region:
    """A square mask with the peak at its centre."""

    mask: np.ndarray
    height: float
    meets_window: bool = False
    is_body: bool = False

    def core(self) -> "_Region":
        """Only the peak and the pixels that touch it."""
        middle = slice(len(self.mask) // 2 - 1, len(self.mask) // 2 + 2)
        return _Region(self.mask[middle, middle].copy(), self.height)

    def corner(self, x: int, y: int) -> tuple[int, int]:
        return x - len(self.mask) // 2, y - len(self.mask) // 2

    def outline(self, x: int, y: int) -> np.ndarray:
        return cv2.findContours(self.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=self.corner(x, y))[0][0]


def outline_all(image: Normalised, peaks: np.ndarray, *, separate: bool) -> Outlined:
    """Outline the peaks, which are (x, y), shape (n, 2), best first.

    With `separate`, an outline that would enclose a calcification already outlined is drawn round its own peak alone.
    """
    taken = np.zeros(image.signal.shape, np.uint8)
    centres = np.zeros((len(peaks), 2))
    kept: list[int] = []
    contrasts, moments, outlines = [], [], []
    for index, (x, y) in enumerate(peaks.tolist()):
        if taken[y, x]:
            continue
        noise = float(image.noise[y, x])
        for region in _regions(image.breast.pixels, x, y, noise):
            outline = region.outline(x, y)
            if not (separate and _encloses(outline, centres[: len(kept)])):
                break
        else:
            continue  # it touches the centre of another, so it is part of that one
        cv2.drawContours(taken, [cv2.convexHull(outline) if region.is_body else outline], 0, (1,), cv2.FILLED)
        area, sum_x, sum_y, *central = map(cv2.moments(region.mask, True).__getitem__, _MOMENTS)
        centres[len(kept)] = np.add(region.corner(x, y), (sum_x / area, sum_y / area))
        kept.append(index)
        contrasts.append(region.height / noise)
        moments.append([moment / area for moment in central])
        outlines.append(outline[:, 0])

    xx, xy, yy = np.reshape(moments, (-1, 3)).T
    mean_variance, half_gap = (xx + yy) / 2 + _PIXEL_VARIANCE, np.hypot(xx - yy, 2 * xy) / 2
    long_variance, short_variance = mean_variance + half_gap, mean_variance - half_gap
    shapes = Shapes(
        centres=centres[: len(kept)],
        diameter_mm=4 * np.sqrt(long_variance) * image.breast.spacing_mm,
        contrast=np.array(contrasts),
        elongation=np.sqrt(long_variance / short_variance),
    )
    return Outlined(np.array(kept, int), shapes, outlines)


def _regions(pixels: np.ndarray, x: int, y: int, noise: float) -> list[_Region]:
    """What the peak may be, likeliest and largest first."""
    speck = _grow(pixels, x, y, _SPECK_REACH, _SPECK_LEVEL)
    regions = [speck.core()] if speck.meets_window else [speck, speck.core()]
    # A bright peak may be a lump on a coarse calcification; a faint one that spills over just lies on a fibre.
    if speck.meets_window or speck.height > _BODY_CONTRAST * noise:
        body = _grow(pixels, x, y, _BODY_REACH, _BODY_LEVEL)
        stands_out = not body.meets_window and body.height > _BODY_CONTRAST * noise
        if stands_out and np.count_nonzero(body.mask) > _BODY_PIXELS / 2:
            closed = cv2.morphologyEx(body.mask, cv2.MORPH_CLOSE, _RIM_GAP)  # a rim is seldom whole
            if _is_one_body(closed):
                return [_Region(closed, body.height, is_body=True), *regions]
    return regions


def _grow(pixels: np.ndarray, x: int, y: int, reach: int, level: float) -> _Region:
    """The connected pixels above a share of the peak's height over the window's rim."""
    window = _window(pixels, x, y, reach)
    rim = np.concatenate((window[0], window[-1], window[:, 0], window[:, -1]))
    rim.sort()
    peak = float(window[reach, reach])
    height = max(peak - float(rim[len(rim) // 2]), 0.0)
    above = (window >= peak - (1 - level) * height).view(np.uint8)
    left, top, width, depth = cv2.floodFill(above, None, (reach, reach), (2,), flags=8)[3]
    return _Region(above >> 1, height, min(left, top) == 0 or max(left + width, top + depth) == len(window))


def _window(pixels: np.ndarray, x: int, y: int, reach: int) -> np.ndarray:
    """The square round a pixel, with the image mirrored beyond its edge."""
    height, width = pixels.shape
    window = pixels[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
    missing = [max(gap, 0) for gap in (reach - y, y + reach + 1 - height, reach - x, x + reach + 1 - width)]
    return np.pad(window, np.reshape(missing, (2, 2)), "reflect") if any(missing) else window


def _is_one_body(mask: np.ndarray) -> bool:
    """A coarse calcification is round or a rod, with a clean edge; touching specks on dense tissue are ragged."""
    contour = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
    area, hull = cv2.contourArea(contour), cv2.convexHull(contour)
    smooth = cv2.arcLength(contour, True) < _BODY_ROUGHNESS * cv2.arcLength(hull, True)
    return area >= max(_BODY_PIXELS, _BODY_SOLIDITY * cv2.contourArea(hull)) and smooth


def _encloses(outline: np.ndarray, points: np.ndarray) -> bool:
    left, top, width, height = cv2.boundingRect(outline)
    near = points[((points >= (left, top)) & (points <= (left + width, top + height))).all(axis=1)]
    return any(cv2.pointPolygonTest(outline, point, False) >= 0 for point in near.tolist())
