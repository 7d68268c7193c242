"""The pectoral muscle's front edge: the straight line across the upper corner with the steadiest fall in brightness."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from calcspot.findings import Point
from calcspot.imaging.breast import Breast

_GRID_MM = 1.6
_ANGLES = np.radians(np.arange(5, 48, 3))  # between the muscle's edge and the chest wall
_MAX_WIDTH_MM = 130  # of the muscle at the top of the image
_MAX_WIDTH_SHARE = 0.85  # of the breast's depth; an edge further forward is the gland's
_MIN_LENGTH_MM, _MAX_LENGTH_MM = 30, 120  # of the edge that is judged; further down it fades or curves
_BORDER_MM = 5  # film edges and the skin are falls in brightness too
_FULL_FALL = 0.04  # across the edge, of the tissue's range of greys; a steeper one counts for no more
_MIN_EVIDENCE = 3.0  # the mean fall as a share of the full one, times the root of the edge's length in mm


class Muscle(NamedTuple):
    """The upper and lower end of its edge in working pixels, or None if the evidence for it is too weak."""

    line: tuple[Point, Point] | None
    evidence: float


def find_muscle(breast: Breast, chest_wall_x: float) -> Muscle:
    """The best edge across the upper left corner."""
    stride = max(1, round(_GRID_MM / 2 / breast.spacing_mm))
    step = 2 * stride
    grid_mm = step * breast.spacing_mm
    left = round(chest_wall_x)
    corner = np.s_[
        : round(_MAX_LENGTH_MM / breast.spacing_mm) : stride,
        left : left + round(_MAX_WIDTH_MM / breast.spacing_mm) : stride,
    ]
    greys = cv2.pyrDown(np.ascontiguousarray(breast.pixels[corner]))
    border = 2 * round(_BORDER_MM / grid_mm) + 1
    inside = cv2.erode(
        breast.mask[corner][::2, ::2].astype(np.uint8), np.ones((border, border), np.uint8), borderValue=(0,)
    ).astype(np.float32)
    fall_x, fall_y = (-cv2.Sobel(greys, cv2.CV_32F, dx, 1 - dx) / 4 for dx in (1, 0))
    # A muscle's edge is a peak of the fall, and the slope of a thinning breast is not.
    fall_x, fall_y = (fall - cv2.blur(fall, (15, 1)).clip(0) for fall in (fall_x, fall_y))

    evidence = np.empty((len(_ANGLES), greys.shape[1]))
    for row, angle in zip(evidence, _ANGLES.tolist(), strict=True):
        across, along = math.cos(angle), math.sin(angle)
        fall = fall_x * across + fall_y * along - np.abs(fall_y * across - fall_x * along)
        votes = cv2.merge([(fall / _FULL_FALL).clip(-0.3, 1) * inside, inside])
        # The shear makes a column of each line at this angle.
        shear = np.array([[1, np.tan(angle), 0], [0, 1, 0]])
        total, length = cv2.reduce(cv2.warpAffine(votes, shear, greys.shape[::-1]), 0, cv2.REDUCE_SUM)[0].T * grid_mm
        row[:] = np.where(length >= _MIN_LENGTH_MM, total / np.sqrt(length.clip(1)), 0)
    evidence[:, round(_MAX_WIDTH_SHARE * (breast.mask.shape[1] - left) / step) :] = 0
    best_angle, best_column = np.unravel_index(evidence.argmax(), evidence.shape)
    if (best := float(evidence.max())) < _MIN_EVIDENCE:
        return Muscle(None, best)
    width, slope = float(best_column * step), float(np.tan(_ANGLES[best_angle]))
    height = min(width / slope, len(breast.mask) - 1.0)
    return Muscle(((left + width, 0.0), (left + width - slope * height, height)), best)
