"""Which of the sizes given for a pixel is believed."""

from typing import NamedTuple

from calcspot.errors import InputError, RefusalCode
from calcspot.mammogram import checked_spacing

SpacingMm = float | tuple[float, float]
"""A pixel's size in mm: one number, or (x, y)."""


class Spacing(NamedTuple):
    """A pixel's size in the breast as (x, y), and where that came from, in words."""

    mm: tuple[float, float]
    source: str


def choose_spacing(
    stated: Spacing | None,
    fallback_mm: SpacingMm | None,
    forced_mm: SpacingMm | None,
) -> Spacing:
    """The forced spacing, else the one that the file states, else the fallback."""
    if forced_mm is not None:
        return Spacing(checked_spacing(forced_mm), "given by the user or the dataset")
    if stated:
        return stated
    if fallback_mm is not None:
        return Spacing(checked_spacing(fallback_mm), "given by the user")
    raise InputError(
        "the file states no usable pixel spacing; give a pixel's size in mm with --spacing (spacing_mm= in Python)",
        RefusalCode.NO_SPACING,
    )
