"""Small filters that several methods share."""

import cv2
import numpy as np


def disk(radius: int) -> np.ndarray:
    """A round structuring element: the pixels within `radius` of its centre."""
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (x * x + y * y <= radius * radius).astype(np.uint8)


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resample a float image: by area when it shrinks, so that no speck is lost, and cubic when it grows."""
    narrowed = min(width, image.shape[1]), min(height, image.shape[0])
    if narrowed != image.shape[::-1]:
        image = cv2.resize(image, narrowed, interpolation=cv2.INTER_AREA)
    if narrowed != (width, height):
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_CUBIC)
    return image


def masked_mean(image: np.ndarray, mask: np.ndarray, sigma: float) -> np.ndarray:
    """A wide Gaussian mean of the pixels in `mask`, carried on beyond it. `sigma` is in pixels, about 4 or more."""
    height, width = image.shape
    block = max(1, int(sigma / 2))
    weight = mask.astype(np.float32)

    def smooth(values: np.ndarray) -> np.ndarray:
        # Whole blocks take OpenCV's fast path, and so wide a mean needs no finer grid.
        padded = cv2.copyMakeBorder(values, 0, -height % block, 0, -width % block, cv2.BORDER_CONSTANT, value=(0,))
        coarse = cv2.resize(padded, None, fx=1 / block, fy=1 / block, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(coarse, (0, 0), sigma / block)

    total, count = smooth(image * weight), smooth(weight)
    # Far from the mask the mean eases into a much wider one, so that it has no step of its own.
    wide_total, wide_count = (cv2.blur(cv2.blur(values, (25, 25)), (25, 25)) for values in (total, count))
    wide = (wide_total + 1e-4 * total.sum() / max(count.sum(), 1e-6)) / (wide_count + 1e-4)
    mean = (total + 2e-3 * wide) / (count + 2e-3)
    return cv2.resize(mean, None, fx=block, fy=block, interpolation=cv2.INTER_LINEAR)[:height, :width]


def local_deviation(detail: np.ndarray, mask: np.ndarray, sigma: float) -> np.ndarray:
    """The local standard deviation of a zero-mean image within `mask`, little moved by specks. Always positive."""
    size = np.abs(detail)
    size = np.minimum(size, 3 * masked_mean(size, mask, sigma))
    # The floor keeps a saturated area, which has no noise, from magnifying its few steps.
    floor = 0.3 * cv2.mean(size, mask.view(np.uint8))[0] + 1e-9
    return 1.3 * np.maximum(masked_mean(size, mask, sigma), floor)
