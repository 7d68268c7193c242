"""One image, taken through every stage before the classifiers. Detection and training both start here."""

from dataclasses import dataclass

import numpy as np

from calcspot.imaging.breast import Breast
from calcspot.methods.texture import candidates, features, rules
from calcspot.methods.texture.filters import FEATURE_IMAGES, SPACING_MM, Filtered, patches_at, values_at
from calcspot.methods.texture.settings import Settings


@dataclass(frozen=True)
class Specks:
    """The candidates that pass the size and shape rules, one row each. Points are (x, y) in working pixels."""

    points: np.ndarray
    diameters_mm: np.ndarray
    contrasts: np.ndarray
    heights: np.ndarray  # in the spot image
    measurements: np.ndarray
    isolated: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "Specks":
        return Specks(*(column[chosen] for column in vars(self).values()))


@dataclass(frozen=True)
class Examination:
    """`textures` has shape (specks, 18, 56). `stages` holds the points that each stage left, by its name."""

    specks: Specks
    textures: np.ndarray
    stages: dict[str, np.ndarray]


def examine(breast: Breast, settings: Settings) -> Examination:
    filtered, stages = Filtered(breast), {}
    if settings.refined:
        found = candidates.peaks(filtered)
    else:
        masks = {"top-hat edges": candidates.top_hat_mask(filtered), "wavelet": candidates.wavelet_mask(filtered)}
        stages = {f"{name} alone": candidates.components(mask).points for name, mask in masks.items()}
        found = candidates.components(np.bitwise_or(*masks.values()))
    stages["candidates"] = found.points
    for name, breaks in (("size rule", rules.too_large), ("shape rule", rules.line_like)):
        found = found[~breaks(found)]
        stages[name] = found.points

    points = found.points
    specks = Specks(
        points,
        diameters_mm=2 * SPACING_MM * np.sqrt(found.areas / np.pi),
        contrasts=_contrasts(breast.pixels, points),
        heights=values_at(filtered.spots, points),
        measurements=features.measurements(filtered, found),
        isolated=rules.isolated(points),
    )
    if not len(points):
        return Examination(specks, np.zeros((0, len(FEATURE_IMAGES), len(features.TEXTURE_FEATURES))), stages)
    describe = features.relative_texture_features if settings.refined else features.texture_features
    return Examination(specks, describe(filtered, points, settings.levels), stages)


def _contrasts(pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each point's height over the median of the 2 mm round it, in robust deviations of the same."""
    around = patches_at(pixels, points, 21).reshape(len(points), 21 * 21)
    low, middle, high = np.percentile(around, (25, 50, 75), axis=1)
    return (values_at(pixels, points) - middle) / np.maximum((high - low) / 1.35, 1e-3)
