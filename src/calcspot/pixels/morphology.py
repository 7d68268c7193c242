"""Morphology on small images. Masks are uint8 arrays of 0 and 1. Radii are in pixels."""

from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

SQUARE = np.ones((3, 3), np.uint8)


@cache
def disk(radius: int) -> np.ndarray:
    """A round structuring element: the pixels within `radius` of its centre. It is shared, and so read-only."""
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    element = (x * x + y * y <= radius * radius).astype(np.uint8)
    element.flags.writeable = False
    return element


def dilated(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask, disk(radius))


def eroded(mask: np.ndarray, radius: int) -> np.ndarray:
    """The image's edge is not eroded from."""
    return cv2.erode(mask, disk(radius))


def opened(mask: np.ndarray, radius: int) -> np.ndarray:
    """What a disk can cover that stays inside the mask, and inside the image."""
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, disk(radius), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))


def closed(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, disk(radius))


def filled(mask: np.ndarray) -> np.ndarray:
    """The mask without its holes."""
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(mask.copy(), contours, -1, (1,), cv2.FILLED)


def convex_hull(mask: np.ndarray) -> np.ndarray:
    """The filled hull of a mask that is not empty."""
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.fillConvexPoly(np.zeros_like(mask), cv2.convexHull(np.concatenate(outlines)), (1,))


def local_range(greys: np.ndarray, side: int) -> np.ndarray:
    """The brightest less the darkest grey in a square round each pixel."""
    return cv2.morphologyEx(greys, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))


def components(mask: np.ndarray, min_area: float = 1, connectivity: int = 4) -> Iterator[np.ndarray]:
    """A mask for each connected part of at least `min_area` pixels, the largest first."""
    count, labels = cv2.connectedComponents(mask, connectivity=connectivity)
    areas = np.bincount(labels[mask.view(bool)], minlength=count) if count > 2 else [0, cv2.countNonZero(mask)]
    for label in np.argsort(np.negative(areas), kind="stable").tolist():
        if areas[label] < min_area:
            return
        yield (labels == label).view(np.uint8)


def largest(mask: np.ndarray) -> np.ndarray:
    """The largest connected part, or the mask itself if it is empty."""
    return next(components(mask), mask)
