"""What the two variants have in common: each finds clusters, and tells normal regions from abnormal ones."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

import numpy as np

from calcspot.errors import InputError
from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.imaging.clusters import make_cluster
from calcspot.methods.wavelet.segmentation import Segmenter
from calcspot.methods.wavelet.specks import as_calcification
from calcspot.storage.archive import Arrays

if TYPE_CHECKING:
    from calcspot.methods.wavelet.cases import Case

VARIANTS = ("refined", "published")
LISTED_SPECKS = 150


class Finder(Protocol):
    """Its work is split in two. A survey needs no training, so one survey of an image serves every fold."""

    variant: ClassVar[str]
    segmenter: ClassVar[Segmenter]

    @classmethod
    def survey(cls, breast: Breast, regions: np.ndarray) -> Arrays:
        """All that the other calls need to know of an image and of these regions in it."""

    @classmethod
    def fit(cls, cases: Sequence["Case"], seed: int) -> Self:
        """Train on cases that hold both normal and abnormal regions."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self: ...

    def to_arrays(self) -> Arrays: ...

    def findings(self, survey: Arrays, threshold: float) -> Findings:
        """In working pixels."""

    def finding_scores(self, survey: Arrays) -> np.ndarray:
        """For each region, above zero if it is abnormal."""

    def pathology_features(self, survey: Arrays) -> np.ndarray:
        """For each region, what the second step sees."""


def finder_class(variant: str) -> type[Finder]:
    if variant not in VARIANTS:
        raise InputError(f"the wavelet method has no variant '{variant}'; choose {' or '.join(VARIANTS)}")
    return getattr(import_module(f"calcspot.methods.wavelet.{variant}"), f"{variant.capitalize()}Finder")


def assemble(
    survey: Arrays,
    speck_scores: Mapping[int, float],
    groups: Sequence[np.ndarray],
    group_scores: np.ndarray,
    threshold: float,
    spacing_mm: float,
) -> Findings:
    """Findings from the listed specks' scores, by index, and their groups. Members of marked clusters are marked."""
    marked = {
        index for members, score in zip(groups, group_scores, strict=True) if score >= threshold for index in members
    }
    specks = {
        index: as_calcification(survey, index, score, index in marked, spacing_mm)
        for index, score in speck_scores.items()
    }
    clusters = [
        make_cluster([specks[index] for index in members], score, threshold, spacing_mm)
        for members, score in zip(groups, group_scores, strict=True)
    ]
    return Findings(tuple(specks.values()), tuple(clusters))
