"""The picture network's input: a square round a group, normalised by its own grey values alone."""

import cv2
import numpy as np

from calcspot.imaging.breast import Breast
from calcspot.imaging.filters import local_deviation, masked_mean
from calcspot.methods.network.settings import CalcificationInputs

PICTURE_CHANNELS = 2
BEYOND_IMAGE, AIR, TISSUE = 0, 1, 2

_NOISE_PER_SHADE = 15  # the deviations of noise in one unit of the coarse channel, before its arcsinh
_AIR_SHADE = -2


def cut_windows(breast: Breast, centres: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The grey values round each (x, y) pixel, and the zone that each lies in. Both have shape (n, side, side)."""
    pixels, zones = np.empty((len(centres), side, side), np.float32), np.empty((len(centres), side, side), np.uint8)
    for row, (left, top) in enumerate((centres - side // 2).tolist()):
        window = np.s_[max(top, 0) : top + side, max(left, 0) : left + side]
        above, before, (height, width) = max(-top, 0), max(-left, 0), breast.mask[window].shape
        missing = above, side - above - height, before, side - before - width
        pixels[row] = cv2.copyMakeBorder(breast.pixels[window], *missing, cv2.BORDER_REFLECT)
        zones[row] = cv2.copyMakeBorder(breast.mask[window] + np.uint8(AIR), *missing, cv2.BORDER_CONSTANT)
    return pixels, zones


def picture_of(pixels: np.ndarray, zones: np.ndarray, inputs: CalcificationInputs, contrast: float = 1) -> np.ndarray:
    """One window as two channels over the noise: its detail, and its coarser tissue. Beyond the image both are 0."""
    tissue = zones == TISSUE
    if not tissue.any():
        return np.zeros((PICTURE_CHANNELS, *pixels.shape), np.float32)
    finest = pixels - cv2.GaussianBlur(pixels, (0, 0), inputs.noise_band_sigma_px)
    noise = local_deviation(finest, tissue, inputs.noise_window_sigma_px)
    background = masked_mean(pixels, tissue, inputs.background_sigma_px)
    detail = (pixels - background) / noise * (contrast / inputs.noise_per_signal)
    shade = (background - background[tissue].mean()) / (_NOISE_PER_SHADE * noise[tissue].mean())
    picture = np.arcsinh(np.stack((detail, shade))) * tissue
    picture[1, zones == AIR] = _AIR_SHADE
    return picture
