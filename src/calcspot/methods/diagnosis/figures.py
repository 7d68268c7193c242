"""How well a diagnosis does on regions whose truth is known. Every interval is by patient."""

from collections.abc import Sequence

import numpy as np

from calcspot.evaluation.diagnosis_figures import DiagnosedFinding, measure_answers
from calcspot.evaluation.intervals import RESAMPLES, Bootstrap, Sample, exact_interval
from calcspot.evaluation.measurer import Measurer
from calcspot.methods.diagnosis.answers import answer, thresholds_for
from calcspot.methods.diagnosis.labelled import ScoredRegion
from calcspot.methods.diagnosis.wording import FINDING, PATHOLOGY, Question
from calcspot.storage.model_file import DiagnosisCalibration, Figure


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
    measurer, proven, tissue = Measurer((one.patient for one in scored), RESAMPLES, curves=False), [], []
    for one in scored:
        answers = answer(one.scores, thresholds_for(calibration, one.views))
        if one.truth in ("benign", "malignant"):
            proven.append(DiagnosedFinding.answered(one.image, one.truth == "malignant", 0.0, *answers))
        elif one.truth == "normal":
            tissue.append((answers[0] == "normal", one.patient))
    measure_answers(proven, measurer)
    cleared = Sample([normal for normal, _ in tissue], [patient for _, patient in tissue])
    measurer.share("normal_cleared", "Normal regions answered normal", cleared, "normal regions")
    evaluation = measurer.evaluation
    return [figure for key, figure in evaluation.figures.items() if evaluation.resampled[key].patients]


def balanced_accuracy_interval(accuracy: float, positives: float, negatives: float) -> tuple[float, float]:
    """The exact 95% interval, from each class's number of patients. On few of them a bootstrap's is too narrow."""
    # The number of patients, in two equal classes, whose plain accuracy would vary as much as this balanced one.
    patients = 4 / (1 / positives + 1 / negatives)
    return exact_interval(accuracy, patients)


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
