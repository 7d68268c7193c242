"""Banners, bands, margins and opaque objects in a thumbnail, which show no tissue."""

import cv2
import numpy as np

from calcspot.imaging.tissue import PIXELS_PER_CM2
from calcspot.pixels.morphology import SQUARE, components, convex_hull, dilated, local_range

_FLAT_RANGE = 3e-5  # of a 3 x 3 neighbourhood. Noise alone gives real tissue far more.
_MIN_GREY_OVER_SKIN = 0.05  # the air of an 8-bit film can be flat too
_MIN_AREA = PIXELS_PER_CM2
_LETTERING = np.ones((15, 15), np.uint8)  # gaps up to 12 mm in a flat area are writing on it
_MAX_WRITING_AREA = 25 * PIXELS_PER_CM2
_MIN_WHITE_STEP = 0.15  # at the edge of an opaque object; tissue that a window clipped fades into its plateau

_MAX_BAND_LINES, _MIN_CUT_PIXELS = 25, 20  # a band is up to 20 mm wide, and cuts 16 mm of tissue or more

_MIN_STRIP_COVER = 0.95  # of each line of a strip
_MIN_STRIP_DROP = 0.25  # in that cover, within two lines of where the strip ends
_MIN_STRIP_LINES, _MAX_STRIP_SHARE = 4, 0.25  # how deep into the image a strip reaches


def flat_objects(greys: np.ndarray, skin_level: float) -> np.ndarray:
    """1 on each area of one exact grey, and on what is written on it. `greys` is not clipped at 1."""
    flat = ((local_range(greys, 3) < _FLAT_RANGE) & (greys > skin_level + _MIN_GREY_OVER_SKIN)).view(np.uint8)
    found = np.zeros_like(flat)
    if cv2.countNonZero(flat) < _MIN_AREA / 4:
        return found
    for area in components(cv2.morphologyEx(cv2.dilate(flat, SQUARE), cv2.MORPH_CLOSE, _LETTERING), _MIN_AREA):
        level = np.median(greys[(area & flat).view(bool)]) if (area & flat).any() else 0
        beside = greys[dilated(area, 2) > dilated(area, 1)]
        if level < 1 or (len(beside) and level - np.median(beside) > _MIN_WHITE_STEP):
            found |= _with_its_writing(area)
    return found


def _with_its_writing(area: np.ndarray) -> np.ndarray:
    """The convex hull of a box, whose letters may cut its edge. A margin's hull would be the whole picture."""
    hull = convex_hull(area)
    return hull if np.count_nonzero(hull > area) < _MAX_WRITING_AREA else area


def blank_bands(visible: np.ndarray) -> np.ndarray:
    """1 on each run of rows or columns that hold only air, and across which the picture goes on."""
    bands = np.zeros_like(visible)
    for lines, found in ((visible, bands), (visible.T, bands.T)):
        lit = np.flatnonzero(lines.max(axis=1))
        for gap in np.flatnonzero(np.diff(lit) > 1):
            before, after = lit[gap : gap + 2]
            if after - before <= _MAX_BAND_LINES and np.count_nonzero(lines[before] & lines[after]) >= _MIN_CUT_PIXELS:
                found[before + 1 : after] = 1
    return bands


def edge_strips(visible: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Strips that run along a whole edge of the image and end in a straight line, as no breast does.

    Args:
        visible: 1 on what is brighter than air.

    Returns:
        Masks of the strips, and of their parts that lie over air and so hold no tissue.
    """
    strips, over_air = np.zeros_like(visible), np.zeros_like(visible)
    for turns in range(4):
        lines = np.rot90(visible, turns)
        cover = lines[: int(_MAX_STRIP_SHARE * len(lines))].mean(axis=1)
        depth = int((cover < _MIN_STRIP_COVER).argmax()) if len(cover) else 0
        if depth >= _MIN_STRIP_LINES and lines[depth + 1].mean() < 1 - _MIN_STRIP_DROP:
            np.rot90(strips, turns)[: depth + 1] = 1
            np.rot90(over_air, turns)[: depth + 1] |= 1 - lines[depth + 1]
    return strips, over_air
