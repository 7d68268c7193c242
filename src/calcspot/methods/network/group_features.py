"""The feature network's input: what a group's members are like, how they lie, and what lies round them.

The offsets and divisors here only bring features to about unit size. They belong to the input settings' version.
None of the features tells the size of the image or where its edge is, so a crop gives no more away than a breast.
"""

from collections.abc import Sequence

import numpy as np

from calcspot.imaging.breast import Breast
from calcspot.methods.network.calcifications import CandidateScores
from calcspot.methods.network.candidates import pixel_size_feature
from calcspot.methods.network.proposals import candidate_weights
from calcspot.methods.network.runtime import sigmoid
from calcspot.methods.network.settings import GroupInputs

NEAR_FEATURES, GROUP_FEATURES = 34, 37  # the near ones come first

_FAR_MM = 25, 60  # specks all over a breast make chance groups
_CENTRE_SIGMA_MM = 4.0  # a view is centred on the densest part of this width, where a group is larger than the view
_LOGIT_RANGE = 10
_SUREST = 3


def describe_groups(
    breast: Breast, candidates: CandidateScores, groups: Sequence[np.ndarray], inputs: GroupInputs
) -> tuple[np.ndarray, np.ndarray]:
    """The working (x, y) pixel in the densest part of each group, shape (n, 2), and features, (n, GROUP_FEATURES)."""
    centres, features = np.zeros((len(groups), 2), int), np.zeros((len(groups), GROUP_FEATURES), np.float32)
    weights, points_mm = candidate_weights(candidates, inputs), candidates.shapes.centres * breast.spacing_mm
    likely = sigmoid(candidates.calcification)
    for row, members in enumerate(groups):
        centre_mm = _densest_place(points_mm[members], weights[members])
        centres[row] = np.rint(centre_mm / breast.spacing_mm)
        distances_mm = np.hypot(*(points_mm - centre_mm).T)
        distances_mm[members] = np.inf
        far = [np.log1p(likely[distances_mm <= reach_mm].sum()) for reach_mm in _FAR_MM]
        features[row] = [
            *_evidence_features(candidates, members, distances_mm <= inputs.surround_mm),
            *_shape_features(candidates, members, weights[members]),
            *_spread_features(points_mm[members], weights[members]),
            pixel_size_feature(breast.stored_spacing_mm),
            *np.divide(far, 2),
            np.tanh(far[-1] - np.log1p(likely[members].sum()) - 1),
        ]
    return centres, features


def _densest_place(points_mm: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One step of mean shift from the densest point."""
    squared = np.square(points_mm[:, None] - points_mm).sum(axis=2)
    nearness = weights * np.exp(-squared / (2 * _CENTRE_SIGMA_MM**2))
    return np.average(points_mm, axis=0, weights=nearness[nearness.sum(axis=1).argmax()])


def _evidence_features(candidates: CandidateScores, members: np.ndarray, around: np.ndarray) -> list[float]:
    """How many calcifications the group has and how sure they are, and what lies round it."""
    calcification, artery, member = (
        np.sort(logits[members].clip(-_LOGIT_RANGE, _LOGIT_RANGE))
        for logits in (candidates.calcification, candidates.artery, candidates.member)
    )
    return [
        np.log(len(members)) - 2,
        *(np.log1p(sigmoid(calcification + leniency).sum()) - 1 for leniency in (-4, -2, 0, 2)),
        *(logits[-1] / 4 for logits in (calcification, artery, member)),
        *(logits[-_SUREST:].mean() / 4 for logits in (calcification, artery, member)),
        *(np.log1p(sigmoid(logits).sum()) for logits in (artery, member)),
        *(np.log1p(sigmoid(logits[around]).sum()) for logits in (candidates.calcification, candidates.artery)),
    ]


def _shape_features(candidates: CandidateScores, members: np.ndarray, weights: np.ndarray) -> list[float]:
    """The mean, spread and extreme of the members' size, contrast and elongation, and counts of the telling kinds."""
    shapes = candidates.shapes
    diameter_mm, contrast, elongation = (
        values[members] for values in (shapes.diameter_mm, shapes.contrast, shapes.elongation)
    )
    features = []
    for values in (np.log(diameter_mm / 0.4), np.log1p(contrast) - 2, np.log(elongation)):
        mean = np.average(values, weights=weights)
        spread = np.sqrt(np.average(np.square(values - mean), weights=weights))
        features += [2 * mean, 4 * spread, values[weights >= weights.max() / 4].max()]
    telling = (elongation > 2) & (diameter_mm > 0.5), diameter_mm > 1, diameter_mm < 0.4, contrast > 10
    return features + [np.log1p(weights[kind].sum()) for kind in telling]


def _spread_features(points_mm: np.ndarray, weights: np.ndarray) -> list[float]:
    """The group's length and width, and how closely its members lie."""
    offsets = points_mm - np.average(points_mm, axis=0, weights=weights)
    variances = np.linalg.eigvalsh((weights * offsets.T) @ offsets / weights.sum()).clip(0)
    distances_mm = np.hypot(*(points_mm[:, None] - points_mm).T)
    np.fill_diagonal(distances_mm, np.inf)
    return [
        *np.log(np.sqrt(variances) + 0.3),
        np.log(np.average(distances_mm.min(axis=1).clip(0.1, 10), weights=weights)),
        *(np.log1p(((distances_mm < reach_mm) @ weights).max()) for reach_mm in (1.5, 4)),
    ]
