"""A trained logistic regression as plain arrays. It predicts without scikit-learn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calcspot.learning.svm import standardisation

_LIMIT_PERCENTILES = (0.5, 99.5)


@dataclass(frozen=True, eq=False)
class LogisticModel:
    """Features are held within `limits`, of shape (2, features), so that one odd value cannot decide an answer."""

    limits: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, labels: np.ndarray, cost: float) -> Self:
        """Train with both classes weighing the same. `cost` is scikit-learn's C, on standardised features."""
        from sklearn.linear_model import LogisticRegression

        limits = np.percentile(features, _LIMIT_PERCENTILES, axis=0)
        features = features.clip(*limits)
        mean, scale = standardisation(features)
        fitted = LogisticRegression(C=cost, class_weight="balanced", max_iter=1000)
        fitted.fit((features - mean) / scale, labels)
        weights = fitted.coef_[0] / scale
        return cls(limits, weights, np.asarray(fitted.intercept_[0] - weights @ mean))

    def scores(self, features: np.ndarray) -> np.ndarray:
        """The logit of each row: above zero for the positive class."""
        return features.clip(*self.limits) @ self.weights + self.bias

    def to_arrays(self, prefix: str = "") -> dict[str, np.ndarray]:
        return {prefix + name: array for name, array in vars(self).items()}
