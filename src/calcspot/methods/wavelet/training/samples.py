"""What training takes from each labelled image for the first step."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from calcspot.datasets import LabelledImage, patient_folds, read_image
from calcspot.imaging.breast import prepare
from calcspot.mammogram import Mammogram
from calcspot.methods.diagnosis.labelled import LabelledRegions, RegionTruth, labelled_regions
from calcspot.methods.held_out import HeldOutImage, geometry_arrays
from calcspot.methods.interface import Training
from calcspot.methods.wavelet.features import ImageFeatures, extract_features
from calcspot.methods.wavelet.segmentation import segment
from calcspot.methods.wavelet.settings import WaveletInputs
from calcspot.storage.archive import Arrays

INNER_FOLDS = 4  # for the choices that are made inside a training set


@dataclass(frozen=True, eq=False)
class ImageSample:
    """One image's features, and the truth of each of their regions."""

    image: HeldOutImage
    features: ImageFeatures
    truths: list[RegionTruth]

    @property
    def abnormal(self) -> np.ndarray:
        return np.array([truth != "normal" for truth in self.truths], bool)


def extract_samples(training: Training, inputs: WaveletInputs) -> list[ImageSample]:
    work = partial(_sample_arrays, inputs, training.seed)
    parts = training.checkpointed_map("specks", "Segmenting and describing", work, training.images)
    return [
        ImageSample(HeldOutImage.from_arrays(image, part), ImageFeatures.from_arrays(part), part["truths"].tolist())
        for image, part in zip(training.images, parts, strict=True)
    ]


def image_folds(images: Sequence[LabelledImage], count: int, seed: int) -> np.ndarray:
    """Each image's fold, by patient: `count` folds, or as many as there are patients."""
    count = min(count, len({image.patient for image in images}))
    return patient_folds(images, count, seed) if count > 1 else np.zeros(len(images), int)


def sample_folds(samples: Sequence[ImageSample], count: int, seed: int) -> np.ndarray:
    return image_folds([sample.image.labelled for sample in samples], count, seed)


def regions_of(labelled: LabelledImage, image: Mammogram, inputs: WaveletInputs, seed: int = 0) -> LabelledRegions:
    return labelled_regions(labelled, image, inputs.spacing_mm, partial(prepare, spacing_mm=inputs.spacing_mm), seed)


def _sample_arrays(inputs: WaveletInputs, seed: int, labelled: LabelledImage) -> Arrays:
    image = read_image(labelled)
    regions = regions_of(labelled, image, inputs, seed)
    breast = regions.breast
    features = extract_features(breast, segment(breast.pixels, breast.mask, inputs), regions.boxes, inputs)
    return features.to_arrays() | geometry_arrays(image, breast) | {"truths": np.array(regions.truths, str)}
