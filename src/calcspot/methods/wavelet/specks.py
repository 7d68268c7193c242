"""The segmented specks, each with its place, its outline and a description of it and its surroundings."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from calcspot.findings import Calcification
from calcspot.imaging import dtcwt
from calcspot.imaging.breast import Breast
from calcspot.methods.outlines import PATCH, gaussian_sampler, half_height_radii, ray_outlines
from calcspot.methods.wavelet.segmentation import LEVELS, Segmentation
from calcspot.methods.wavelet.settings import WaveletInputs

LISTED_SPECKS = 150  # enough for a FROC curve out to 50 false calcifications per image

_RING_SAMPLES = 16
_CENTRE_BLURS = (0.4, 1, 1.8)  # pixels; the middle one gives a speck's own height
_CLEARANCE_RING = 2
_LOW_RESOLUTION_MM = (0.14, 0.2)  # between these stored pixel sizes, a feature rises to tell the SVM of the blur


@dataclass(frozen=True)
class Specks:
    """One row a speck, highest first. Heights are in units of the local noise, and lengths in working pixels.

    Attributes:
        points: The (x, y) of each peak.
        heights: In the wavelet reconstruction.
        areas: Of the segmented regions.
        radii: The reach at half height along 8 rays.
        features: What the speck SVM sees. It has no columns until `describe_specks`.
        clearances: The height above the brightest tissue on a ring round the speck. Zero until `describe_specks`.
    """

    points: np.ndarray
    heights: np.ndarray
    areas: np.ndarray
    radii: np.ndarray
    features: np.ndarray
    clearances: np.ndarray

    def __getitem__(self, chosen: slice | np.ndarray) -> "Specks":
        return Specks(**{name: column[chosen] for name, column in vars(self).items()})

    def diameters_mm(self, spacing_mm: float) -> np.ndarray:
        return 2 * self.radii.mean(axis=1) * spacing_mm

    def elongations(self) -> np.ndarray:
        """Each one's greatest width over its least."""
        widths = np.add(*np.split(self.radii, 2, axis=1))
        return widths.max(axis=1) / widths.min(axis=1)


def speck_feature_count(inputs: WaveletInputs) -> int:
    """Three at each wavelet level, two of the patch at all but the last, five of each ring, and six more."""
    return 3 * LEVELS + 2 * (LEVELS - 1) + 5 * len(inputs.rings) + 6


