"""What the first step of both variants does: it finds clusters, and tells normal regions from abnormal ones."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from calcspot.findings import Findings
from calcspot.methods.assembly import ScoredGroup, build_findings
from calcspot.methods.wavelet.features import ImageFeatures
from calcspot.methods.wavelet.specks import Specks, as_calcifications
from calcspot.storage.archive import Arrays


@dataclass(frozen=True)
class Detections:
    """The listed specks with their scores, their scored groups, and the (x, y) centre of each group."""

    specks: Specks
    speck_scores: np.ndarray
    groups: list[ScoredGroup]
    centres: np.ndarray

    def from_0_to_1(self) -> Self:
        """With the scores on the scale that all methods share, and in the same order."""
        groups = [replace(group, score=float(unit_score(group.score))) for group in self.groups]
        return replace(self, speck_scores=unit_score(self.speck_scores), groups=groups)

    def findings(self, threshold: float, spacing_mm: float) -> Findings:
        """In working pixels."""
        calcifications = as_calcifications(self.specks, self.speck_scores, spacing_mm)
        return build_findings(calcifications, self.groups, threshold, spacing_mm)


def unit_score(decisions: ArrayLike) -> np.ndarray:
    """An SVM's decision value, from 0 to 1. Its boundary is at 0.5, and its margins at 0.15 and 0.85."""
    values = np.asarray(decisions, float)
    return 0.5 + 0.5 * values / np.hypot(1, values)


class FirstStep(Protocol):
    def to_arrays(self) -> Arrays: ...

    def speck_scores(self, specks: Specks) -> np.ndarray:
        """Higher for a likelier calcification. The other calls take these as `scores`."""

    def detect(self, features: ImageFeatures, scores: np.ndarray) -> Detections: ...

    def finding_scores(self, features: ImageFeatures, scores: np.ndarray) -> np.ndarray:
        """For each region, above zero if it is abnormal."""
