"""The training run: the first step, the second, and the thresholds at which their answers are safe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from calcspot.datasets import LabelledImage
from calcspot.errors import InputError
from calcspot.evaluation import choose_threshold
from calcspot.findings import Findings
from calcspot.methods import detector_for, load_model
from calcspot.methods.diagnosis.calibration import calibrate
from calcspot.methods.diagnosis.labelled import ScoredRegion, has_regions
from calcspot.methods.diagnosis.wording import PATHOLOGY
from calcspot.methods.interface import Fitted, RegionScores, Training
from calcspot.methods.settings import parse_options
from calcspot.methods.wavelet.detector import WaveletDetector
from calcspot.methods.wavelet.settings import NEW_MODELS, Variant, WaveletOptions
from calcspot.methods.wavelet.training.first_step import ALL_NORMAL, FOLDS, train_first_step
from calcspot.methods.wavelet.training.second_step import describe_labelled, train_second_step
from calcspot.storage.model_file import Model

FALSE_CLUSTERS_PER_IMAGE = 0.65
NORMAL_SHARE = 0.6  # of the cancers that may be cleared. Faint ones look normal to it, so `normal` needs the more.
CALLING_CONFIDENCE = 0.9  # it calls so few regions malignant that their measured rate is a rough one


@dataclass(frozen=True)
class CrossValidated:
    """A detector, with the scored regions and the findings of patients that were held out from its training."""

    detector: WaveletDetector
    regions: list[ScoredRegion]
    findings: list[tuple[LabelledImage, Findings]]


def fit(training: Training) -> Fitted:
    variant = parse_options(WaveletOptions, "wavelet", training.options).variant
    base = _base_model(training, variant)
    kept = _first_step_of(base, variant) if base else None
    # The labels alone can rule a training set out at once. Which of them give a region shows only later.
    labels = [cluster.pathology for image in training.images for cluster in image.clusters]
    labels += [image.pathology for image in training.images if image.pathology or image.has_cluster]
    if kept:
        _check_pathologies(labels)
    elif not labels:
        raise InputError(ALL_NORMAL)
    trained = cross_validate(training, kept or variant or "refined")
    detector = trained.detector
    calibrated = calibrate(trained.regions, normal_share=NORMAL_SHARE, calling_confidence=CALLING_CONFIDENCE)

    figures, notes = calibrated.figures, calibrated.notes
    if base:
        if detector.second_step is None:
            _check_pathologies([region.truth for region in trained.regions])
        threshold = detector.threshold
        notes.append(f"Only '{PATHOLOGY}' was trained. The rest is model '{base.description.name}'.")
    else:
        measurable = any(image.marking == "normal" for image, _ in trained.findings)
        threshold = choose_threshold(trained.findings, FALSE_CLUSTERS_PER_IMAGE) if measurable else detector.threshold
    if detector.second_step is None:
        notes.append(f"'{PATHOLOGY}' was not trained: the data needs clusters of both kinds.")
    notes.append(f"The diagnosis figures are from {FOLDS}-fold cross-validation by patient.")
    return Fitted(
        detector.to_arrays(),
        {"variant": detector.inputs.variant},
        threshold,
        validation=[(image, findings.at_threshold(threshold)) for image, findings in trained.findings],
        figures=figures,
        notes=notes,
        built_on=base,
        inputs=detector.inputs,
        diagnosis=calibrated.diagnosis,
    )


def cross_validate(training: Training, start: Variant | WaveletDetector) -> CrossValidated:
    """Train both steps of a variant, or the second step alone of a detector."""
    if isinstance(start, WaveletDetector):
        detector, first = start, None
    else:
        first_step, first = train_first_step(training, NEW_MODELS[start])
        detector = WaveletDetector(NEW_MODELS[start], first_step)
    # Normal images have no pathology to learn, so they are read again only if the first step has not scored them.
    normal = {index for index, image in enumerate(training.images) if image.marking == "normal"} if first else set()
    chosen = [index for index, image in enumerate(training.images) if has_regions(image) and index not in normal]
    described = describe_labelled(training, detector, chosen)
    second_step, logits = train_second_step(described, training, detector.inputs.variant)

    regions = []
    for index, image in enumerate(training.images):
        rows = slice(*np.searchsorted(described.images, (index, index + 1)))
        # A fold that could not be trained without its patients has no scores.
        findings = (first.finding_scores.get(index, np.empty(0)) if first else described.finding_scores[rows]).tolist()
        if index in normal:
            regions += [ScoredRegion(image, "normal", RegionScores(finding, None)) for finding in findings]
        for truth, finding, logit in zip(described.truths[rows], findings, logits[rows].tolist(), strict=False):
            regions.append(ScoredRegion(image, truth, RegionScores(finding, None if np.isnan(logit) else logit)))
    return CrossValidated(replace(detector, second_step=second_step), regions, first.findings if first else [])


def _base_model(training: Training, variant: Variant | None) -> Model | None:
    """The model whose first step is kept. The refined one learns specks from whole images, which CBIS crops lack."""
    normal = [image for image in training.images if image.marking == "normal"]
    if training.start or any(variant == "published" or not image.crop for image in normal):
        return training.start
    return load_model(method="wavelet")


def _first_step_of(base: Model, variant: Variant | None) -> WaveletDetector:
    detector = cast(WaveletDetector, detector_for(base))
    inputs = detector.inputs
    if variant not in (None, inputs.variant):
        raise InputError(
            f"the detection stages would come from a model of variant '{inputs.variant}', not '{variant}'; "
            "give --from a model of that variant, or train with normal images and without --from"
        )
    return detector.first_step_alone()


def _check_pathologies(labels: Sequence[str | None]) -> None:
    for pathology in ("malignant", "benign"):
        if pathology not in labels:
            raise InputError(
                f"the training set has one class at most: no cluster box or crop is {pathology}; give both "
                "pathologies, or add whole images whose marking is 'normal' and train without --from"
            )
