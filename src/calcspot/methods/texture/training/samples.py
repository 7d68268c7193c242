"""What training takes from each labelled image, and the 1:5 samples that it draws from all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from calcspot.datasets import LabelledImage, read_image, spacing_of
from calcspot.errors import InputError
from calcspot.evaluation import matching
from calcspot.evaluation.labels import NEGATIVE, POSITIVE, UNKNOWN, label_points, true_diameters, true_points
from calcspot.evaluation.match_table import MICROCALCIFICATION_MM
from calcspot.imaging.breast import Breast, prepare
from calcspot.mammogram import Mammogram
from calcspot.methods.held_out import HeldOutImage, geometry_arrays
from calcspot.methods.texture.extraction import CandidateFeatures, MeasuredCandidates, extract_features
from calcspot.methods.texture.filters import values_at
from calcspot.methods.texture.settings import TextureInputs
from calcspot.methods.texture.vote import SvmEnsemble
from calcspot.storage.archive import Arrays

NEGATIVES_PER_POSITIVE = 5

_LARGEST_POSITIVE_MM = 1.5  # larger calcifications are coarse
_CLEAR_PEAK_HEIGHT = 4.0  # a peak this high in a cluster's box is taken for one of its members


@dataclass(frozen=True)
class VotedImage:
    """An image's candidates, with the decisions of a ensemble that did not see its patient."""

    image: HeldOutImage
    candidates: MeasuredCandidates
    labels: np.ndarray
    decisions: np.ndarray
    kept: dict[str, tuple[int, int]]  # by stage: the true calcifications found, and all points

    @classmethod
    def from_arrays(cls, labelled: LabelledImage, arrays: Arrays) -> Self:
        candidates = MeasuredCandidates(*(arrays[field.name] for field in fields(MeasuredCandidates)))
        kept = dict(zip(arrays["stages"].tolist(), map(tuple, arrays["kept"].tolist()), strict=True))
        return cls(HeldOutImage.from_arrays(labelled, arrays), candidates, arrays["labels"], arrays["decisions"], kept)


def sample_image(inputs: TextureInputs, seed: int, negatives: int, numbered: tuple[int, LabelledImage]) -> Arrays:
    """The texture features of an image's positive candidates, and of a few random negative ones."""
    number, image = numbered
    *_, extracted, labels = _labelled_candidates(image, inputs)
    drawn = np.random.default_rng([seed, number]).permutation(np.flatnonzero(labels == NEGATIVE))[:negatives]
    rows = np.concatenate([np.flatnonzero(labels == POSITIVE), drawn])
    return {"textures": extracted.textures[rows].astype(np.float32), "labels": labels[rows]}


def vote_on_image(inputs: TextureInputs, ensembles: Sequence[SvmEnsemble], item: tuple[LabelledImage, int]) -> Arrays:
    """The arrays of `VotedImage`, for an image and its fold. Features are made again, as all would not fit memory."""
    image, fold = item
    mammogram, breast, extracted, labels = _labelled_candidates(image, inputs)
    small = breast.frame.to_working(_microcalcifications_mm(image) / spacing_of(image))
    kept = {"marked by the readers": (len(small), 0), "breast region": (values_at(breast.mask, small).sum(), 0)}
    kept |= {name: count_kept(image, breast.frame.to_stored(points)) for name, points in extracted.stages.items()}
    return (
        vars(extracted.candidates)
        | geometry_arrays(mammogram, breast)
        | {
            "labels": labels,
            "decisions": ensembles[fold].decisions(extracted.textures),
            "stages": np.array(list(kept)),
            "kept": np.array(list(kept.values())),
        }
    )


def count_kept(image: LabelledImage, points: np.ndarray) -> tuple[int, int]:
    """How many true microcalcifications these stored points find, one each; and how many points there are."""
    claims = matching.claim_points(_microcalcifications_mm(image), matching.in_mm(points, 2, spacing_of(image)))
    return int((claims != matching.NO_MARK).sum()), len(points)


def draw_sample(labels: np.ndarray, folds: np.ndarray, most_positives: int, seed: int) -> np.ndarray:
    """The indices of up to `most_positives` positives and five times as many negatives, drawn at random."""
    random = np.random.default_rng(seed)
    positives = random.permutation(np.flatnonzero(labels == POSITIVE))[:most_positives]
    if len(set(folds[positives])) < 2:
        raise InputError(
            f"too few calcifications to learn from: {len(positives)} were found among the candidates, and they must "
            "come from several patients; add images with points in calcifications.csv"
        )
    negatives = random.permutation(np.flatnonzero(labels == NEGATIVE))[: NEGATIVES_PER_POSITIVE * len(positives)]
    if len(set(folds[negatives])) < 2:
        raise InputError(
            "too few places are known to be free of calcifications; add more 'normal' or 'complete' images"
        )
    return np.concatenate([positives, negatives])


def _labelled_candidates(
    image: LabelledImage, inputs: TextureInputs
) -> tuple[Mammogram, Breast, CandidateFeatures, np.ndarray]:
    mammogram = read_image(image)
    breast = prepare(mammogram, inputs.spacing_mm)
    extracted = extract_features(breast, inputs)
    points = breast.frame.to_stored(extracted.candidates.points)
    labels = label_points(image, points, spacing_of(image), max_diameter_mm=_LARGEST_POSITIVE_MM)
    if inputs.refined:
        # Readers seldom mark a cluster's members. Without some, the SVMs would take every crowd for an artery.
        boxed = matching.within(points, np.reshape([cluster.box for cluster in image.clusters], (-1, 4))).any(axis=1)
        labels[boxed & (labels == UNKNOWN) & (extracted.candidates.heights > _CLEAR_PEAK_HEIGHT)] = POSITIVE
    return mammogram, breast, extracted, labels


def _microcalcifications_mm(image: LabelledImage) -> np.ndarray:
    return true_points(image, spacing_of(image))[true_diameters(image) <= MICROCALCIFICATION_MM]
