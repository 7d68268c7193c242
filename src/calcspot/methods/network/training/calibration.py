"""Thresholds, from the cluster networks' logits on patients that they were trained without."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from calcspot.datasets import LabelledImage
from calcspot.datasets.tables import csv_text
from calcspot.findings import Findings
from calcspot.mammogram import ImageKind
from calcspot.methods.diagnosis.labelled import RegionTruth, ScoredRegion
from calcspot.methods.network.arteries import confirmed_arteries
from calcspot.methods.network.cluster_scoring import score_groups, score_region
from calcspot.methods.network.listing import list_findings
from calcspot.methods.network.runtime import as_logit
from calcspot.methods.network.settings import ClusterInputs, NetworkSettings
from calcspot.methods.network.training.cluster_examples import GroupKind
from calcspot.methods.network.training.cluster_stage import ValidationImage
from calcspot.methods.network.training.rows import concatenate, take
from calcspot.methods.network.training.words import word_thresholds

# The marks that a threshold allows, on normal images, on benign ones, and on crops with nothing to mark.
FALSE_PER_IMAGE: dict[ImageKind, float] = {"digital": 0.12, "synthetic": 0.5, "film": 0.25}
MARKS_PER_BENIGN_IMAGE = 0.4
NORMAL_CROPS_MARKED, LEFT_ALONE_CROPS_MARKED = 0.09, 0.18
_LOWEST_LOGIT, _HIGHEST_LOGIT = -3.0, 4.0
_ENOUGH_IMAGES = 10
_ENOUGH_PATIENTS = 20  # with each pathology, for a malignancy score


def threshold_logits(images: Sequence[ValidationImage]) -> dict[ImageKind, float]:
    """For each kind that has enough images with nothing to mark, the most sensitive threshold allowed."""
    by_kind = defaultdict(list)
    for image in images:
        by_kind[image.held_out.labelled.image_kind or "digital"].append(image)
    known = {kind: sum(one.held_out.labelled.marking != "partial" for one in own) for kind, own in by_kind.items()}
    enough = min(_ENOUGH_IMAGES, max(known.values()))
    return {kind: _lowest_logit(own, FALSE_PER_IMAGE[kind]) for kind, own in by_kind.items() if known[kind] >= enough}


def _is_clear(image: LabelledImage) -> bool:
    """Whether any mark on it is false, with no benign calcifications known to excuse it."""
    return image.marking == "normal" or (image.marking == "clusters" and not image.clusters)


def _lowest_logit(images: Sequence[ValidationImage], false_per_image: float) -> float:
    def those(condition: Callable[[LabelledImage], bool]) -> list[ValidationImage]:
        return [image for image in images if condition(image.held_out.labelled)]

    normal = those(lambda image: not image.crop and _is_clear(image))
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


def reliable_word_thresholds(
    images: Sequence[ValidationImage], inputs: ClusterInputs, settings: NetworkSettings, threshold: float
) -> dict[ImageKind, dict[str, float]]:
    """`NetworkSettings.word_thresholds`, from the best mark of each image whose kind is known."""
    marks = defaultdict(list)
    for image in images:
        kind = image.held_out.labelled.image_kind
        if (
            kind
            and image.proposed
            and image.logits.detection.max() + settings.logit_offset(kind) >= as_logit(threshold)
        ):
            row = image.logits.detection.argmax(axis=0, keepdims=True)
            marks[kind].append((take(image.logits, row), take(image.labels, row)))
    thresholds = {}
    for kind, own in marks.items():
        logits, labels = concatenate([logits for logits, _ in own]), concatenate([labels for _, labels in own])
        morphology = word_thresholds(logits.morphology, labels.morphology, inputs.morphologies)
        if words := morphology | word_thresholds(logits.distribution, labels.distribution, inputs.distributions):
            thresholds[kind] = words
    return thresholds


def validation_findings(
    image: ValidationImage, spacing_mm: float, inputs: ClusterInputs, settings: NetworkSettings, threshold: float
) -> tuple[LabelledImage, Findings]:
    """The truth, and what `detect` would give with this image's logits."""
    kind = image.held_out.labelled.image_kind
    groups = score_groups(image.groups, image.logits, kind, inputs, settings, threshold) if image.proposed else []
    findings = list_findings(
        image.candidates,
        None,
        groups,
        confirmed_arteries(image.candidates, groups, threshold, spacing_mm),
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
        scores = score_region(logits, settings.logit_offset(labelled.image_kind), threshold, settings.judges_malignancy)
        regions.append(ScoredRegion(labelled, truth, scores))
    return regions


def marks_by_site(pairs: Sequence[tuple[LabelledImage, Findings]]) -> str:
    """A table of the marks on whole images without a cluster, for each site and kind."""
    counts = defaultdict(list)
    for labelled, findings in pairs:
        if not labelled.crop and _is_clear(labelled):
            counts[labelled.columns.get("site", ""), labelled.image_kind or ""].append(len(findings.clusters))
    rows = [
        {"site": site, "image_kind": kind, "images": len(marks), "marks": sum(marks)}
        for (site, kind), marks in sorted(counts.items())
    ]
    return csv_text(("site", "image_kind", "images", "marks"), rows)
