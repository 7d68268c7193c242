"""Where to look in one view for what is seen in another."""

import math

import numpy as np

from calcspot.findings import Point
from calcspot.lesions.geometry import NippleAxes, matching_arc
from calcspot.lesions.lesion import View

# The most by which a real finding's distance from the nipple differed between two views: see benchmarks/band.py.
_HALF_WIDTH_MM = 26.0


def matching_band(point: Point, source: View, target: View) -> np.ndarray | None:
    """The outline of a band round `matching_arc`, as stored (x, y) points of `target`. None where there is no arc."""
    arc, source_axes, target_axes = matching_arc(point, source, target), NippleAxes.of(source), NippleAxes.of(target)
    if arc is None or source_axes is None or target_axes is None:
        return None
    radius_mm = math.hypot(*source_axes.locate(point))
    if radius_mm == 0:
        return None
    per_mm = (arc - target_axes.nipple) / radius_mm
    outer, inner = per_mm * (radius_mm + _HALF_WIDTH_MM), per_mm * max(radius_mm - _HALF_WIDTH_MM, 0)
    return np.vstack([outer, inner[::-1]]) + target_axes.nipple
