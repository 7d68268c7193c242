"""How well a diagnosis tells malignant calcifications from benign ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from calcspot.datasets import LabelledImage
from calcspot.evaluation.intervals import MISSED, Resampled, Sample
from calcspot.evaluation.measurer import Measurer, describe

SIZE_GROUPS = 5
"""A reader chose each crop's size, which so hints at its pathology. `_same_size` compares within fifths by area."""

_NOUNS = ("malignant findings", "benign findings")


@dataclass(frozen=True, slots=True)
class DiagnosedFinding:
    """A finding of known pathology, and what a diagnosis made of it.

    Attributes:
        labelled: Its crop, or the image that has its box.
        malignant: The truth.
        score: Higher for malignant; MISSED if there is none.
        cleared: Whether the answer was normal or benign.
        called: Whether the answer was malignant.
        crop_pixels: A crop's width times its height.
    """

    labelled: LabelledImage
    malignant: bool
    score: float = MISSED
    cleared: bool = False
    called: bool = False
    crop_pixels: int | None = None

    @classmethod
    def answered(
        cls, labelled: LabelledImage, malignant: bool, score: float, finding: str, pathology: str | None
    ) -> Self:
        """From the words that the two steps answered."""
        return cls(labelled, malignant, score, finding == "normal" or pathology == "benign", pathology == "malignant")


def measure_diagnosis(findings: Sequence[DiagnosedFinding], measurer: Measurer) -> None:
    """A finding without a score ranks lowest."""
    if not findings:
        return
    measurer.evaluation.counts["not_scored"] = sum(finding.score == MISSED for finding in findings)
    measurer.roc("malignancy_auc", "Malignancy AUC", *_by_truth(findings, _score), _NOUNS)
    crops = [finding for finding in findings if finding.labelled.crop]
    worked_up = [crop for crop in crops if crop.labelled.has_cluster]
    measurer.roc("malignancy_auc_worked_up", "Malignancy AUC, worked-up crops", *_by_truth(worked_up, _score), _NOUNS)
    _measure_within_sizes([crop for crop in worked_up if crop.crop_pixels], measurer)
    sizes = _by_truth([crop for crop in crops if crop.crop_pixels], lambda crop: crop.crop_pixels or 0)
    measurer.roc("size_auc", "Malignancy AUC of the crop's area alone", *sizes, _NOUNS)
    measure_answers(findings, measurer)


def measure_answers(findings: Sequence[DiagnosedFinding], measurer: Measurer) -> None:
    """How often cancers and benign findings are cleared, and how often `malignant` is said and is right."""
    cancers_cleared, benign_cleared = _by_truth(findings, lambda finding: finding.cleared)
    measurer.share("cancers_cleared", "Cancers answered normal or benign", cancers_cleared, _NOUNS[0])
    measurer.share("benign_cleared", "Benign findings answered normal or benign", benign_cleared, _NOUNS[1])
    cancers_called, _ = _by_truth(findings, lambda finding: finding.called)
    measurer.share("cancers_called", "Cancers answered malignant", cancers_called, _NOUNS[0])
    name = "Positive predictive value of the answer malignant"
    if called := [finding for finding in findings if finding.called]:
        measurer.share("called_right", name, _sample(called, lambda finding: finding.malignant), "such answers")
    else:
        measurer.add("called_right", name, Resampled(np.zeros(1), patients=0), "no such answer")


def _measure_within_sizes(crops: Sequence[DiagnosedFinding], measurer: Measurer) -> None:
    by_size = sorted(crops, key=lambda crop: crop.crop_pixels or 0)
    ends = [len(by_size) * group // SIZE_GROUPS for group in range(SIZE_GROUPS + 1)]
    groups = (_by_truth(by_size[start:stop], _score) for start, stop in pairwise(ends))
    if strata := [(malignant, benign) for malignant, benign in groups if malignant and benign]:
        sample = "; ".join(map(describe, _by_truth(crops, _score), _NOUNS))
        name = "Malignancy AUC, worked-up crops of like size"
        measurer.add("malignancy_auc_same_size", name, measurer.bootstrap.resampled_auc(strata), sample)


def _score(finding: DiagnosedFinding) -> float:
    return finding.score


def _sample(findings: Sequence[DiagnosedFinding], value: Callable[[DiagnosedFinding], float]) -> Sample:
    return Sample(np.array([value(one) for one in findings], float), [one.labelled.patient for one in findings])


def _by_truth(
    findings: Sequence[DiagnosedFinding], value: Callable[[DiagnosedFinding], float]
) -> tuple[Sample, Sample]:
    """The values of the malignant findings, and those of the benign ones."""
    malignant, benign = ([one for one in findings if one.malignant == truth] for truth in (True, False))
    return _sample(malignant, value), _sample(benign, value)
