"""The working image that every method starts from."""

from dataclasses import dataclass

import cv2
import numpy as np

from calcspot.errors import InputError, RefusalCode
from calcspot.imaging.filters import masked_mean
from calcspot.imaging.frame import Frame
from calcspot.imaging.resampling import Resampled, find_anchor, resample_anchored, resample_box
from calcspot.imaging.tissue.burned_in import burned_in_annotation_mask
from calcspot.imaging.tissue.plausibility import clipping_warnings, coverage_warnings, edge_warnings, size_warnings
from calcspot.imaging.tissue.search import find_tissue, latest_tissue, no_breast, unpadded_pixels
from calcspot.mammogram import ImageKind, Mammogram
from calcspot.pixels.morphology import dilated, eroded
from calcspot.pixels.percentiles import percentiles

MIN_SIDE_MM, MAX_SIDE_MM = 2, 600
_SKIN_ZONE_RADIUS = 4  # in thumbnail pixels. Black fat further in is not air.
_RIM_STORED_PIXELS = 1.2  # pixels astride a sharp skin line are part air, and resampling spreads them
_FILL_SIGMA_MM, _MIN_FILL_SIGMA = 0.4, 4


@dataclass(frozen=True)
class Breast:
    """A breast alone, chest wall at the left, in square pixels.

    Attributes:
        pixels: float32, indexed [y, x]. Tissue runs from about 0 to 1, and what lies outside `mask` is filled from
            the tissue nearby, so that filters meet no edge at the skin.
        mask: True on the tissue to be searched.
        spacing_mm: The size of a pixel.
        frame: From these pixels to the stored image's.
        stored_spacing_mm: The longer side of a stored pixel.
        warnings: Why finding nothing here may not mean that there is nothing. They belong with every result.
        image_kind: That of the stored image, if it is known.
    """

    pixels: np.ndarray
    mask: np.ndarray
    spacing_mm: float
    frame: Frame
    stored_spacing_mm: float
    warnings: tuple[str, ...] = ()
    image_kind: ImageKind | None = None

    @property
    def searched_area_cm2(self) -> float:
        """The area of `mask`."""
        return np.count_nonzero(self.mask) * self.spacing_mm**2 / 100


def prepare(image: Mammogram, spacing_mm: float, *, anchored: bool = False) -> Breast:
    """Find the tissue, crop to it, turn it to face right and resample it.

    Args:
        image: A mammogram, or a crop of one. If it `is_crop`, it is never taken for a tiny whole breast.
        spacing_mm: The size of the working pixels.
        anchored: Tie the working grid to the image's content, so that trimming the image only shifts the working
            pixels by a whole number. Their size is then within 1% of `spacing_mm`. Otherwise the grid is stretched
            over the breast's bounding box. A model must be used as it was trained.

    Raises:
        InputError: The image shows no breast, or one of an impossible size.
    """
    _check_sides(image)
    pixels = unpadded_pixels(image)
    found = find_tissue(image, pixels)
    mirrored, region, tissue = found.mirrored, found.region, found.region.tissue
    if mirrored:
        pixels = pixels[:, ::-1]
    warnings = (
        *size_warnings(found.thumbnail, region, is_crop=image.is_crop),
        *coverage_warnings(region),
        *clipping_warnings(pixels, region),
    )
    warnings = warnings or tuple(edge_warnings(found.thumbnail, tissue))
    low, high = percentiles(found.thumbnail[tissue.view(bool)], 1, 99)
    if faces_left(tissue):
        pixels, tissue, mirrored = pixels[:, ::-1], cv2.flip(tissue, 1), not mirrored

    outline = dilated(tissue, 1)
    scale = np.divide(pixels.shape[::-1], outline.shape[::-1])
    corner, size = np.reshape(cv2.boundingRect(outline), (2, 2))
    start, stop = np.rint([corner * scale, (corner + size) * scale]).astype(int)
    step = spacing_mm / np.array(image.spacing_mm)
    if anchored:
        anchor = find_anchor(pixels, _centroid(tissue) * scale)
        resampled = resample_anchored(pixels, start, stop, step, anchor)
    else:
        resampled = resample_box(pixels, start, stop, step)

    stored_spacing_mm = max(image.spacing_mm)
    rim = round(1 + _RIM_STORED_PIXELS * stored_spacing_mm / spacing_mm)
    mask = _trimmed_to_skin(outline, resampled.pixels, region.skin_level, rim)
    working = _scaled(resampled.pixels, low, high)
    np.greater(mask, burned_in_annotation_mask(working, spacing_mm), out=mask)
    if not mask.any():
        raise no_breast()
    if not mask.all():
        fill = masked_mean(working, mask, max(_MIN_FILL_SIGMA, _FILL_SIGMA_MM / spacing_mm))
        cv2.copyTo(fill, (~mask).view(np.uint8), working)
    frame = _frame(resampled, image.width, mirrored)
    return Breast(working, mask, spacing_mm, frame, stored_spacing_mm, warnings, image.header.image_kind)


