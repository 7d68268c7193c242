"""What the cluster networks' logits mean: a group's score, malignancy and BI-RADS words, and a region's scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from calcspot.mammogram import ImageKind
from calcspot.methods.assembly import ScoredGroup
from calcspot.methods.interface import RegionScores
from calcspot.methods.network.runtime import as_logit, as_score
from calcspot.methods.network.settings import ClusterInputs, GroupInputs, NetworkSettings

VASCULAR, GROUPED = "vascular", "grouped"

_FEWEST_GROUPED = 5  # BI-RADS keeps the word for so many calcifications or more
_ARTERY_LOGIT = -1.0  # in cross-validation, 1% of crops without an artery reach it
_UNSEEN_PICTURE_LOGIT = -1.0  # beside the feature network's, for a group too weak to be worth a picture
_NOTHING_SEEN_LOGIT = -12.0  # below any that the networks give
_UNKNOWN_PATHOLOGY_LOGIT = 0.0  # a region in which nothing was seen gives no reason to call it benign
_REGION_TEMPERATURE = 1.0  # a cluster this much lower in logit counts for about a third as much in its region


@dataclass(frozen=True)
class ClusterLogits:
    """One row a group.

    Attributes:
        detection: Log odds that a radiologist would work it up.
        malignancy: Log odds of cancer, given that it is a finding.
        artery: Log odds that it is calcium in an artery's wall.
        morphology: Shape (n, words), in the order of `GroupInputs.morphologies`.
        distribution: Likewise.
    """

    detection: np.ndarray
    malignancy: np.ndarray
    artery: np.ndarray
    morphology: np.ndarray
    distribution: np.ndarray

    @classmethod
    def split(cls, logits: np.ndarray, inputs: GroupInputs) -> Self:
        """From a network's output, shape (n, `output_count`). A tensor serves too."""
        words, count = logits[:, 3:], len(inputs.morphologies)
        return cls(logits[:, 0], logits[:, 1], logits[:, 2], words[:, :count], words[:, count:])


def output_count(inputs: GroupInputs) -> int:
    return 3 + len(inputs.morphologies) + len(inputs.distributions)


def worth_a_picture(by_features: np.ndarray, inputs: ClusterInputs) -> np.ndarray:
    """True of the groups of one image or region whose picture could change the answer."""
    logits = ClusterLogits.split(by_features, inputs)
    likely = np.maximum(logits.detection, logits.artery) >= inputs.asked_from_logit
    return likely | (logits.detection == logits.detection.max(initial=-np.inf))


def both_opinions(
    by_features: np.ndarray, asked: np.ndarray, by_picture: np.ndarray, inputs: ClusterInputs
) -> ClusterLogits:
    """From the feature network's logits of all groups, and the picture network's of those that are `asked`."""
    logits = by_features.copy()
    logits[asked] += inputs.picture_share * (by_picture - by_features[asked])
    combined = ClusterLogits.split(logits, inputs)
    combined.detection[~asked] += _UNSEEN_PICTURE_LOGIT
    return combined


def score_groups(
    groups: Sequence[np.ndarray],
    logits: ClusterLogits,
    kind: ImageKind | None,
    inputs: GroupInputs,
    settings: NetworkSettings,
    threshold: float,
) -> list[ScoredGroup]:
    """The groups with their scores. Words were measured on the model's own marks, so only those get any."""
    scores = as_score(logits.detection + settings.logit_offset(kind)).round(6).tolist()
    word_thresholds = settings.word_thresholds.get(kind, {}) if kind else {}
    morphologies = reliable_words(logits.morphology, inputs.morphologies, word_thresholds)
    distributions = reliable_words(logits.distribution, inputs.distributions, word_thresholds)
    scored = []
    for row, members in enumerate(groups):
        score, malignancy = scores[row], float(logits.malignancy[row]) if settings.judges_malignancy else None
        if score < threshold:
            scored.append(
                ScoredGroup(members, score, "arterial" if logits.artery[row] > _ARTERY_LOGIT else None, malignancy)
            )
        else:
            too_few = distributions[row] == GROUPED and len(members) < _FEWEST_GROUPED
            distribution = None if too_few else distributions[row]
            scored.append(ScoredGroup(members, score, None, malignancy, morphologies[row], distribution))
    return scored


def score_region(logits: ClusterLogits, offset: float, threshold: float, judges_malignancy: bool) -> RegionScores:
    """A region's scores, from the groups in it. Its pathology is that of its most suspicious ones."""
    finding, pathology = _NOTHING_SEEN_LOGIT, _UNKNOWN_PATHOLOGY_LOGIT
    if len(logits.detection):
        finding = float(logits.detection.max())
        weights = np.exp((logits.detection - finding) / _REGION_TEMPERATURE)
        pathology = float(np.average(logits.malignancy, weights=weights))
    return RegionScores(finding + offset - as_logit(threshold), pathology if judges_malignancy else None)


def likeliest_words(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of logits, the index of the likeliest word and its probability."""
    return logits.argmax(axis=1), 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)


def reliable_words(logits: np.ndarray, words: Sequence[str], thresholds: Mapping[str, float]) -> list[str | None]:
    """For each row of logits, the likeliest word if it is likely enough to be reliable."""
    return [
        words[index] if probability >= thresholds.get(words[index], np.inf) else None
        for index, probability in zip(*likeliest_words(logits), strict=True)
    ]
