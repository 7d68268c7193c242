"""Candidates: the small bright peaks of a breast, and what the networks see round each."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calcspot.methods.network.normalise import Normalised
from calcspot.methods.network.settings import CalcificationInputs, Quota

CONTEXT_FEATURES = 4

_LOWEST_PEAK = 0.3  # in deviations of the noise; only a flat or saturated area has none higher
_PEAK_WINDOW = np.ones((5, 5), np.uint8)
_DEPTH_STEP = 4  # depth under the skin is measured on every fourth pixel
_DEEPEST_MM = 20  # beyond it the skin has no bearing on a speck
_EDGE_REACH_MM = 3
_TRAINED_SPACINGS_MM = 0.11, 0.21  # finer pixels count as the finest in training: all are resampled to one grid
_MIDDLE_SPACING_MM = 0.15


def find_peaks(image: Normalised, quota: Quota) -> tuple[np.ndarray, np.ndarray]:
    """The highest local maxima of `image.blobs`, highest first: their (x, y), shape (n, 2), and their heights."""
    blobs = image.blobs
    highest = cv2.dilate(blobs, _PEAK_WINDOW)
    found = np.flatnonzero((blobs >= np.maximum(highest, _LOWEST_PEAK, out=highest)) & image.breast.mask)
    heights = blobs.ravel()[found]
    order = quota.choose(heights, image.breast.searched_area_cm2)
    y, x = np.divmod(found[order], blobs.shape[1])
    return np.c_[x, y], heights[order]


def pixel_size_feature(stored_spacing_mm: float) -> float:
    """How blurred the working image is: about -1 for the finest stored pixels in training, and 1 for the largest."""
    return 2 * float(np.log2(np.clip(stored_spacing_mm, *_TRAINED_SPACINGS_MM) / _MIDDLE_SPACING_MM))


@dataclass(frozen=True)
class ContextFeatures:
    """Where each of n points lies, and on what image. Each has shape (n,), and is scaled to about -1 to 1."""

    pixel_size: np.ndarray
    depth_under_skin: np.ndarray
    relative_noise: np.ndarray
    nearness_to_edge: np.ndarray

    def as_input(self) -> np.ndarray:
        """Shape (n, CONTEXT_FEATURES)."""
        columns = self.pixel_size, self.depth_under_skin, self.relative_noise, self.nearness_to_edge
        return np.stack(columns, axis=1)


class PatchCutter:
    """Cuts the networks' inputs round (x, y) points of one image."""

    def __init__(self, image: Normalised, inputs: CalcificationInputs) -> None:
        self._image = image
        self._margin = inputs.patch_side // 2
        self._padded = np.pad(image.signal, self._margin)
        mask = np.ascontiguousarray(image.breast.mask[::_DEPTH_STEP, ::_DEPTH_STEP])
        step_mm = _DEPTH_STEP * image.breast.spacing_mm
        self._depth_mm = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3) * step_mm
        noise = image.noise[::_DEPTH_STEP, ::_DEPTH_STEP]
        self._usual_noise = np.median(noise[mask]) if mask.any() else image.noise.mean()

    def patches(self, points: np.ndarray, side: int) -> np.ndarray:
        """The signal round each point: shape (n, side, side), for an odd side up to the model's `patch_side`."""
        x, y = (points + self._margin - side // 2).T
        return sliding_window_view(self._padded, (side, side))[y, x]

    def context_features(self, points: np.ndarray) -> ContextFeatures:
        x, y = points.T
        breast = self._image.breast
        height, width = breast.mask.shape
        to_edge_mm = np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y)) * breast.spacing_mm
        depth_mm = self._depth_mm[y // _DEPTH_STEP, x // _DEPTH_STEP].clip(0, _DEEPEST_MM)
        return ContextFeatures(
            pixel_size=np.full(len(points), pixel_size_feature(breast.stored_spacing_mm), np.float32),
            depth_under_skin=np.log1p(depth_mm) - 2,
            relative_noise=2 * np.log(self._image.noise[y, x] / self._usual_noise).clip(-1, 1),
            nearness_to_edge=np.exp(-to_edge_mm / _EDGE_REACH_MM).astype(np.float32),
        )
