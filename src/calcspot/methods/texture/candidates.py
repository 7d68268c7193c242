"""Candidate calcifications (section 2.3): by iterated thresholds as published, or as peaks above the local noise."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from calcspot.methods.texture.filters import FilteredImages, magnitude, patches_at

# The paper's numbers of regions.
TOP_HAT_COUNT = (450, 550)
WAVELET_COUNT = (350, 400)
MAX_THRESHOLD_STEPS = 12

_PEAK_WINDOW = 25  # wide enough to see that a region breaks the size rule
_CANNY_LOW, _CANNY_HIGH = 20, 50  # in the ratio of MATLAB's; gradients are scaled so that an edge reaches the higher
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Candidates:
    """Each one's (x, y) centre, its area, and the (width, height) of its upright box, all in pixels."""

    points: np.ndarray
    areas: np.ndarray
    extents: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "Candidates":
        return Candidates(self.points[chosen], self.areas[chosen], self.extents[chosen])


def components(mask: np.ndarray) -> Candidates:
    """The connected regions of a mask."""
    _, _, stats, centres = cv2.connectedComponentsWithStats(mask)
    return Candidates(centres[1:], stats[1:, cv2.CC_STAT_AREA], stats[1:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]])


def top_hat_mask(filtered: FilteredImages) -> np.ndarray:
    """What Sobel's and Canny's edges enclose in the top-hat image, less a threshold (equation 2).

    The threshold is moved until about 500 regions are left (figure 3).
    """
    inside = filtered.breast.mask
    top_hat = filtered.top_hat * inside

    def enclosed(threshold: float) -> np.ndarray:
        return _enclosed_by_edges(cv2.max(top_hat - np.float32(threshold), 0)) & inside

    return iterate_threshold(enclosed, top_hat[inside], TOP_HAT_COUNT)


def wavelet_mask(filtered: FilteredImages) -> np.ndarray:
    """The wavelet image, above a threshold that leaves about 375 regions."""
    detail, inside = filtered.wavelet, filtered.breast.mask
    return iterate_threshold(lambda level: ((detail > level) & inside).view(np.uint8), detail[inside], WAVELET_COUNT)


def iterate_threshold(
    mask_at: Callable[[float], np.ndarray], values: np.ndarray, wanted: tuple[int, int]
) -> np.ndarray:
    """The mask whose number of regions comes nearest the wanted range.

    The first threshold is Otsu's. Regions merge at low thresholds, so too few of them there prove nothing: the
    search goes on above it, by bisecting the logarithm of the number of `values` that pass.
    """
    falling = np.sort(values)[::-1]
    grey = cv2.normalize(falling, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    passing = max(1, int((grey > cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[0]).sum()))
    fewest, most = 1.0, float(passing)
    nearest: tuple[float, np.ndarray] = np.inf, np.empty(0)
    for step in range(MAX_THRESHOLD_STEPS):
        mask = mask_at(float(falling[min(passing, len(falling) - 1)]))
        count = cv2.connectedComponents(mask)[0] - 1
        miss = max(wanted[0] - count, count - wanted[1], 0)
        if miss == 0:
            return mask
        if miss < nearest[0]:
            nearest = miss, mask
        if count > wanted[1]:
            most = passing
        elif step:
            fewest = passing
        passing = round((fewest * most) ** 0.5)
    return nearest[1]


def peaks(filtered: FilteredImages) -> Candidates:
    """The highest peaks of the spot image, each with the region round it that is over half its height."""
    points = filtered.peaks[0][: filtered.inputs.peak_count]
    if not len(points):
        return Candidates(points, np.zeros(0, int), np.zeros((0, 2), int))

    windows, middle = patches_at(filtered.breast.pixels, points, _PEAK_WINDOW), _PEAK_WINDOW // 2
    half_height = (windows[:, middle, middle] + np.median(windows, axis=(1, 2))) / 2
    regions = windows >= np.minimum(half_height, windows[:, middle, middle])[:, None, None]
    regions[:, 0] = False  # parts the windows, so that one call labels them all
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        regions.view(np.uint8).reshape(-1, _PEAK_WINDOW), None, None, None, 4
    )
    own = stats[labels[middle::_PEAK_WINDOW, middle]]
    return Candidates(points, own[:, cv2.CC_STAT_AREA], own[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]])


def _enclosed_by_edges(image: np.ndarray) -> np.ndarray:
    """Edges are gradients of over twice the root mean square, the rule of MATLAB, which the paper used."""
    dx, dy = cv2.Sobel(image, -1, 1, 0), cv2.Sobel(image, -1, 0, 1)
    gradient = magnitude(dx, dy)
    level = 2 * cv2.norm(gradient) / gradient.size**0.5 + 1e-12
    sobel = (gradient > level).view(np.uint8)
    steps = [cv2.multiply(part, _CANNY_HIGH / level, dtype=cv2.CV_16S) for part in (dx, dy)]
    canny = cv2.Canny(steps[0], steps[1], _CANNY_LOW, _CANNY_HIGH, L2gradient=True)
    return _filled_and_opened(sobel) | _filled_and_opened(canny)


def _filled_and_opened(edges: np.ndarray) -> np.ndarray:
    outside = cv2.copyMakeBorder(cv2.min(edges, 1), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
    cv2.floodFill(outside, None, (0, 0), (2,))
    return cv2.morphologyEx((outside[1:-1, 1:-1] != 2).view(np.uint8), cv2.MORPH_OPEN, _SQUARE)
