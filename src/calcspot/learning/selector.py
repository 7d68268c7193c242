"""Feature selection as a scikit-learn transformer."""

from collections.abc import Iterable
from itertools import islice
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from calcspot.learning.selection import TOLERANCE, best_step, search_path


class SvmFeatureSelector(SelectorMixin, BaseEstimator):
    """Keep the features that give an RBF SVM its lowest cross-validated error, on two classes.

    Features are standardised for the search, so they may come in any units.

    Args:
        search: "forward" (SFS), "backward" (SBS) or "f-score".
        n_features_to_select: The number to keep. By default the whole path is run, and its best subset kept.
        C: The SVM's cost of a margin error.
        gamma: The kernel is exp(-gamma * squared distance). By default it is 1 over the number of features.
        cv: A number of stratified folds, or a splitter whose test sets hold each sample once.
        tol: The solver's stopping tolerance.

    Attributes:
        support_: True for each feature kept.
        error_: The cross-validated error rate of those. They were chosen by it, so it is optimistic.
        subsets_: The columns at each step of the search.
        errors_: The error rate at each step.
    """

    def __init__(
        self,
        search: str = "forward",
        *,
        n_features_to_select: int | None = None,
        C: float = 1.0,
        gamma: float | None = None,
        cv: Any = 5,
        tol: float = TOLERANCE,
    ) -> None:
        self.search = search
        self.n_features_to_select = n_features_to_select
        self.C = C
        self.gamma = gamma
        self.cv = cv
        self.tol = tol

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Run the search. With `groups`, such as patient ids, no group is split between folds."""
        features, classes = validate_data(self, X, y, dtype=float, ensure_min_samples=2)
        if type_of_target(classes, input_name="y", raise_unknown=True) != "binary":
            raise ValueError("Only binary classification is supported; give y two classes")
        labels, width = classes != classes[0], features.shape[1]
        if not labels.any():
            raise ValueError("y holds only one class; give it two")
        gamma, wanted = 1 / width if self.gamma is None else self.gamma, self.n_features_to_select
        for name, value in (("C", self.C), ("gamma", gamma), ("tol", self.tol)):
            if not isinstance(value, Real) or not 0 < float(value) < np.inf:
                raise ValueError(f"{name} is {value!r}; give a positive number")
        if wanted is not None and (not isinstance(wanted, Integral) or not 1 <= wanted <= width):
            raise ValueError(f"n_features_to_select is {wanted!r}; give 1 to {width}, or None")

        splitter = self.cv
        if groups is not None and isinstance(splitter, Integral):
            splitter = StratifiedGroupKFold(splitter)
        folds = _fold_numbers(check_cv(splitter, classes, classifier=True).split(features, classes, groups), labels)
        steps = wanted and (width + 1 - wanted if self.search == "backward" else wanted)
        path = list(islice(search_path(self.search, features, labels, folds, self.C, gamma, self.tol), steps))
        chosen = path[-1] if wanted else best_step(path)
        self.subsets_ = [step.subset for step in path]
        self.errors_ = np.array([step.errors for step in path]) / len(labels)
        self.error_ = chosen.errors / len(labels)
        self.support_ = np.isin(np.arange(width), chosen.subset)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


def _fold_numbers(splits: Iterable[tuple[np.ndarray, np.ndarray]], labels: np.ndarray) -> np.ndarray:
    folds, times_held_out = np.zeros(len(labels), int), np.zeros(len(labels), int)
    for number, (train, test) in enumerate(splits):
        if len(train) + len(test) != len(labels):
            raise ValueError("each split of cv must use every sample; give a splitter such as StratifiedGroupKFold")
        if np.ptp(labels[train].astype(int)) == 0:
            raise ValueError(f"fold {number} would train on one class; give more samples or groups of the rarer class")
        folds[test] = number
        times_held_out[test] += 1
    if (times_held_out != 1).any():
        raise ValueError("cv must hold each sample out exactly once; give a splitter such as StratifiedGroupKFold")
    return folds
