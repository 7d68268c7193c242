"""A detector's figures on studies or breasts that have an outcome and no marks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calcspot.evaluation import thresholds
from calcspot.evaluation.intervals import Bootstrap, Sample
from calcspot.evaluation.measurer import Evaluation, Measurer


@dataclass(frozen=True, slots=True)
class ScoredOutcome:
    """A study or a breast.

    Attributes:
        name: Its id in the table of outcomes, with its side.
        patient: Her id.
        positive: The outcome.
        score: That of its best cluster, or MISSED.
        marked: Whether it has a marked cluster.
        whole: Whether each of its mammograms was analysed.
    """

    name: str
    patient: str
    positive: bool
    score: float
    marked: bool
    whole: bool


def measure_outcomes(outcomes: Sequence[ScoredOutcome], noun: str, measurer: Measurer) -> Evaluation:
    """`noun` is "studies" or "breasts"."""
    patients = [one.patient for one in outcomes]
    facts = np.array([(one.positive, one.marked, one.whole) for one in outcomes], bool).reshape(-1, 3)
    positive, marked, whole = facts.T
    right, nouns = Sample(marked == positive, patients), (f"positive {noun}", f"negative {noun}")
    measurer.roc("outcome_auc", "AUC", *_scores(outcomes), nouns)
    measurer.share("sensitivity", "Sensitivity", right.where(whole & positive), nouns[0])
    measurer.share("specificity", "Specificity", right.where(whole & ~positive), nouns[1])
    evaluation = measurer.evaluation
    if lost := int(np.sum(~whole)):
        name = "Sensitivity, with those not wholly analysed"
        measurer.share("sensitivity_all", name, right.where(positive), nouns[0])
        evaluation.notes.append(
            f"The {noun} with an image that was not analysed ({lost:,}, of which {np.sum(~whole & positive):,} "
            "positive) are left out of the AUC, sensitivity and specificity."
        )
    evaluation.counts = {noun: len(outcomes), "patients": len(set(patients)), f"{noun}_not_wholly_analysed": lost}
    evaluation.notes.append(
        "The score is that of the best cluster, and any marked cluster is a positive answer. Masses and distortion are "
        "not assessed. It was not checked whether the model was trained on these patients."
    )
    return evaluation


def outcome_thresholds(
    outcomes: Sequence[ScoredOutcome], bootstrap: Bootstrap, in_use: float | None
) -> list[thresholds.ThresholdRates]:
    """Thresholds from strict to lax, with their sensitivity and specificity."""
    positives, negatives = _scores(outcomes)
    listed = []
    for threshold in thresholds.with_threshold(thresholds.thresholds_by_specificity(positives, negatives), in_use):
        rates = {}
        if positives:
            rates["sensitivity"] = thresholds.share_reaching(positives, threshold, bootstrap)
        if negatives:
            rates["specificity"] = thresholds.share_below(negatives, threshold, bootstrap)
        listed.append(thresholds.ThresholdRates(threshold, rates, threshold == in_use))
    return thresholds.distinct(listed)


def _scores(outcomes: Sequence[ScoredOutcome]) -> tuple[Sample, Sample]:
    """Those of the positives and of the negatives that were wholly analysed."""
    whole = [one for one in outcomes if one.whole]
    scores = Sample(np.array([one.score for one in whole]), [one.patient for one in whole])
    positive = np.array([one.positive for one in whole], bool)
    return scores.where(positive), scores.where(~positive)
