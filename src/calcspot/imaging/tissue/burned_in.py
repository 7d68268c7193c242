"""Lettering, wires and rings that lie on the breast. They are as white as the image gets, and have made shapes."""

import cv2
import numpy as np

from calcspot.pixels.morphology import dilated
from calcspot.pixels.percentiles import median, percentiles

MIN_LETTER_MM, MAX_LETTERS = 1.2, 2000
WIRE_LENGTH_MM, WIRE_WIDTH_MM = 10, 1.2
MARGIN_MM = 0.5
_MIN_STROKE_STEP = 0.2  # from the ground up to white, of the tissue's range
_MAX_STROKE_SHORTFALL = 0.25  # of that step, by which a stroke may be darker than white
_LINE_SLACK, _MIN_LETTER_WIDTH, _MAX_LETTER_DISTANCE, _LABEL_REACH = 0.08, 0.4, 4, 3  # in letter heights
_MIN_WORD_LETTERS = 3


def burned_in_annotation_mask(pixels: np.ndarray, spacing_mm: float) -> np.ndarray:
    """True on and round what was drawn or laid on the breast. In `pixels`, tissue runs from 0 to 1.

    Calcifications can be as white, so whiteness alone removes nothing: it takes three strokes that share a baseline
    and a height, or one thin and even line that is longer than any calcification.
    """
    white = float(pixels.max())
    bright = (pixels >= (min(1, white) + white) / 2).view(np.uint8)
    found = np.zeros(bright.shape, np.uint8)
    left, top, width, height = cv2.boundingRect(bright)
    lit = bright[top : top + height, left : left + width]
    outlines = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))[0]
    boxes = np.array([cv2.boundingRect(outline) for outline in outlines]).reshape(-1, 4)
    letters = []
    for x, y, width, height in boxes[boxes[:, 2:].max(axis=1) * spacing_mm >= MIN_LETTER_MM].tolist():
        area = np.s_[max(y - 4, 0) : y + height + 4, max(x - 4, 0) : x + width + 4]
        if not _is_stroke(pixels[area], bright[area], white):
            continue
        letters.append((x, y, x + width, y + height))
        thickness = 2 * cv2.distanceTransform(bright[area], cv2.DIST_L2, 3).max()
        if max(width, height) * spacing_mm >= WIRE_LENGTH_MM and thickness * spacing_mm <= WIRE_WIDTH_MM:
            found[area] |= bright[area]
    corners = np.array(letters[:MAX_LETTERS], int).reshape(-1, 4)
    for x0, y0, x1, y1 in [*_words(corners), *_words(corners[:, [1, 0, 3, 2]])[:, [1, 0, 3, 2]]]:
        reach = _LABEL_REACH * min(x1 - x0, y1 - y0)  # the rest of the label: small letters, dots and other lines
        area = np.s_[max(y0 - reach, 0) : y1 + reach, max(x0 - reach, 0) : x1 + reach]
        found[area] |= bright[area]
    return (dilated(found, round(MARGIN_MM / spacing_mm)) if found.any() else found).view(bool)


def _is_stroke(pixels: np.ndarray, bright: np.ndarray, white: float) -> bool:
    """Whether a bright shape is nearly white and stands out at once from what is round it."""
    beside = dilated(bright, 3) > dilated(bright, 1)
    step = white - median(pixels[beside]) if beside.any() else 0
    return step > _MIN_STROKE_STEP and percentiles(pixels[bright > 0], 75)[0] > white - _MAX_STROKE_SHORTFALL * step


def _words(boxes: np.ndarray) -> np.ndarray:
    """The boxes round each three or more letters that stand side by side, with their tops and feet in line."""
    x0, y0, x1, y1 = boxes.T
    heights = y1 - y0
    slack = 1 + _LINE_SLACK * heights[:, None]
    in_line = (np.abs(y0[:, None] - y0) <= slack) & (np.abs(y1[:, None] - y1) <= slack)
    mates = (
        in_line
        & (np.abs(x0[:, None] - x0) <= _MAX_LETTER_DISTANCE * heights[:, None])
        & (x1 - x0 >= _MIN_LETTER_WIDTH * heights)
    )
    words = [
        (*boxes[row, :2].min(axis=0), *boxes[row, 2:].max(axis=0)) for row in mates if row.sum() >= _MIN_WORD_LETTERS
    ]
    return np.array(words, int).reshape(-1, 4)
