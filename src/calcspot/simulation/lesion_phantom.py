"""One breast with several lesions placed in three dimensions, as its CC and MLO views show them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from calcspot.simulation.anatomy import Anatomy, draw_anatomy
from calcspot.simulation.calcifications import Morphology, Speck, draw_cluster
from calcspot.simulation.phantom import PhantomView, acquire, blank_exposure

MAX_LESIONS = 5

_MORPHOLOGIES: tuple[Morphology, ...] = ("punctate", "pleomorphic", "linear")
_COUNT_RANGE = (8, 35)
_EXTENT_RANGE_MM = (5, 14)
_MLO_RANGE_DEGREES = (40, 55)
# The half ellipsoid that holds the lesions: its tip's and its base's distance behind the nipple, and its radius.
_TIP_MM, _BASE_MM, _RADIUS_MM = 15, 85, 55
_APART_MM = 20  # between centres in both views, so that each lesion is a cluster of its own
_SLIP_MM = 3.0  # the standard deviation, in each direction, of how far one compression moves a lesion


@dataclass(frozen=True)
class PlacedLesion:
    """A lesion's centre, in mm from the nipple: towards the chest wall, the outer side and the head."""

    behind_mm: float
    outer_mm: float
    upper_mm: float

    def projected_mm(self, angle: float) -> np.ndarray:
        """Behind the nipple and outwards from its axis, with the tube at this angle in radians from the vertical."""
        return np.array([self.behind_mm, self.outer_mm * math.cos(angle) + self.upper_mm * math.sin(angle)])


@dataclass(frozen=True)
class PhantomBreast:
    """`lesions[i]` is `clusters[i]` of each of the `views`, which are the CC and the MLO."""

    views: tuple[PhantomView, ...]
    lesions: tuple[PlacedLesion, ...]


def phantom_breast(seed: int = 0, lesions: int = 3, laterality: str = "L") -> PhantomBreast:
    """A breast whose lesions lie at random places, which may be at one depth.

    Both views show the same calcifications, from their own angles. Each compression moves each lesion a little.

    Args:
        seed: Equal seeds give equal breasts.
        lesions: How many, up to 5.
        laterality: L or R.
    """
    if not 0 <= lesions <= MAX_LESIONS or laterality not in ("L", "R"):
        raise ValueError(f"give 0 to {MAX_LESIONS} lesions and laterality L or R, not {lesions} and {laterality!r}")
    rng = np.random.default_rng(seed)
    angles = {"CC": 0.0, "MLO": math.radians(rng.uniform(*_MLO_RANGE_DEGREES))}
    places = _draw_places(rng, lesions, list(angles.values()))
    contents = [_draw_specks(rng) for _ in places]
    density = rng.uniform(0.5, 1)
    views = []
    for view, angle in angles.items():
        anatomy = draw_anatomy(rng, view, 1, density)
        clusters = [
            _project(specks, offsets_mm, place.projected_mm(angle) + rng.normal(0, _SLIP_MM, 2), angle, anatomy)
            for place, (specks, offsets_mm) in zip(places, contents, strict=True)
        ]
        exposure = blank_exposure(anatomy)
        exposure.add_specks(speck for members in clusters for speck in members)
        views.append(acquire(rng, anatomy, exposure, laterality, view, [(members, None) for members in clusters]))
    return PhantomBreast(tuple(views), tuple(places))


def _draw_places(rng: np.random.Generator, count: int, angles: list[float]) -> list[PlacedLesion]:
    """Places spread evenly through the breast. A set in which two would overlap in a view is drawn anew."""
    places: list[PlacedLesion] = []
    while len(places) < count:
        forwards, outer, upper = rng.uniform((0, -1, -1), 1).tolist()
        if math.hypot(forwards, outer, upper) > 1:
            continue
        place = PlacedLesion(_BASE_MM - forwards * (_BASE_MM - _TIP_MM), outer * _RADIUS_MM, upper * _RADIUS_MM)
        gaps_mm = [
            math.dist(place.projected_mm(angle), other.projected_mm(angle)) for other in places for angle in angles
        ]
        places = [*places, place] if min(gaps_mm, default=math.inf) >= _APART_MM else []
    return places


def _draw_specks(rng: np.random.Generator) -> tuple[list[Speck], np.ndarray]:
    """A cluster's specks, and their offsets from its centre (behind, outer, upper) in mm, shape (n, 3)."""
    count = round(math.exp(rng.uniform(*np.log(_COUNT_RANGE))))
    extent_mm = rng.uniform(*_EXTENT_RANGE_MM)
    morphology = _MORPHOLOGIES[rng.integers(len(_MORPHOLOGIES))]
    specks = draw_cluster(rng, (0, 0), morphology, count=count, extent_mm=extent_mm, size=1.1)
    upper_mm = rng.permutation([speck.y_mm for speck in specks])
    return specks, np.c_[[(speck.x_mm, speck.y_mm) for speck in specks], upper_mm]


def _project(
    specks: list[Speck], offsets_mm: np.ndarray, centre_mm: np.ndarray, angle: float, anatomy: Anatomy
) -> list[Speck]:
    in_view_mm = centre_mm + offsets_mm @ [[1, 0], [0, math.cos(angle)], [0, math.sin(angle)]]
    points_mm = anatomy.place(in_view_mm).tolist()
    return [replace(speck, x_mm=x_mm, y_mm=y_mm) for speck, (x_mm, y_mm) in zip(specks, points_mm, strict=True)]
