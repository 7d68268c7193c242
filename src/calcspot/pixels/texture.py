"""Polarity from tissue texture, for an image that shows no air.

Ligaments, vessels and calcifications are thin and bright, and the fat between them is broad and dark. A network of
three small convolutions has learnt that. It scores the image less its negative, so a negative gets exactly the opposite
score. `benchmarks/train_polarity.py` trains it, and `benchmarks/polarity.py` measures it.
"""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

WEIGHTS = Path(__file__).with_name("texture.npz")
WORKING_MM = 0.2
STRIDES = (2, 2, 1)

_MIN_SIDE_PIXELS = 24  # the network sees 17 at a time
_BACKGROUND_PIXELS, _CONTRAST_PIXELS = 9, 25
_MAX_CONTRAST = 6  # so that one speck of dust on a film does not outvote the tissue
_SATURATING_AREA_CM2 = 25  # beyond this a film's own quirks, not chance, limit the evidence


def texture_evidence(tissue: np.ndarray, spacing_mm: float) -> float:
    """Positive if dense tissue is bright and negative if it is dark, by more for a larger or clearer region."""
    reduction = max(1, round(WORKING_MM / spacing_mm))
    rows, columns = tissue.shape[0] // reduction, tissue.shape[1] // reduction
    if min(rows, columns) < _MIN_SIDE_PIXELS:
        return 0.0
    whole_blocks = tissue[: rows * reduction, : columns * reduction].astype(np.float32)
    detail = local_contrast(cv2.resize(whole_blocks, (columns, rows), interpolation=cv2.INTER_AREA))
    area_cm2 = detail.size * WORKING_MM**2 / 100
    return _score(detail) * min(area_cm2, _SATURATING_AREA_CM2) ** 0.5


def local_contrast(greys: np.ndarray) -> np.ndarray:
    """Fine detail in units of the detail nearby, which no window or grey curve changes much."""
    greys = greys - greys.mean()
    detail = greys - cv2.blur(greys, (_BACKGROUND_PIXELS, _BACKGROUND_PIXELS))
    nearby = cv2.blur(np.abs(detail), (_CONTRAST_PIXELS, _CONTRAST_PIXELS))
    floor = 0.1 * nearby.mean() + 1e-30  # keeps flat areas flat
    return np.clip(detail / (nearby + floor), -_MAX_CONTRAST, _MAX_CONTRAST)


def _score(detail: np.ndarray) -> float:
    """The network's mean output for the detail, less that for its negative."""
    weights = _weights()
    filtered = _convolved(detail[None, ..., None], weights["kernel0"], STRIDES[0])
    features = np.concatenate([weights["bias0"] + filtered, weights["bias0"] - filtered])
    for layer, stride in enumerate(STRIDES[1:], 1):
        features = _convolved(np.maximum(features, 0, out=features), weights[f"kernel{layer}"], stride)
        features += weights[f"bias{layer}"]
    upright, negative = np.maximum(features, 0, out=features) @ weights["output"]
    return float((upright - negative).mean())


def _convolved(features: np.ndarray, kernel: np.ndarray, stride: int) -> np.ndarray:
    """From (images, rows, columns, channels in), by a kernel of (rows, columns, channels in, channels out)."""
    windows = sliding_window_view(features, (1, *kernel.shape[:3]))[:, ::stride, ::stride]
    flat_kernel = kernel.reshape(-1, kernel.shape[-1])
    return (windows.reshape(-1, len(flat_kernel)) @ flat_kernel).reshape(*windows.shape[:3], -1)


@cache
def _weights() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS) as stored:
        return {name: values.astype(np.float32) for name, values in stored.items()}
