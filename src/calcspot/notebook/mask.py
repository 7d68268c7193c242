"""Marked calcifications as an image of labels."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from calcspot.errors import InputError

if TYPE_CHECKING:
    from calcspot.findings import Calcification, Findings

_SUBPIXEL_BITS = 4
_CIRCLE = np.exp(2j * np.pi * np.arange(16) / 16).view(float).reshape(-1, 2)


def label_mask(findings: "Findings") -> np.ndarray:
    """See `Findings.mask`."""
    if findings.shape is None:
        raise InputError("these findings do not say how large their image is; use the findings of calcspot.detect")
    specks = findings.calcifications
    labels = np.zeros(findings.shape, np.uint16 if len(specks) < 2**16 else np.uint32)
    height, width = findings.shape
    for label, speck in reversed(list(enumerate(specks, 1))):
        outline = _outline(speck, findings.spacing_mm).clip(0, (width - 1, height - 1))
        (left, top), (right, bottom) = (
            np.floor(outline.min(axis=0)).astype(int),
            np.ceil(outline.max(axis=0)).astype(int),
        )
        inside = np.zeros((bottom - top + 1, right - left + 1), np.uint8)
        corners = np.rint((outline - (left, top)) * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.fillPoly(inside, [corners], (1,), shift=_SUBPIXEL_BITS)
        labels[top : bottom + 1, left : right + 1][inside > 0] = label
    # Each keeps the pixel at its centre, so that none vanishes under a larger one.
    for label, speck in reversed(list(enumerate(specks, 1))):
        labels[min(max(round(speck.y), 0), height - 1), min(max(round(speck.x), 0), width - 1)] = label
    return labels


def _outline(speck: "Calcification", spacing_mm: tuple[float, float] | None) -> np.ndarray:
    """The (x, y) centres of its edge pixels. One that was not outlined is a disk of its diameter, or else a point."""
    if speck.outline:
        return np.array(speck.outline, float)
    diameters = np.divide(speck.diameter_mm, spacing_mm) if speck.diameter_mm and spacing_mm else np.ones(2)
    return (speck.x, speck.y) + _CIRCLE * (diameters - 1).clip(0) / 2
