"""All that is measured of an image before any classifier. It needs no training, so it serves every fold."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from calcspot.grouping.linkage import group
from calcspot.imaging.breast import Breast
from calcspot.methods.diagnosis.regions import regions_round
from calcspot.methods.wavelet.paper_features import cut_out, describe_regions
from calcspot.methods.wavelet.segmentation import Segmentation
from calcspot.methods.wavelet.settings import WaveletInputs
from calcspot.methods.wavelet.specks import LISTED_SPECKS, Specks, describe_specks, find_specks
from calcspot.storage.archive import Arrays

MIN_DENSITY_SHARE = 0.5  # a group spreads only through specks that are half as crowded as its start

_BATCH = 32  # regions described at a time, which bounds memory


@dataclass(frozen=True)
class ImageFeatures:
    """An image's specks, and the regions, of shape (n, 4), that are asked about.

    The published variant adds the paper's features, of shape (n, levels, 14): of each region, and of the square round
    each of the `published_groups`. In the refined variant both are empty.
    """

    specks: Specks
    regions: np.ndarray
    region_features: np.ndarray
    group_features: np.ndarray

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        specks = Specks(**{field.name: arrays[field.name] for field in fields(Specks)})
        return cls(specks, arrays["regions"], arrays["region_features"], arrays["group_features"])

    def to_arrays(self) -> Arrays:
        return vars(self.specks) | {name: value for name, value in vars(self).items() if name != "specks"}


def extract_features(
    breast: Breast, segmentation: Segmentation, regions: np.ndarray, inputs: WaveletInputs
) -> ImageFeatures:
    specks, patches = find_specks(segmentation, inputs)
    if inputs.variant == "refined":
        return ImageFeatures(
            describe_specks(breast, segmentation, specks, patches, inputs), regions, np.empty(0), np.empty(0)
        )
    specks = specks[:LISTED_SPECKS]
    centres = np.reshape([specks.points[members].mean(axis=0) for members in published_groups(specks, inputs)], (-1, 2))
    boxes = np.vstack([regions, regions_round(centres, inputs.spacing_mm)])
    batches = np.array_split(boxes, 1 + len(boxes) // _BATCH)
    features = np.vstack([describe_regions(cut_out(breast, batch)) for batch in batches])
    return ImageFeatures(specks, regions, features[: len(regions)], features[len(regions) :])


def published_groups(specks: Specks, inputs: WaveletInputs) -> list[np.ndarray]:
    """The paper does not say how it searches a whole image. Here a region is judged round each group of specks."""
    points_mm = specks.points * inputs.spacing_mm
    return group(points_mm, specks.heights, radius_mm=inputs.group_radius_mm, min_share=MIN_DENSITY_SHARE)
