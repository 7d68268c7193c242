"""The small copy of an image on which the breast is found."""

import numpy as np

from calcspot.imaging.filters import resize

THUMBNAIL_MM = 0.8
PIXELS_PER_CM2 = 100 / THUMBNAIL_MM**2
_SAMPLES_A_SIDE = 3  # at least so many stored pixels are averaged along each side of a thumbnail's pixel


def make_thumbnail(pixels: np.ndarray, spacing_mm: tuple[float, float]) -> np.ndarray:
    """A float32 copy in square pixels of about `THUMBNAIL_MM`. `spacing_mm` is (x, y)."""
    width, height = np.rint(np.multiply(pixels.shape[::-1], spacing_mm) / THUMBNAIL_MM).astype(int).tolist()
    stride = max(1, int(THUMBNAIL_MM / _SAMPLES_A_SIDE / max(spacing_mm)))
    return resize(pixels[stride // 2 :: stride, stride // 2 :: stride], width, height)
