"""Places in a breast, measured from its nipple.

The CC and MLO views are projections that turn about the nipple's axis, the line from the nipple to the chest wall. A
point so keeps its depth along that axis in both, while its offsets from the axis in the two give its clock position.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from calcspot.findings import Point
from calcspot.lesions.lesion import View
from calcspot.mammogram import Header

# The tube's angle from the vertical. An MLO's is 30 to 60 degrees, and 45 where its header does not say.
VIEW_ANGLES_DEGREES = {"CC": 0, "MLO": 45, "ML": 90, "LM": 90}

# How far an MLO's nipple axis rises towards the armpit where no pectoral muscle is seen: the median in INbreast.
_USUAL_MLO_TILT = math.radians(17)
_TOWARDS_EDGE = {"left": (-1, 0), "right": (1, 0), "top": (0, -1), "bottom": (0, 1)}
_ARC_POINTS = 91


@dataclass(frozen=True)
class NippleAxes:
    """Coordinates of one view in mm, with the nipple at the origin.

    Attributes:
        nipple: In stored pixels.
        spacing_mm: The size of a stored pixel, as (x, y).
        backwards: The unit vector along the nipple's axis, towards the chest wall.
        outwards: The unit vector across it: to the outer side in a CC view, and upwards in the others.
        breast_depth_mm: From the nipple along its axis to the pectoral muscle, or else to the chest wall.
        assumed: Nothing tells which way is outwards, as in a CC view without Patient Orientation. The top is taken.
        hangs_as_usual: Outwards is towards the top of the stored image.
    """

    nipple: Point
    spacing_mm: tuple[float, float]
    backwards: tuple[float, float]
    outwards: tuple[float, float]
    breast_depth_mm: float
    assumed: bool = False
    hangs_as_usual: bool = True

    @classmethod
    def of(cls, view: View) -> Self | None:
        """None if the view's nipple or spacing is not known."""
        landmarks, spacing_mm = view.findings.landmarks, view.findings.spacing_mm
        if landmarks is None or spacing_mm is None:
            return None
        # Complex numbers are the vectors here: x + yj, in mm.
        nipple = _in_mm(landmarks.nipple, spacing_mm)
        to_wall = complex(*_TOWARDS_EDGE[landmarks.chest_wall])
        wall_mm = _dot(_in_mm((landmarks.chest_wall_at, landmarks.chest_wall_at), spacing_mm) - nipple, to_wall)
        oblique, stated_up = view.header.view not in ("CC", "ML", "LM"), _stated_up(view, to_wall)
        start, end = (_in_mm(point, spacing_mm) for point in landmarks.pectoral_line or ((0, 0), (0, 0)))

        if oblique and start != end:
            backwards = 1j * (end - start) / abs(end - start)
            backwards *= math.copysign(1, _dot(backwards, to_wall))
            muscle_mm = _dot(start - nipple, backwards)
            up = stated_up or _along_wall(to_wall, backwards)  # the axis rises towards the muscle
        else:
            # A lateral view's muscle runs from the top downwards.
            up, muscle_mm = stated_up or _along_wall(to_wall, start - end or -1 - 1j), math.inf
            tilt = _USUAL_MLO_TILT if view.header.view == "MLO" else 0
            backwards = math.cos(tilt) * to_wall + math.sin(tilt) * up
        outwards = 1j * backwards * math.copysign(1, _dot(1j * backwards, up))
        depth_mm = min(muscle_mm, wall_mm / max(_dot(backwards, to_wall), 1e-3))
        directions = (backwards.real, backwards.imag), (outwards.real, outwards.imag)
        assumed = view.header.view == "CC" and not stated_up
        return cls(landmarks.nipple, spacing_mm, *directions, depth_mm, assumed, hangs_as_usual=up == -1j)

    def locate(self, point: Point) -> tuple[float, float]:
        """How far a stored (x, y) point lies behind the nipple, and outwards from its axis, in mm."""
        offset = _in_mm(point, self.spacing_mm) - _in_mm(self.nipple, self.spacing_mm)
        return _dot(offset, complex(*self.backwards)), _dot(offset, complex(*self.outwards))


def beam_angle_degrees(header: Header) -> float | None:
    """The angle of a standard view's beam from the vertical."""
    stated = header.angle_degrees if header.view == "MLO" else None
    return stated if stated and stated < 90 else VIEW_ANGLES_DEGREES.get(header.view or "")


def matching_arc(point: Point, source: View, target: View) -> np.ndarray | None:
    """Where to look in another view of the same breast for what lies at `point`.

    Args:
        point: (x, y) in the stored pixels of `source`.
        source: The view that is pointed at.
        target: The view to search.

    Returns:
        The half circle behind the nipple of `target` at the point's distance from the nipple, as stored (x, y) points
        of shape (n, 2). It may run past the image's edges. None if either view's nipple is not known.
    """
    source_axes, target_axes = NippleAxes.of(source), NippleAxes.of(target)
    if source_axes is None or target_axes is None:
        return None
    radius_mm = math.hypot(*source_axes.locate(point))
    angles = np.linspace(-np.pi / 2, np.pi / 2, _ARC_POINTS)
    directions = np.outer(np.cos(angles), target_axes.backwards) + np.outer(np.sin(angles), target_axes.outwards)
    return radius_mm * directions / target_axes.spacing_mm + target_axes.nipple


def _stated_up(view: View, to_wall: complex) -> complex | None:
    """The header's direction along the chest wall to the outer side in a CC view, and to the head in the others."""
    along_wall, axis = (1j, 1) if to_wall.real else (1 + 0j, 0)
    runs_to, side = view.header.orientation[axis] if view.header.orientation else "", view.header.laterality
    if view.header.view != "CC" and ("H" in runs_to or "F" in runs_to):
        return along_wall if "H" in runs_to else -along_wall
    if side in ("L", "R") and ("L" in runs_to or "R" in runs_to):
        return along_wall if side in runs_to else -along_wall
    return None


def _along_wall(to_wall: complex, guess: complex) -> complex:
    """The way along the chest wall that agrees with `guess`."""
    return 1j * to_wall * math.copysign(1, _dot(1j * to_wall, guess))


def _in_mm(point: Point, spacing_mm: tuple[float, float]) -> complex:
    return complex(point[0] * spacing_mm[0], point[1] * spacing_mm[1])


def _dot(one: complex, other: complex) -> float:
    return one.real * other.real + one.imag * other.imag
