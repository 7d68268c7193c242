"""From a region's two scores to its two answers."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean
from typing import Literal

from calcspot.methods.interface import RegionScores
from calcspot.storage.model_file import AnswerThresholds, DiagnosisCalibration

FindingAnswer = Literal["normal", "abnormal", "undetermined"]
PathologyAnswer = Literal["benign", "malignant", "undetermined"]


def thresholds_for(calibration: DiagnosisCalibration | None, views: int = 1, doubted: bool = False) -> AnswerThresholds:
    """The thresholds for scores that stand for this many views. None clears a region that is `doubted`."""
    if calibration is None:
        return AnswerThresholds()
    thresholds = (calibration.several_views if views > 1 else None) or calibration.one_view
    return AnswerThresholds(malignant_from=thresholds.malignant_from) if doubted else thresholds


def answer(scores: RegionScores, thresholds: AnswerThresholds) -> tuple[FindingAnswer, PathologyAnswer | None]:
    """The answers of both steps. The second is None for a normal region."""
    if thresholds.normal_below is not None and scores.finding < thresholds.normal_below:
        return "normal", None
    finding: FindingAnswer = "abnormal" if scores.finding > 0 else "undetermined"
    if scores.pathology is not None:
        if thresholds.benign_below is not None and scores.pathology < thresholds.benign_below:
            return finding, "benign"
        if thresholds.malignant_from is not None and scores.pathology >= thresholds.malignant_from:
            return finding, "malignant" if finding == "abnormal" else "undetermined"
    return finding, "undetermined"


def combine_views(scores: Sequence[RegionScores], lesions: Sequence[Hashable | None]) -> list[tuple[RegionScores, int]]:
    """For each region, the scores of its lesion and the number of views behind them.

    A lesion has the highest finding score of its views, since it may show in one alone, and their mean pathology
    score. A region whose lesion is None stands alone.
    """
    views = defaultdict(list)
    for own, lesion in zip(scores, lesions, strict=True):
        if lesion is not None:
            views[lesion].append(own)
    combined = {}
    for lesion, all_views in views.items():
        pathologies = [view.pathology for view in all_views if view.pathology is not None]
        finding = max(view.finding for view in all_views)
        combined[lesion] = RegionScores(finding, fmean(pathologies) if pathologies else None), len(all_views)
    return [combined.get(lesion, (own, 1)) for own, lesion in zip(scores, lesions, strict=True)]
