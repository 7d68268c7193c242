"""Feature selection by the cross-validated error of an RBF SVM: forward, backward and by F-score.

See section 2.5 and equation 5 of Huang et al., Sensors, 2013, doi:10.3390/s130404855.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from calcspot.learning.folded import FoldedSvm, Trial

SEARCHES = ("forward", "backward", "f-score")
TOLERANCE = 1e-2  # enough to count errors, which need only the sign of a decision


@dataclass(frozen=True, eq=False)
class Step:
    """One subset on a search's path: its columns, its held-out errors and its held-out decision values."""

    subset: tuple[int, ...]
    errors: int
    decisions: np.ndarray


def search_path(
    search: str,
    features: np.ndarray,
    labels: np.ndarray,
    folds: np.ndarray,
    cost: float,
    gamma: float,
    tolerance: float = TOLERANCE,
) -> Iterator[Step]:
    """Yield one subset of each size: rising from one feature, or for "backward" falling from all of them.

    Args:
        search: "forward" (SFS), "backward" (SBS) or "f-score".
        features: One row a sample.
        labels: True for the positive class.
        folds: The fold, counted from 0, that holds each sample out.
        cost: The SVM's C.
        gamma: Its kernel is exp(-gamma * squared distance), on standardised features.
        tolerance: The solver's stopping tolerance.
    """
    if search not in SEARCHES:
        raise ValueError(f"unknown search '{search}'; choose one of {', '.join(SEARCHES)}")
    waiting = list(range(features.shape[1]))
    if search == "f-score":
        waiting = np.argsort(-f_scores(features, labels), kind="stable").tolist()
    backward = search == "backward"
    svm = FoldedSvm(features, labels, folds, waiting if backward else (), tolerance)
    current = None
    if backward:
        current = svm.trial(cost, gamma)
        yield Step(tuple(waiting), current.errors, current.decisions)
    while len(waiting) > backward:
        feature, current = _best_change(svm, waiting[:1] if search == "f-score" else waiting, cost, gamma, current)
        waiting.remove(feature)
        svm.toggle(feature)
        yield Step(tuple(sorted(svm.subset)), current.errors, current.decisions)


def best_step(path: list[Step]) -> Step:
    """The step with the fewest errors. Ties go to the smaller subset."""
    return min(path, key=lambda step: (step.errors, len(step.subset)))


def f_scores(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each feature's F-score (Chen and Lin, 2006): how far the class means lie apart, over the classes' variances."""
    classes = features[labels], features[~labels]
    between = sum((rows.mean(axis=0) - features.mean(axis=0)) ** 2 for rows in classes)
    within = sum(rows.var(axis=0, ddof=int(len(rows) > 1)) for rows in classes)
    return between / np.maximum(within, 1e-30)


def _best_change(
    svm: FoldedSvm, choices: list[int], cost: float, gamma: float, start: Trial | None
) -> tuple[int, Trial]:
    """The first of the features whose adding or removal gives the fewest errors."""
    best = choices[0], svm.trial(cost, gamma, start, toggled=choices[0])
    for feature in choices[1:]:
        trial = svm.trial(cost, gamma, start or best[1], toggled=feature, max_errors=best[1].errors - 1)
        if trial.errors < best[1].errors:
            best = feature, trial
    return best
