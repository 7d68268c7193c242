"""How alike two clusters are, by the measurements that a result stores."""

import math
from collections.abc import Sequence

import numpy as np

from calcspot.findings import Cluster

# A logistic regression on the traits' absolute differences, which tells the CC and MLO crops of one CBIS-DDSM lesion
# from those of two. benchmarks/lesion_likeness.py fits it, and prints these values.
IDENTICAL_LOG_RATIO = 2.0
TRAIT_WEIGHTS = {"count": 1.0, "extent": 1.0, "diameter": 2.0, "shape_variety": 1.0, "malignancy": 0.0}
# A view can hide most of a cluster, so being unalike is never strong evidence.
_LEAST_LOG_RATIO = -3.0


def traits(clusters: Sequence[Cluster]) -> np.ndarray:
    """A row for each cluster, with the columns of `TRAIT_WEIGHTS`. What was not measured is NaN."""
    rows = np.full((len(clusters), len(TRAIT_WEIGHTS)), np.nan)
    for row, cluster in zip(rows, clusters, strict=True):
        if measured := cluster.measurements:
            sizes = measured.count, measured.extent_mm, measured.mean_diameter_mm
            row[:4] = *(math.log(max(size, 0.01)) for size in sizes), measured.shape_variety
        if cluster.malignancy is not None:
            row[4] = cluster.malignancy
    return rows


def likeness(traits: np.ndarray, other_traits: np.ndarray) -> np.ndarray:
    """The log likelihood ratio that two clusters are one lesion, shape (n, m). It is 0 without measurements."""
    differences = np.abs(traits[:, None] - other_traits)
    ratios = IDENTICAL_LOG_RATIO - np.nan_to_num(differences) @ list(TRAIT_WEIGHTS.values())
    return np.where(np.isnan(differences[..., 0]), 0, ratios.clip(_LEAST_LOG_RATIO))