def stored_breast_mask(image: Mammogram) -> np.ndarray:
    """True on the breast, in the stored image's shape: what a picture may show without showing a label or padding."""
    _check_sides(image)
    found = latest_tissue(image)
    shown = dilated(found.region.shown, 1)
    # Interpolation between 0 and 1 rounds at a half, which gives a smooth outline.
    mask = cv2.resize(shown[:, ::-1] if found.mirrored else shown, (image.width, image.height)).view(bool)
    return mask if image.padding is None else np.greater(mask, image.padding, out=mask)


def faces_left(region: np.ndarray) -> bool:
    """Whether the chest wall, where a breast is tallest, is at the right of its mask."""
    heights = np.trim_zeros(region.sum(axis=0, dtype=int))
    return bool((heights - heights[::-1]) @ np.arange(len(heights)) > 0)


def _check_sides(image: Mammogram) -> None:
    size_mm = np.multiply((image.width, image.height), image.spacing_mm)
    if size_mm.max() > MAX_SIDE_MM or size_mm.min() < MIN_SIDE_MM:
        raise InputError(
            f"at this spacing the image is {size_mm[0]:.0f} x {size_mm[1]:.0f} mm, and each side must be "
            f"{MIN_SIDE_MM} to {MAX_SIDE_MM} mm; check the spacing",
            RefusalCode.IMPOSSIBLE_SIZE,
        )


def _centroid(mask: np.ndarray) -> np.ndarray:
    """The (x, y) of a mask's centre, counted from its top left corner."""
    moments = cv2.moments(mask, binaryImage=True)
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5


def _trimmed_to_skin(outline: np.ndarray, working: np.ndarray, skin_level: float, rim: int) -> np.ndarray:
    """The thumbnail's outline in the working pixels of its bounding box, cut back to `rim` pixels inside the skin."""
    if outline.all() and skin_level == -np.inf:
        return np.ones(working.shape, bool)
    x, y, width, height = cv2.boundingRect(outline)
    # 0 outside, 100 in the zone of the skin, and 200 further in.
    zones = (outline + eroded(outline, _SKIN_ZONE_RADIUS))[y : y + height, x : x + width] * 100
    zones = cv2.resize(zones, working.shape[::-1], interpolation=cv2.INTER_LINEAR)
    mask = working > skin_level
    mask &= zones > 50
    mask |= zones > 150
    return eroded(mask.view(np.uint8), rim).view(bool)


def _scaled(working: np.ndarray, low: float, high: float) -> np.ndarray:
    """The pixels with `low` at 0 and `high` at 1, in place where they are contiguous."""
    span = high - low
    if span <= 1e-5 * abs(high):  # even tissue round a few specks
        span = max(1e-3 * float(np.ptp(working)), 1e-12)
    scaled = np.subtract(working, np.float32(low), out=working if working.flags.c_contiguous else None)
    scaled /= np.float32(span)
    return scaled


def _frame(resampled: Resampled, stored_width: int, mirrored: bool) -> Frame:
    (x, y), (step_x, step_y) = (resampled.corner + resampled.step / 2 - 0.5).tolist(), resampled.step.tolist()
    return Frame((stored_width - 1 - x, y), (-step_x, step_y)) if mirrored else Frame((x, y), (step_x, step_y))
