"""One rule for whether an image is a negative: by its air where it shows some, else by its texture."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from calcspot.pixels.air import find_air
from calcspot.pixels.margins import sampled, white_margin
from calcspot.pixels.morphology import convex_hull, eroded, largest, local_range, opened
from calcspot.pixels.percentiles import median, percentiles
from calcspot.pixels.texture import texture_evidence

Shade = Literal["black", "white"]

_EDGE_RADIUS = 4  # a disk that does not fit along the step from a margin to the air
_MAX_AIR_RELIEF = 0.15  # of the tissue's. Evenly processed fat can be as bright as air in a negative, never as smooth.
_MIN_AIR_SCORE, _MIN_AIR_SCORE_IN_CROP, _WHOLE_BREAST_MM = 0.005, 0.04, 100
_MIN_TISSUE_SHARE_IN_CROP = 0.25  # with less, even fat beside the skin has passed for white air
_MIN_PADDING_SHARE = 0.03

# Limits on `texture_evidence`. No upright image falls below minus the certain one, and under 1% below the doubtful one.
_DOUBTFUL, _CERTAIN = 1.5, 3.5
_CLEARED = 4.5  # evidence from a part of the image that makes the rest needless
_CLEARED_WITH_PADDING = 2  # a header that declares padding is a scanner's own, and seldom wrong
# A scratch, a pen mark or a film's edge can mislead in a small crop.
_SMALL_CROP_MM, _CERTAIN_IN_SMALL_CROP, _CLEARED_IN_SMALL_CROP = 28, 8, 0.5
# In the negative of a processed image, tissue is at 0.3 to 0.65 of the air's level. Few such images use 13 or 14 bits.
_MAX_RAW_TRANSMISSION, _MAX_RAW_TRANSMISSION_IN_14_BITS = 0.33, 0.55
_SURELY_RAW_TRANSMISSION = 0.15
_MIN_RAW_LEVELS = 1024  # no detector has fewer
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
    """Invert a negative, and find a white margin. `padding` is True where the source says there is no image."""
    sample, stride = sampled(pixels)
    air: Shade | None
    if padding is not None and (padded := padding[::stride, ::stride]).mean() > _MIN_PADDING_SHARE:
        air, tissue = None, (~padded).view(np.uint8)  # its value is arbitrary, and says nothing of polarity
    else:
        air, tissue = _air_and_tissue(sample, stride * spacing_mm)
        if air != "white" and sample.max() >= _MIN_RAW_LEVELS and np.mean(sample > 0) > 0.99:
            # In raw intensities the air is uneven and all tissue nearly black. Their logarithm is an ordinary negative.
            logarithmic = _air_and_tissue(np.log(sample.clip(1)), stride * spacing_mm)
            air, tissue = logarithmic if logarithmic[0] == "white" else (air, tissue)
    box, centre = _box_and_centre(tissue, stride)
    field = pixels[box]
    certain = _CERTAIN_IN_SMALL_CROP if min(field.shape) * spacing_mm < _SMALL_CROP_MM else _CERTAIN
    evidence = _evidence(field, spacing_mm, None if padding is None else padding[box], air, centre)
    if air == "white" and evidence > certain:  # bright tissue, cut out on white
        return Polarity(pixels, white_margin(pixels, convex=False), doubtful=True)
    if air == "white" or (air is None and evidence < -certain):
        pixels = attenuation(pixels) if _is_raw(field, centre) else inverted(pixels)
        return Polarity(pixels, white_margin(pixels), inverted=True)
    return Polarity(pixels, white_margin(pixels), doubtful=evidence < -(certain if air == "black" else _DOUBTFUL))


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


def _air_and_tissue(sample: np.ndarray, spacing_mm: float) -> tuple[Shade | None, np.ndarray]:
    """The shade of the air, if that is clear, and a mask of what is neither black air nor white.

    A breast is round, so air fills corners of its bounding box, and wraps round it. A margin lies outside that box,
    and an implant or a clipped gland wraps round nothing. Each shade scores the product of those two shares.
    """
    between = sample[(sample > sample.min()) & (sample < sample.max())]  # a margin of 65,535 would dwarf 12 bits
    darkest, brightest = percentiles(between if len(between) else sample, 1, 99)
    greys = ((sample - darkest) / (brightest - darkest or 1)).clip(0, 1)
    black, white = find_air(greys).mask, find_air(1 - greys).mask
    tissue = largest(opened(1 - (black | white), _EDGE_RADIUS))
    if not (tissue.any() and (black | white).any()):
        return None, np.ones_like(tissue)
    is_whole = max(sample.shape) * spacing_mm >= _WHOLE_BREAST_MM
    if not is_whole and tissue.mean() < _MIN_TISSUE_SHARE_IN_CROP:
        return None, tissue
    x, y, width, height = cv2.boundingRect(tissue)
    relief = local_range(greys, 3)
    outside = (relief <= _MAX_AIR_RELIEF * median(relief[tissue > 0])) > convex_hull(tissue)

    def score(air: np.ndarray) -> float:
        in_corners = (air & outside)[y : y + height, x : x + width].mean()
        return in_corners and in_corners * cv2.mean(convex_hull(air), tissue)[0]

    black_score, white_score = score(black), score(white)
    least = _MIN_AIR_SCORE if is_whole else _MIN_AIR_SCORE_IN_CROP
    if max(black_score, white_score) < max(least, 2 * min(black_score, white_score)):
        return None, tissue
    return "black" if black_score > white_score else "white", tissue


def _box_and_centre(tissue: np.ndarray, stride: int) -> tuple[tuple[slice, slice], tuple[int, int]]:
    """The stored rows and columns that hold the tissue, and the (row, column) in them of its deepest point."""
    inner = eroded(tissue, _EDGE_RADIUS - 1)
    x, y, width, height = cv2.boundingRect(inner if inner.any() else np.ones_like(inner))
    depth = cv2.distanceTransform(np.pad(inner[y : y + height, x : x + width], 1), cv2.DIST_L1, 3)[1:-1, 1:-1]
    column, row = cv2.minMaxLoc(depth)[3]
    box = np.s_[y * stride : (y + height - 1) * stride + 1, x * stride : (x + width - 1) * stride + 1]
    return box, (row * stride, column * stride)


def _is_raw(negative: np.ndarray, tissue_centre: tuple[int, int]) -> bool:
    """Whether a negative is X-ray intensity, of which a breast lets little through, but never none."""
    air = float(negative[::8, ::8].max())
    tissue = float(np.median(negative[_square(negative.shape, tissue_centre, min(negative.shape) / 4)][::4, ::4]))
    if air < _MIN_RAW_LEVELS:
        return False
    limit = _MAX_RAW_TRANSMISSION_IN_14_BITS if 2**12 <= air < 2**14 else _MAX_RAW_TRANSMISSION
    never_black = negative.min() > 0.05 * tissue
    return bool(0 < tissue < (limit if never_black else _SURELY_RAW_TRANSMISSION) * air)


def _evidence(
    pixels: np.ndarray, spacing_mm: float, padding: np.ndarray | None, air: Shade | None, centre: tuple[int, int]
) -> float:
    """A small square clears most images, so only the rest cost a look at a large one."""
    image_mm = max(pixels.shape) * spacing_mm
    without_air = _CLEARED_IN_SMALL_CROP if image_mm < _SMALL_CROP_MM else _CLEARED
    if padding is not None:
        without_air = min(without_air, _CLEARED_WITH_PADDING)
    enough = {"black": 0, "white": np.inf, None: without_air}[air]
    for side_mm in _SQUARE_SIDES_MM:
        square = _square(pixels.shape, centre, side_mm / spacing_mm)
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
