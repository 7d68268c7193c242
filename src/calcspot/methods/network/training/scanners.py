"""Grey values as some other scanner, or some other site's export, might have given them."""

import cv2
import numpy as np

from calcspot.imaging.filters import resize
from calcspot.methods.network.training.planting import log_uniform

_NOISE_BAND_MM = 0.15


def record(
    pixels: np.ndarray, noise: float, grid_mm: float, recorded_mm: float, rng: np.random.Generator
) -> np.ndarray:
    """The image in pixels of `recorded_mm`, and perhaps with other noise, sharpening, grey curve, window and depth.

    Args:
        pixels: Tissue runs from about 0 to 1.
        noise: Its usual deviation.
        grid_mm: The size of these pixels.
        recorded_mm: No less than that.
        rng: For every choice.
    """
    if recorded_mm > grid_mm:
        height, width = (max(1, round(side * grid_mm / recorded_mm)) for side in pixels.shape)
        pixels = resize(pixels, width, height)
        noise *= grid_mm / recorded_mm
    if rng.random() < 0.3:
        pixels = pixels + rng.standard_normal(pixels.shape, np.float32) * (noise * rng.uniform(0.2, 1.0))
    if rng.random() < 0.1:
        pixels = _as_synthetic(pixels, noise, recorded_mm, rng)
    elif rng.random() < 0.5:
        sigma_mm = log_uniform(rng, 0.08, 0.8)
        sharpening = rng.uniform(-0.6 if sigma_mm < _NOISE_BAND_MM else -0.2, 1.6)
        pixels = pixels + sharpening * (pixels - cv2.GaussianBlur(pixels, (0, 0), sigma_mm / recorded_mm))
    if rng.random() < 0.4:
        steepness = rng.uniform(0.5, 2)
        pixels = np.tanh(steepness * (pixels - rng.uniform(0, 1))) / steepness
    if rng.random() < 0.2:  # a window that clips fat to black
        pixels = np.maximum(pixels, float(np.quantile(pixels[::4, ::4], rng.uniform(0.05, 0.5))))
    if rng.random() < 0.25:
        grey_step = noise * rng.uniform(0.5, 2)
        pixels = np.rint(pixels / grey_step) * grey_step
    return pixels.astype(np.float32, copy=False)


def compressed(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Through 8-bit JPEG."""
    low, span = float(pixels.min()), max(float(np.ptp(pixels)), 1.0)
    greys = np.rint((pixels - low) * (255 / span)).astype(np.uint8)
    encoded = cv2.imencode(".jpg", greys, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(78, 96))))[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE), np.float32) * (span / 255) + low


def _as_synthetic(pixels: np.ndarray, noise: float, spacing_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Synthetic 2-D boosts whatever is small and bright, and gives it dark streaks along the tube's travel."""
    detail = pixels - cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.25, 0.6) / spacing_mm)
    smooth = cv2.GaussianBlur(detail, (0, 0), 0.07 / spacing_mm)
    boost = np.maximum(smooth - noise * rng.uniform(0.5, 2), 0) * rng.uniform(0.4, 1.5)
    streaks = cv2.blur(boost, (1, 2 * round(rng.uniform(0.5, 1.5) / spacing_mm) + 1))
    return pixels + boost - rng.uniform(0.5, 1.5) * streaks
