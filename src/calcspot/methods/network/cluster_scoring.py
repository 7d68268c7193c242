"""What the cluster network's logits mean: a group's score, malignancy and BI-RADS words, and a region's scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from calcspot.findings import BenignType
from calcspot.methods.assembly import ScoredGroup
from calcspot.methods.interface import RegionScores
from calcspot.methods.network.runtime import as_logit, as_score
from calcspot.methods.network.settings import ClusterInputs, NetworkSettings

VASCULAR = "vascular"

_NOTHING_SEEN_LOGIT = -12.0  # below any that the network gives
_UNKNOWN_PATHOLOGY_LOGIT = 0.0  # a region in which nothing was seen gives no reason to call it benign
_REGION_TEMPERATURE = 1.0  # a cluster this much lower in logit counts for about a third as much in its region


@dataclass(frozen=True)
class ClusterLogits:
    """One row a group.

    Attributes:
        detection: Log odds that a radiologist would work it up.
        malignancy: Log odds of cancer, given that it is a finding.
        morphology: Shape (n, words), in the order of `ClusterInputs.morphologies`.
        distribution: Likewise.
    """

    detection: np.ndarray
    malignancy: np.ndarray
    morphology: np.ndarray
    distribution: np.ndarray

    @classmethod
    def split(cls, logits: np.ndarray, inputs: ClusterInputs) -> Self:
        """From the network's output, shape (n, `output_count`). A tensor serves too."""
        words = logits[:, 2:]
        count = len(inputs.morphologies)
        return cls(logits[:, 0], logits[:, 1], words[:, :count], words[:, count:])


def output_count(inputs: ClusterInputs) -> int:
    return 2 + len(inputs.morphologies) + len(inputs.distributions)


def score_groups(
    groups: Sequence[np.ndarray],
    logits: ClusterLogits,
    inputs: ClusterInputs,
    settings: NetworkSettings,
    threshold: float,
    lift: float,
) -> list[ScoredGroup]:
    """The groups with their scores and words. `lift` is added to each one's detection logit."""
    scores = as_score(logits.detection + lift).round(6).tolist()
    morphologies = reliable_words(logits.morphology, inputs.morphologies, settings.word_thresholds)
    distributions = reliable_words(logits.distribution, inputs.distributions, settings.word_thresholds)
    scored = []
    for row, members in enumerate(groups):
        kind: BenignType | None = "arterial" if morphologies[row] == VASCULAR and scores[row] < threshold else None
        pathology_score = float(logits.malignancy[row]) if settings.judges_malignancy else None
        scored.append(ScoredGroup(members, scores[row], kind, pathology_score, morphologies[row], distributions[row]))
    return scored


def score_region(logits: ClusterLogits, settings: NetworkSettings, threshold: float, lift: float) -> RegionScores:
    """A region's scores, from the groups in it. Its pathology is that of its most suspicious ones."""
    finding, pathology = _NOTHING_SEEN_LOGIT, _UNKNOWN_PATHOLOGY_LOGIT
    if len(logits.detection):
        finding = float(logits.detection.max())
        weights = np.exp((logits.detection - finding) / _REGION_TEMPERATURE)
        pathology = float(np.average(logits.malignancy, weights=weights))
    return RegionScores(finding + lift - as_logit(threshold), pathology if settings.judges_malignancy else None)


def likeliest_words(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of logits, the index of the likeliest word and its probability."""
    return logits.argmax(axis=1), 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)


def reliable_words(logits: np.ndarray, words: Sequence[str], thresholds: Mapping[str, float]) -> list[str | None]:
    """For each row of logits, the likeliest word if it is likely enough to be reliable."""
    return [
        words[index] if probability >= thresholds.get(words[index], np.inf) else None
        for index, probability in zip(*likeliest_words(logits), strict=True)
    ]
