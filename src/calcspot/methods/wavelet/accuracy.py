"""How often each step of the diagnosis is right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from calcspot.methods.wavelet.classification import balanced_accuracy, has_both
from calcspot.storage.model_file import Figure

CHANCE = 0.5


class Question(NamedTuple):
    """The two answers of a step: for a score up to zero, and above it."""

    no: str
    yes: str

    def __str__(self) -> str:
        return f"{self.no.capitalize()} or {self.yes}"

    @property
    def accuracy_name(self) -> str:
        return f"{self}: balanced accuracy"


FINDING, PATHOLOGY = Question("normal", "abnormal"), Question("benign", "malignant")


class Outcome(NamedTuple):
    """One step's score for one region whose class is known."""

    question: Question
    patient: str
    truth: bool
    score: float


def diagnosis_figures(outcomes: Sequence[Outcome]) -> list[Figure]:
    """Each step's balanced accuracy and AUC. A step that lacks a class is left out."""
    from calcspot.evaluation.intervals import Bootstrap, Sample

    figures = []
    for question in (FINDING, PATHOLOGY):
        own = [outcome for outcome in outcomes if outcome.question == question]
        truth, scores = np.array([one.truth for one in own], bool), np.array([one.score for one in own])
        if not has_both(truth):
            continue
        regions = Sample(scores, [one.patient for one in own])
        positives, negatives = regions.where(truth), regions.where(~truth)
        sample = (
            f"{len(positives):,} {question.yes} and {len(negatives):,} {question.no} regions "
            f"of {regions.patient_count:,} patients"
        )
        accuracy = balanced_accuracy(truth, scores)
        low, high = accuracy_interval(accuracy, positives.patient_count, negatives.patient_count)
        auc = Bootstrap(regions.patients).auc(positives, negatives)
        figures += [
            Figure(name=question.accuracy_name, value=accuracy, low=low, high=high, sample=sample),
            Figure(name=f"{question}: AUC", sample=sample, **auc._asdict()),
        ]
    return figures


def accuracy_interval(accuracy: float, positive_patients: float, negative_patients: float) -> tuple[float, float]:
    """An exact 95% binomial interval in which a patient counts once, however many regions she gave.

    Verdicts hang on it, and on a few patients a bootstrap's interval is too narrow.
    """
    from scipy.special import betaincinv

    # The number of patients, in two equal classes, whose plain accuracy would vary as much as this balanced one.
    count = 4 / (1 / positive_patients + 1 / negative_patients)
    right, wrong = accuracy * count, (1 - accuracy) * count
    return (
        float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0,
        float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0,
    )
