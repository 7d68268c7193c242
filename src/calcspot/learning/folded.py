"""An RBF SVM under cross-validation, whose features and parameters change a little at a time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from calcspot.learning.solver import add_feature, solve_folds
from calcspot.learning.svm import Svm, standardisation

MAX_SAMPLES = 20_000  # their distances take 1.6 GB
TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Trial:
    """The folds' SVMs for one subset of features and one (C, gamma). `decisions` are made on held-out samples."""

    errors: int
    decisions: np.ndarray
    weights: np.ndarray
    biases: np.ndarray
    cost: float
    gamma: float


class FoldedSvm:
    """Holds the distances between samples over the current subset of features, which all folds share.

    Args:
        features: One row a sample. Columns are standardised over all samples.
        labels: True for the positive class.
        folds: The fold, counted from 0, that holds each sample out.
        subset: The columns to start with.
        tolerance: The solver's stopping tolerance, as scikit-learn's `tol`.
    """

    def __init__(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        folds: np.ndarray,
        subset: Iterable[int] = (),
        tolerance: float = TOLERANCE,
    ) -> None:
        count = len(labels)
        if count > MAX_SAMPLES:
            raise ValueError(f"there are {count} samples, over the limit of {MAX_SAMPLES}; draw a sample of them")
        self._mean, self._scale = standardisation(features)
        self._columns = np.ascontiguousarray(((features - self._mean) / self._scale).T, np.float32)
        self._signs = np.where(labels, 1.0, -1.0)
        self._trained_on = folds != np.arange(folds.max() + 1)[:, None]
        self._tolerance = tolerance
        self._distances = np.zeros((count, count), np.float32)
        self._scratch = np.empty((count + 64) ** 2, np.float32)
        self.subset: set[int] = set()
        for feature in subset:
            self.toggle(feature)

    def toggle(self, feature: int) -> None:
        """Add the feature to the subset, or remove it if it is there."""
        add_feature(self._distances, self._columns[feature], self._change(feature))
        self.subset ^= {feature}

    def trial(
        self,
        cost: float,
        gamma: float,
        start: Trial | None = None,
        *,
        toggled: int | None = None,
        max_errors: int = MAX_SAMPLES,
    ) -> Trial:
        """Cross-validate the subset, or its neighbour with one feature `toggled`.

        `start` is a similar trial to begin from. One whose errors pass `max_errors` is left unfinished.
        """
        weights = np.zeros(self._trained_on.shape) if start is None else start.weights / start.cost * cost
        return self._solve(cost, gamma, self._trained_on, weights, toggled, max_errors)

    def fold_svms(self, trial: Trial) -> list[Svm]:
        """The SVM of each fold of a trial. They take the subset's columns, in rising order."""
        subset = sorted(self.subset)
        points, mean, scale = self._columns[subset].T, self._mean[subset], self._scale[subset]
        return [
            Svm(points[weights != 0], weights[weights != 0], float(bias), trial.gamma, mean, scale)
            for weights, bias in zip(trial.weights, trial.biases, strict=True)
        ]

    def final_svm(self, trial: Trial) -> Svm:
        """The SVM with a trial's parameters, trained on all samples."""
        everything = np.ones((1, len(self._signs)), bool)
        return self.fold_svms(self._solve(trial.cost, trial.gamma, everything, trial.weights[:1].copy()))[0]

    def _change(self, feature: int | None) -> float:
        return 0.0 if feature is None else -1.0 if feature in self.subset else 1.0

    def _solve(
        self,
        cost: float,
        gamma: float,
        trained_on: np.ndarray,
        weights: np.ndarray,
        toggled: int | None = None,
        max_errors: int = MAX_SAMPLES,
    ) -> Trial:
        kernel = self._distances, self._columns[toggled or 0], self._change(toggled), float(gamma)
        limits = cost * self._signs * trained_on
        errors, decisions, biases = solve_folds(
            *kernel, self._signs, limits, weights, self._tolerance, max_errors, self._scratch
        )
        return Trial(errors, decisions, weights, biases, cost, gamma)
