"""How well a diagnosis does on regions whose truth is known. In every interval a patient counts once."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv

from calcspot.evaluation.intervals import Bootstrap, Sample
from calcspot.methods.diagnosis.answers import answer, thresholds_for
from calcspot.methods.diagnosis.labelled import ScoredRegion
from calcspot.methods.diagnosis.wording import FINDING, PATHOLOGY, Question
from calcspot.storage.model_file import DiagnosisCalibration, Figure

_ONE_SIDED_CONFIDENCE = 0.975  # of each end of a 95% interval


def score_figures(scored: Sequence[ScoredRegion]) -> list[Figure]:
    """Each step's AUC, and its balanced accuracy at a score of zero. A step that lacks a class is left out."""
    # A finding that radiologists left alone is neither normal tissue nor a cluster to be marked.
    marked_or_normal = [one for one in scored if not one.image.left_alone]
    proven = [one for one in scored if one.truth in ("benign", "malignant") and one.scores.pathology is not None]
    findings = Sample([one.scores.finding for one in marked_or_normal], [one.patient for one in marked_or_normal])
    pathologies = Sample([one.scores.pathology or 0.0 for one in proven], [one.patient for one in proven])
    return [
        *_step_figures(FINDING, findings, np.array([one.truth != "normal" for one in marked_or_normal], bool)),
        *_step_figures(PATHOLOGY, pathologies, np.array([one.truth == "malignant" for one in proven], bool)),
    ]


def answer_figures(scored: Sequence[ScoredRegion], calibration: DiagnosisCalibration | None) -> list[Figure]:
    """How often each answer is given to cancers, to benign findings and to normal tissue."""
    answers = [answer(one.scores, thresholds_for(calibration, one.views)) for one in scored]
    normal = np.array([finding == "normal" for finding, _ in answers], bool)
    cleared = normal | np.array([pathology == "benign" for _, pathology in answers], bool)
    called = np.array([pathology == "malignant" for _, pathology in answers], bool)
    truths, patients = np.array([one.truth for one in scored], str), np.array([one.patient for one in scored])
    cancer, benign, tissue = truths == "malignant", truths == "benign", truths == "normal"
    rows = (
        ("cancers_cleared", "Cancers answered normal or benign", cleared, cancer, "malignant regions"),
        ("benign_cleared", "Benign findings answered normal or benign", cleared, benign, "benign regions"),
        ("cancers_called", "Cancers answered malignant", called, cancer, "malignant regions"),
        ("called_right", "Answers of malignant that were right", cancer, called & (cancer | benign), "such answers"),
        ("normal_cleared", "Normal regions answered normal", normal, tissue, "normal regions"),
    )
    figures = []
    for key, name, outcomes, among, noun in rows:
        if among.any():
            share, women = float(outcomes[among].mean()), len(set(patients[among]))
            sample = f"{among.sum():,} {noun} of {women:,} patients"
            low, high = lower_bound(share, women), upper_bound(share, women)
            figures.append(Figure(key=key, name=name, value=share, low=low, high=high, sample=sample))
    return figures


def lower_bound(share: float, patients: float, confidence: float = _ONE_SIDED_CONFIDENCE) -> float:
    """The one-sided Clopper-Pearson bound of a share, as if each patient had given one region."""
    successes = share * patients
    return float(betaincinv(successes, patients - successes + 1, 1 - confidence)) if successes > 0 else 0.0


def upper_bound(share: float, patients: float, confidence: float = _ONE_SIDED_CONFIDENCE) -> float:
    return 1 - lower_bound(1 - share, patients, confidence)


def balanced_accuracy_interval(accuracy: float, positives: float, negatives: float) -> tuple[float, float]:
    """The exact 95% interval, from each class's number of patients. On few of them a bootstrap's is too narrow."""
    # The number of patients, in two equal classes, whose plain accuracy would vary as much as this balanced one.
    patients = 4 / (1 / positives + 1 / negatives)
    return lower_bound(accuracy, patients), upper_bound(accuracy, patients)


def _step_figures(question: Question, scores: Sample, truth: np.ndarray) -> list[Figure]:
    positives, negatives = scores.where(truth), scores.where(~truth)
    if not (positives and negatives):
        return []
    sample = (
        f"{len(positives):,} {question.yes} and {len(negatives):,} {question.no} regions "
        f"of {scores.patient_count:,} patients"
    )
    accuracy = float(np.mean(np.asarray(positives.values) > 0) + np.mean(np.asarray(negatives.values) <= 0)) / 2
    low, high = balanced_accuracy_interval(accuracy, positives.patient_count, negatives.patient_count)
    auc = Bootstrap(scores.patients).auc(positives, negatives)
    name = f"{question}: balanced accuracy"
    return [
        Figure(key=question.accuracy_key, name=name, value=accuracy, low=low, high=high, sample=sample),
        Figure(key=question.auc_key, name=f"{question}: AUC", sample=sample, **auc._asdict()),
    ]
