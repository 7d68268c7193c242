"""Calcified arteries: which candidates lie in one, and how long they are."""

import numpy as np

from calcspot.grouping.linkage import group
from calcspot.methods.network.calcifications import CandidateScores

_DOUBTFUL_MEMBER_LOGIT = -1
_FEWEST_SPECKS, _LINK_MM = 4, 5.0
_STEP_MM = 2.0  # about the width of an artery, so that a path does not zigzag between its two walls


def looks_arterial(candidates: CandidateScores) -> np.ndarray:
    """True of each candidate that the context network puts down to an artery, and hardly to a cluster."""
    return (candidates.artery > 0) & (candidates.member < _DOUBTFUL_MEMBER_LOGIT)


def artery_groups(points_mm: np.ndarray, arterial: np.ndarray) -> list[np.ndarray]:
    """The indices of the points in each stretch of artery, among those that are `arterial`."""
    indices = np.flatnonzero(arterial)
    return [indices[chosen] for chosen in group(points_mm[indices], min_count=_FEWEST_SPECKS, radius_mm=_LINK_MM)]


def artery_length_mm(points_mm: np.ndarray, arterial: np.ndarray) -> float:
    """The summed length of the stretches, branches included."""
    return round(sum((_path_length(points_mm[members]) for members in artery_groups(points_mm, arterial)), 0.0), 1)


def _path_length(points_mm: np.ndarray) -> float:
    """Grow a spanning tree through the points, each time to the nearest that is at least a step from it."""
    positions = points_mm[:, 0] + 1j * points_mm[:, 1]
    to_tree_mm = np.abs(positions - positions[np.abs(positions - positions.mean()).argmax()])
    length_mm = 0.0
    while (beyond := np.flatnonzero(to_tree_mm >= _STEP_MM)).size:
        nearest = beyond[to_tree_mm[beyond].argmin()]
        length_mm += float(to_tree_mm[nearest])
        to_tree_mm = np.minimum(to_tree_mm, np.abs(positions - positions[nearest]))
    return length_mm + _STEP_MM / 2
