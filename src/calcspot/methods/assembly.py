"""From a method's scored calcifications and groups to `Findings`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from calcspot.findings import BenignType, Calcification, Cluster, Findings
from calcspot.grouping.clusters import make_cluster


@dataclass(frozen=True)
class ScoredGroup:
    """A cluster to be. None of it may depend on the threshold.

    Attributes:
        members: Indices into the image's calcifications.
        score: The detection score.
        type: A benign type. It describes the cluster, and has no part in marking it.
        pathology_score: A logit, higher for malignant. Its sigmoid is the cluster's `malignancy`.
        morphology: A BI-RADS word, where the method has learnt a reliable one. So is `distribution`.
    """

    members: np.ndarray
    score: float
    type: BenignType | None = None
    pathology_score: float | None = None
    morphology: str | None = None
    distribution: str | None = None


def build_findings(
    calcifications: Sequence[Calcification],
    groups: Sequence[ScoredGroup],
    threshold: float,
    spacing_mm: float,
    *,
    artery_length_mm: float | None = None,
) -> Findings:
    """Measure each group, and mark those that reach `threshold`, with their members.

    Args:
        calcifications: All that are to be listed, in working pixels. `marked` is true only of those that are marked on
            their own evidence.
        groups: The clusters.
        threshold: The score from which a cluster is marked.
        spacing_mm: The size of the working pixels.
        artery_length_mm: None unless the method measures it.
    """
    clusters = tuple(_cluster(calcifications, group, threshold, spacing_mm) for group in groups)
    return Findings(tuple(calcifications), clusters, artery_length_mm=artery_length_mm).at_threshold(threshold)


def _cluster(listed: Sequence[Calcification], group: ScoredGroup, threshold: float, spacing_mm: float) -> Cluster:
    cluster = make_cluster([listed[index] for index in group.members], group.score, threshold, spacing_mm, group.type)
    measurements = cluster.measurements and replace(
        cluster.measurements, morphology=group.morphology, distribution=group.distribution
    )
    logit = group.pathology_score
    return replace(cluster, measurements=measurements, malignancy=None if logit is None else malignancy(logit))


def malignancy(pathology_score: float) -> float:
    """The sigmoid of a pathology score: `Cluster.malignancy`, from 0 to 1."""
    return round((1 + math.tanh(pathology_score / 2)) / 2, 4)
