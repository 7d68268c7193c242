"""The one boundary between film and digital images, for training, thresholds and the rates shown to a reader."""

from typing import Literal

FILM_SPACING_MM = 0.165
"""Stored pixels from this size up are those of reduced films (0.2 mm). Reduced digital images end at 0.14 mm."""


def image_kind(stored_spacing_mm: float) -> Literal["film", "digital"]:
    """The kind whose thresholds and rates apply. Only the pixel size counts: a finely scanned film is `digital`."""
    return "film" if stored_spacing_mm >= FILM_SPACING_MM else "digital"
