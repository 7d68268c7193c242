"""An 8-bit mammogram as archives hold it: in a margin, behind a collimator, windowed, raw, or with an implant."""

import cv2
import numpy as np


def _margin(top, bottom, left, right, shade=255):
    return lambda pixels: np.pad(pixels, ((top, bottom), (left, right)), constant_values=shade)


def _collimated(pixels, *, round_field):
    """A soft-edged and noisy white shadow round a round or tilted field."""
    padded = np.pad(pixels, min(pixels.shape) // 10).astype(np.float32)
    height, width = padded.shape
    field = np.zeros(padded.shape, np.float32)
    if round_field:
        cv2.ellipse(field, ((width / 2, height / 2), (1.05 * width, 1.05 * height), 0), 1, cv2.FILLED)
    else:
        corners = cv2.boxPoints(((width / 2, height / 2), (0.88 * width, 0.88 * height), 4))
        cv2.fillConvexPoly(field, corners.astype(np.int32), 1)
    field = cv2.blur(field, (9, 9))
    shadow = 248 + 3 * np.random.default_rng(0).standard_normal(padded.shape, np.float32)
    return (field * padded + (1 - field) * shadow).clip(0, 255).astype(np.uint8)


def _implant(pixels):
    rows, columns = np.nonzero(pixels[::8, ::8] > 40)
    left, right = 8 * np.percentile(columns, (1, 99))
    wall = left if np.median(columns) * 8 < (left + right) / 2 else right
    outline = (wall, 8 * rows.mean()), (1.2 * (right - left), 8 * 2.2 * rows.std()), 0
    return cv2.ellipse((0.6 * pixels).astype(np.uint8), outline, 250, cv2.FILLED)


def _windowed(pixels):
    low, high = np.percentile(pixels[::8, ::8][pixels[::8, ::8] > 20], (5, 95))
    return ((pixels.astype(np.float32) - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)


def raw(pixels):
    """Linear in X-ray intensity, in 14 bits: a negative."""
    return np.rint(16383 * np.exp(-3 * np.arange(256) / pixels.max())).astype(np.uint16)[pixels]


UPRIGHT_FORMS = {
    "as stored": lambda pixels: pixels,
    "white margin": _margin(200, 200, 200, 200),
    "white margin at the left": _margin(0, 0, 200, 0),
    "white margin below and at the right": _margin(0, 200, 0, 400),
    "black margin": _margin(200, 200, 200, 200, shade=0),
    "12 bits in a margin of 65535": lambda pixels: np.pad(pixels * np.uint16(16), 200, constant_values=65535),
    "tilted collimator": lambda pixels: _collimated(pixels, round_field=False),
    "round collimator": lambda pixels: _collimated(pixels, round_field=True),
    "implant": _implant,
    "narrow window": _windowed,
}