def find_specks(segmentation: Segmentation, inputs: WaveletInputs) -> tuple[Specks, np.ndarray]:
    """The highest specks of a segmentation, and the 32 x 32 patch round each in units of its local noise."""
    heights = segmentation.heights
    _, labels, stats, _ = cv2.connectedComponentsWithStats(segmentation.specks.view(np.uint8))
    places = np.flatnonzero(segmentation.specks)
    places = places[np.argsort(-heights.flat[places], kind="stable")]
    peaks = places[np.sort(np.unique(labels.flat[places], return_index=True)[1])]
    points = np.column_stack(np.unravel_index(peaks, heights.shape))
    border = inputs.border_mm / inputs.spacing_mm
    y, x = points[((points >= border) & (points < np.array(heights.shape) - border)).all(axis=1)][: inputs.max_specks].T

    padded = np.pad(segmentation.pixels, PATCH // 2, mode="reflect")
    patches = np.lib.stride_tricks.sliding_window_view(padded, (PATCH, PATCH))[y, x]
    patches = (patches - patches.mean(axis=(1, 2), keepdims=True)) / segmentation.noise[y, x, None, None]
    specks = Specks(
        points=np.column_stack([x, y]),
        heights=heights[y, x],
        areas=stats[labels[y, x], cv2.CC_STAT_AREA],
        radii=half_height_radii(patches),
        features=np.empty((len(x), 0), np.float32),
        clearances=np.zeros(len(x)),
    )
    return specks, patches


def describe_specks(
    breast: Breast, segmentation: Segmentation, specks: Specks, patches: np.ndarray, inputs: WaveletInputs
) -> Specks:
    """The same specks, with their features and clearances.

    All are local and relative to the noise, so that a grey curve or a crop changes them little.
    """
    flat = patches.reshape(-1, PATCH * PATCH)
    # Peak band energy: a speck answers in all six directions, and a fibre in one or two.
    at_peak = np.sort(np.abs((flat @ _wavelets()).view(np.complex64)).reshape(-1, LEVELS, 6), axis=2)
    columns = [at_peak[..., :2].mean(axis=2), at_peak.mean(axis=2), at_peak[..., -1]]
    for bands in dtcwt.forward(patches, LEVELS - 1).bands:
        round_about = np.abs(bands).mean(axis=(2, 3))
        columns += [round_about.mean(axis=1), round_about.max(axis=1) / round_about.min(axis=1).clip(1e-3)]

    samples = flat @ _ring_samplers(inputs.rings)
    centres, rings = np.split(samples, [len(_CENTRE_BLURS)], axis=1)
    rings = rings.reshape(-1, len(inputs.rings), _RING_SAMPLES)
    this_side, other_side = np.split(rings, 2, axis=2)
    across = (this_side + other_side) / 2
    columns += [centres[:, ::2] - centres[:, 1:2], across.std(axis=2), (this_side - other_side).std(axis=2)]
    columns += [centres[:, 1:2] - level for level in (rings.mean(axis=2), across.max(axis=2), rings.max(axis=2))]

    x, y = specks.points.T
    edges = cv2.dilate(segmentation.edges, np.ones((5, 5), np.uint8))[y, x]
    low_resolution = np.full(len(x), np.interp(breast.stored_spacing_mm, _LOW_RESOLUTION_MM, (0, 2)))
    columns += [specks.heights, np.sqrt(specks.areas), edges, low_resolution]
    features = np.arcsinh(np.column_stack(columns) / 2).astype(np.float32)
    return replace(specks, features=features, clearances=centres[:, 1] - rings[:, _CLEARANCE_RING].max(axis=1))


def as_calcifications(specks: Specks, scores: np.ndarray, spacing_mm: float) -> list[Calcification]:
    """Each speck with its outline. None is marked on its own evidence."""
    columns = specks.points, scores, specks.diameters_mm(spacing_mm), specks.heights
    rows = zip(*(column.tolist() for column in columns), ray_outlines(specks.points, specks.radii), strict=True)
    return [
        Calcification(x, y, score, False, round(diameter_mm, 2), round(height, 1), outline)
        for (x, y), score, diameter_mm, height, outline in rows
    ]


@cache
def _wavelets() -> np.ndarray:
    """The dual-tree wavelets of each level and direction, centred on a patch, as real and imaginary columns."""
    side, columns = 2 * PATCH, []
    for level in range(1, LEVELS + 1):
        pyramid = dtcwt.forward(np.zeros((6, 2, side, side), np.float32), level)
        middle = pyramid.bands[-1].shape[-1] // 2
        pyramid.bands[-1][range(6), :, range(6), middle, middle] = 1, 1j
        start = (side - PATCH + 2**level) // 2
        wavelets = dtcwt.inverse(pyramid)[..., start : start + PATCH, start : start + PATCH].reshape(12, -1)
        columns.append(wavelets - wavelets.mean(axis=1, keepdims=True))
    return np.vstack(columns).T


@cache
def _ring_samplers(rings: tuple[tuple[float, float], ...]) -> np.ndarray:
    turns = np.exp(2j * np.pi * np.arange(_RING_SAMPLES) / _RING_SAMPLES)
    centres = [gaussian_sampler(0, blur) for blur in _CENTRE_BLURS]
    return np.column_stack(
        centres + [gaussian_sampler(radius * turn, blur) for radius, blur in rings for turn in turns]
    )
