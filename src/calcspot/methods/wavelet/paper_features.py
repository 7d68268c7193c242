"""The paper's description of a region: 14 features, or 16 with the area and Euler number of its specks."""

import numpy as np
import pywt

from calcspot.imaging import dtcwt
from calcspot.imaging.breast import Breast
from calcspot.imaging.glcm import FEATURES, glcm_features
from calcspot.methods.diagnosis.regions import REGION_MM
from calcspot.methods.wavelet.segmentation import segment, stretch
from calcspot.methods.wavelet.settings import WaveletInputs

WAVELETS = ("none", "haar", "db4", "dtcwt")
LEVELS = 3  # training chooses the one whose wavelet values are used
TEXTURE = (
    "energy",
    "contrast",
    "inverse difference moment",
    "entropy",
    "correlation",
    "sum average",
    "difference average",
    "sum entropy",
    "difference entropy",
)
"""T1 to T9 of equation 4, which calls the first two angular second moment and inertia."""

FEATURE_COUNT = 14

# By the pixels of a 2 x 2 square that are set, read as four bits: its share of area (Pratt), and of Euler number.
_QUAD_AREAS = np.array([0, 2, 2, 4, 2, 4, 6, 7, 2, 6, 4, 7, 4, 7, 7, 8]) / 8
_QUAD_EULER = np.array([0, 1, 1, 0, 1, 0, -2, -1, 1, -2, 0, -1, 0, -1, -1, 0]) / 4


def cut_out(breast: Breast, regions: np.ndarray) -> np.ndarray:
    """The paper's square at the middle of each region, of shape (n, side, side). It stays inside the working image."""
    side = round(REGION_MM / breast.spacing_mm)
    short = np.maximum(side - np.array(breast.pixels.shape), 0)
    pixels = np.pad(breast.pixels, np.column_stack([short // 2, short - short // 2]), mode="symmetric")
    corners = np.rint((regions[:, :2] + regions[:, 2:] - side + 1) / 2).astype(int)
    x, y = corners.clip(0, np.array(pixels.shape[::-1]) - side).T
    return np.lib.stride_tricks.sliding_window_view(pixels, (side, side))[y, x]


def describe_regions(
    regions: np.ndarray, wavelet: str = "dtcwt", segmented_by: WaveletInputs | None = None
) -> np.ndarray:
    """The features of each region, once for each level of the wavelet transform.

    Args:
        regions: Of shape (n, height, width). They are stretched first.
        wavelet: One of `WAVELETS`.
        segmented_by: Adds the area and Euler number of the specks that these settings give.

    Returns:
        An array of shape (n, levels, features): the second and fourth moments (equation 3), T1 to T9 (equation 4),
        the three wavelet values, then area and Euler number. With no wavelet there is one level, without those.
    """
    stretched = stretch(regions.astype(np.float32))
    squares = (stretched - stretched.mean(axis=(1, 2), keepdims=True)) ** 2
    texture = glcm_features(np.rint(stretched).astype(np.uint8), 256).mean(axis=2)
    plain = [squares.mean(axis=(1, 2)), (squares**2).mean(axis=(1, 2)), texture[:, list(map(FEATURES.index, TEXTURE))]]
    shape = []
    if segmented_by:
        inside = np.ones(regions.shape[1:], bool)
        shape = [np.reshape([area_and_euler(segment(one, inside, segmented_by).specks) for one in stretched], (-1, 2))]
    return np.stack([np.column_stack([*plain, values, *shape]) for values in wavelet_values(stretched, wavelet)], 1)


def wavelet_values(regions: np.ndarray, wavelet: str) -> list[np.ndarray]:
    """For each level, finest first, each region's mean magnitude in three directions."""
    if wavelet == "none":
        return [np.empty((len(regions), 0))]
    if wavelet == "dtcwt":
        means = [np.abs(bands).mean(axis=(2, 3)) for bands in dtcwt.forward(regions, LEVELS).bands]
        return [(six[:, :3] + six[:, :2:-1]) / 2 for six in means]  # the pairs at ±15°, ±45° and ±75°
    return [np.abs(bands).mean(axis=(2, 3)).T for bands in pywt.wavedec2(regions, wavelet, level=LEVELS)[:0:-1]]


def area_and_euler(mask: np.ndarray) -> tuple[float, float]:
    """A mask's area, with pixels weighted by their 2 x 2 pattern, and its count of 8-connected objects less holes.

    The second is the paper's E = C - H.

    Example:
        >>> area_and_euler(np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], bool))
        (8.5, 0.0)
    """
    bits = np.pad(mask, 1).view(np.uint8)
    counts = np.bincount((bits[:-1, :-1] + 2 * bits[:-1, 1:] + 4 * bits[1:, :-1] + 8 * bits[1:, 1:]).ravel(), None, 16)
    return float(counts @ _QUAD_AREAS), float(counts @ _QUAD_EULER)
