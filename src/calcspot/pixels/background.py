"""The plain areas round the tissue: air, and margins or collimator shadows. All are found on a sample of the pixels."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

Shade = Literal["black", "white"]

MIN_RAW_LEVELS = 1024  # no detector has fewer

_SAMPLE_SIDE = 100
# Grey levels, as shares of the sample's range
_EXTREME = 0.12  # how far from black or white a plain area may be
_MAX_RELIEF = 0.025  # among 3 x 3 smoothed samples of a plain area
_AIR_RELIEF = 0.2  # the most that air has, as a share of the tissue's relief
_SKIN_STEP = 0.2  # the rise within a few samples that parts a skin line from the slope of a dense mass

_PLAIN_LINE_SHARE = 0.95  # a margin may hold a caption
_MIN_AIR_SHARE, _PLAINLY_AIR_SHARE = 0.03, 0.15
_MAX_AIR_SOLIDITY = 0.85  # its share of its convex hull
_MIN_SKIN_SIDES = 0.5  # the shortest skin line that decides, in short sides of the image
_MIN_SKIN_SIDES_IN_CROP = 1.2  # longer than the straight edge of a film
_SKIN_LEAD = 1.5  # an implant, or a clipped gland, has a shorter outline than the breast round it
_WHOLE_BREAST_MM = 100  # the skin of a film fades out slowly, but no mass is this large
_MIN_SURROUND_SHARE = 0.01
_MIN_PAINTED_SHARE = 0.9
_DENSE_TISSUE_SHARE = 0.08  # the most of a film that is plain white inside the breast, as a rule
_EDGE_SAMPLES = 7  # how far `_structured` feels an edge
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Background:
    """What surrounds the tissue.

    Attributes:
        air: The shade of the plain area that a skin line bounds, or None if there is no clear one.
        tissue_centre: The (row, column) in the field of a point well inside the tissue.
        field: The rows and columns of the image that lie within its plain margins.
        has_white: Whether a plain white area is large enough to be air or a margin.
    """

    air: Shade | None
    tissue_centre: tuple[int, int]
    field: tuple[slice, slice] = (slice(None), slice(None))
    has_white: bool = True


def find_background(pixels: np.ndarray, spacing_mm: float, padding: np.ndarray | None) -> Background:
    """Air is the plain area with the longest curved border. Straight margins are trimmed off first."""
    sample, stride = _sample(pixels)
    if padding is not None and (padded := padding[::stride, ::stride]).mean() > _MIN_AIR_SHARE:
        # The value of padding is arbitrary, so its border with the tissue says nothing of polarity.
        greys = _normalised(np.where(padded, sample[~padded].mean() if not padded.all() else 0, sample))
        tissue = _structured(greys, cv2.blur(greys, (3, 3))) & ~padded
        return Background(None, _centre(tissue, stride))

    smooth, relief = _smooth_and_relief(_normalised(sample))
    even = relief < _MAX_RELIEF
    black, white = even & (smooth < _EXTREME), even & (smooth > 1 - _EXTREME)
    is_air = max(pixels.shape) * spacing_mm >= _WHOLE_BREAST_MM and black.mean() > _PLAINLY_AIR_SHARE
    # In most images nothing white can be air or a margin, which saves looking for the skin line.
    if white.mean() < (_DENSE_TISSUE_SHARE if is_air and not _has_white_side(smooth) else _MIN_SURROUND_SHARE):
        return Background("black" if is_air else None, _centre(~black, stride), has_white=False)

    background = _background_of(sample, stride, spacing_mm)
    # In raw intensities the air is uneven and all tissue nearly black. Their logarithm is an ordinary negative.
    if background.air != "white" and sample.max() >= MIN_RAW_LEVELS and np.mean(sample > 0) > 0.99:
        logarithmic = _background_of(np.log(sample.clip(1)), stride, spacing_mm)
        if logarithmic.air == "white":
            return logarithmic
    return background


def _background_of(sample: np.ndarray, stride: int, spacing_mm: float) -> Background:
    rows, columns = _within_margins(sample)
    greys = _normalised(sample[rows, columns])
    is_whole = max(greys.shape) * stride * spacing_mm >= _WHOLE_BREAST_MM
    smooth, relief = _smooth_and_relief(greys)
    even = relief < _MAX_RELIEF
    black_area, white_area = even & (smooth < _EXTREME), even & (smooth > 1 - _EXTREME)

    # Evenly processed fat can be as bright as air in a negative, but never as smooth.
    max_relief = _AIR_RELIEF * _median(relief[~(black_area | white_area)])
    black_air, white_air = (_air(area, relief, max_relief) for area in (black_area, white_area))
    tissue = _structured(greys, smooth) & ((black_air | white_air) == 0)
    black = _skin_length(black_air, smooth, white_area, is_whole)
    white = _skin_length(white_air, 1 - smooth, black_area, is_whole)
    shortest = min(greys.shape) * (_MIN_SKIN_SIDES if is_whole else _MIN_SKIN_SIDES_IN_CROP)
    decides = max(black, white) >= max(shortest, _SKIN_LEAD * min(black, white))
    field = _in_pixels(rows, stride), _in_pixels(columns, stride)
    air: Shade = "black" if black > white else "white"
    return Background(air if decides else None, _centre(tissue, stride), field)


def white_surround(pixels: np.ndarray, *, convex: bool = True) -> np.ndarray | None:
    """True on a white margin or collimator shadow, in the image's shape, or None if there is none.

    Args:
        pixels: An image with tissue bright.
        convex: Whether the exposed field is convex, as a collimator's is. If not, air that was painted one white
            value counts too.
    """
    sample, stride = _sample(pixels)
    greys = _normalised(sample)
    if not _has_white_side(greys):
        return None
    smooth, relief = _smooth_and_relief(greys)
    white = _reaching_the_rim((smooth > 1 - _EXTREME) & (relief < _MAX_RELIEF), _MIN_SURROUND_SHARE)
    white = cv2.dilate(white, _SQUARE, iterations=2).astype(np.uint8) & (greys > 1 - _EXTREME)
    outlines = cv2.findContours(1 - white, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not white.any() or not outlines:
        return None
    if convex:
        # Two breasts side by side are two fields, and a caption in the margin is none.
        areas = [cv2.contourArea(outline) for outline in outlines]
        fields = [outline for outline, area in zip(outlines, areas, strict=True) if area >= 0.1 * max(areas)]
        for field in fields:
            cv2.fillConvexPoly(white, cv2.convexHull(field), (0,))
        if not _frames_the_image(white, greys):
            return None
    elif np.mean(sample[white > 0] == sample.max()) < _MIN_PAINTED_SHARE:  # dense tissue, however even
        return None
    # A margin is featureless, and leaves anatomy inside it. Even tissue beside a strip of air is the other way round.
    structured = _structured(greys, smooth)
    inner_white, inner_rest = (cv2.erode(area, _SQUARE, iterations=_EDGE_SAMPLES) > 0 for area in (white, 1 - white))
    if np.count_nonzero(structured & inner_rest) <= np.count_nonzero(structured & inner_white):
        return None
    # The edge is then drawn at full resolution, from the pixels themselves.
    level = np.sort(sample[white > 0])[np.count_nonzero(white) // 100] - 0.02 * np.ptp(sample)
    near = cv2.dilate(white, _SQUARE).repeat(stride, 0).repeat(stride, 1)[: pixels.shape[0], : pixels.shape[1]]
    return near.view(bool) & (pixels >= level)


def _in_pixels(samples: slice, stride: int) -> slice:
    """From the first sample's pixel to the last one's: those beyond them may be margin."""
    return slice(samples.start * stride, (samples.stop - 1) * stride + 1)


def _sample(pixels: np.ndarray) -> tuple[np.ndarray, int]:
    stride = max(1, round(min(pixels.shape) / _SAMPLE_SIDE), max(pixels.shape) // (8 * _SAMPLE_SIDE))
    return pixels[::stride, ::stride].astype(np.float32), stride


def _normalised(sample: np.ndarray) -> np.ndarray:
    """From 0 to 1, but for the extreme hundredths: a burned-in label can be far brighter than any tissue."""
    ordered = np.sort(sample[::2, ::2], axis=None)
    darkest, brightest = ordered[len(ordered) // 100], ordered[-1 - len(ordered) // 100]
    return np.clip((sample - darkest) / (brightest - darkest or np.ptp(sample) or 1), 0, 1)


def _within_margins(sample: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns that are left when plain lines are trimmed from each side."""
    top, bottom, left, right = 0, sample.shape[0], 0, sample.shape[1]
    # Exactly even lines go first: beside a margin of 65,535, all of a 12-bit breast looks like plain black.
    for tolerance in (0, _EXTREME / 2, _EXTREME / 2):
        greys = _normalised(sample[top:bottom, left:right])
        for extreme in (greys >= 1 - tolerance, greys <= tolerance):
            rows = np.flatnonzero(extreme.mean(axis=1) < _PLAIN_LINE_SHARE)
            columns = np.flatnonzero(extreme.mean(axis=0) < _PLAIN_LINE_SHARE)
            if min(len(rows), len(columns)) >= 8 and (len(rows), len(columns)) != greys.shape:
                top, bottom, left, right = top + rows[0], top + rows[-1] + 1, left + columns[0], left + columns[-1] + 1
                if (bottom - top, right - left) != greys.shape:
                    break
    return slice(top, bottom), slice(left, right)


