"""The working image that every method starts from."""

from dataclasses import dataclass

import cv2
import numpy as np

from calcspot.errors import InputError
from calcspot.imaging.breast_mask import THUMBNAIL_MM, breast_region
from calcspot.imaging.filters import disk, masked_mean, resize
from calcspot.imaging.frame import Frame
from calcspot.imaging.overlays import overlays
from calcspot.mammogram import Mammogram

MAX_SIDE_MM = 600
MIN_SIDE_MM = 2
MIN_BREAST_MM2 = 300
MAX_AIRLESS_MM = 60
_NO_BREAST = "no breast was found in the image; check the spacing, and that it is a mammogram with tissue bright"


@dataclass(frozen=True)
class Breast:
    """A breast alone, chest wall at the left, in square pixels.

    `pixels` is float32. Tissue runs from about 0 to 1, and what lies outside `mask` is filled from the tissue
    nearby, so that filters meet no edge at the skin. `warnings` says why an empty result may not be trusted, and
    belongs with every result that is made from this breast.
    """

    pixels: np.ndarray
    mask: np.ndarray
    spacing_mm: float
    frame: Frame
    stored_spacing_mm: float
    warnings: tuple[str, ...] = ()

    @property
    def searched_area_cm2(self) -> float:
        """The area of `mask`: the tissue in which calcifications are sought."""
        return np.count_nonzero(self.mask) * self.spacing_mm**2 / 100


def prepare(image: Mammogram, spacing_mm: float) -> Breast:
    """Find the breast, crop to it, turn it to face right and resample it to `spacing_mm`."""
    pixels, mirrored, thumbnail, region, skin_level = _locate(image)
    if faces_left(region):
        pixels, region, thumbnail, mirrored = pixels[:, ::-1], region[:, ::-1], thumbnail[:, ::-1], not mirrored
    low, high = np.percentile(thumbnail[region], (1, 99))

    region = cv2.dilate(region.astype(np.uint8), disk(1))
    box = np.array(cv2.boundingRect(region)).reshape(2, 2)
    scale = np.array(pixels.shape[::-1]) / region.shape[::-1]
    (x0, y0), (x1, y1) = start, stop = np.rint([box[0] * scale, box.sum(axis=0) * scale]).astype(int)
    width, height = np.rint((stop - start) * image.spacing_mm / spacing_mm).astype(int).clip(1).tolist()
    working = resize(pixels[y0:y1, x0:x1].astype(np.float32), width, height)

    (left, top), (right, bottom) = box[0], box.sum(axis=0)
    # The thumbnail's outline is trimmed to the skin at full resolution. Black fat further in is not air.
    zones = (region + cv2.erode(region, disk(4)))[top:bottom, left:right] * 100
    zones = cv2.resize(zones, (width, height), interpolation=cv2.INTER_LINEAR)
    mask = (zones > 150) | (zones > 50) & (working > skin_level)
    stored_spacing_mm = max(image.spacing_mm)
    # Pixels astride a sharp skin line are part air, and resampling spreads them.
    rim = round(1 + 1.2 * stored_spacing_mm / spacing_mm)
    mask = cv2.erode(mask.view(np.uint8), disk(rim)) > 0
    if not mask.any():
        raise InputError(_NO_BREAST)
    working = (working - np.float32(low)) / np.float32(max(high - low, 1e-3 * np.ptp(working), 1e-12))
    mask &= ~overlays(working, spacing_mm)
    np.copyto(working, masked_mean(working, mask, max(4, 0.4 / spacing_mm)), where=~mask)

    step = (stop - start) / (width, height)
    origin = start + step / 2 - 0.5
    if mirrored:
        origin[0], step[0] = image.width - 1 - origin[0], -step[0]
    frame = Frame(tuple(origin.tolist()), tuple(step.tolist()))
    return Breast(working, mask, spacing_mm, frame, stored_spacing_mm)


def stored_breast_mask(image: Mammogram) -> np.ndarray:
    """True on the breast, in the stored image's shape: what a picture may show without showing labels."""
    _, mirrored, _, region, _ = _locate(image)
    region = cv2.dilate(region.astype(np.uint8) * 255, disk(1))
    return cv2.resize(region[:, ::-1] if mirrored else region, (image.width, image.height)) > 127


def _locate(image: Mammogram) -> tuple[np.ndarray, bool, np.ndarray, np.ndarray, float]:
    """The pixels, whether they were mirrored, their thumbnail, the breast in it, and the grey level of the skin."""
    size_mm = np.multiply((image.width, image.height), image.spacing_mm)
    if size_mm.max() > MAX_SIDE_MM or size_mm.min() < MIN_SIDE_MM:
        raise InputError(
            f"at this spacing the image is {size_mm[0]:.0f} x {size_mm[1]:.0f} mm, and each side must be "
            f"{MIN_SIDE_MM} to {MAX_SIDE_MM} mm; check the spacing"
        )
    pixels = _darken_padding(image)
    # An image and its mirror are made the same array first, so that every rounding falls the same way.
    columns = pixels[::4].sum(axis=0, dtype=np.float64)
    mirrored = bool((columns - columns[::-1]) @ np.arange(image.width) > 0)
    if mirrored:
        pixels = pixels[:, ::-1]
    width, height = np.rint(size_mm / THUMBNAIL_MM).astype(int).tolist()
    stride = max(1, int(THUMBNAIL_MM / 3 / max(image.spacing_mm)))
    thumbnail = resize(pixels[stride // 2 :: stride, stride // 2 :: stride].astype(np.float32), width, height)
    # Percentiles, as a burned-in label can be far brighter than any tissue.
    darkest, brightest = float(thumbnail.min()), float(np.percentile(thumbnail, 99))
    span = brightest - darkest or float(np.ptp(thumbnail))
    if span == 0:
        raise InputError("the image is flat but for a few pixels; export it again")
    region, skin_level = breast_region(((thumbnail - darkest) / span).clip(0, 1).round(5))
    if region.sum() * THUMBNAIL_MM**2 < MIN_BREAST_MM2:
        if size_mm.max() > MAX_AIRLESS_MM:
            raise InputError(_NO_BREAST)
        region, skin_level = np.ones_like(region), -np.inf  # a crop of even tissue round one bright body
    return pixels, mirrored, thumbnail, region, darkest + skin_level * span


def _darken_padding(image: Mammogram) -> np.ndarray:
    """The pixels, with padding no brighter than the darkest real value."""
    if image.padding is None or image.padding.all():
        return image.pixels
    darkest = image.pixels[::4][~image.padding[::4]].min(initial=image.pixels.max())
    return np.minimum(image.pixels, darkest, out=image.pixels.copy(), where=image.padding)


def faces_left(region: np.ndarray) -> bool:
    """A breast is tallest at the chest wall."""
    heights = np.trim_zeros(region.sum(axis=0))
    return bool((heights - heights[::-1]) @ np.arange(len(heights)) > 0)
