"""Training the first step, and measuring it on patients that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress

import numpy as np

from calcspot.datasets import LabelledImage
from calcspot.errors import InputError
from calcspot.findings import Findings
from calcspot.methods.interface import Training
from calcspot.methods.wavelet.classification import PcaSvm, has_both
from calcspot.methods.wavelet.first_step import FirstStep
from calcspot.methods.wavelet.published import PublishedFirstStep
from calcspot.methods.wavelet.refined import RefinedFirstStep, describe_cores, score_specks
from calcspot.methods.wavelet.settings import WaveletInputs
from calcspot.methods.wavelet.training.samples import INNER_FOLDS, ImageSample, extract_samples, sample_folds
from calcspot.methods.wavelet.training.speck_svm import fit_speck_svm

FOLDS = 5
ALL_NORMAL = (
    "the training set has one class: all its regions are normal; add images with cluster boxes "
    "(rows whose role is test need --only role=train,test)"
)

_REFINED_GRID = ((2, 0.03),)  # a quadratic kernel with a soft margin: the five features need no search


@dataclass
class HeldOutResults:
    """What models made of the patients that were held out from them.

    Attributes:
        finding_scores: Those of each image's regions, by the image's index in the training run.
        findings: Of the whole images, in stored pixels.
    """

    finding_scores: dict[int, np.ndarray] = field(default_factory=dict)
    findings: list[tuple[LabelledImage, Findings]] = field(default_factory=list)


def train_first_step(training: Training, inputs: WaveletInputs) -> tuple[FirstStep, HeldOutResults]:
    """The step that all the images train, and what the same training achieves by cross-validation."""
    samples = extract_samples(training, inputs)
    folds = sample_folds(samples, FOLDS, training.seed)
    splits = [folds == fold for fold in np.unique(folds)] + [np.zeros(len(samples), bool)]
    steps, results = [], HeldOutResults()
    for step, part in training.map(partial(_run_fold, samples, inputs, training.seed), splits):
        steps.append(step)
        results.finding_scores |= part.finding_scores
        results.findings += part.findings
        training.progress("Training and cross-validating", len(steps), len(splits))
    if steps[-1] is None:
        raise InputError(ALL_NORMAL)
    return steps[-1], results


def fit_first_step(samples: Sequence[ImageSample], inputs: WaveletInputs, seed: int) -> FirstStep | None:
    """None unless the samples hold both normal and abnormal regions."""
    samples = [sample for sample in samples if not sample.image.labelled.left_alone]
    labels = np.array([abnormal for sample in samples for abnormal in sample.abnormal], bool)
    if not has_both(labels):
        return None
    folds = np.repeat(sample_folds(samples, INNER_FOLDS, seed), [len(sample.truths) for sample in samples])
    if inputs.variant == "published":
        features = np.vstack([sample.features.region_features for sample in samples])
        return PublishedFirstStep(inputs, PcaSvm.fit(features, labels, folds))
    # A crop does not say which of its specks are calcifications.
    speck_svm, svms_without = fit_speck_svm([sample for sample in samples if not sample.image.labelled.crop], seed)
    cores = []
    for sample in samples:
        svm = svms_without.get(sample.image.labelled.patient, speck_svm)
        cores.append(describe_cores(sample.features, score_specks(svm, sample.features.specks, inputs), inputs))
    return RefinedFirstStep(inputs, speck_svm, PcaSvm.fit(np.vstack(cores), labels, folds, _REFINED_GRID))


def _run_fold(
    samples: Sequence[ImageSample], inputs: WaveletInputs, seed: int, held_out: np.ndarray
) -> tuple[FirstStep | None, HeldOutResults]:
    step, results = fit_first_step(list(compress(samples, ~held_out)), inputs, seed), HeldOutResults()
    if step is None:
        return None, results
    for index in np.flatnonzero(held_out).tolist():
        image, features = samples[index].image, samples[index].features
        scores = step.speck_scores(features.specks)
        results.finding_scores[index] = step.finding_scores(features, scores)
        if not image.labelled.crop:
            found = step.detect(features, scores).from_0_to_1()
            results.findings.append(image.paired(found.findings(0.5, inputs.spacing_mm)))
    return step, results
