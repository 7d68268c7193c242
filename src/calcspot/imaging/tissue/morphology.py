"""Binary morphology on small masks, which are uint8 arrays of 0 and 1. Radii are in pixels."""

from collections.abc import Iterator

import cv2
import numpy as np

from calcspot.imaging.filters import disk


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
