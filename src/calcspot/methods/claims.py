"""What a model has been measured to tell on a kind of image. Every output asks here before it shows any of it."""

from dataclasses import dataclass

from calcspot.mammogram import ImageKind
from calcspot.methods.diagnosis.wording import PATHOLOGY, malignancy_text
from calcspot.storage.model_file import Description, DiagnosisCalibration, OperatingPoint

_CHANCE_AUC = 0.5


@dataclass(frozen=True)
class Claims:
    """What may be shown for one kind of image.

    Attributes:
        points: The thresholds to offer, strictest first, with the model's own among them. One has rates, and their
            counts, only if they were measured on held-out images of this kind.
        diagnosis: Where its answers are safe; None if it may answer neither normal, benign nor malignant.
        malignancy_meaning: The text to show beside a malignancy score; None if the score must not be shown.
    """

    points: tuple[OperatingPoint, ...]
    diagnosis: DiagnosisCalibration | None
    malignancy_meaning: str | None


def claims_for(description: Description, kind: ImageKind | None) -> Claims:
    """What this model may say of an image of this kind. An unknown kind gets thresholds, and nothing else."""
    offered = marking_points(description, kind)
    points = {at: OperatingPoint(threshold=at) for at in (description.threshold, *(one.threshold for one in offered))}
    points |= {point.threshold: point for point in offered if kind and point.kind == kind and point.held_out}
    diagnosis = next((one for one in description.diagnosis if kind and one.kind == kind), None)
    auc = diagnosis.figure(PATHOLOGY.auc_key) if diagnosis else None
    meaning = malignancy_text(diagnosis, auc) if diagnosis and auc and (auc.low or 0) > _CHANCE_AUC else None
    return Claims(tuple(points[at] for at in sorted(points, reverse=True)), diagnosis, meaning)


def marking_points(description: Description, kind: ImageKind | None) -> list[OperatingPoint]:
    """The points by which this kind is marked: its own, or else digital images', or else whichever the model has."""
    measured = [point for point in description.operating_points if point.false_per_image is not None]
    for wanted in (kind or "digital", "digital", None, "synthetic", "film"):
        if points := [point for point in measured if point.kind == wanted]:
            return points
    return list(description.operating_points)
