"""Marked calcifications as an image of labels."""

from collections.abc import Sequence

import cv2
import numpy as np

from calcspot.findings.marks import Calcification

# Outlines run through the centres of a calcification's edge pixels, at a working size of 0.1 mm. The calcification
# reaches half such a pixel further, whatever the size of the stored pixels.
_RIM_MM = 0.049
_ASSUMED_SPACING_MM = (0.1, 0.1)


def label_mask(
    specks: Sequence[Calcification], shape: tuple[int, int], pixel_mm: tuple[float, float] | None
) -> np.ndarray:
    """See `Findings.mask`."""
    labels = np.zeros(shape, np.uint16 if len(specks) < 2**16 else np.uint32)
    spacing_mm, last = np.array(pixel_mm or _ASSUMED_SPACING_MM), np.array(shape[::-1]) - 1
    worst_first = list(enumerate(specks, 1))[::-1]
    for label, speck in worst_first:
        x, y = _pixels_of(speck, spacing_mm, last).T
        labels[y, x] = label
    # Each keeps the pixel at its centre, so that none vanishes under a larger one, or between coarse pixels.
    for label, speck in worst_first:
        x, y = np.rint((speck.x, speck.y)).astype(int).clip(0, last)
        labels[y, x] = label
    return labels


def _pixels_of(speck: Calcification, spacing_mm: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The (x, y) of the pixels up to `last` whose centres it covers. Without an outline it is a disk."""
    corners = np.array(speck.outline or [(speck.x, speck.y)])
    reach_mm = _RIM_MM if speck.outline else (speck.diameter_mm or 0) / 2
    left, top = np.ceil(corners.min(axis=0) - reach_mm / spacing_mm).astype(int).clip(0, last)
    right, bottom = np.floor(corners.max(axis=0) + reach_mm / spacing_mm).astype(int).clip(0, last)
    pixels = np.mgrid[left : right + 1, top : bottom + 1].reshape(2, -1).T
    polygon_mm = (corners * spacing_mm).astype(np.float32)
    inside_mm = [cv2.pointPolygonTest(polygon_mm, point, True) for point in (pixels * spacing_mm).tolist()]
    return pixels[np.array(inside_mm) >= -reach_mm]
