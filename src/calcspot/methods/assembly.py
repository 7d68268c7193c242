"""From a method's scored calcifications and groups to `Findings`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from calcspot.findings import BenignType, Calcification, Findings
from calcspot.imaging.clusters import make_cluster


@dataclass(frozen=True)
class ScoredGroup:
    """A cluster to be. None of it may depend on the threshold.

    Attributes:
        members: Indices into the image's calcifications.
        score: The detection score.
        type: A benign type, which is never marked and which its members take too.
        pathology_score: A logit, higher for malignant. Its sigmoid is the cluster's `malignancy`.
    """

    members: np.ndarray
    score: float
    type: BenignType | None = None
    pathology_score: float | None = None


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
    listed = list(calcifications)
    for group in groups:
        if group.type:
            for index in group.members:
                listed[index] = replace(listed[index], type=group.type)
    clusters = [
        replace(
            make_cluster([listed[index] for index in group.members], group.score, threshold, spacing_mm, group.type),
            malignancy=None if group.pathology_score is None else malignancy(group.pathology_score),
        )
        for group in groups
    ]
    return Findings(tuple(listed), tuple(clusters), artery_length_mm=artery_length_mm).at_threshold(threshold)


def malignancy(pathology_score: float) -> float:
    """The sigmoid of a pathology score: `Cluster.malignancy`, from 0 to 1."""
    return round((1 + math.tanh(pathology_score / 2)) / 2, 4)
