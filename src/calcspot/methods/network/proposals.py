"""Proposing groups of candidates. It is generous, and vetoes nothing: the cluster networks decide what is marked."""

import numpy as np

from calcspot.grouping.density_peaks import MIN_MEMBERS, group_by_density
from calcspot.methods.diagnosis.regions import points_inside
from calcspot.methods.network.calcifications import CandidateScores
from calcspot.methods.network.runtime import sigmoid
from calcspot.methods.network.settings import GroupInputs

_LENIENCY = 1.0  # in logits: a cluster's faint members score lower than the lone specks that readers marked
_LEAST_WEIGHT = 1e-6


def candidate_weights(candidates: CandidateScores, inputs: GroupInputs) -> np.ndarray:
    """What each candidate counts for in a group. A dense cluster can look arterial, so that counts too."""
    weights = sigmoid(candidates.calcification + _LENIENCY) + inputs.artery_weight * sigmoid(candidates.artery)
    return np.maximum(weights, _LEAST_WEIGHT)


def propose(candidates: CandidateScores, spacing_mm: float, area_cm2: float, inputs: GroupInputs) -> list[np.ndarray]:
    """The members of each group, as indices into `candidates`; the heaviest group first."""
    weights = candidate_weights(candidates, inputs)
    groups = group_by_density(candidates.shapes.centres * spacing_mm, weights, inputs.grouping)
    return groups[: inputs.proposals.count(np.array([weights[members].sum() for members in groups]), area_cm2)]


def propose_in_box(
    candidates: CandidateScores, groups: list[np.ndarray], box: np.ndarray, inputs: GroupInputs
) -> list[np.ndarray]:
    """The groups that lie mostly in a box (x0, y0, x1, y1), or else the heaviest few candidates in it, if any."""
    weights, centres = candidate_weights(candidates, inputs), candidates.shapes.centres
    inside = points_inside(centres, box)

    def lies_inside(members: np.ndarray) -> bool:
        within = np.intersect1d(members, inside)
        return weights[within].sum() >= min(weights[members].sum() / 2, MIN_MEMBERS)

    if found := [members for members in groups if lies_inside(members)]:
        return found
    return [inside[np.argsort(-weights[inside], kind="stable")[:MIN_MEMBERS]]] if len(inside) else []
