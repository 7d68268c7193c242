"""One rule for whether an image is a negative: by its air where it shows some, else by its texture."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calcspot.pixels.background import MIN_RAW_LEVELS, Background, find_background, white_surround
from calcspot.pixels.texture import texture_evidence


class _Limits(NamedTuple):
    """Limits on `texture_evidence`. No upright image falls below -`certain`, and under 1% below -`doubtful`."""

    certain: float
    doubtful: float
    cleared: float  # evidence from a part of the image that makes the rest needless


# A scratch, a pen mark or a film's edge can mislead in a small crop.
_SMALL_CROP_MM = 28
_SMALL_CROP_LIMITS = _Limits(certain=8, doubtful=1.5, cleared=0.5)
_LIMITS = _Limits(certain=3.5, doubtful=0, cleared=2.5)
# In the negative of a processed image, tissue is at 0.3 to 0.65 of the air's level. Few such images use 13 or 14 bits.
_MAX_RAW_TRANSMISSION, _MAX_RAW_TRANSMISSION_IN_14_BITS = 0.33, 0.55
_SURELY_RAW_TRANSMISSION = 0.15
_SQUARE_SIDES_MM = (10, 24, 80)  # of the regions whose texture is judged, in turn


@dataclass(frozen=True)
class Polarity:
    """An image with dense tissue bright.

    Attributes:
        pixels: The pixels, inverted if need be.
        surround: True on a white margin, or None if there is none.
        inverted: Whether they were a negative.
        doubtful: Whether they were left as they came, though they may be a negative.
    """

    pixels: np.ndarray
    surround: np.ndarray | None
    inverted: bool = False
    doubtful: bool = False


def make_tissue_bright(pixels: np.ndarray, spacing_mm: float, padding: np.ndarray | None) -> Polarity:
    """Invert a negative, and find a white surround. `padding` is True where the source says there is no image."""
    background = find_background(pixels, spacing_mm, padding)
    limits = _SMALL_CROP_LIMITS if min(pixels.shape) * spacing_mm < _SMALL_CROP_MM else _LIMITS
    evidence = _evidence(pixels, spacing_mm, background)
    if background.air == "white" and evidence > limits.certain:  # bright tissue, cut out on white
        return Polarity(pixels, white_surround(pixels, convex=False), doubtful=True)
    if background.air == "white" or (background.air is None and evidence < -limits.certain):
        pixels = attenuation(pixels) if _is_raw(pixels, background.tissue_centre) else inverted(pixels)
        return Polarity(pixels, white_surround(pixels), inverted=True)
    doubtful = evidence < -(limits.certain if background.air == "black" else limits.doubtful)
    return Polarity(pixels, white_surround(pixels) if background.has_white else None, doubtful=doubtful)


def inverted(pixels: np.ndarray) -> np.ndarray:
    """The negative. Whole numbers stay within the bits that they use, so that of 12-bit pixels is 4095 less each."""
    if pixels.dtype.kind == "f":
        return -pixels
    if pixels.min() < 0:
        return ~pixels
    return pixels.dtype.type(2 ** int(pixels.max()).bit_length() - 1) - pixels


def attenuation(intensity: np.ndarray) -> np.ndarray:
    """From X-ray intensity. Attenuation multiplies it, so only in the logarithm has a speck one contrast everywhere."""
    values = intensity.astype(np.float32)
    return np.negative(np.log(values.clip(1, out=values), out=values), out=values)


def _is_raw(negative: np.ndarray, tissue_centre: tuple[int, int]) -> bool:
    """Whether a negative is X-ray intensity, of which a breast lets little through, but never none."""
    air = float(negative[::8, ::8].max())
    tissue = float(np.median(_square(negative, tissue_centre, min(negative.shape) / 4)[::4, ::4]))
    if air < MIN_RAW_LEVELS:
        return False
    limit = _MAX_RAW_TRANSMISSION_IN_14_BITS if 2**12 <= air < 2**14 else _MAX_RAW_TRANSMISSION
    never_black = negative.min() > 0.05 * tissue
    return bool(0 < tissue < (limit if never_black else _SURELY_RAW_TRANSMISSION) * air)


def _evidence(pixels: np.ndarray, spacing_mm: float, background: Background) -> float:
    """A small square clears most images, so only the rest cost a look at a large one."""
    image_mm = max(pixels.shape) * spacing_mm
    without_air = _SMALL_CROP_LIMITS.cleared if image_mm < _SMALL_CROP_MM else _LIMITS.cleared
    enough = {"black": 0, "white": np.inf, None: without_air}[background.air]
    for side_mm in _SQUARE_SIDES_MM:
        evidence = texture_evidence(_square(pixels, background.tissue_centre, side_mm / spacing_mm), spacing_mm)
        if evidence > enough or side_mm >= image_mm:
            break
    return evidence


def _square(pixels: np.ndarray, centre: tuple[int, int], side_pixels: float) -> np.ndarray:
    side = round(side_pixels)
    top, left = (
        max(0, min(middle - side // 2, size - side)) for middle, size in zip(centre, pixels.shape, strict=True)
    )
    return pixels[top : top + side, left : left + side]
