"""The refined method: each speck is scored by an SVM of its own, and a region is judged by its specks alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.imaging.grouping import group
from calcspot.learning.svm import Svm
from calcspot.methods.wavelet.classification import Step
from calcspot.methods.wavelet.finder import LISTED_SPECKS, assemble
from calcspot.methods.wavelet.segmentation import Segmenter, dual_tree_band_pass
from calcspot.methods.wavelet.specks import describe_specks, diameters_mm, find_specks
from calcspot.storage.archive import Arrays

if TYPE_CHECKING:
    from calcspot.methods.wavelet.cases import Case

SPACING_MM = 0.1
GROUP_RADIUS_MM = 4.0
CLOSENESS_MM = 2.0
MEMBER_SCORE = -0.6  # a speck from here up counts as a calcification of its cluster
LOWEST_SCORE = -2.0  # all below it are alike, and so is a speck that is not there
GLARING = 8  # a clearance, in units of the noise
FINDING_GRID = ((2, 0.03),)


@dataclass(frozen=True)
class RefinedFinder:
    variant: ClassVar[str] = "refined"
    segmenter: ClassVar[Segmenter] = Segmenter(
        SPACING_MM, dual_tree_band_pass, edge_threshold=1.0, wavelet_threshold=2.5, equalises_noise=True
    )

    speck_svm: Svm
    step: Step

    @classmethod
    def survey(cls, breast: Breast, regions: np.ndarray) -> Arrays:
        segmentation = cls.segmenter.segment(breast.pixels, breast.mask)
        specks, patches = find_specks(breast, segmentation)
        return specks | describe_specks(breast, segmentation, specks, patches) | {"regions": regions}

    @classmethod
    def fit(cls, cases: Sequence["Case"], seed: int) -> Self:
        from calcspot.methods.wavelet.cases import region_folds
        from calcspot.methods.wavelet.speck_training import fit_speck_svm

        speck_svm, held_out = fit_speck_svm(cases, seed)
        features = [_finding_features(case.survey, scores) for case, scores in zip(cases, held_out, strict=True)]
        labels = np.hstack([case.abnormal for case in cases])
        return cls(speck_svm, Step.fit(np.vstack(features), labels, region_folds(cases, seed), FINDING_GRID))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(Svm.from_arrays(arrays, "specks."), Step.from_arrays(arrays, "finding."))

    def to_arrays(self) -> Arrays:
        return self.speck_svm.to_arrays("specks.") | self.step.to_arrays("finding.")

    def findings(self, survey: Arrays, threshold: float) -> Findings:
        scores, points_mm = speck_scores(self.speck_svm, survey), survey["points"] * SPACING_MM
        listed = np.argsort(-scores, kind="stable")[: max(LISTED_SPECKS, np.count_nonzero(scores > MEMBER_SCORE))]
        crowds = group(points_mm[listed], _belief(scores[listed]), radius_mm=GROUP_RADIUS_MM, min_share=0.5)
        groups, features = [], []
        for crowd in (listed[indices] for indices in crowds):
            core = crowd[_core(points_mm[crowd], scores[crowd])]
            members = np.union1d(core[:3], crowd[scores[crowd] > MEMBER_SCORE])
            if len(members) >= 3:
                groups.append(members)
                features.append(_describe_core(points_mm[core], scores[core]))
        group_scores = self.step.scores(np.reshape(features, (-1, 1, self.step.limits.shape[1])))
        return assemble(
            survey, dict(zip(listed, scores[listed], strict=True)), groups, group_scores, threshold, SPACING_MM
        )

    def finding_scores(self, survey: Arrays) -> np.ndarray:
        return self.step.scores(_finding_features(survey, speck_scores(self.speck_svm, survey)))

    def pathology_features(self, survey: Arrays) -> np.ndarray:
        """What radiologists go by: the specks' number and spread, and their size, length, density and variety."""
        beliefs, radii = _belief(speck_scores(self.speck_svm, survey)), survey["radii"]
        widths = np.add(*np.split(radii, 2, axis=1))
        traits = np.log([diameters_mm(radii, SPACING_MM), widths.max(axis=1) / widths.min(axis=1), survey["heights"]])
        values = np.column_stack([traits.T, survey["points"] * SPACING_MM])
        rows = []
        for inside in _in_regions(survey):
            weights = beliefs[inside] / max(beliefs[inside].sum(), 1e-12)
            means = weights @ values[inside]
            variances = weights @ (values[inside] - means) ** 2
            extent = np.log1p([beliefs[inside].sum(), np.sqrt(variances[3:].sum())])
            rows.append([*extent, *means[:3], *np.sqrt(variances[:3])])
        return np.reshape(rows, (-1, 1, 8))


def speck_scores(svm: Svm, survey: Arrays) -> np.ndarray:
    """The SVM's scores, with a floor for glaring specks that come in a group.

    Most glaring specks in training are lone dust, so the SVM alone would pass over the plainest of clusters.
    """
    scores, glaring = speck_decisions(svm, survey["features"]), np.flatnonzero(survey["clearances"] > GLARING)
    for members in (glaring[indices] for indices in group(survey["points"][glaring] * SPACING_MM)):
        scores[members] = np.maximum(scores[members], np.minimum(survey["clearances"][members] / GLARING - 1, 1))
    return scores


def speck_decisions(svm: Svm, features: np.ndarray) -> np.ndarray:
    """The speck SVM is kept as a quadratic form, whose lower terms a column of ones carries."""
    return svm.decision(np.column_stack([features, np.ones(len(features), features.dtype)]))


def _belief(scores: np.ndarray) -> np.ndarray:
    """A speck's weight, from 0 to 1."""
    return (1 + np.tanh(1.25 * scores.clip(LOWEST_SCORE))) / 2


def _in_regions(survey: Arrays) -> list[np.ndarray]:
    points = survey["points"]
    return [np.flatnonzero(((points >= box[:2]) & (points <= box[2:])).all(axis=1)) for box in survey["regions"]]


def _finding_features(survey: Arrays, scores: np.ndarray) -> np.ndarray:
    points_mm, rows = survey["points"] * SPACING_MM, []
    for inside in _in_regions(survey):
        core = inside[_core(points_mm[inside], scores[inside])]
        rows.append(_describe_core(points_mm[core], scores[core]))
    return np.reshape(rows, (len(rows), 1, 5))


def _closeness(points_mm: np.ndarray) -> np.ndarray:
    """For each pair of different specks, from 1 when they touch to 0 when they are far apart."""
    places = points_mm @ (1, 1j)
    return np.exp(-(np.abs(places[:, None] - places) ** 2) / (2 * CLOSENESS_MM**2)) - np.eye(len(places))


def _core(points_mm: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The indices, best first, of the specks round the one that is likeliest to be in a cluster."""
    if not len(scores):
        return np.array([], int)
    beliefs = _belief(scores)
    heart = points_mm[np.argmax(beliefs * (_closeness(points_mm) @ beliefs))]
    near = np.flatnonzero(np.linalg.norm(points_mm - heart, axis=1) <= 1.4 * GROUP_RADIUS_MM)
    return near[np.argsort(-scores[near], kind="stable")]


def _describe_core(points_mm: np.ndarray, scores: np.ndarray) -> list[float]:
    """The three best scores, the expected count of calcifications, and of close pairs. `scores` come best first."""
    beliefs = _belief(scores)
    best = np.append(scores[:3].clip(LOWEST_SCORE), [LOWEST_SCORE] * 3)[:3]
    return [*np.tanh(best / 2), np.log(beliefs.sum() + 0.1), np.log(beliefs @ _closeness(points_mm) @ beliefs + 0.01)]
