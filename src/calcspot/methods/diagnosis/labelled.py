"""The regions of a dataset whose truth is known, for training and for measuring a diagnosis."""

import zlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from calcspot.datasets.truth import LabelledImage
from calcspot.imaging.breast import Breast
from calcspot.mammogram import Mammogram
from calcspot.methods.diagnosis import regions
from calcspot.methods.diagnosis.answers import combine_views
from calcspot.methods.interface import RegionScores

NORMAL_REGIONS = 20  # drawn from each normal image

RegionTruth = Literal["normal", "unproven", "benign", "malignant"]
"""`unproven` is a cluster without a pathology."""


@dataclass(frozen=True)
class LabelledRegions:
    """A working image, its regions of shape (n, 4), and the truth of each."""

    breast: Breast
    boxes: np.ndarray
    truths: list[RegionTruth]


@dataclass(frozen=True)
class ScoredRegion:
    """A region whose truth is known, with a model's scores.

    Attributes:
        views: The number of views that the scores stand for.
        doubted: Whether a warning doubts its pixels. It is then never cleared, and is combined with no other view.
    """

    image: LabelledImage
    truth: RegionTruth
    scores: RegionScores
    views: int = 1
    doubted: bool = False

    @property
    def patient(self) -> str:
        return self.image.patient

    @property
    def lesion(self) -> Hashable | None:
        """What the crops of one lesion share; None if it is not known."""
        return self.image.lesion_key if self.image.crop and not self.doubted else None


def labelled_regions(
    labelled: LabelledImage, image: Mammogram, spacing_mm: float, prepare: Callable[[Mammogram], Breast], seed: int = 0
) -> LabelledRegions:
    """All of a crop, the square round each true cluster, or seeded squares of a normal image."""
    normal = labelled.marking == "normal"
    small = np.multiply((image.width, image.height), image.spacing_mm).max() <= regions.MAX_ALL_TISSUE_MM
    truths: list[RegionTruth]
    if labelled.crop or (small and labelled.pathology and not labelled.clusters and not normal):
        breast = regions.prepare_crop(image, spacing_mm, prepare)
        truths = ["normal" if normal else labelled.pathology or "unproven"]
        return LabelledRegions(breast, regions.whole_region(breast), truths)
    breast = prepare(image)
    if normal:
        centres = regions.draw_normal_centres(breast, NORMAL_REGIONS, (seed, zlib.crc32(labelled.path.name.encode())))
        truths = ["normal"] * NORMAL_REGIONS
    else:
        centres = breast.frame.to_working(np.reshape([one.box for one in labelled.clusters], (-1, 2, 2)).mean(axis=1))
        # An image's pathology is that of its worst cluster, so a malignant one says nothing of each of several.
        shared = None if labelled.pathology == "malignant" and len(centres) > 1 else labelled.pathology
        truths = [one.pathology or shared or "unproven" for one in labelled.clusters]
    return LabelledRegions(breast, regions.regions_round(centres, breast.spacing_mm), truths)


def has_regions(labelled: LabelledImage) -> bool:
    """False if `labelled_regions` is sure to give none, so that the image need not be read."""
    return bool(labelled.marking == "normal" or labelled.crop or labelled.clusters or labelled.pathology)


def with_views_combined(scored: Sequence[ScoredRegion]) -> list[ScoredRegion]:
    """The same regions in the same order, each with the scores of all the views of its lesion."""
    combined = combine_views([one.scores for one in scored], [one.lesion for one in scored])
    return [replace(one, scores=scores, views=views) for one, (scores, views) in zip(scored, combined, strict=True)]
