"""Which mark finds which true finding. Points are (x, y) and boxes (x0, y0, x1, y1), all in millimetres."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

MATCH_RADIUS_MM = 0.5
LOCATION_MARGIN_MM = 2.0
MAX_AREA_RATIO = 4
SMALLEST_TRUE_AREA_MM2 = 100.0
NO_MARK = -1


def in_mm(coordinates: ArrayLike, width: int, spacing_mm: float) -> np.ndarray:
    """Points (`width` 2) or boxes (`width` 4) in pixels, perhaps none, as an array in millimetres."""
    return np.asarray(coordinates, dtype=float).reshape(-1, width) * spacing_mm


def claim_points(truth: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """For each true point, the index of the mark that finds it, or NO_MARK.

    Marks come best first, and each claims the nearest free point within 0.5 mm.
    """
    claims = np.full(len(truth), NO_MARK)
    if len(truth) and len(marks):
        near = KDTree(marks).sparse_distance_matrix(KDTree(truth), MATCH_RADIUS_MM, output_type="ndarray")
        _claim_in_order(claims, near["i"], near["j"], near["v"])
    return claims


def claim_boxes(truth: np.ndarray, marks: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """For each true box, the index of the mark that finds it, or NO_MARK. `hits` is a rule's [mark, truth] table."""
    claims = np.full(len(truth), NO_MARK)
    mark, true = np.nonzero(hits)
    _claim_in_order(claims, mark, true, np.linalg.norm(marks[mark] - truth[true], axis=1))
    return claims


def location_hits(truth: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """[mark, truth]: the mark's centre is within 2 mm of the true box, or the mark holds the true centre.

    Either way its area is at most 4 times the true box's, taken as at least 1 cm².
    """
    placed = within(centres(marks), truth, LOCATION_MARGIN_MM) | within(centres(truth), marks).T
    return placed & (areas(marks)[:, None] <= MAX_AREA_RATIO * areas(truth).clip(SMALLEST_TRUE_AREA_MM2))


def kallergi_hits(truth: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """[mark, truth]: the mark covers over half of the true box and is at most 4 times its area."""
    return (overlaps(truth, marks) > areas(truth) / 2) & (areas(marks)[:, None] <= MAX_AREA_RATIO * areas(truth))


def within(points: np.ndarray, boxes: np.ndarray, margin_mm: float = 0) -> np.ndarray:
    """[point, box]: the point lies in the box, grown by a margin."""
    return ((boxes[:, :2] - margin_mm <= points[:, None]) & (points[:, None] <= boxes[:, 2:] + margin_mm)).all(axis=2)


def overlaps(truth: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """[mark, truth]: the area that the two share."""
    sides = np.minimum(marks[:, None, 2:], truth[:, 2:]) - np.maximum(marks[:, None, :2], truth[:, :2])
    return sides.clip(0).prod(axis=2)


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def _claim_in_order(claims: np.ndarray, marks: np.ndarray, truths: np.ndarray, distances: np.ndarray) -> None:
    """Go through the possible (mark, truth) pairs, best mark and then nearest truth first."""
    order = np.lexsort((truths, distances, marks))
    last_to_claim = NO_MARK
    for mark, truth in zip(marks[order].tolist(), truths[order].tolist(), strict=True):
        if mark != last_to_claim and claims[truth] == NO_MARK:
            claims[truth] = last_to_claim = mark
