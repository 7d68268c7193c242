"""Thresholds, from the cluster network's logits on patients that it was trained without."""

from collections.abc import Callable, Sequence

import numpy as np

from calcspot.datasets import LabelledImage
from calcspot.findings import Findings
from calcspot.methods.diagnosis.labelled import RegionTruth, ScoredRegion
from calcspot.methods.network.cluster_scoring import score_groups, score_region
from calcspot.methods.network.listing import list_findings
from calcspot.methods.network.settings import ClusterInputs, NetworkSettings, PixelClass, pixel_class
from calcspot.methods.network.training.cluster_examples import GroupKind
from calcspot.methods.network.training.cluster_stage import ValidationImage
from calcspot.methods.network.training.rows import concatenate, take
from calcspot.methods.network.training.words import word_thresholds

# The marks that a threshold allows, on normal images, on benign ones, and on crops with nothing to mark.
FALSE_PER_IMAGE: dict[PixelClass, float] = {"coarse": 0.35, "digital": 0.12, "fine": 0.12}
MARKS_PER_BENIGN_IMAGE = 0.4
NORMAL_CROPS_MARKED, LEFT_ALONE_CROPS_MARKED = 0.09, 0.18
_LOWEST_LOGIT, _HIGHEST_LOGIT = -3.0, 4.0
_ENOUGH_IMAGES = 10
_ENOUGH_PATIENTS = 20  # with each pathology, for a malignancy score


def threshold_logits(images: Sequence[ValidationImage]) -> dict[PixelClass, float]:
    """For each class of pixel size that has images with nothing to mark, the most sensitive threshold allowed."""
    logits = {}
    for kind, false_per_image in FALSE_PER_IMAGE.items():
        own = [image for image in images if pixel_class(image.held_out.stored_spacing_mm) == kind]
        if any(image.held_out.labelled.marking != "partial" for image in own):
            logits[kind] = _lowest_logit(own, false_per_image)
    return logits


def _lowest_logit(images: Sequence[ValidationImage], false_per_image: float) -> float:
    def those(condition: Callable[[LabelledImage], bool]) -> list[ValidationImage]:
        return [image for image in images if condition(image.held_out.labelled)]

    normal = those(lambda image: not image.crop and image.marking == "normal")
    normal = normal or those(lambda image: not image.crop and image.marking != "partial")
    benign = those(lambda image: not image.crop and image.marking != "normal" and image.read_as_benign)
    limits = [_LOWEST_LOGIT, _logit_allowing(_false_logits(normal), false_per_image * len(normal))]
    if len(benign) >= _ENOUGH_IMAGES:
        limits.append(_logit_allowing(_false_logits(benign), MARKS_PER_BENIGN_IMAGE * len(benign)))
    for crops, share in (
        (those(lambda image: image.crop and image.marking == "normal"), NORMAL_CROPS_MARKED),
        (those(lambda image: image.left_alone), LEFT_ALONE_CROPS_MARKED),
    ):
        if len(crops) >= _ENOUGH_IMAGES:
            best = [crop.logits.detection.max() for crop in crops if crop.proposed]
            limits.append(_logit_allowing(best, share * len(crops)))
    return min(max(limits), _HIGHEST_LOGIT)


def _false_logits(images: Sequence[ValidationImage]) -> list[float]:
    return [logit for image in images for logit in image.logits.detection[image.labels.kind == GroupKind.TISSUE]]


def _logit_allowing(logits: Sequence[float], allowed: float) -> float:
    """Halfway between the last of these that may be marked and the first that may not."""
    ranked, count = sorted(logits, reverse=True), int(allowed)
    if count >= len(ranked):
        return -np.inf
    return float(ranked[count] + (ranked[count - 1] if count else ranked[0] + 1)) / 2


def learnt_pathology(images: Sequence[ValidationImage]) -> bool:
    """Whether enough women had a benign lesion, and enough a malignant one, for the malignancy logit to mean much."""
    patients = (
        {image.held_out.labelled.patient for image in images if (image.labels.malignant == label).any()}
        for label in (0, 1)
    )
    return min(map(len, patients)) >= _ENOUGH_PATIENTS


def reliable_word_thresholds(images: Sequence[ValidationImage], inputs: ClusterInputs) -> dict[str, float]:
    """`NetworkSettings.word_thresholds`, from the best group of each image that has the radiologist's words."""
    best = [(image, image.logits.detection.argmax(axis=0, keepdims=True)) for image in images if image.groups]
    if not best:
        return {}
    logits = concatenate([take(image.logits, row) for image, row in best])
    labels = concatenate([take(image.labels, row) for image, row in best])
    morphology = word_thresholds(logits.morphology, labels.morphology, inputs.morphologies)
    return morphology | word_thresholds(logits.distribution, labels.distribution, inputs.distributions)


def validation_findings(
    image: ValidationImage, spacing_mm: float, inputs: ClusterInputs, settings: NetworkSettings, threshold: float
) -> tuple[LabelledImage, Findings]:
    """The truth, and what `detect` would give with this image's logits."""
    lift = settings.lift(image.held_out.stored_spacing_mm)
    groups = score_groups(image.groups, image.logits, inputs, settings, threshold, lift) if image.proposed else []
    findings = list_findings(
        image.candidates,
        None,
        groups,
        spacing_mm=spacing_mm,
        threshold=threshold,
        calcification_threshold=settings.calcification_threshold,
    )
    return image.held_out.paired(findings)


def scored_regions(
    images: Sequence[ValidationImage], settings: NetworkSettings, threshold: float
) -> list[ScoredRegion]:
    """What `diagnose` would score for each crop, and for the true clusters of each whole image."""
    regions = []
    for image in images:
        labelled, logits = image.held_out.labelled, image.logits
        truth: RegionTruth = "normal" if labelled.marking == "normal" else labelled.pathology or "unproven"
        if not labelled.crop:
            if not labelled.has_cluster:
                continue
            logits = take(logits, image.labels.kind == GroupKind.BOXED)
        lift = settings.lift(image.held_out.stored_spacing_mm)
        regions.append(ScoredRegion(labelled, truth, score_region(logits, settings, threshold, lift)))
    return regions