def _smooth_and_relief(greys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    smooth = cv2.blur(greys, (3, 3))
    return smooth, cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, _SQUARE)


def _structured(greys: np.ndarray, smooth: np.ndarray) -> np.ndarray:
    """True where there is anatomy, however faint. Noise has a third as much coarse detail as fine, and tissue more."""
    coarse, fine = cv2.absdiff(smooth, cv2.blur(smooth, (7, 7))), cv2.absdiff(greys, smooth)
    return cv2.blur(coarse - 0.45 * fine, (5, 5)) > 1e-5


def _median(values: np.ndarray) -> float:
    """Infinite for no values. NumPy's own is several times as slow on so few."""
    return float(np.sort(values)[len(values) // 2]) if len(values) else np.inf


def _reaching_the_rim(area: np.ndarray, min_share: float) -> np.ndarray:
    """The parts of an area that touch the image's rim, as 0 and 1, if together they are large enough."""
    if np.count_nonzero(area) < min_share * area.size:
        return np.zeros(area.shape, np.uint8)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(area.astype(np.uint8))
    kept = np.zeros(count, np.uint8)
    kept[_rim(labels)] = kept[_rim(labels[2:-2, 2:-2])] = 1  # the edge of a trimmed margin is not plain
    kept[stats[:, cv2.CC_STAT_AREA] < min_share * area.size / 4] = kept[0] = 0
    return kept[np.asarray(labels, np.intp)]


def _air(plain: np.ndarray, relief: np.ndarray, max_relief: float) -> np.ndarray:
    """What may be air in a plain area, as 0 and 1. Air lies round something; an implant, or raw tissue, is convex."""
    air = _reaching_the_rim(plain, _MIN_AIR_SHARE)
    if not air.any() or _median(relief[air > 0]) >= max_relief:
        return np.zeros_like(air)
    air = cv2.morphologyEx(air, cv2.MORPH_CLOSE, _SQUARE, iterations=3)  # over lettering and dust
    outlines = cv2.findContours(air, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    hull_area = cv2.contourArea(cv2.convexHull(np.concatenate(outlines)))
    return air if np.count_nonzero(air) < _MAX_AIR_SOLIDITY * hull_area else np.zeros_like(air)


def _skin_length(air: np.ndarray, smooth: np.ndarray, opposite: np.ndarray, is_whole: bool) -> int:
    """The number of samples along the border of air, which is black in `smooth`."""
    border = (cv2.dilate(air, _SQUARE) > air)[3:-3, 3:-3]
    # A step from one plain area to the other is the edge of a collimator.
    border &= cv2.dilate(opposite.view(np.uint8), _SQUARE, iterations=4)[3:-3, 3:-3] == 0
    if not is_whole:
        border &= cv2.dilate(smooth, _SQUARE, iterations=2)[3:-3, 3:-3] > _EXTREME + _SKIN_STEP
    return int(np.count_nonzero(border))


def _frames_the_image(white: np.ndarray, greys: np.ndarray) -> bool:
    """Whether it takes a whole side or three corners, and ends in a step. Clipped dense tissue fades out."""
    sides = (white[0], white[-1], white[:, 0], white[:, -1])
    if max(side.mean() for side in sides) < 0.9 and white[[0, 0, -1, -1], [0, -1, 0, -1]].sum() < 3:
        return False
    border = cv2.dilate(white, _SQUARE) > white
    beside = cv2.erode(greys, _SQUARE, iterations=2)[border]
    return bool(np.mean(beside < 1 - _EXTREME - _SKIN_STEP) > 0.3)


def _has_white_side(greys: np.ndarray) -> bool:
    """Whether enough of the rim is white for a short side."""
    return bool(np.mean(_rim(greys) > 1 - _EXTREME) >= 0.15)


def _rim(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def _centre(tissue: np.ndarray, stride: int) -> tuple[int, int]:
    solid = cv2.morphologyEx(tissue.astype(np.uint8), cv2.MORPH_CLOSE, _SQUARE)
    depth = cv2.distanceTransform(cv2.copyMakeBorder(solid, 1, 1, 1, 1, cv2.BORDER_CONSTANT), cv2.DIST_L1, 3)[
        1:-1, 1:-1
    ]
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    return int(row) * stride, int(column) * stride
