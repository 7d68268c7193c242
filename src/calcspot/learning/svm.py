"""A trained support vector machine as plain arrays. It predicts by one matrix product, without scikit-learn."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

_BLOCK_VALUES = 1 << 18  # kernel values made at a time, so that they stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Svm:
    """A two-class SVM on standardised features, z = (x - mean) / scale.

    With `degree` 0 its kernel is exp(-gamma |z - v|²), and otherwise (gamma z·v + coef0) ** degree. It computes in
    the type of `vectors`, so float32 ones give a smaller, faster model.
    """

    vectors: np.ndarray
    weights: np.ndarray
    bias: float
    gamma: float
    mean: np.ndarray | float = 0.0
    scale: np.ndarray | float = 1.0
    degree: int = 0
    coef0: float = 0.0

    @classmethod
    def from_svc(cls, svc: Any, mean: np.ndarray | float = 0.0, scale: np.ndarray | float = 1.0) -> "Svm":
        """From scikit-learn's `SVC`, fitted with a numeric gamma on two classes of (x - mean) / scale."""
        if svc.kernel not in ("rbf", "poly") or isinstance(svc.gamma, str) or len(svc.classes_) != 2:
            raise ValueError("give an SVC of two classes, with kernel 'rbf' or 'poly' and a number for gamma")
        degree = svc.degree if svc.kernel == "poly" else 0
        return cls(
            svc.support_vectors_, svc.dual_coef_[0], svc.intercept_[0], svc.gamma, mean, scale, degree, svc.coef0
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str = "") -> "Svm":
        stored = {field.name: arrays[prefix + field.name] for field in fields(cls)}
        values: dict[str, Any] = {name: array if array.ndim else array.item() for name, array in stored.items()}
        return cls(**values)

    @staticmethod
    def array_shapes(arrays: Mapping[str, np.ndarray], features: int, prefix: str = "") -> dict[str, tuple[int, ...]]:
        """The shapes that the stored parts of an SVM on this many features must have."""
        count = np.size(arrays.get(f"{prefix}weights", ()))
        shapes = {"vectors": (count, features), "weights": (count,), "bias": (), "gamma": (), "degree": (), "coef0": ()}
        shapes |= {name: (features,) if np.ndim(arrays.get(prefix + name, 0)) else () for name in ("mean", "scale")}
        return {prefix + name: shape for name, shape in shapes.items()}

    def to_arrays(self, prefix: str = "") -> dict[str, np.ndarray]:
        """Its parts, named for a model file or a checkpoint."""
        return {prefix + field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    def decision(self, features: np.ndarray) -> np.ndarray:
        """The decision value of each row of `features`: above zero for the positive class."""
        points = ((features - self.mean) / self.scale).astype(self.vectors.dtype)
        values = np.empty(len(points))
        step = max(1, _BLOCK_VALUES // max(1, len(self.vectors)))
        for start in range(0, len(points), step):
            values[start : start + step] = self._kernel(points[start : start + step]) @ self.weights
        return values + self.bias

    def _kernel(self, points: np.ndarray) -> np.ndarray:
        if self.degree:
            return (float(self.gamma) * points @ self.vectors.T + float(self.coef0)) ** self.degree
        return rbf_kernel(points, self.vectors, self.gamma)


def rbf_kernel(points: np.ndarray, others: np.ndarray, gamma: float) -> np.ndarray:
    """exp(-gamma |p - o|²) for every pair of rows, in their own type."""
    gamma = float(gamma)
    exponent = (2 * gamma * points) @ others.T
    exponent -= gamma * np.einsum("ij,ij->i", points, points)[:, None]
    exponent -= gamma * np.einsum("ij,ij->i", others, others)
    # The floor keeps clear of denormal numbers, which are very slow.
    return np.exp(exponent.clip(-60, 0, out=exponent), out=exponent)


def standardisation(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation. A constant column gets a deviation of 1."""
    mean, deviation = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
    return mean, np.where(deviation > 1e-12 * np.abs(mean), deviation, 1.0)
