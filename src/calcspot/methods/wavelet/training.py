"""Training both steps, and measuring them on patients that they did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from calcspot.datasets import LabelledImage
from calcspot.errors import InputError
from calcspot.evaluation import choose_threshold
from calcspot.findings import Findings
from calcspot.methods import load_model
from calcspot.methods.interface import Fitted, Training
from calcspot.methods.wavelet.accuracy import FINDING, PATHOLOGY, Outcome, diagnosis_figures
from calcspot.methods.wavelet.cases import BENIGN, CLASS_OF, MALIGNANT, Case, case_folds, region_folds, survey_cases
from calcspot.methods.wavelet.classification import Step, has_both
from calcspot.methods.wavelet.detector import WaveletDetector
from calcspot.methods.wavelet.finder import VARIANTS, Finder, finder_class
from calcspot.storage.model_file import Model

FOLDS = 5
FALSE_CLUSTERS_PER_IMAGE = 0.65


@dataclass
class Validation:
    """What models made of the patients that were held out from them. Findings are in stored pixels."""

    outcomes: list[Outcome] = field(default_factory=list)
    findings: list[tuple[LabelledImage, Findings]] = field(default_factory=list)


def fit(training: Training) -> Fitted:
    if unknown := training.options.keys() - {"variant"}:
        raise InputError(f"the wavelet method has no setting '{min(unknown)}'; its only one is --set variant=published")
    base = _base_model(training)
    variant = training.options.get("variant", base.description.settings["variant"] if base else VARIANTS[0])
    kind = finder_class(variant)
    kept = WaveletDetector.from_model(base).finder if base else None
    if kept and kept.variant != variant:
        raise InputError(
            f"the detection stages would come from a model of variant '{kept.variant}', not '{variant}'; "
            "give --from a model of that variant, or train with normal images and without --from"
        )
    # The labels alone can rule a training set out at once. Which of them give a region shows only in the survey.
    labels = [cluster.pathology for image in training.images for cluster in image.clusters]
    labels += [image.pathology for image in training.images if image.pathology or image.crop]
    _check_classes(np.array([CLASS_OF[label] for label in labels]), needs_pathology=base is not None)
    cases = list(survey_cases(training, kind))
    _check_classes(np.hstack([case.classes for case in cases]), needs_pathology=base is not None)

    detector, validation = cross_validate(cases, kept or kind, training)
    figures, notes = diagnosis_figures(validation.outcomes), []
    if base:
        threshold = base.description.threshold
        figures = [one for one in base.description.card.figures if one.name.startswith(str(FINDING))] + figures
        notes.append(f"Only '{PATHOLOGY}' was trained. The rest, with its figures, is model '{base.description.name}'.")
    else:
        measurable = any(image.marking == "normal" for image, _ in validation.findings)
        threshold = choose_threshold(validation.findings, FALSE_CLUSTERS_PER_IMAGE) if measurable else 0.0
    if detector.pathology is None:
        notes.append(f"'{PATHOLOGY}' was not trained: the data needs clusters of both kinds.")
    notes.append(f"The diagnosis figures are from {FOLDS}-fold cross-validation by patient.")
    return Fitted(
        detector.to_arrays(), {"variant": variant}, threshold, validation.findings, figures, notes, built_on=base
    )


def cross_validate(
    cases: Sequence[Case], finder: Finder | type[Finder], training: Training
) -> tuple[WaveletDetector, Validation]:
    """The model of all cases, and what the same training achieves on held-out patients. A trained finder is kept."""
    folds = case_folds(cases, FOLDS, training.seed)
    splits = [folds == fold for fold in np.unique(folds)] + [np.zeros(len(cases), bool)]
    validation = Validation()
    detectors = []
    for detector, part in training.map(partial(_run_fold, cases, finder, training.seed), splits):
        detectors.append(detector)
        validation.outcomes += part.outcomes
        validation.findings += part.findings
        training.progress("Training and cross-validating", len(detectors), len(splits))
    return detectors[-1], validation


def _run_fold(
    cases: Sequence[Case], finder: Finder | type[Finder], seed: int, held_out: np.ndarray
) -> tuple[WaveletDetector | None, Validation]:
    learning = [case for case, held in zip(cases, held_out, strict=True) if not held]
    trains_finder, validation = isinstance(finder, type), Validation()
    classes = np.array([kind for case in learning for kind in case.classes], int)
    if not learning or (trains_finder and not has_both(np.hstack([case.abnormal for case in learning]))):
        return None, validation
    if isinstance(finder, type):
        finder = finder.fit(learning, seed)
    pathology, proven = None, classes >= BENIGN
    if has_both(malignant := classes[proven] == MALIGNANT):
        features = np.vstack([finder.pathology_features(case.survey) for case in learning])
        pathology = Step.fit(features[proven], malignant, region_folds(learning, seed)[proven])
    detector = WaveletDetector(finder, pathology)
    for case in (case for case, held in zip(cases, held_out, strict=True) if held):
        outcomes = case.outcomes(detector.region_scores(case.survey))
        validation.outcomes += [one for one in outcomes if trains_finder or one.question == PATHOLOGY]
        if trains_finder and not case.image.crop:
            validation.findings.append((case.image, case.to_stored(finder.findings(case.survey, 0.0))))
    return detector, validation


def _base_model(training: Training) -> Model | None:
    """The model whose detection stages are kept. Data without normal images, such as CBIS-DDSM, cannot train them."""
    if training.start or any(image.marking == "normal" for image in training.images):
        return training.start
    return load_model(method="wavelet")


def _check_classes(classes: np.ndarray, *, needs_pathology: bool) -> None:
    if not needs_pathology:
        if not classes.any():
            raise InputError(
                "the training set has one class: all its regions are normal; add images with cluster boxes "
                "(rows whose role is test need --only role=train,test)"
            )
    elif not has_both(classes[classes >= BENIGN] == MALIGNANT):
        lacking = "malignant" if MALIGNANT not in classes else "benign"
        raise InputError(
            f"the training set has one class at most: no cluster box or crop is {lacking}; give both pathologies, "
            "or add images whose marking is 'normal' and train without --from"
        )
