"""The refined first step: each speck is scored by an SVM of its own, and a region is judged by its specks alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from calcspot.grouping.linkage import group
from calcspot.learning.svm import Svm
from calcspot.methods.assembly import ScoredGroup
from calcspot.methods.diagnosis.regions import points_inside
from calcspot.methods.settings import check_shapes
from calcspot.methods.wavelet.classification import PcaSvm
from calcspot.methods.wavelet.features import MIN_DENSITY_SHARE, ImageFeatures
from calcspot.methods.wavelet.first_step import Detections
from calcspot.methods.wavelet.settings import WaveletInputs
from calcspot.methods.wavelet.specks import LISTED_SPECKS, Specks, speck_feature_count
from calcspot.storage.archive import Arrays

MIN_MEMBERS = 3
LOWEST_SCORE = -2.0  # all below it are alike, and so is a speck that is not there

_CORE_FEATURES = 5
_CORE_REACH = 1.4  # times the group radius: about a square centimetre
_WEIGHT_SLOPE = 1.25  # a speck on the SVM's margin weighs 0.92, and one on the other margin 0.08


@dataclass(frozen=True)
class RefinedFirstStep:
    """A group's *core* is the specks round its densest one. The classifier sees five features of that core."""

    inputs: WaveletInputs
    speck_svm: Svm
    classifier: PcaSvm

    @classmethod
    def from_arrays(cls, inputs: WaveletInputs, arrays: Mapping[str, np.ndarray]) -> Self:
        check_shapes(arrays, Svm.array_shapes(arrays, speck_feature_count(inputs) + 1, "specks."))
        classifier = PcaSvm.from_arrays(arrays, "finding.", 1, _CORE_FEATURES)
        return cls(inputs, Svm.from_arrays(arrays, "specks."), classifier)

    def to_arrays(self) -> Arrays:
        return self.speck_svm.to_arrays("specks.") | self.classifier.to_arrays("finding.")

    def speck_scores(self, specks: Specks) -> np.ndarray:
        return score_specks(self.speck_svm, specks, self.inputs)

    def detect(self, features: ImageFeatures, scores: np.ndarray) -> Detections:
        inputs = self.inputs
        listed_count = max(LISTED_SPECKS, np.count_nonzero(scores > inputs.member_score))
        listed = np.argsort(-scores, kind="stable")[:listed_count]
        specks, scores = features.specks[listed], scores[listed]
        points_mm, weights = specks.points * inputs.spacing_mm, speck_weights(scores)
        members, centres, rows = [], [], []
        for candidates in group(points_mm, weights, radius_mm=inputs.group_radius_mm, min_share=MIN_DENSITY_SHARE):
            centre = candidates[densest_speck(points_mm[candidates], scores[candidates], inputs)]
            core = _core(points_mm, scores, candidates, centre, inputs)
            own = np.union1d(core[:MIN_MEMBERS], candidates[scores[candidates] > inputs.member_score])
            if len(own) >= MIN_MEMBERS:
                members.append(own)
                centres.append(centre)
                rows.append(_describe_core(points_mm[core], scores[core], inputs))
        group_scores = self.classifier.scores(np.reshape(rows, (-1, 1, _CORE_FEATURES))).tolist()
        return Detections(specks, scores, list(map(ScoredGroup, members, group_scores)), specks.points[centres])

    def finding_scores(self, features: ImageFeatures, scores: np.ndarray) -> np.ndarray:
        return self.classifier.scores(describe_cores(features, scores, self.inputs))


def score_specks(svm: Svm, specks: Specks, inputs: WaveletInputs) -> np.ndarray:
    """The SVM's scores, with a floor for conspicuous specks that come in a group.

    Most conspicuous specks in training are lone dust, so the SVM alone would pass over the plainest of clusters.
    """
    scores, clearances = speck_decisions(svm, specks.features), specks.clearances / inputs.conspicuous_clearance
    conspicuous = np.flatnonzero(clearances > 1)
    for members in (conspicuous[indices] for indices in group(specks.points[conspicuous] * inputs.spacing_mm)):
        scores[members] = np.maximum(scores[members], np.minimum(clearances[members] - 1, 1))
    return scores


def speck_decisions(svm: Svm, features: np.ndarray) -> np.ndarray:
    """The speck SVM is kept as a quadratic form, whose lower terms a column of ones carries."""
    return svm.decision(np.column_stack([features, np.ones(len(features), features.dtype)]))


def speck_weights(scores: np.ndarray) -> np.ndarray:
    """How much each speck counts as a calcification, from 0 to 1."""
    return (1 + np.tanh(_WEIGHT_SLOPE * scores.clip(LOWEST_SCORE))) / 2


def closeness(points_mm: np.ndarray, sigma_mm: float) -> np.ndarray:
    """For each pair of different specks, from 1 when they touch to 0 when they are far apart."""
    places = points_mm @ (1, 1j)
    return np.exp(-(np.abs(places[:, None] - places) ** 2) / (2 * sigma_mm**2)) - np.eye(len(places))


def densest_speck(points_mm: np.ndarray, scores: np.ndarray, inputs: WaveletInputs) -> int:
    """The index of the speck that is likeliest to be in a cluster. There must be at least one."""
    weights = speck_weights(scores)
    return int(np.argmax(weights * (closeness(points_mm, inputs.closeness_mm) @ weights)))


def describe_cores(features: ImageFeatures, scores: np.ndarray, inputs: WaveletInputs) -> np.ndarray:
    """The five features of each region's core: shape (regions, 1, 5)."""
    points_mm, rows = features.specks.points * inputs.spacing_mm, []
    for box in features.regions:
        core = inside = points_inside(features.specks.points, box)
        if len(inside):
            centre = inside[densest_speck(points_mm[inside], scores[inside], inputs)]
            core = _core(points_mm, scores, inside, centre, inputs)
        rows.append(_describe_core(points_mm[core], scores[core], inputs))
    return np.reshape(rows, (-1, 1, _CORE_FEATURES))


def _core(
    points_mm: np.ndarray, scores: np.ndarray, among: np.ndarray, centre: int, inputs: WaveletInputs
) -> np.ndarray:
    """The indices, best first, of those of `among` that lie round the speck `centre`."""
    near = among[np.linalg.norm(points_mm[among] - points_mm[centre], axis=1) <= _CORE_REACH * inputs.group_radius_mm]
    return near[np.argsort(-scores[near], kind="stable")]


def _describe_core(points_mm: np.ndarray, scores: np.ndarray, inputs: WaveletInputs) -> list[float]:
    """The three best scores, the expected count of calcifications, and of close pairs. `scores` come best first."""
    weights = speck_weights(scores)
    best = np.append(scores[:3].clip(LOWEST_SCORE), [LOWEST_SCORE] * 3)[:3]
    pairs = weights @ closeness(points_mm, inputs.closeness_mm) @ weights
    return [*np.tanh(best / 2), np.log(weights.sum() + 0.1), np.log(pairs + 0.01)]
