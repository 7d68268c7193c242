"""Training the second step, benign or malignant, and measuring it on patients that it did not see."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from calcspot.datasets import LabelledImage, read_image
from calcspot.imaging.breast import Breast
from calcspot.imaging.filters import resize
from calcspot.learning.logistic import LogisticModel
from calcspot.methods.diagnosis.labelled import RegionTruth
from calcspot.methods.interface import Training
from calcspot.methods.wavelet.classification import PcaSvm, has_both
from calcspot.methods.wavelet.detector import SecondStep, WaveletDetector
from calcspot.methods.wavelet.settings import Variant
from calcspot.methods.wavelet.training.first_step import FOLDS
from calcspot.methods.wavelet.training.samples import INNER_FOLDS, image_folds, regions_of
from calcspot.storage.archive import Arrays

COST = 0.02  # strong shrinkage, as the features are many and alike

_REDUCED_FILM_MM = 0.2
_SHARPENING_SIGMA = 1.5  # pixels


@dataclass(frozen=True)
class DescribedRegions:
    """One row a region of the training images.

    Attributes:
        images: The index of its image in the training run.
        truths: Its class.
        finding_scores: The first step's score.
        features: What the second step sees: shape (regions, renderings, ...). The first rendering is the image's own.
    """

    images: np.ndarray
    truths: list[RegionTruth]
    finding_scores: np.ndarray
    features: np.ndarray


def describe_labelled(training: Training, detector: WaveletDetector, chosen: Sequence[int]) -> DescribedRegions:
    """The regions of the training images with these indices."""
    work, images = partial(_describe_image, detector, training.seed), [training.images[index] for index in chosen]
    parts = list(training.checkpointed_map("clusters", "Describing clusters", work, images))
    with_regions = [part for part in parts if len(part["truths"])]
    return DescribedRegions(
        np.repeat(chosen, [len(part["truths"]) for part in parts]),
        [truth for part in parts for truth in part["truths"].tolist()],
        np.concatenate([part["finding_scores"] for part in with_regions] or [np.empty(0)]),
        np.concatenate([part["features"] for part in with_regions] or [np.empty(0)]),
    )


def train_second_step(
    regions: DescribedRegions, training: Training, variant: Variant
) -> tuple[SecondStep | None, np.ndarray]:
    """The step, and each region's score from one that did not see its patient. None and NaN if a class is missing."""
    truths = np.array(regions.truths, str)
    proven, malignant = np.isin(truths, ("benign", "malignant")), truths == "malignant"
    images = [training.images[index] for index in regions.images]
    folds, scores = image_folds(images, FOLDS, training.seed), np.full(len(truths), np.nan)

    def fit(rows: np.ndarray) -> SecondStep | None:
        own_images = [images[row] for row in np.flatnonzero(rows)]
        return _fit(regions.features[rows], malignant[rows], own_images, variant, training.seed)

    for fold in np.unique(folds):
        if step := fit(proven & (folds != fold)):
            scores[folds == fold] = step.scores(regions.features[folds == fold, 0])
    return fit(proven), scores


def _fit(
    features: np.ndarray, malignant: np.ndarray, images: Sequence[LabelledImage], variant: Variant, seed: int
) -> SecondStep | None:
    if not has_both(malignant):
        return None
    if variant == "published":
        return PcaSvm.fit(features[:, 0], malignant, image_folds(images, INNER_FOLDS, seed))
    renderings = features.shape[1]
    return LogisticModel.fit(np.concatenate(features), np.repeat(malignant, renderings), COST / renderings)


def _describe_image(detector: WaveletDetector, seed: int, labelled: LabelledImage) -> Arrays:
    regions = regions_of(labelled, read_image(labelled), detector.inputs, seed)
    arrays = {"truths": np.array(regions.truths, str)}
    if not regions.truths:
        return arrays
    finding_scores, own = detector.describe_regions(regions.breast, regions.boxes)
    features = [own]
    if detector.inputs.variant == "refined":
        learnt_from = {"benign", "malignant"} & set(regions.truths)
        random = np.random.default_rng([seed, zlib.crc32(labelled.path.name.encode(errors="replace"))])
        for render in (_as_reduced_film, partial(_as_digital, random=random)):
            features.append(detector.describe_regions(render(regions.breast), regions.boxes)[1] if learnt_from else own)
    return arrays | {"finding_scores": finding_scores, "features": np.stack(features, axis=1)}


def _as_reduced_film(breast: Breast) -> Breast:
    """A step that saw one kind of image alone would take blur for malignancy, and grain for its absence."""
    if breast.stored_spacing_mm >= _REDUCED_FILM_MM:
        return breast
    height, width = breast.pixels.shape
    share = breast.spacing_mm / _REDUCED_FILM_MM
    reduced = resize(breast.pixels, round(share * width), round(share * height))
    return replace(breast, pixels=resize(reduced, width, height), stored_spacing_mm=_REDUCED_FILM_MM)


def _as_digital(breast: Breast, random: np.random.Generator) -> Breast:
    """With its fine detail doubled, and as much white noise again, as a processed digital image has."""
    detail = breast.pixels - cv2.GaussianBlur(breast.pixels, (0, 0), _SHARPENING_SIGMA)
    deviation = 1.5 * np.median(np.abs(detail[breast.mask]))
    noise = deviation * random.standard_normal(detail.shape, np.float32)
    return replace(breast, pixels=(breast.pixels + detail + noise).astype(np.float32))
