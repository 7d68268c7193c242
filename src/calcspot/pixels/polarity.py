"""One rule for whether an image is a negative: by its air where it shows some, else by its texture."""

from dataclasses import dataclass

import numpy as np

from calcspot.pixels.background import MIN_RAW_LEVELS, Background, find_background, white_surround
from calcspot.pixels.texture import texture_evidence

# Limits on `texture_evidence`. No upright image falls below minus the certain one, and under 1% below the doubtful one.
_DOUBTFUL, _CERTAIN = 1.5, 3.5
_CLEARED = 4.5  # evidence from a part of the image that makes the rest needless
_CLEARED_WITH_PADDING = 2  # a header that declares padding is a scanner's own, and seldom wrong
# A scratch, a pen mark or a film's edge can mislead in a small crop.
_SMALL_CROP_MM, _CERTAIN_IN_SMALL_CROP, _CLEARED_IN_SMALL_CROP = 28, 8, 0.5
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
    field = pixels[background.field]
    certain = _CERTAIN_IN_SMALL_CROP if min(field.shape) * spacing_mm < _SMALL_CROP_MM else _CERTAIN
    evidence = _evidence(field, spacing_mm, None if padding is None else padding[background.field], background)
    if background.air == "white" and evidence > certain:  # bright tissue, cut out on white
        return Polarity(pixels, white_surround(pixels, convex=False), doubtful=True)
    if background.air == "white" or (background.air is None and evidence < -certain):
        pixels = attenuation(pixels) if _is_raw(field, background.tissue_centre) else inverted(pixels)
        return Polarity(pixels, white_surround(pixels), inverted=True)
    doubtful = evidence < -(certain if background.air == "black" else _DOUBTFUL)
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
    tissue = float(np.median(negative[_square(negative.shape, tissue_centre, min(negative.shape) / 4)][::4, ::4]))
    if air < MIN_RAW_LEVELS:
        return False
    limit = _MAX_RAW_TRANSMISSION_IN_14_BITS if 2**12 <= air < 2**14 else _MAX_RAW_TRANSMISSION
    never_black = negative.min() > 0.05 * tissue
    return bool(0 < tissue < (limit if never_black else _SURELY_RAW_TRANSMISSION) * air)


def _evidence(pixels: np.ndarray, spacing_mm: float, padding: np.ndarray | None, background: Background) -> float:
    """A small square clears most images, so only the rest cost a look at a large one."""
    image_mm = max(pixels.shape) * spacing_mm
    without_air = _CLEARED_IN_SMALL_CROP if image_mm < _SMALL_CROP_MM else _CLEARED
    if padding is not None:
        without_air = min(without_air, _CLEARED_WITH_PADDING)
    enough = {"black": 0, "white": np.inf, None: without_air}[background.air]
    for side_mm in _SQUARE_SIDES_MM:
        square = _square(pixels.shape, background.tissue_centre, side_mm / spacing_mm)
        tissue = pixels[square]
        if padding is not None:  # made black, whatever its value
            tissue = np.where(padding[square], tissue.min(where=~padding[square], initial=tissue.max()), tissue)
        evidence = texture_evidence(tissue, spacing_mm)
        if evidence > enough or side_mm >= image_mm:
            break
    return evidence


def _square(shape: tuple[int, ...], centre: tuple[int, int], side_pixels: float) -> tuple[slice, slice]:
    """The rows and columns of a square round `centre`, moved to lie within the image."""
    side = round(side_pixels)
    top, left = (max(0, min(middle - side // 2, size - side)) for middle, size in zip(centre, shape, strict=True))
    return slice(top, top + side), slice(left, left + side)
