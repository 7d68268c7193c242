"""A cluster's box and measurements, from its members."""

import cmath
from collections.abc import Sequence

import numpy as np

from calcspot.findings import BenignType, Calcification, Cluster, Measurements

MARGIN_MM = 1.0
TYPICAL_DIAMETER_MM = 0.3
ARTERY_SCORE = 0.001  # an artery is listed, but ranked last


def make_cluster(
    members: Sequence[Calcification], score: float, threshold: float, spacing_mm: float, kind: BenignType | None = None
) -> Cluster:
    """The cluster of these calcifications. It is marked if it reaches `threshold`."""
    points = np.array([(member.x, member.y) for member in members])
    margin = MARGIN_MM / spacing_mm
    (x0, y0), (x1, y1) = (points.min(axis=0) - margin).tolist(), (points.max(axis=0) + margin).tolist()
    marked = bool(score >= threshold)
    return Cluster((x0, y0, x1, y1), float(score), marked, tuple(members), kind, measure(members, spacing_mm))


def measure(members: Sequence[Calcification], spacing_mm: float) -> Measurements:
    """Describe calcifications on an image with square pixels of `spacing_mm`."""
    points_mm = np.array([(member.x, member.y) for member in members]) * spacing_mm
    diameters_mm = np.array([member.diameter_mm or TYPICAL_DIAMETER_MM for member in members])
    elongations = np.array([_elongation(member) for member in members])
    length_mm, width_mm = principal_extent(points_mm) + diameters_mm.mean()
    linearity = 1 - width_mm / length_mm
    variety = (diameters_mm.std() / diameters_mm.mean() + elongations.std() / elongations.mean()) / 2
    return Measurements(
        count=len(members),
        extent_mm=round(float(length_mm), 1),
        density_per_cm2=round(100 * len(members) / float((length_mm + MARGIN_MM) * (width_mm + MARGIN_MM)), 1),
        mean_diameter_mm=round(float(diameters_mm.mean()), 2),
        shape_variety=round(float(variety), 2),
        linearity=round(float(linearity), 2),
    )


def principal_extent(points: np.ndarray) -> np.ndarray:
    """The length and width of a set of (x, y) points, along its principal axes."""
    return np.array(_extent([complex(x, y) for x, y in points.tolist()]))


def _extent(positions: list[complex]) -> list[float]:
    """In plain Python, which for the few points of an outline is faster than NumPy."""
    centre = sum(positions) / len(positions)
    turn = cmath.rect(1, -cmath.phase(sum((position - centre) ** 2 for position in positions)) / 2)
    turned = [position * turn for position in positions]
    along, across = [position.real for position in turned], [position.imag for position in turned]
    return sorted((max(along) - min(along), max(across) - min(across)), reverse=True)


def _elongation(member: Calcification) -> float:
    if not member.outline:
        return 1.0
    length, width = _extent([complex(x, y) for x, y in member.outline])
    return (length + 1) / (width + 1)
