"""Rounds of training images. Each round shows them once more, changed in new ways."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from calcspot.datasets import LabelledImage, patient_folds, read_image
from calcspot.imaging.breast import prepare
from calcspot.mammogram import Mammogram
from calcspot.methods.interface import Training
from calcspot.methods.network.settings import NetworkInputs
from calcspot.methods.network.training.augmentation import AugmentedImage, Chances, augment
from calcspot.methods.network.training.pasting import Cutout

UNCHANGED = 0  # the round that shows the images as they are
FOLDS = 2

# A larger dataset gives each round a different sample, so that memory has a bound.
MAX_IMAGES_A_ROUND, MAX_CROPS_A_ROUND = 250, 4000

SIGNAL_STEPS = 40  # examples keep the signal as int8, in this many steps to the unit


@dataclass(frozen=True)
class RoundImage:
    """One image in one round. `fold` is its patient's, and `seed` is None in the unchanged round."""

    labelled: LabelledImage
    fold: int
    seed: tuple[int, ...] | None

    def render(
        self, inputs: NetworkInputs, chances: Chances, cutouts: Sequence[Cutout] = ()
    ) -> tuple[Mammogram, AugmentedImage]:
        """The image as stored, and as the networks are to see it."""
        image = read_image(self.labelled)
        if self.seed is None:
            return image, AugmentedImage(prepare(image, inputs.spacing_mm, anchored=inputs.anchored))
        return image, augment(image, inputs.spacing_mm, chances, np.random.default_rng(self.seed), cutouts)


class ExampleSampler:
    """Deals the patients into folds, and their images into rounds."""

    def __init__(self, training: Training) -> None:
        self.training = training
        self._folds = folds_by_site(training.images, training.seed)

    def whole_images(self, round_number: int) -> list[RoundImage]:
        return self._draw(round_number, crops=False, limit=MAX_IMAGES_A_ROUND)

    def crops(self, round_number: int, limit: int = MAX_CROPS_A_ROUND) -> list[RoundImage]:
        return self._draw(round_number, crops=True, limit=limit)

    def _draw(self, round_number: int, *, crops: bool, limit: int) -> list[RoundImage]:
        images, seed = self.training.images, self.training.seed
        indices = [index for index, image in enumerate(images) if image.crop == crops]
        chosen = np.sort(np.random.default_rng((seed, round_number)).permutation(indices)[:limit]).tolist()
        return [
            RoundImage(images[index], int(self._folds[index]), (seed, round_number, index) if round_number else None)
            for index in chosen
        ]


def folds_by_site(images: Sequence[LabelledImage], seed: int) -> np.ndarray:
    """Each image's fold. Where a `site` column names several, each stays in one fold, as a patient always does."""
    folds = patient_folds(images, FOLDS, seed)
    site_of = {image.patient: site for image in images if (site := image.columns.get("site"))}
    sizes = Counter(site_of[image.patient] for image in images if image.patient in site_of)
    if len(sizes) >= FOLDS:
        filled = np.zeros(FOLDS)
        for site, size in sizes.most_common():
            folds[[site_of.get(image.patient) == site for image in images]] = emptiest = filled.argmin()
            filled[emptiest] += size
    return folds


def quantised(signal: np.ndarray) -> np.ndarray:
    return np.rint(signal * SIGNAL_STEPS).clip(-127, 127).astype(np.int8)


def turned_and_mirrored(images: np.ndarray) -> np.ndarray:
    """A batch of square images in random order, with each eighth in another of the eight orientations."""
    parts = enumerate(np.array_split(images, 8))
    return np.concatenate([np.rot90(part[..., :: 1 if turn < 4 else -1], turn, (-2, -1)) for turn, part in parts])


def shared_out(weights: np.ndarray, kinds: np.ndarray, shares: Mapping[int, float]) -> np.ndarray:
    """The weights, scaled so that the examples of each kind have its share of the whole. Other kinds get none."""
    totals = np.bincount(kinds, weights)
    return weights * (np.array([shares.get(kind, 0) for kind in range(len(totals))]) / totals.clip(1e-9))[kinds]
