"""The paper's segmentation: what both a difference image's edges and a wavelet reconstruction call bright.

It is steps 1 to 3 of the section "Detection of micro-calcifications" (figure 5).
"""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from calcspot.errors import warnings_ignored
from calcspot.imaging import dtcwt
from calcspot.imaging.filters import local_deviation
from calcspot.methods.wavelet.settings import WaveletInputs

LEVELS = 4

_GREY_BINS = 24
_TABLE_SIZE = 1 << 16

# The paper's f1 - f2 as one filter: the image sharpened with the Laplacian, less its 3 x 3 mean.
_DIFFERENCE = (np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]]) - 1 / 9).astype(np.float32)
_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))


@dataclass(frozen=True)
class Segmentation:
    """The stages, each of the image's shape. `edges` and `heights` are multiples of their own local deviation."""

    pixels: np.ndarray
    difference: np.ndarray
    edges: np.ndarray
    edge_mask: np.ndarray
    heights: np.ndarray
    noise: np.ndarray
    wavelet_mask: np.ndarray
    specks: np.ndarray


def segment(pixels: np.ndarray, mask: np.ndarray, inputs: WaveletInputs) -> Segmentation:
    """Segment the specks of the float32 `pixels` that lie in `mask`."""
    refined, sigma = inputs.variant == "refined", inputs.noise_sigma_mm / inputs.spacing_mm
    if refined:
        pixels = equalise_noise(pixels, mask)
    difference = cv2.filter2D(pixels, -1, _DIFFERENCE)
    edges = kirsch(difference)
    edges /= local_deviation(edges, mask, sigma)
    edge_mask = fill_holes(edges > inputs.edge_threshold)
    heights = dual_tree_band_pass(pixels) if refined else daubechies_band_pass(pixels)
    noise = local_deviation(heights, mask, sigma)
    heights /= noise
    wavelet_mask = heights > inputs.wavelet_threshold
    specks = edge_mask & wavelet_mask & mask
    return Segmentation(pixels, difference, edges, edge_mask, heights, noise, wavelet_mask, specks)


def stretch(regions: np.ndarray) -> np.ndarray:
    """Each region of (..., height, width) with its grey values running from 0 to 255 (equation 2).

    A flat one is all 0.
    """
    raised = regions - regions.min(axis=(-2, -1), keepdims=True)
    return raised / raised.max(axis=(-2, -1), keepdims=True).clip(1e-30) * 255


def equalise_noise(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The pixels through the grey curve under which fine detail is as strong in dense tissue as in fat.

    It undoes whatever curve they had before, such as one that flattens the highlights where specks lie.
    """
    sampled = mask[::3, ::3]
    details = np.abs(pixels[::3, ::3] - cv2.blur(pixels, (5, 5))[::3, ::3])[sampled]
    if not details.any():
        return pixels
    typical = details.mean(dtype=float)
    # The levels are those of the background, or specks would set the noise of the brightest ones.
    levels = cv2.blur(pixels[::3, ::3], (5, 5))[sampled]
    limits = tuple(np.percentile(levels[:: 1 + len(levels) // 20_000], (0.5, 99.5)))
    counts, edges = np.histogram(levels, _GREY_BINS, limits)
    totals = np.histogram(levels, _GREY_BINS, limits, weights=np.minimum(details, 4 * typical))[0]
    totals, counts = (np.convolve(sums, (1, 2, 3, 2, 1), "same") for sums in (totals + 20 * typical, counts + 20))
    darkest, brightest = float(pixels.min()), float(pixels.max())
    slopes = typical / np.maximum(totals / counts, typical / 4)
    curve = np.interp(np.linspace(darkest, brightest, _TABLE_SIZE), (edges[:-1] + edges[1:]) / 2, slopes).cumsum()
    places = (pixels - darkest) * ((_TABLE_SIZE - 1) / (brightest - darkest))
    return (curve / curve[-1]).astype(np.float32).take(places.astype(np.uint16))


def kirsch(image: np.ndarray) -> np.ndarray:
    """The largest of the eight Kirsch responses: 5 times three neighbours in a row, less 3 times the other five."""
    height, width = image.shape
    padded = np.pad(image, 1, mode="reflect")
    edges = np.empty_like(image)
    for top in range(0, height, 32):  # strips stay in the processor's cache
        rows = min(32, height - top)
        ring = [padded[top + y : top + y + rows, x : x + width] for y, x in _RING]
        pairs = [ring[index] + ring[index + 1] for index in range(0, 8, 2)]
        runs = [pair + np.maximum(ring[2 * index - 1], ring[(2 * index + 2) % 8]) for index, pair in enumerate(pairs)]
        best = np.maximum(np.maximum(*runs[:2]), np.maximum(*runs[2:]))
        edges[top : top + rows] = 8 * best - 3 * (pairs[0] + pairs[1] + pairs[2] + pairs[3])
    return edges


def fill_holes(mask: np.ndarray) -> np.ndarray:
    """The mask with its rings filled: a speck's edge goes round it. OpenCV does it many times as fast as SciPy."""
    outside = np.pad(mask, 1).view(np.uint8)
    cv2.floodFill(outside, None, (0, 0), (2,))
    return outside[1:-1, 1:-1] != 2


def daubechies_band_pass(pixels: np.ndarray) -> np.ndarray:
    """The image rebuilt from levels 2 and 3 of its four-level DB4 transform."""
    import pywt

    with warnings_ignored():  # of a crop that is small for four levels
        bands = pywt.wavedec2(pixels, "db4", level=LEVELS)
    bands[0] = np.zeros_like(bands[0])
    for level in (1, LEVELS):
        bands[-level] = tuple(map(np.zeros_like, bands[-level]))
    return pywt.waverec2(bands, "db4")[: pixels.shape[0], : pixels.shape[1]]


def dual_tree_band_pass(pixels: np.ndarray) -> np.ndarray:
    """The same from the dual-tree transform, averaged over all shifts: a speck's height does not depend on its place.

    That average is the difference of two separable filters, which take far less time than the transform.
    """
    fine, coarse = (
        cv2.sepFilter2D(pixels, -1, taps, taps, borderType=cv2.BORDER_REFLECT)
        for taps in (_low_pass_taps(1), _low_pass_taps(LEVELS - 1))
    )
    return np.subtract(fine, coarse, out=fine)


@cache
def _low_pass_taps(level: int) -> np.ndarray:
    """The mean response to an impulse when only the low-pass image of this level is kept."""
    shifts, reach = 2**level, 3 * 2**level
    pyramid = dtcwt.forward(np.eye(4 * reach)[2 * reach : 2 * reach + shifts, None], level)
    responses = dtcwt.inverse(replace(pyramid, bands=tuple(map(np.zeros_like, pyramid.bands))))[:, 0]
    taps = np.mean([response[reach + shift :][: 2 * reach + 1] for shift, response in enumerate(responses)], axis=0)
    taps = (taps + taps[::-1]) / 2  # OpenCV is quicker with exactly symmetric taps
    return (taps / taps.sum()).astype(np.float32)
