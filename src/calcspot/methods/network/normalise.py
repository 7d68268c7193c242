"""The networks' input: detail in units of the local noise, which no vendor's grey curve changes much."""

from dataclasses import dataclass

import cv2
import numpy as np

from calcspot.imaging.breast import Breast
from calcspot.imaging.filters import local_deviation, masked_mean
from calcspot.methods.network.settings import CalcificationInputs

_DARKEST_SIGNAL = -100  # below it, float32 loses the sum inside the arcsinh's logarithm
_ROWS_AT_ONCE = 48  # such a strip stays in the processor's cache


@dataclass(frozen=True)
class Normalised:
    """A breast as the networks see it. Each array is float32, in the working image's shape.

    Attributes:
        breast: The working image.
        signal: The arcsinh of detail over noise, which tames bright specks. It is 0 outside the breast.
        blobs: A difference of Gaussians over the noise. Its peaks are the candidates.
        noise: The local standard deviation of the finest detail.
    """

    breast: Breast
    signal: np.ndarray
    blobs: np.ndarray
    noise: np.ndarray


def normalise(breast: Breast, inputs: CalcificationInputs) -> Normalised:
    pixels, mask = breast.pixels, breast.mask
    smooth = _blurred(pixels, inputs.noise_band_sigma_px)
    noise = local_deviation(pixels - smooth, mask, inputs.noise_window_sigma_px)
    # Taken before the arcsinh, which would flatten a speck on bright skin or dense tissue.
    blobs = _blurred(pixels, inputs.blob_sigma_px)
    background = masked_mean(pixels, mask, inputs.background_sigma_px)
    for top in range(0, len(pixels), _ROWS_AT_ONCE):
        rows = slice(top, top + _ROWS_AT_ONCE)
        blobs[rows] -= smooth[rows]
        blobs[rows] /= noise[rows]
        signal = np.subtract(pixels[rows], background[rows], out=smooth[rows])
        signal /= noise[rows]
        signal *= mask[rows]
        signal /= inputs.noise_per_signal
        _arcsinh_in_place(signal)
    return Normalised(breast, smooth, blobs, noise)


def _blurred(pixels: np.ndarray, sigma_px: float) -> np.ndarray:
    side = 2 * round(2.7 * sigma_px) + 1  # holds over 99% of the Gaussian
    return cv2.GaussianBlur(pixels, (side, side), sigma_px)


def _arcsinh_in_place(image: np.ndarray) -> None:
    """By its definition: NumPy's own is not vectorised on most processors."""
    np.maximum(image, _DARKEST_SIGNAL, out=image)
    image += cv2.magnitude(image, np.ones_like(image))
    cv2.log(image, image)
