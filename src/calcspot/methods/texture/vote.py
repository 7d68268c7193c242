"""The 18 SVMs, and the two ways from their decisions to a candidate's score (section 2.6)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from calcspot.learning.svm import Svm
from calcspot.methods.texture.examination import Specks
from calcspot.methods.texture.filters import FEATURE_IMAGES
from calcspot.storage.archive import Arrays

VOTERS = len(FEATURE_IMAGES)


@dataclass(frozen=True)
class Committee:
    """One SVM a feature image, each with the features that were selected for it."""

    subsets: Sequence[np.ndarray]
    svms: Sequence[Svm]

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        subsets = [arrays[f"{name}.subset"] for name in FEATURE_IMAGES]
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
    """The lowest of the `vote_scores` with this many votes."""
    return votes / (VOTERS + 1)


def arbiter_inputs(decisions: np.ndarray, specks: Specks) -> np.ndarray:
    """The refined variant's 19th SVM weighs the committee's mean decision together with a speck's measurements."""
    return np.column_stack([decisions.mean(axis=1), specks.measurements])


def arbiter_scores(arbiter: Svm, decisions: np.ndarray, specks: Specks) -> np.ndarray:
    return _squashed(arbiter.decision(arbiter_inputs(decisions, specks)))


def _squashed(decisions: np.ndarray) -> np.ndarray:
    """From 0 to 1, and never quite either, so that one vote more always ranks higher."""
    return 0.5 + 0.4995 * decisions / np.sqrt(1 + decisions**2)
