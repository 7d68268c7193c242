"""Rounds of training images. Each round shows them once more, changed in new ways."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from calcspot.datasets import LabelledImage, patient_folds, read_image
from calcspot.imaging.breast import prepare
from calcspot.mammogram import Mammogram
from calcspot.methods.interface import Training
from calcspot.methods.network.settings import ENSEMBLE_SIZE, NetworkInputs
from calcspot.methods.network.training.augmentation import AugmentedImage, Chances, augment
from calcspot.methods.network.training.pasting import Cutout

UNCHANGED = 0  # the round that shows the images as they are

# A larger dataset gives each round a different sample, so that memory has a bound.
MAX_IMAGES_A_ROUND, MAX_CROPS_A_ROUND = 250, 4000

SIGNAL_STEPS = 40  # examples keep the signal as int8, in this many steps to the unit


@dataclass(frozen=True)
class Showing:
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
        fold_count = min(ENSEMBLE_SIZE, len({image.patient for image in training.images}))
        self._folds = patient_folds(training.images, fold_count, training.seed)

    def showings(self, round_number: int, *, crops: bool) -> list[Showing]:
        """A round's whole images, or its crops."""
        images, seed = self.training.images, self.training.seed
        indices = [index for index, image in enumerate(images) if image.crop == crops]
        limit = MAX_CROPS_A_ROUND if crops else MAX_IMAGES_A_ROUND
        chosen = np.sort(np.random.default_rng((seed, round_number)).permutation(indices)[:limit]).tolist()
        return [
            Showing(images[index], int(self._folds[index]), (seed, round_number, index) if round_number else None)
            for index in chosen
        ]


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
