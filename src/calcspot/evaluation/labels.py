"""What the truth says of a candidate: that it is real, that it is not, or nothing."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from calcspot.datasets.truth import LabelledImage
from calcspot.evaluation.matching import LOCATION_MARGIN_MM, MATCH_RADIUS_MM, in_mm, within

POSITIVE, NEGATIVE, UNKNOWN = 1, 0, -1
GUARD_MM = 1.0


def label_points(
    labelled: LabelledImage, points: ArrayLike, spacing_mm: float, *, max_diameter_mm: float = math.inf
) -> np.ndarray:
    """Label candidate calcifications, given as (x, y) in stored pixels: 1, 0 or -1 for unknown.

    The nearest point within 0.5 mm of each true calcification is positive, unless that one is wider than
    `max_diameter_mm`. A point is negative only on a `normal` image, or on a `complete` one away from every mark and
    cluster box.
    """
    points_mm = in_mm(points, 2, spacing_mm)
    labels = np.full(len(points_mm), NEGATIVE if labelled.marking in ("normal", "complete") else UNKNOWN, np.int8)
    labels[within(points_mm, true_boxes(labelled, spacing_mm), LOCATION_MARGIN_MM).any(axis=1)] = UNKNOWN
    if labelled.calcifications and len(points_mm):
        tree, truth_mm, diameters_mm = KDTree(points_mm), true_points(labelled, spacing_mm), true_diameters(labelled)
        for near in tree.query_ball_point(truth_mm, GUARD_MM + diameters_mm / 2):
            labels[near] = UNKNOWN
        distances_mm, nearest = tree.query(truth_mm)
        labels[nearest[(distances_mm <= MATCH_RADIUS_MM) & (diameters_mm <= max_diameter_mm)]] = POSITIVE
    return labels


def true_points(labelled: LabelledImage, spacing_mm: float) -> np.ndarray:
    return in_mm([(speck.x, speck.y) for speck in labelled.calcifications], 2, spacing_mm)


def true_diameters(labelled: LabelledImage) -> np.ndarray:
    """In millimetres; zero for a mark made as a single point."""
    return np.array([speck.diameter_mm or 0.0 for speck in labelled.calcifications])


def true_boxes(labelled: LabelledImage, spacing_mm: float) -> np.ndarray:
    return in_mm([cluster.box for cluster in labelled.clusters], 4, spacing_mm)
