"""The thresholds between which a diagnosis is `undetermined`, from scores on patients that a model has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calcspot.datasets.sources import by_source
from calcspot.evaluation.intervals import exact_interval
from calcspot.mammogram import IMAGE_KINDS, ImageKind
from calcspot.methods.diagnosis.figures import answer_figures, score_figures
from calcspot.methods.diagnosis.labelled import ScoredRegion, with_views_combined
from calcspot.methods.diagnosis.wording import rates_text
from calcspot.storage.model_file import AnswerThresholds, DiagnosisCalibration, Figure

MAX_CANCERS_CLEARED = 0.07
"""The share of cancers that may be answered `normal` or `benign`."""

MIN_CALLED_RIGHT = 0.75
"""The share of `malignant` answers that must be right."""

# Each limit must hold with this one-sided confidence, so that it holds for other women. A missed cancer costs more.
# The bounds are exact ones, as if each patient had given one region.
CLEARING_CONFIDENCE = 0.99
CALLING_CONFIDENCE = 0.7

_MIN_BENIGN_CLEARED = 2 * MAX_CANCERS_CLEARED  # clearing fewer would hardly be better than guessing
_KIND_NOT_STATED = (
    "Some findings are on images whose kind is not stated, so they allow no answer of normal, benign or malignant; "
    "train with --image-kind, or with a column image_kind."
)


@dataclass(frozen=True)
class Calibrated:
    """What goes into `Fitted`: its `diagnosis`, and more `figures` and `notes` for the card."""

    diagnosis: tuple[DiagnosisCalibration, ...]
    figures: list[Figure]
    notes: list[str]


def calibrate(
    scored: Sequence[ScoredRegion], *, normal_share: float = 0.4, calling_confidence: float = CALLING_CONFIDENCE
) -> Calibrated:
    """For each kind of image apart, set the safe thresholds and measure what they give.

    An answer that cannot be shown to be safe gets no threshold: `normal` and `benign` need the cancers of 64 women.

    Args:
        scored: Each region, with the scores of its own view from a model that was trained without its patient.
        normal_share: The part of the cancers that may be cleared which is given to `normal`. `benign` has the rest.
        calling_confidence: With which the limit on `malignant` answers must hold.
    """
    calibrations, figures, notes = [], [], []
    for kind in (*IMAGE_KINDS, None):
        own = [one for one in scored if one.image.image_kind == kind]
        if all(one.truth == "normal" for one in own):
            continue
        calibration, on_card = _calibrate_kind(own, kind, normal_share, calling_confidence)
        figures += [
            figure.model_copy(update={"source": source, "name": f"{figure.name} ({source})"})
            for source, measured in on_card.items()
            for figure in measured
        ]
        if calibration.cancer_share is not None or calibration.one_view.normal_below is not None:
            calibrations.append(calibration)
            notes.append(rates_text(calibration) if kind else _KIND_NOT_STATED)
    return Calibrated(tuple(calibrations), figures, notes)


def _calibrate_kind(
    scored: Sequence[ScoredRegion], kind: ImageKind | None, normal_share: float, calling_confidence: float
) -> tuple[DiagnosisCalibration, dict[str, list[Figure]]]:
    """The calibration, and the figures for the card by their source."""
    several = [one for one in with_views_combined(scored) if one.views > 1]
    one_view, several_views = (_thresholds(own, normal_share, calling_confidence) for own in (scored, several))
    proven = [one for one in scored if one.truth in ("benign", "malignant")]
    calibration = DiagnosisCalibration(
        kind=kind,
        one_view=one_view,
        several_views=None if several_views.benign_below is None else several_views,
        measured_on=_describe(proven or scored),
        cancer_share=float(np.mean([one.truth == "malignant" for one in proven])) if proven else None,
        figures=tuple(score_figures(scored)),
    )
    source = kind or "kind not stated"
    figures: dict[str, list[Figure]] = {source: [*calibration.figures, *one_view.rates]}
    if calibration.several_views:
        lesions = [one for one in several if one.truth != "normal"]
        figures[f"{source}, both views"] = [*score_figures(lesions), *several_views.rates]
    return calibration, figures


def _thresholds(scored: Sequence[ScoredRegion], normal_share: float, calling_confidence: float) -> AnswerThresholds:
    # Where no cluster is proven, any may be a cancer.
    cancers = [one for one in scored if one.truth == "malignant"] or [one for one in scored if one.truth == "unproven"]
    allowed = _clearable_count(cancers)
    normal_below = benign_below = None
    if allowed is not None:
        finding_scores = sorted(one.scores.finding for one in cancers)
        benign = [one for one in scored if one.truth == "benign"]
        judges_pathology = bool(benign) and all(one.scores.pathology is not None for one in (*benign, *cancers))
        normal_below = min(finding_scores[int(allowed * normal_share) if judges_pathology else allowed], 0.0)
        if judges_pathology:
            benign_below = _benign_threshold(scored, cancers, allowed, normal_below)
    malignant_from = _malignant_threshold(scored, calling_confidence)
    if malignant_from is not None and benign_below is not None:
        malignant_from = max(malignant_from, benign_below)
    thresholds = AnswerThresholds(normal_below=normal_below, benign_below=benign_below, malignant_from=malignant_from)
    rates = answer_figures(scored, DiagnosisCalibration(one_view=thresholds, measured_on=""))
    return thresholds.model_copy(update={"rates": tuple(rates)})


def _clearable_count(cancers: Sequence[ScoredRegion]) -> int | None:
    """How many of these regions may be cleared; None if they are too few to show that clearing none is safe."""
    patients = len({one.patient for one in cancers})
    safe = [
        count
        for count in range(int(MAX_CANCERS_CLEARED * len(cancers)))
        if exact_interval(count / len(cancers), patients, 1 - CLEARING_CONFIDENCE)[1] <= MAX_CANCERS_CLEARED
    ]
    return max(safe, default=None)


def _benign_threshold(
    scored: Sequence[ScoredRegion], cancers: Sequence[ScoredRegion], allowed: int, normal_below: float
) -> float | None:
    """The pathology score below which lie just as many cancers as `normal` has left of the allowance."""
    remaining = np.sort(_pathology_scores([one for one in cancers if one.scores.finding >= normal_below]))
    threshold = float(remaining[allowed - (len(cancers) - len(remaining))])
    benign = _pathology_scores([one for one in scored if one.truth == "benign"])
    return threshold if np.mean(benign < threshold) > _MIN_BENIGN_CLEARED else None


def _malignant_threshold(scored: Sequence[ScoredRegion], confidence: float) -> float | None:
    """The lowest pathology score from which `malignant` is right often enough."""
    proven = [one for one in scored if one.truth in ("benign", "malignant") and one.scores.pathology is not None]
    if len({one.truth for one in proven}) < 2:
        return None
    # Where cancers are more than a third, even a blind guess is often right. Benign regions then count for more.
    cancer_count = sum(one.truth == "malignant" for one in proven)
    benign_weight = max(1.0, 2 * cancer_count / (len(proven) - cancer_count))
    abnormal = [one for one in proven if one.scores.finding > 0]
    scores = _pathology_scores(abnormal)
    order = np.argsort(-scores, kind="stable")
    threshold, right, wrong, patients = None, 0.0, 0.0, set()
    for index, next_score in zip(order, np.append(scores[order], -np.inf)[1:], strict=True):
        right += abnormal[index].truth == "malignant"
        wrong += benign_weight * (abnormal[index].truth == "benign")
        patients.add(abnormal[index].patient)
        bound, _ = exact_interval(right / (right + wrong), len(patients), 1 - confidence)
        if bound >= MIN_CALLED_RIGHT and next_score < scores[index]:
            threshold = float(scores[index])
    return threshold


def _pathology_scores(scored: Sequence[ScoredRegion]) -> np.ndarray:
    return np.array([one.scores.pathology for one in scored], float)


def _describe(scored: Sequence[ScoredRegion]) -> str:
    parts = []
    for source, images in by_source(one.image for one in scored).items():
        noun = "crops" if all(image.crop for image in images) else "regions"
        parts.append(f"{len(images):,} {noun} of {len({image.patient for image in images}):,} women ({source.name})")
    return " and ".join(parts)
