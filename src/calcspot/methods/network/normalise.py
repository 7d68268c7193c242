"""The networks' input: detail in units of the local noise, which no vendor's grey curve changes much."""

from dataclasses import dataclass

import cv2
import numpy as np

from calcspot.imaging.breast import Breast
from calcspot.imaging.filters import local_deviation, masked_mean

SPACING_MM = 0.1
COARSE_SPACING_MM = 0.165  # stored pixels from this size up are those of reduced films


@dataclass(frozen=True)
class Normalised:
    """`signal` is the arcsinh of detail over `noise`, which tames bright specks. It is 0 outside the breast.

    `blobs` is a difference of Gaussians over the noise: its peaks are the places worth a glance.
    """

    breast: Breast
    signal: np.ndarray
    blobs: np.ndarray
    noise: np.ndarray


def normalise(breast: Breast) -> Normalised:
    pixels, mask = breast.pixels, breast.mask
    smooth = cv2.GaussianBlur(pixels, (9, 9), 1.5)
    noise = local_deviation(pixels - smooth, mask, 20)
    # Taken before the arcsinh, which would flatten a speck on bright skin or dense tissue.
    blobs: np.ndarray = cv2.GaussianBlur(pixels, (5, 5), 0.65)
    blobs -= smooth
    blobs /= noise
    signal = pixels - masked_mean(pixels, mask, 8)
    signal /= 5 * noise
    np.arcsinh(signal, out=signal)
    signal *= mask
    return Normalised(breast, signal, blobs, noise)
