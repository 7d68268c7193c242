"""The two-step diagnosis of regions: normal or abnormal, then benign or malignant."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from calcspot.errors import InputError
from calcspot.imaging.breast import prepare
from calcspot.mammogram import Mammogram
from calcspot.methods import DIAGNOSING_METHOD, ModelSource, detector_for, load_model
from calcspot.methods.wavelet import regions
from calcspot.methods.wavelet.accuracy import CHANCE, FINDING, PATHOLOGY, Outcome, Question
from calcspot.methods.wavelet.detector import WaveletDetector
from calcspot.progress import Mapper, Progress, silent
from calcspot.storage.model_file import Figure, Model

if TYPE_CHECKING:
    from calcspot.datasets import LabelledImage


UNDETERMINED = "undetermined"

Point = tuple[float, float]


@dataclass(frozen=True)
class Verdict:
    """One step's answer, and how often that step was right when it was measured.

    The answer is "undetermined" unless the whole interval of `accuracy` lies above chance. A `score` above zero
    leans to abnormal or malignant; it is no probability, and is None if the model lacks the step.
    """

    answer: str
    score: float | None
    accuracy: Figure | None

    def to_dict(self) -> dict[str, Any]:
        return {"answer": self.answer, "score": self.score, "accuracy": self.accuracy and self.accuracy.model_dump()}


@dataclass(frozen=True)
class Diagnosis:
    """`pathology` is None unless the region is abnormal."""

    finding: Verdict
    pathology: Verdict | None

    def to_dict(self) -> dict[str, Any]:
        return {"finding": self.finding.to_dict(), "pathology": self.pathology and self.pathology.to_dict()}


def diagnose(image: Mammogram, at: Point | None = None, *, model: ModelSource | None = None) -> Diagnosis:
    """Say whether a region holds a calcification cluster and, if the model can tell, of which kind.

    Args:
        image: A mammogram, or a ready crop of one.
        at: The (x, y) centre of a 25.6 mm square, in stored pixels. Without it, the whole image is the region.
        model: A wavelet model, or its file, in place of the bundled one.
    """
    if not isinstance(image, Mammogram):
        raise InputError(f"diagnose needs a Mammogram, not {type(image).__name__}; use calcspot.read or Mammogram")
    model = diagnosing_model(model)
    if at is None:
        return _diagnose_crop(image, model)
    try:
        x, y = map(float, at)
    except (TypeError, ValueError):
        raise InputError(f"the point is {at!r}; give two numbers, (x, y)") from None
    (outcome,) = diagnose_points(image, [(x, y)], model)
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def diagnose_points(image: Mammogram, points: Sequence[Point], model: Model) -> list[Diagnosis | InputError]:
    """Many regions of one image, for the work of one. A point that cannot be used gets its error."""
    detector = _detector(model)
    breast = prepare(image, detector.spacing_mm)
    outcomes: dict[int, Diagnosis | InputError] = {}
    for index, point in enumerate(points):
        try:
            regions.check_point(image, breast, *point)
        except InputError as error:
            outcomes[index] = error
    if usable := [index for index in range(len(points)) if index not in outcomes]:
        boxes = regions.regions_round(breast.frame.to_working([points[index] for index in usable]), breast.spacing_mm)
        scores = detector.region_scores(detector.finder.survey(breast, boxes))
        outcomes.update(zip(usable, (_diagnosis(model, *both) for both in scores.tolist()), strict=True))
    return [outcomes[index] for index in range(len(points))]


def diagnosing_model(source: ModelSource | None) -> Model:
    """The model, which must be able to diagnose, or else the bundled one."""
    model = load_model(source, method=DIAGNOSING_METHOD if source is None else None)
    if (method := model.description.method) != DIAGNOSING_METHOD:
        raise InputError(
            f"model '{model.description.name}' is of method '{method}', which does not diagnose; "
            f"give one made by `calcspot train --method {DIAGNOSING_METHOD}`"
        )
    return model


def region_outcomes(
    model: Model, images: Sequence["LabelledImage"], *, map: Mapper = map, progress: Progress = silent
) -> list[Outcome]:
    """The model's scores for each true cluster and crop, and for seeded regions of the normal images."""
    if model.description.method != DIAGNOSING_METHOD:
        return []
    images = [image for image in images if image.marking == "normal" or image.clusters or image.pathology]
    outcomes = []
    for done, own in enumerate(map(partial(_outcomes, model), images), 1):
        outcomes += own
        progress("Diagnosing regions", done, len(images))
    return outcomes


def _outcomes(model: Model, image: "LabelledImage") -> list[Outcome]:
    from calcspot.methods.wavelet.cases import Case, survey_image

    detector = _detector(model)
    case = Case(image, survey_image(type(detector.finder), 0, image))
    return case.outcomes(detector.region_scores(case.survey))


def _diagnose_crop(image: Mammogram, model: Model) -> Diagnosis:
    regions.check_crop(image)
    detector = _detector(model)
    breast = regions.crop_as_breast(image, detector.spacing_mm)
    (scores,) = detector.region_scores(detector.finder.survey(breast, regions.whole(breast))).tolist()
    return _diagnosis(model, *scores)


def _detector(model: Model) -> WaveletDetector:
    return cast(WaveletDetector, detector_for(model))


def _diagnosis(model: Model, finding_score: float, pathology_score: float) -> Diagnosis:
    finding = _verdict(model, FINDING, finding_score)
    return Diagnosis(finding, _verdict(model, PATHOLOGY, pathology_score) if finding.answer == FINDING.yes else None)


def _verdict(model: Model, question: Question, score: float) -> Verdict:
    if math.isnan(score):
        return Verdict(UNDETERMINED, None, None)
    accuracy = next((one for one in model.description.card.figures if one.name == question.accuracy_name), None)
    proven = accuracy is not None and accuracy.low is not None and accuracy.low > CHANCE
    return Verdict((question.yes if score > 0 else question.no) if proven else UNDETERMINED, round(score, 3), accuracy)
