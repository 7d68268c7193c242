"""Where a lesion is, in a radiologist's words."""

import math
from collections.abc import Sequence
from statistics import fmean

from calcspot.lesions.lesion import Depth, Quadrant, Sighting

# Nearer than this to the nipple's axis, the error in the nipple's own place would decide the clock position.
CENTRAL_MM = 7.0
_MIN_PARALLAX = math.radians(19)  # two MLO views a few degrees apart do not tell a height


def depth_of(sightings: Sequence[Sighting]) -> Depth | None:
    """The third of the way from the nipple to the chest wall, averaged over the views."""
    shares = [
        sighting.behind_mm / sighting.breast_depth_mm
        for sighting in sightings
        if sighting.behind_mm is not None and sighting.breast_depth_mm and sighting.breast_depth_mm > 0
    ]
    if not shares:
        return None
    return "anterior" if fmean(shares) < 1 / 3 else "middle" if fmean(shares) < 2 / 3 else "posterior"


def offset_of(sightings: Sequence[Sighting]) -> tuple[float, float] | None:
    """How far the lesion is to the outer side of the nipple and above it, in mm. It takes views at two angles.

    A view at angle a shows `outer * cos(a) + upper * sin(a)`. So an inner lesion is higher than an MLO makes it seem.
    """
    seen = [
        (math.radians(sighting.angle_degrees), sighting.outwards_mm)
        for sighting in sightings
        if sighting.angle_degrees is not None and sighting.outwards_mm is not None
    ]
    if not seen or (last := max(seen)[0]) - (first := min(seen)[0]) < _MIN_PARALLAX:
        return None
    first_mm, last_mm = (fmean(mm for angle, mm in seen if angle == end) for end in (first, last))
    outer_mm = (first_mm * math.sin(last) - last_mm * math.sin(first)) / math.sin(last - first)
    upper_mm = (last_mm * math.cos(first) - first_mm * math.cos(last)) / math.sin(last - first)
    return round(outer_mm, 1), round(upper_mm, 1)


def quadrant_of(offset_mm: tuple[float, float] | None) -> Quadrant | None:
    """None at 3, 6, 9 and 12 o'clock, which lie between two quadrants."""
    if offset_mm is None or clock_of(offset_mm, "L") in (None, 3, 6, 9, 12):
        return None
    outer_mm, upper_mm = offset_mm
    if upper_mm >= 0:
        return "upper outer" if outer_mm >= 0 else "upper inner"
    return "lower outer" if outer_mm >= 0 else "lower inner"


def clock_of(offset_mm: tuple[float, float] | None, laterality: str | None) -> int | None:
    """Facing the woman, the outer side is at 3 o'clock in her left breast, and at 9 in her right."""
    if offset_mm is None or math.hypot(*offset_mm) < CENTRAL_MM:
        return None
    outer_mm, upper_mm = offset_mm
    turns = math.atan2(outer_mm if laterality == "L" else -outer_mm, upper_mm) / math.tau
    return round(12 * turns) % 12 or 12
