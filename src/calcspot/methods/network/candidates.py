"""The first pass: every small bright peak gets a glance, and the likeliest go on."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calcspot.methods.network.normalise import SPACING_MM, Normalised
from calcspot.methods.network.runtime import Stage

GLANCE_SIDE = 17
LOOK_SIDE = 63
SETTING_SIZE = 4

PEAKS_PER_CM2 = 50
USUAL_CANDIDATES = 330
MAX_CANDIDATES = 4000
_SURE_LOGIT = 1.0


def find_peaks(image: Normalised) -> tuple[np.ndarray, np.ndarray]:
    """The (x, y) of the local maxima of `blobs`, highest first, and their heights."""
    blobs = image.blobs
    highest = cv2.dilate(blobs, np.ones((5, 5), np.uint8))
    found = np.flatnonzero((blobs >= np.maximum(highest, 0.3, out=highest)) & image.breast.mask)
    heights = blobs.ravel()[found]
    area_cm2 = np.count_nonzero(image.breast.mask) * SPACING_MM**2 / 100
    order = np.argsort(-heights, kind="stable")[: int(PEAKS_PER_CM2 * area_cm2) + USUAL_CANDIDATES]
    y, x = np.divmod(found[order], blobs.shape[1])
    return np.c_[x, y], heights[order]


def shortlist(logits: np.ndarray) -> np.ndarray:
    """The indices of the peaks that earn a second look, best first. A breast full of specks gets more of them."""
    count = min(USUAL_CANDIDATES + np.count_nonzero(logits > _SURE_LOGIT), MAX_CANDIDATES)
    return np.argsort(-logits, kind="stable")[:count]


class Surroundings:
    """What the networks see of a point: a square of the signal round it, and its setting in the breast."""

    def __init__(self, image: Normalised) -> None:
        self._image = image
        self._padded = np.pad(image.signal, LOOK_SIDE // 2)
        coarse_mask = np.ascontiguousarray(image.breast.mask[::4, ::4])
        self._depth_mm = cv2.distanceTransform(coarse_mask.view(np.uint8), cv2.DIST_L2, 3) * (4 * SPACING_MM)
        self._usual_noise = np.median(image.noise[::4, ::4][coarse_mask]) if coarse_mask.any() else image.noise.mean()

    def glance(self, first_pass: Stage, points: np.ndarray) -> np.ndarray:
        """The first pass's logit for each point."""
        return first_pass(self.patches(points, GLANCE_SIDE), self.settings(points))[:, 0]

    def patches(self, points: np.ndarray, side: int) -> np.ndarray:
        x, y = (points + (LOOK_SIDE - side) // 2).T
        return sliding_window_view(self._padded, (side, side))[y, x]

    def settings(self, points: np.ndarray) -> np.ndarray:
        """For each point: how coarse the stored pixels are, depth under the skin, relative noise, and edge nearness."""
        x, y = points.T
        height, width = self._image.signal.shape
        to_edge_mm = np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y)) * SPACING_MM
        # Finer pixels than any in training count as the finest in training: all are resampled to the same grid.
        coarseness = np.log2(np.clip(self._image.breast.stored_spacing_mm, 0.11, 0.21) / 0.15) * 2
        return np.c_[
            np.full(len(points), coarseness),
            np.log1p(self._depth_mm[y // 4, x // 4].clip(0, 20)) - 2,
            2 * np.log(self._image.noise[y, x] / self._usual_noise).clip(-1, 1),
            np.exp(-to_edge_mm / 3),
        ].astype(np.float32)
