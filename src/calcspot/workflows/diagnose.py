"""The two-step diagnosis of regions: normal or abnormal, then benign or malignant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from calcspot.datasets import LabelledImage, read_image
from calcspot.errors import InputError
from calcspot.findings import Box, Point
from calcspot.imaging.breast import Breast
from calcspot.mammogram import NO_PLACE, SYNTHETIC, ImageKind, Mammogram
from calcspot.methods import ModelSource, detector_for, load_model, prepare_for
from calcspot.methods.claims import claims_for
from calcspot.methods.diagnosis import regions
from calcspot.methods.diagnosis.answers import answer, thresholds_for
from calcspot.methods.diagnosis.labelled import RegionTruth, ScoredRegion, has_regions, labelled_regions
from calcspot.methods.diagnosis.wording import FINDING, PATHOLOGY, rates_text, unmeasured_text
from calcspot.methods.interface import Diagnoser, RegionScores
from calcspot.progress import Mapper, Progress, silent
from calcspot.reading.codecs import LOSSY
from calcspot.storage.model_file import Figure, Model

SCORE_DIGITS = 3

# Every other warning doubts the pixels. The bundled models' rates were measured on lossy files.
_HARMLESS_WARNINGS = (LOSSY, SYNTHETIC, NO_PLACE)
_NOT_CLEARED = "Because of a warning, this region is answered neither normal nor benign."


@dataclass(frozen=True)
class Verdict:
    """One step's answer.

    Attributes:
        answer: "normal" or "abnormal", or "benign" or "malignant"; "undetermined" where neither is safe.
        score: Higher for abnormal, or for malignant. It is no probability. None if the model lacks the step.
        accuracy: The step's balanced accuracy at a score of zero, on this kind of image.
    """

    answer: str
    score: float | None
    accuracy: Figure | None

    def to_dict(self) -> dict[str, Any]:
        return {"answer": self.answer, "score": self.score, "accuracy": self.accuracy and self.accuracy.model_dump()}


@dataclass(frozen=True)
class Diagnosis:
    """What a model says of one region.

    Attributes:
        finding: Whether the region holds a cluster of calcifications.
        pathology: Whether that is benign or malignant. None if the region is normal.
        pathology_score: The second step's logit, whatever the finding. None if the model lacks the step.
        views: The number of views of the lesion that the scores stand for.
        rates: How often such answers were wrong when they were measured, and on what, in words.
        warnings: Reasons to trust the answers less on this image.
    """

    finding: Verdict
    pathology: Verdict | None
    pathology_score: float | None
    views: int
    rates: str
    warnings: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "finding": self.finding.to_dict(),
            "pathology": self.pathology and self.pathology.to_dict(),
        }


@dataclass(frozen=True)
class ScoredPlace:
    """The scores of one region, its image's kind, and the warnings of both. A `doubted` one is never cleared."""

    scores: RegionScores
    warnings: tuple[str, ...]
    kind: ImageKind | None
    doubted: bool


def diagnose(
    image: Mammogram, at: Point | None = None, *, method: str | None = None, model: ModelSource | None = None
) -> Diagnosis:
    """Say whether a region holds a calcification cluster and, where that is safe, whether it is benign or malignant.

    Args:
        image: A mammogram, or a crop of one.
        at: The (x, y) centre of a 25.6 mm square, in stored pixels. Without it, the whole image is the region.
        method: The bundled model to use: "network" or "wavelet".
        model: A model file, or a model from `load_model`, in place of a bundled one.

    Returns:
        The answers for the most suspicious cluster in the region, with their measured rates.

    Example:
        >>> import calcspot
        >>> image = calcspot.read("demo/images/phantom-1/L-CC.dcm")
        >>> diagnosis = calcspot.diagnose(image, at=calcspot.detect(image).clusters[0].centre)
        >>> diagnosis.finding.answer
        'abnormal'
    """
    if not isinstance(image, Mammogram):
        raise InputError(f"diagnose needs a Mammogram, not {type(image).__name__}; use calcspot.read or Mammogram")
    loaded = diagnosing_model(model, method)
    if at is None:
        scored = score_crop(image, loaded)
    else:
        try:
            x, y = map(float, at)
        except (TypeError, ValueError):
            raise InputError(f"the point is {at!r}; give two numbers, (x, y)") from None
        (outcome,) = score_places(image, [(x, y)], loaded)
        if isinstance(outcome, InputError):
            raise outcome
        scored = outcome
    return diagnosis_of(loaded, scored.scores, scored.kind, warnings=scored.warnings, doubted=scored.doubted)


def diagnosing_model(source: ModelSource | None = None, method: str | None = None) -> Model:
    """The model, which must be able to diagnose, or else the bundled one of `method`."""
    model = load_model(source, method=method)
    _diagnoser(model)
    return model


def can_diagnose(model: Model) -> bool:
    return isinstance(detector_for(model), Diagnoser)


