"""Text on pictures."""

import math
from functools import cache, lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]

TEXT_COLOUR = (232, 234, 238)

_LINE_HEIGHT = 1.35


def write(picture: np.ndarray, text: str, x: int, y: int, size_px: int, colour: Colour = TEXT_COLOUR) -> None:
    """Draw a line of text on an RGB array, its top left at (x, y). What runs past the edge is cut."""
    ink = _line(text, size_px)
    area = picture[y : y + ink.shape[0], x : x + ink.shape[1]]
    if area.size:
        ink = ink[: area.shape[0], : area.shape[1]]
        area[:] = cv2.blendLinear(filled(area.shape[1], area.shape[0], colour), area, ink, 1 - ink)


def text_width(text: str, size_px: int) -> int:
    return _line(text, size_px).shape[1]


def filled(width: int, height: int, colour: Colour) -> np.ndarray:
    """An RGB array of one colour."""
    return np.full((1, width, 3), colour, np.uint8).repeat(height, axis=0)


@lru_cache(maxsize=256)
def _line(text: str, size_px: int) -> np.ndarray:
    """How much ink each pixel gets, from 0 to 1. Most words recur, and rendering one is slower than all the rest."""
    return np.hstack([_word(word, size_px) for word in text.split(" ")]).astype(np.float32) / 255


@lru_cache(maxsize=4096)
def _word(word: str, size_px: int) -> np.ndarray:
    """A word and the space after it."""
    font = _font(size_px)
    patch = Image.new("L", (math.ceil(font.getlength(word) + size_px / 4), math.ceil(_LINE_HEIGHT * size_px)))
    ImageDraw.Draw(patch).text((0, 0), word, 255, font)
    return np.asarray(patch)


@cache
def _font(size_px: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size_px)
