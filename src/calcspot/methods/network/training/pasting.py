"""Real calcifications, lifted from a crop and set into another image.

Most real lesions come on scanned film. Pasted into digital images and into masses, they show the cluster networks that
neither the film nor the absence of a mass is what makes a lesion.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from calcspot.imaging.breast import Breast
from calcspot.imaging.filters import masked_mean, resize
from calcspot.methods.network.normalise import Normalised
from calcspot.methods.network.training.planting import log_uniform
from calcspot.pixels.morphology import disk

_MARGIN_PX = 8
_SKIRT_PX = 2  # an outline is drawn at half height, and a speck reaches this much farther
_BACKGROUND_SIGMA_PX = 4
_GAIN = 0.7, 2.3  # a digital detector shows a speck against less noise than film does
_ZOOM = 0.85, 1.15
_GAP_MM = 12  # between two pasted lesions, so that neither is in the other's view
_TRIES = 10


@dataclass(frozen=True)
class Cutout:
    """A lesion's calcifications alone, in deviations of the noise round them, in square pixels of `spacing_mm`."""

    detail: np.ndarray
    spacing_mm: float


def cut_out(image: Normalised, outlines: Sequence[np.ndarray]) -> Cutout:
    """Lift the calcifications with these outlines from the tissue that they lie on."""
    corners = np.concatenate(outlines)
    (left, top), (right, bottom) = (corners.min(axis=0) - _MARGIN_PX).clip(0), corners.max(axis=0) + _MARGIN_PX + 1
    window = np.s_[top:bottom, left:right]
    pixels = np.ascontiguousarray(image.breast.pixels[window])
    specks: np.ndarray = np.zeros(pixels.shape, np.uint8)
    for outline in outlines:
        cv2.fillConvexPoly(specks, cv2.convexHull(outline - (left, top)), (1,))
    specks = cv2.dilate(specks, disk(_SKIRT_PX))
    detail = (pixels - masked_mean(pixels, specks == 0, _BACKGROUND_SIGMA_PX)) / np.median(image.noise[window])
    return Cutout(detail * cv2.GaussianBlur(specks.astype(np.float32), (0, 0), 0.7), image.breast.spacing_mm)


def varied(cutout: Cutout, spacing_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Its detail in pixels of this size: turned, and a little larger or smaller, and brighter or fainter."""
    detail = np.rot90(cutout.detail[:, :: rng.choice((1, -1))], int(rng.integers(4)))
    scale = rng.uniform(*_ZOOM) * cutout.spacing_mm / spacing_mm
    height, width = (max(1, round(side * scale)) for side in detail.shape)
    return resize(np.ascontiguousarray(detail, np.float32), width, height) * log_uniform(rng, *_GAIN)


def paste(
    breast: Breast, noise: np.ndarray, cutouts: Sequence[Cutout], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Place each cutout, turned at random, where there is room for it.

    Returns:
        Each one's box (x0, y0, x1, y1) in the breast's pixels, shape (n, 4), NaN where there was no room; and the grey
        values to add to the breast.
    """
    boxes, added = np.full((len(cutouts), 4), np.nan), np.zeros_like(noise)
    for index, cutout in enumerate(cutouts):
        detail = varied(cutout, breast.spacing_mm, rng)
        height, width = detail.shape
        if (corner := _free_corner(breast, np.array([width, height]), boxes, rng)) is not None:
            left, top = corner
            window = np.s_[top : top + height, left : left + width]
            added[window] += detail * np.median(noise[window]) * breast.mask[window]
            boxes[index] = left, top, left + width, top + height
    return boxes, added


def _free_corner(breast: Breast, size: np.ndarray, taken: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    room = np.array(breast.mask.shape[::-1]) - size
    if (room < 0).any():
        return None
    gap = _GAP_MM / breast.spacing_mm
    for corner in rng.integers(0, room + 1, (_TRIES, 2)):
        (left, top), (right, bottom) = corner, corner + size
        crowded = ((taken[:, :2] < corner + size + gap) & (taken[:, 2:] > corner - gap)).all(axis=1).any()
        if not crowded and breast.mask[top:bottom, left:right].mean() > 0.9:
            return corner
    return None