def diagnosis_of(
    model: Model,
    scores: RegionScores,
    kind: ImageKind | None,
    views: int = 1,
    *,
    warnings: tuple[str, ...] = (),
    doubted: bool = False,
) -> Diagnosis:
    """The answers for scores that stand for this many views of this kind of image."""
    measured = claims_for(model.description, kind).diagnosis
    finding, pathology = answer(scores, thresholds_for(measured, views, doubted))
    rates = rates_text(measured, views) if measured else unmeasured_text(model.description, kind)
    logit = None if scores.pathology is None else round(scores.pathology, SCORE_DIGITS)
    first, second = (measured.figure(step.accuracy_key) if measured else None for step in (FINDING, PATHOLOGY))
    return Diagnosis(
        Verdict(finding, round(scores.finding, SCORE_DIGITS), first),
        Verdict(pathology, logit, second) if pathology else None,
        logit,
        views,
        f"{rates} {_NOT_CLEARED}" if measured and doubted else rates,
        warnings,
    )


def score_crop(image: Mammogram, model: Model) -> ScoredPlace:
    """The scores of all of an image."""
    diagnoser = _diagnoser(model)
    breast = regions.prepare_crop(image, diagnoser.spacing_mm, partial(prepare_for, diagnoser))
    (scores,) = diagnoser.score_regions(breast, regions.whole_region(breast))
    return _scored(scores, image, breast)


def score_places(image: Mammogram, places: Sequence[Point | Box], model: Model) -> list[ScoredPlace | InputError]:
    """Many points or boxes of one image, in stored pixels, for the work of one. One that is unusable gets its error."""
    diagnoser = _diagnoser(model)
    breast = prepare_for(diagnoser, image)
    outcomes: dict[int, ScoredPlace | InputError] = {}
    boxes = {}
    for index, place in enumerate(places):
        try:
            boxes[index] = regions.region_at(image, breast, place)
        except InputError as error:
            outcomes[index] = error
    scores = diagnoser.score_regions(breast, np.array(list(boxes.values()))) if boxes else []
    marks = diagnoser.detect(breast).clusters if any(own.finding <= 0 for own in scores) else []
    centres = np.reshape([mark.centre for mark in marks], (-1, 2))
    for (index, box), own in zip(boxes.items(), scores, strict=True):
        outcomes[index] = scored = _scored(own, image, breast)
        if own.finding <= 0 and len(centres) and not len(regions.points_inside(centres, box)):
            outcomes[index] = _with_mark_elsewhere(scored, image, breast, box, breast.frame.to_stored(centres))
    return [outcomes[index] for index in range(len(places))]


def score_labelled(
    model: Model, images: Sequence[LabelledImage], *, map: Mapper = map, progress: Progress = silent
) -> list[ScoredRegion]:
    """The scores of each crop and true cluster, and of seeded regions of normal images.

    An image that cannot be used gives no region, and a model that cannot diagnose gives none at all.
    """
    if not can_diagnose(model):
        return []
    images = list(filter(has_regions, images))
    scored = []
    for done, (image, own) in enumerate(zip(images, map(partial(_score_image, model), images), strict=True), 1):
        scored += [ScoredRegion(image, truth, place.scores, doubted=place.doubted) for truth, place in own]
        progress("Diagnosing regions", done, len(images))
    return scored


def _score_image(model: Model, labelled: LabelledImage) -> list[tuple[RegionTruth, ScoredPlace]]:
    diagnoser = _diagnoser(model)
    try:
        image = read_image(labelled)
        known = labelled_regions(labelled, image, diagnoser.spacing_mm, partial(prepare_for, diagnoser))
    except InputError:
        return []
    scores = diagnoser.score_regions(known.breast, known.boxes) if known.truths else []
    return [(truth, _scored(own, image, known.breast)) for truth, own in zip(known.truths, scores, strict=True)]


def _diagnoser(model: Model) -> Diagnoser:
    detector = detector_for(model)
    if not isinstance(detector, Diagnoser):
        raise InputError(
            f"model '{model.description.name}', of method '{model.description.method}', does not diagnose; "
            "use a bundled network or wavelet model, or train one of them on findings with a pathology"
        )
    return detector


def _scored(scores: RegionScores, image: Mammogram, breast: Breast) -> ScoredPlace:
    warnings = tuple(dict.fromkeys((*image.warnings, *breast.warnings)))
    doubted = not all(warning.startswith(_HARMLESS_WARNINGS) for warning in warnings)
    return ScoredPlace(scores, warnings, image.header.image_kind, doubted)


def _with_mark_elsewhere(
    scored: ScoredPlace, image: Mammogram, breast: Breast, box: np.ndarray, marks: np.ndarray
) -> ScoredPlace:
    """An empty region, in an image with these stored (x, y) marks. It is doubted if a common slip would miss one so."""
    x, y = marks.T
    slips = {
        "y was counted from the bottom": (x, image.height - 1 - y),
        "x was counted from the right": (image.width - 1 - x, y),
        "x and y were swapped": (y, x),
    }
    for slip, moved in slips.items():
        if len(hit := regions.points_inside(breast.frame.to_working(np.column_stack(moved)), box)):
            note = f"the image has a mark elsewhere, at ({x[hit[0]]:.0f}, {y[hit[0]]:.0f}), as if {slip}"
            return replace(scored, warnings=(*scored.warnings, f"{note}; check the coordinates"), doubted=True)
    note = (
        f"the image has a mark elsewhere, at ({x[0]:.0f}, {y[0]:.0f}); x is the column and y the row, from the top left"
    )
    return replace(scored, warnings=(*scored.warnings, note))
