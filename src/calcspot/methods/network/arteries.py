"""Calcified arteries: which candidates lie in one, and how long they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calcspot.grouping.linkage import group
from calcspot.methods.assembly import ScoredGroup
from calcspot.methods.network.calcifications import CandidateScores

_DOUBTFUL_MEMBER_LOGIT = -1
_FEWEST_SPECKS, _LINK_MM = 4, 5.0
_SHORTEST_MM = 6  # less is only the plainest part of an artery
_STEP_MM = 2.0  # about the width of an artery, so that a path does not zigzag between its two walls


@dataclass(frozen=True)
class Arteries:
    """`members` is true of each candidate in an artery. `length_mm` is None where it is not reliable."""

    members: np.ndarray
    length_mm: float | None


def confirmed_arteries(
    candidates: CandidateScores, groups: Sequence[ScoredGroup], threshold: float, spacing_mm: float
) -> Arteries:
    """The stretches in which the cluster networks took a group for an artery.

    Where there are only others, or only a very short one, the length is unknown.
    """
    points_mm, confirmed = candidates.shapes.centres * spacing_mm, np.zeros(len(candidates.artery), bool)
    for scored in groups:
        confirmed[scored.members] = scored.type == "arterial"
    stretches = artery_groups(points_mm, arterial_candidates(candidates, groups, threshold))
    for members in stretches:
        confirmed[members] = confirmed[members].any()
    length_mm = artery_length_mm(points_mm, confirmed)
    doubtful = length_mm < _SHORTEST_MM and (stretches or confirmed.any())
    return Arteries(confirmed, None if doubtful else length_mm)


def arterial_candidates(candidates: CandidateScores, groups: Sequence[ScoredGroup], threshold: float) -> np.ndarray:
    """True of those that look arterial and are in no marked group, and of all in an arterial group."""
    arterial = looks_arterial(candidates)
    for scored in groups:
        if scored.score >= threshold or scored.type == "arterial":
            arterial[scored.members] = scored.score < threshold
    return arterial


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
