"""The 18 SVMs, and the two ways from their decisions to a candidate's score (section 2.6)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from calcspot.learning.svm import Svm
from calcspot.methods.settings import check_shapes
from calcspot.methods.texture.extraction import MeasuredCandidates
from calcspot.methods.texture.features import TEXTURE_FEATURES
from calcspot.methods.texture.filters import FEATURE_IMAGES
from calcspot.storage.archive import Arrays

VOTERS = len(FEATURE_IMAGES)


@dataclass(frozen=True)
class SvmEnsemble:
    """One SVM a feature image, each with the features that were selected for it."""

    subsets: Sequence[np.ndarray]
    svms: Sequence[Svm]

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        check_shapes(arrays, {f"{name}.subset": (None,) for name in FEATURE_IMAGES})
        subsets = [arrays[f"{name}.subset"] for name in FEATURE_IMAGES]
        for name, subset in zip(FEATURE_IMAGES, subsets, strict=True):
            if subset.dtype.kind != "i" or not np.isin(subset, range(len(TEXTURE_FEATURES))).all():
                raise ValueError(f"its array '{name}.subset' names a feature that is not computed")
            check_shapes(arrays, Svm.array_shapes(arrays, len(subset), f"{name}."))
        return cls(subsets, [Svm.from_arrays(arrays, f"{name}.") for name in FEATURE_IMAGES])

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {}
        for name, subset, svm in zip(FEATURE_IMAGES, self.subsets, self.svms, strict=True):
            arrays |= {f"{name}.subset": subset} | svm.to_arrays(f"{name}.")
        return arrays

    def decisions(self, textures: np.ndarray) -> np.ndarray:
        """From features of shape (n, 18, 56) to decision values of shape (n, 18)."""
        return np.column_stack([self.svms[k].decision(textures[:, k, self.subsets[k]]) for k in range(VOTERS)])


def vote_scores(decisions: np.ndarray) -> np.ndarray:
    """Scores from 0 to 1 that rank by the number of votes, and then by the mean decision value."""
    return ((decisions > 0).sum(axis=1) + _squashed(decisions.mean(axis=1))) / (VOTERS + 1)


def score_of_votes(votes: int) -> float:
    """The lowest of the `vote_scores` with this many votes: the N of equation 7."""
    return votes / (VOTERS + 1)


def stacking_inputs(decisions: np.ndarray, candidates: MeasuredCandidates) -> np.ndarray:
    """The refined variant stacks a 19th SVM on the ensemble's mean decision and a candidate's measurements."""
    return np.column_stack([decisions.mean(axis=1), candidates.measurements])


def stacked_scores(stacking_svm: Svm, decisions: np.ndarray, candidates: MeasuredCandidates) -> np.ndarray:
    return _squashed(stacking_svm.decision(stacking_inputs(decisions, candidates)))


def _squashed(decisions: np.ndarray) -> np.ndarray:
    """From 0 to 1, and never quite either, so that one vote more always ranks higher."""
    return 0.5 + 0.4995 * decisions / np.sqrt(1 + decisions**2)
