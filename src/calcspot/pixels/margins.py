"""A white margin, collimator shadow or film edge, which is no part of the image."""

import cv2
import numpy as np

from calcspot.pixels.morphology import SQUARE, components, convex_hull, eroded, local_range
from calcspot.pixels.percentiles import percentiles

_SAMPLE_SIDE = 100
# Greys, as shares of the sample's range
_WHITE, _MAX_RELIEF, _BELOW_STEP = 0.88, 0.025, 0.68
_MIN_SHARE, _MIN_RIM_SHARE = 0.01, 0.15  # of the image, and of its rim: enough for a short side


def sampled(pixels: np.ndarray) -> tuple[np.ndarray, int]:
    """A float32 sample of about 100 pixels on its short side, and the stride that took it."""
    stride = max(1, round(min(pixels.shape) / _SAMPLE_SIDE), max(pixels.shape) // (8 * _SAMPLE_SIDE))
    return pixels[::stride, ::stride].astype(np.float32), stride


def white_margin(pixels: np.ndarray, *, convex: bool = True) -> np.ndarray | None:
    """True on the margin, in the image's shape, or None if there is none.

    Args:
        pixels: An image with tissue bright.
        convex: Whether the exposed field is convex, as a collimator's is. If not, air that was painted one white
            value counts too.
    """
    sample, stride = sampled(pixels)
    darkest, brightest = percentiles(sample[::2, ::2], 1, 99)  # a burned-in label can be far brighter than any tissue
    greys = ((sample - darkest) / (brightest - darkest or np.ptp(sample) or 1)).clip(0, 1)
    if np.mean(np.concatenate(_sides(greys)) > _WHITE) < _MIN_RIM_SHARE:
        return None
    smooth = cv2.blur(greys, (3, 3))
    plain = ((smooth > _WHITE) & (local_range(smooth, 3) < _MAX_RELIEF)).view(np.uint8)
    if plain.mean() < _MIN_SHARE:
        return None
    plain = sum(components(plain, _MIN_SHARE / 4 * plain.size, connectivity=8), np.zeros_like(plain))
    white = cv2.dilate(plain, SQUARE, iterations=2) & (greys > _WHITE)
    if convex:
        # Two breasts side by side are two fields, and a caption in the margin is none.
        for field in components(1 - white, 0.1 * np.count_nonzero(white == 0), connectivity=8):
            white &= 1 - convex_hull(field)
        if not _frames_the_image(white, greys):
            return None
    elif not white.any() or np.mean(sample[white > 0] == sample.max()) < 0.9:  # dense tissue, however even
        return None
    # A margin leaves anatomy inside it, which outlasts smoothing as noise does not. Dense tissue may leave only air.
    rest = eroded((greys < _BELOW_STEP).view(np.uint8), 2) > 0
    if not (rest.any() and 0 < greys[rest].var() < 2 * smooth[rest].var()):
        return None
    # The edge is then drawn at full resolution, from the pixels themselves.
    level = np.sort(sample[white > 0])[np.count_nonzero(white) // 100] - 0.02 * np.ptp(sample)
    near = cv2.dilate(white, SQUARE).repeat(stride, 0).repeat(stride, 1)[: pixels.shape[0], : pixels.shape[1]]
    return near.view(bool) & (pixels >= level)


def _frames_the_image(white: np.ndarray, greys: np.ndarray) -> bool:
    """Whether it takes a whole side or three corners, and ends in a step. Clipped dense tissue fades out."""
    if max(side.mean() for side in _sides(white)) < 0.9 and white[[0, 0, -1, -1], [0, -1, 0, -1]].sum() < 3:
        return False
    beside = cv2.erode(greys, SQUARE, iterations=2)[cv2.dilate(white, SQUARE) > white]
    return bool(np.count_nonzero(beside < _BELOW_STEP) > 0.3 * len(beside))


def _sides(image: np.ndarray) -> tuple[np.ndarray, ...]:
    return image[0], image[-1], image[:, 0], image[:, -1]
