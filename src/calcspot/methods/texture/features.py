"""The 56 texture features of each feature image (section 2.2.3, table 1), and the refined variant's measurements."""

import cv2
import numpy as np

from calcspot.imaging.glcm import ANGLES_DEGREES, FEATURES, glcm_features
from calcspot.methods.texture.candidates import Candidates
from calcspot.methods.texture.filters import FilteredImages, patches_at, values_at
from calcspot.methods.texture.settings import TextureInputs

_FEATURE_COUNT = 14
TEXTURE_FEATURES = tuple(f"{name} {angle}" for name in FEATURES[:_FEATURE_COUNT] for angle in ANGLES_DEGREES)
MEASUREMENT_COUNT = 28

# The measurements' geometry, in pixels. A change here needs a new input version.
_PROFILE_SIGMAS = (0.5, 0.8, 1.3, 2, 3.2, 5)
_RINGS = ((2.5, 0.7), (4, 0.8), (6, 0.9), (9, 1.0), (13, 1.2))  # the radius of each, and the blur of its samples
_RING_SAMPLES = 24
_ANNULI = ((4, 8), (8, 16))
_DEPTH_STRIDE, _MAX_DEPTH_STEPS = 4, 15  # skin matters only within about 6 mm
_WINDOW = 33
_Y, _X = np.mgrid[:_WINDOW, :_WINDOW].reshape(2, -1, 1) - _WINDOW // 2


def texture_features(filtered: FilteredImages, points: np.ndarray) -> np.ndarray:
    """The features of the patches round some (x, y) points, at least one: shape (n, 18, 56)."""
    patches = _centred(filtered.patches(points))
    return _describe(patches, patches, filtered.inputs)


def relative_texture_features(filtered: FilteredImages, points: np.ndarray) -> np.ndarray:
    """The same, in units of the local noise, compressed, and less what this image's own noise peaks typically have.

    Detectors, pixel sizes and film differ in the grain of their noise, and the differences cancel.
    """
    (peaks, heights), inputs = filtered.peaks, filtered.inputs
    noise_peaks = peaks[
        np.argsort(np.abs(heights - inputs.noise_peak_height), kind="stable")[: inputs.noise_peak_count]
    ]
    both = np.vstack([points, noise_peaks])
    patches = _centred(filtered.patches(both)) / values_at(filtered.noise, both)[:, None, None]
    features = np.arcsinh(_describe(patches, patches[:, len(points) :], filtered.inputs))
    return features[: len(points)] - np.median(features[len(points) :], axis=0)


def measurements(filtered: FilteredImages, candidates: Candidates) -> np.ndarray:
    """What a co-occurrence matrix cannot tell: the shape at a patch's very centre, and how it stands out.

    One row a candidate. Heights are in units of the local noise, and all are compressed like logarithms.
    """
    points = candidates.points
    noise = values_at(filtered.noise, points)[:, None]
    windows = patches_at(filtered.breast.pixels, points, _WINDOW).reshape(len(points), _WINDOW**2)
    windows = (windows - windows.mean(axis=1, keepdims=True)) / (5 * noise)

    # Its profile: the steps between ever wider means, and its curvature.
    means = windows @ np.hstack([_gaussians(0, sigma, 1) for sigma in _PROFILE_SIGMAS])
    centre, ground = means[:, 1], means[:, -1]
    columns = [
        *-np.diff(means).T,
        values_at(filtered.spots, points),
        values_at(filtered.curvature[1], points) / noise[:, 0],
    ]
    # On rings round it: its lead over the brightest place, the brightest line through it, and the unevenness.
    for radius, sigma in _RINGS:
        ring = windows @ _gaussians(radius, sigma, _RING_SAMPLES)
        through = ring.reshape(len(points), 2, _RING_SAMPLES // 2).mean(axis=1)
        columns += [centre - ring.max(axis=1), through.max(axis=1) - ground, ring.std(axis=1)]

    # Other specks nearby, its size, and its depth under the skin, whose last bits OpenCV varies from run to run.
    curvature = patches_at(filtered.curvature[0], points, _WINDOW).reshape(windows.shape) / noise
    distance = np.hypot(_X, _Y)[:, 0]
    for inner, outer in _ANNULI:
        around = curvature[:, (distance >= inner) & (distance < outer)]
        columns += [around.std(axis=1), around.max(axis=1)]
    inside = np.pad(filtered.breast.mask[::_DEPTH_STRIDE, ::_DEPTH_STRIDE], 1).view(np.uint8)
    depths = values_at(cv2.distanceTransform(inside, cv2.DIST_L2, 3), points / _DEPTH_STRIDE + 1)
    columns += [np.sqrt(candidates.areas), depths.clip(max=_MAX_DEPTH_STEPS).round(4)]
    return np.arcsinh(np.column_stack(columns)).astype(np.float32)


def _centred(patches: np.ndarray) -> np.ndarray:
    return patches - patches.mean(axis=(2, 3), keepdims=True)


def _describe(patches: np.ndarray, reference: np.ndarray, inputs: TextureInputs) -> np.ndarray:
    """A feature image's grey levels span a multiple of the typical deviation of its `reference` patches."""
    levels = inputs.levels
    deviation = np.sqrt(np.pi / 2) * np.median(np.abs(reference).mean(axis=(2, 3)), axis=1)
    gain = (levels / inputs.range_in_deviations / np.maximum(deviation, 1e-9)).astype(np.float32)
    grey = (patches * gain[:, None, None, None] + levels / 2).clip(0, levels - 1).astype(np.uint8)
    features = glcm_features(grey, levels)[:, :, :_FEATURE_COUNT].astype(np.float32)
    return features.reshape(*patches.shape[:2], len(TEXTURE_FEATURES)).swapaxes(0, 1)


def _gaussians(radius: float, sigma: float, count: int) -> np.ndarray:
    """The weights, one column each, of Gaussian means at `count` places round a circle about a window's centre."""
    angles = 2 * np.pi * np.arange(count) / count
    squared = (_X - radius * np.cos(angles)) ** 2 + (_Y - radius * np.sin(angles)) ** 2
    weights = np.exp(-np.minimum(squared / (2 * sigma**2), 40))
    return (weights / weights.sum(axis=0)).astype(np.float32)
