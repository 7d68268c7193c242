"""How alike two clusters are, by the measurements that a result stores."""

import math
from collections.abc import Sequence

import numpy as np

from calcspot.findings import Cluster

# A logistic regression on the traits' absolute differences, which tells the CC and MLO crops of one CBIS-DDSM lesion
# from those of two. benchmarks/lesion_likeness.py fits it, and prints these values.
IDENTICAL_LOG_RATIO = 2.23
TRAIT_WEIGHTS = {
    "count": 0.56,
    "extent": 0.11,
    "density": 0.68,
    "diameter": 0.73,
    "linearity": 0.58,
    "score": 2.3,
    "malignancy": 5.34,
}
# What is assumed of a trait that the model does not give: about the difference that favours neither answer.
_UNKNOWN_DIFFERENCE = 0.15
# A view can hide most of a cluster, so being unalike is never strong evidence.
_LEAST_LOG_RATIO = -3.0


def traits(clusters: Sequence[Cluster]) -> np.ndarray:
    """A row for each cluster, with the columns of `TRAIT_WEIGHTS`. What was not measured is NaN."""
    rows = [_traits_of(cluster) for cluster in clusters]
    return np.array([[row.get(name) for name in TRAIT_WEIGHTS] for row in rows], float)


def likeness(traits: np.ndarray, other_traits: np.ndarray) -> np.ndarray:
    """The log likelihood ratio that two clusters are one lesion, shape (n, m). It is 0 without measurements."""
    differences = np.abs(traits[:, None] - other_traits)
    unknown = np.isnan(differences)
    ratios = IDENTICAL_LOG_RATIO - np.where(unknown, _UNKNOWN_DIFFERENCE, differences) @ list(TRAIT_WEIGHTS.values())
    return np.where(unknown.all(axis=2), 0, np.maximum(ratios, _LEAST_LOG_RATIO))


def _traits_of(cluster: Cluster) -> dict[str, float | None]:
    measured = cluster.measurements
    if measured is None:
        return {}
    sizes = {
        "count": measured.count,
        "extent": measured.extent_mm,
        "density": measured.density_per_cm2,
        "diameter": measured.mean_diameter_mm,
    }
    return {
        **{name: math.log(max(size, 0.01)) for name, size in sizes.items()},
        "linearity": measured.linearity,
        "score": min(max(cluster.score, 0), 1),
        "malignancy": cluster.malignancy,
    }
