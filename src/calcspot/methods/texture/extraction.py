"""One image, taken through every stage before the classifiers. Detection and training both start here."""

from dataclasses import dataclass

import numpy as np

from calcspot.imaging.breast import Breast
from calcspot.methods import outlines
from calcspot.methods.texture import candidates, features, rules
from calcspot.methods.texture.filters import FEATURE_IMAGES, FilteredImages, patches_at, values_at
from calcspot.methods.texture.settings import TextureInputs

_CONTRAST_WINDOW = 21  # pixels
_DEVIATIONS_BETWEEN_QUARTILES = 1.35


@dataclass(frozen=True)
class MeasuredCandidates:
    """The candidates that pass the size and shape rules, one row each. Points are (x, y) in working pixels."""

    points: np.ndarray
    diameters_mm: np.ndarray
    contrasts: np.ndarray
    heights: np.ndarray  # in the spot image
    measurements: np.ndarray
    isolated: np.ndarray
    radii: np.ndarray  # of the outline, along eight rays

    def __getitem__(self, chosen: np.ndarray) -> "MeasuredCandidates":
        return MeasuredCandidates(*(column[chosen] for column in vars(self).values()))


@dataclass(frozen=True)
class CandidateFeatures:
    """`textures` has shape (candidates, 18, 56). `stages` holds the points that each stage left, by its name."""

    candidates: MeasuredCandidates
    textures: np.ndarray
    stages: dict[str, np.ndarray]


def extract_features(breast: Breast, inputs: TextureInputs) -> CandidateFeatures:
    filtered, stages = FilteredImages(breast, inputs), {}
    if inputs.refined:
        found = candidates.peaks(filtered)
    else:
        masks = {"top-hat edges": candidates.top_hat_mask(filtered), "wavelet": candidates.wavelet_mask(filtered)}
        stages = {f"{name} alone": candidates.components(mask).points for name, mask in masks.items()}
        found = candidates.components(np.bitwise_or(*masks.values()))
    stages["candidates"] = found.points
    found = found[~rules.too_large(found, inputs.max_area)]
    stages["size rule"] = found.points
    found = found[~rules.line_like(found)]
    stages["shape rule"] = found.points

    points = found.points
    patches = patches_at(breast.pixels, points, outlines.PATCH) / values_at(filtered.noise, points)[:, None, None]
    measured = MeasuredCandidates(
        points,
        diameters_mm=2 * inputs.spacing_mm * np.sqrt(found.areas / np.pi),
        contrasts=_contrasts(breast.pixels, points),
        heights=values_at(filtered.spots, points),
        measurements=features.measurements(filtered, found),
        isolated=rules.isolated(points * inputs.spacing_mm),
        radii=outlines.half_height_radii(patches),
    )
    if not len(points):
        return CandidateFeatures(measured, np.zeros((0, len(FEATURE_IMAGES), len(features.TEXTURE_FEATURES))), stages)
    describe = features.relative_texture_features if inputs.refined else features.texture_features
    return CandidateFeatures(measured, describe(filtered, points), stages)


def _contrasts(pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each point's height over the median of the 2 mm round it, in robust deviations of the same."""
    around = patches_at(pixels, points, _CONTRAST_WINDOW).reshape(len(points), _CONTRAST_WINDOW**2)
    low, middle, high = np.percentile(around, (25, 50, 75), axis=1)
    return (values_at(pixels, points) - middle) / np.maximum((high - low) / _DEVIATIONS_BETWEEN_QUARTILES, 1e-3)
