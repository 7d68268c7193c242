"""The paper's classifier: four principal components, then a polynomial SVM (section "Classification based on SVM")."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from calcspot.learning.svm import Svm, standardisation
from calcspot.methods.settings import check_shapes
from calcspot.storage.archive import Arrays

COMPONENTS = 4
GRID = tuple(product((2, 3), (0.1, 1.0, 10.0)))
"""The kernel degrees and values of C to choose from, simplest first."""

MAX_CLASS_SIZE = 2000  # an SVM's training time grows with the square of it


@dataclass(frozen=True, eq=False)
class PrincipalComponents:
    """The principal components of standardised features. `shares` are their parts of the variance."""

    mean: np.ndarray
    axes: np.ndarray
    shares: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray) -> "PrincipalComponents":
        mean, scale = standardisation(features)
        standard = (features - mean) / scale
        variances, axes = np.linalg.eigh(standard.T @ standard)
        axes = axes[:, ::-1][:, :COMPONENTS]
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), range(axes.shape[1])])  # the largest loading is positive
        return cls(mean, axes / scale[:, None], variances[::-1][:COMPONENTS] / max(variances.sum(), 1e-12))

    def project(self, features: np.ndarray) -> np.ndarray:
        return (features - self.mean) @ self.axes

    def comprehensive_score(self, features: np.ndarray) -> np.ndarray:
        """One score for a region: its components, each weighted by its share of the variance (figure 6)."""
        return self.project(features) @ self.shares


@dataclass(frozen=True, eq=False)
class PcaSvm:
    """A two-class decision on features of shape (regions, wavelet levels, features), of which it uses one `level`.

    Features are held to the `limits` of the training set, beyond which a polynomial swings wildly.
    """

    level: int
    limits: np.ndarray
    components: PrincipalComponents
    svm: Svm

    @classmethod
    def fit(
        cls, features: np.ndarray, labels: np.ndarray, folds: np.ndarray, grid: Sequence[tuple[int, float]] = GRID
    ) -> "PcaSvm":
        """Choose the level, the degree and C by balanced accuracy over `folds`, then train on all regions."""
        kept = _thinned(labels)
        features, labels, folds = features[kept], labels[kept], folds[kept]
        components = [PrincipalComponents.fit(features[:, index]) for index in range(features.shape[1])]
        points = [one.project(features[:, index]) for index, one in enumerate(components)]
        choices = list(product(grid, range(len(points))))
        if len(choices) > 1:
            choices.sort(key=lambda choice: -_held_out_accuracy(points[choice[1]], labels, folds, *choice[0]))
        (degree, cost), best = choices[0]
        limits = np.array([features[:, best].min(axis=0), features[:, best].max(axis=0)])
        return cls(best, limits, components[best], polynomial_svm(points[best], labels, degree, cost))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str, levels: int, features: int) -> "PcaSvm":
        """Read it from a model's arrays, which must fit this many wavelet levels and features."""
        count = min(COMPONENTS, features)
        shapes = {
            "alternative": (),
            "shares": (count,),
            "limits": (2, features),
            "mean": (features,),
            "axes": (features, count),
        }
        check_shapes(arrays, {prefix + name: shape for name, shape in shapes.items()})
        check_shapes(arrays, Svm.array_shapes(arrays, count, f"{prefix}svm."))
        if not 0 <= arrays[f"{prefix}alternative"] < levels:
            raise ValueError(f"its array '{prefix}alternative' names a wavelet level that is not computed")
        components = PrincipalComponents(*(arrays[prefix + name] for name in ("mean", "axes", "shares")))
        svm = Svm.from_arrays(arrays, f"{prefix}svm.")
        return cls(int(arrays[f"{prefix}alternative"]), arrays[f"{prefix}limits"], components, svm)

    def to_arrays(self, prefix: str) -> Arrays:
        own: dict[str, Any] = {"alternative": self.level, "limits": self.limits, **vars(self.components)}
        return {prefix + name: np.asarray(value) for name, value in own.items()} | self.svm.to_arrays(f"{prefix}svm.")

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Above zero for the positive class."""
        return self.svm.decision(self.components.project(features[:, self.level].clip(*self.limits)))


def polynomial_svm(
    points: np.ndarray, labels: np.ndarray, degree: int, cost: float, weights: np.ndarray | None = None
) -> Svm:
    """An SVM with the kernel (x·z / total variance + 1) ** degree. Without `weights`, both classes weigh the same."""
    from sklearn import config_context
    from sklearn.svm import SVC

    if weights is None:
        weights = len(labels) / 2 / np.bincount(labels)[labels.astype(int)]
    svc = SVC(C=cost, kernel="poly", degree=degree, gamma=1 / max(points.var(axis=0).sum(), 1e-12), coef0=1)
    with config_context(skip_parameter_validation=True):  # which takes longer than a small fit
        return Svm.from_svc(svc.fit(points, labels, weights))


def balanced_accuracy(labels: np.ndarray, scores: np.ndarray) -> float:
    """The mean of sensitivity and specificity: the accuracy on classes of equal size, as the paper's are."""
    return float(np.mean(scores[labels] > 0) + np.mean(scores[~labels] <= 0)) / 2


def has_both(labels: np.ndarray) -> bool:
    return bool(labels.any() and not labels.all())


def _held_out_accuracy(points: np.ndarray, labels: np.ndarray, folds: np.ndarray, degree: int, cost: float) -> float:
    scores = np.zeros(len(labels))
    for fold in np.unique(folds):
        held = folds == fold
        if has_both(labels[~held]):
            scores[held] = polynomial_svm(points[~held], labels[~held], degree, cost).decision(points[held])
    return balanced_accuracy(labels, scores)


def _thinned(labels: np.ndarray) -> np.ndarray:
    """The indices of at most `MAX_CLASS_SIZE` regions of each class, evenly spread."""
    classes = np.flatnonzero(labels), np.flatnonzero(~labels)
    return np.concatenate([members[:: -(-len(members) // MAX_CLASS_SIZE)] for members in classes])
