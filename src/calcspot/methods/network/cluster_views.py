"""The cluster network's input: a square of the signal round a group, a map of the evidence in it, and its features.

The offsets and divisors here only bring features to about unit size. They belong to version 1 of the input settings.
None of the features tells the size of the image or where its edge is, so a crop gives no more away than a breast.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calcspot.methods.network.calcifications import CandidateScores
from calcspot.methods.network.candidates import pixel_size_feature
from calcspot.methods.network.normalise import Normalised
from calcspot.methods.network.proposals import candidate_weights
from calcspot.methods.network.runtime import sigmoid
from calcspot.methods.network.settings import ClusterInputs

EVIDENCE_CELL = 4  # the side of a cell of the evidence map, in working pixels
EVIDENCE_CHANNELS = 4
MOST_EVIDENCE = 2.0
GROUP_FEATURES = 34

_FAINT_LOGIT = 3  # one channel also shows candidates that fall this far short
_CENTRE_SIGMA_MM = 4.0  # a view is centred on the densest part of this width, where a group is larger than the view
_LOGIT_RANGE = 10
_SUREST = 3


@dataclass(frozen=True)
class ClusterViews:
    """One row a group.

    Attributes:
        signal: Shape (n, side, side); NaN beyond the image.
        evidence: Shape (n, 4, side / 4, side / 4). Its channels sum, over the candidates in a cell, the probability of
            a calcification, the same more leniently, that of an artery, and the weight of the group's own members.
        features: Shape (n, GROUP_FEATURES).
    """

    signal: np.ndarray
    evidence: np.ndarray
    features: np.ndarray

    def as_inputs(self) -> tuple[np.ndarray, ...]:
        return np.nan_to_num(self.signal), self.evidence, self.features


def row_shapes(side: int) -> list[tuple[int, ...]]:
    """The shape of one row of each of `ClusterViews.as_inputs`."""
    return [(side, side), (EVIDENCE_CHANNELS, side // EVIDENCE_CELL, side // EVIDENCE_CELL), (GROUP_FEATURES,)]


def view_groups(
    image: Normalised, candidates: CandidateScores, groups: Sequence[np.ndarray], inputs: ClusterInputs, side: int
) -> ClusterViews:
    """The views of these groups, in squares of `side` pixels, a multiple of 8."""
    signal_shape, evidence_shape, features_shape = row_shapes(side)
    views = ClusterViews(
        signal=np.full((len(groups), *signal_shape), np.nan, np.float32),
        evidence=np.zeros((len(groups), *evidence_shape), np.float32),
        features=np.zeros((len(groups), *features_shape), np.float32),
    )
    weights, centres, breast = candidate_weights(candidates, inputs), candidates.shapes.centres, image.breast
    shown = [sigmoid(candidates.calcification), sigmoid(candidates.calcification + _FAINT_LOGIT)]
    shown.append(sigmoid(candidates.artery))
    for row, members in enumerate(groups):
        centre_mm = _densest_place(centres[members] * breast.spacing_mm, weights[members])
        left, top = corner = np.rint(centre_mm / breast.spacing_mm).astype(int) - side // 2
        part = image.signal[max(top, 0) : top + side, max(left, 0) : left + side]
        views.signal[row, max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part

        own = np.zeros_like(weights)
        own[members] = weights[members]
        cells = np.floor((centres - corner + 0.5) / EVIDENCE_CELL).astype(int)
        seen = ((cells >= 0) & (cells < side // EVIDENCE_CELL)).all(axis=1)
        for channel, values in zip(views.evidence[row], (*shown, own), strict=True):
            np.add.at(channel, (cells[seen, 1], cells[seen, 0]), values[seen])

        around = np.hypot(*(centres * breast.spacing_mm - centre_mm).T) <= inputs.surround_mm
        around[members] = False
        views.features[row] = [
            *_evidence_features(candidates, members, around),
            *_shape_features(candidates, members, weights[members]),
            *_spread_features(centres[members] * breast.spacing_mm, weights[members]),
            pixel_size_feature(breast.stored_spacing_mm),
        ]
    np.minimum(views.evidence, MOST_EVIDENCE, out=views.evidence)
    return views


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
