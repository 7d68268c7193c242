"""From a stored image to the place of its tissue, found once for an image's analysis and its pictures."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from calcspot.errors import InputError, RefusalCode
from calcspot.imaging.filters import resize
from calcspot.imaging.tissue import PIXELS_PER_CM2, THUMBNAIL_MM
from calcspot.imaging.tissue.mask import Region, breast_region
from calcspot.imaging.tissue.plausibility import MAX_CROP_MM, check_not_noise, is_whole_breast
from calcspot.mammogram import Mammogram
from calcspot.pixels.morphology import eroded
from calcspot.pixels.percentiles import median, percentiles

_SAMPLES_A_SIDE = 3  # at least so many stored pixels are averaged along each side of a thumbnail's pixel
_MIN_BREAST_PIXELS, _MAX_SMALL_CROP_MM = 3 * PIXELS_PER_CM2, 60  # only so small an image may hold less tissue
_SHARP_SKIN_GREY, _MIN_SHARP_SHARE = 0.15, 0.25  # a digital skin line rises so far at once, along so much of it
_BLANK_GREY = 0.05
_LABEL_GREY, _MIN_LABEL_PIXELS = 0.5, 0.2 * PIXELS_PER_CM2
_OPENCV_TYPES = tuple(map(np.dtype, (np.uint8, np.int8, np.uint16, np.int16, np.int32, np.float32, np.float64)))


@dataclass(frozen=True)
class FoundTissue:
    """An image's thumbnail and the tissue in it.

    Attributes:
        mirrored: Whether both show the stored image mirrored. An image and its mirror have the same thumbnail.
        thumbnail: In the image's own greys, as is the region's `skin_level`.
        region: The tissue.
    """

    mirrored: bool
    thumbnail: np.ndarray
    region: Region


_latest: WeakKeyDictionary[Mammogram, tuple[bytes, FoundTissue]] = WeakKeyDictionary()


def find_tissue(image: Mammogram, pixels: np.ndarray) -> FoundTissue:
    """Find the tissue. `pixels` are the image's `unpadded_pixels`."""
    # An image and its mirror are made the same array first, so that every rounding falls the same way.
    columns = pixels[:: max(4, image.height // 256)].sum(axis=0, dtype=np.float64)
    mirrored = bool((columns - columns[::-1]) @ np.arange(image.width) > 0)
    thumbnail = _thumbnail(pixels[:, ::-1] if mirrored else pixels, image.spacing_mm)
    # A percentile, as a burned-in label can be far brighter than any tissue.
    darkest, brightest = float(thumbnail.min()), percentiles(thumbnail, 99)[0]
    span = brightest - darkest
    if span <= 1e-5 * abs(brightest):  # no more than the rounding of an average
        span = float(np.ptp(thumbnail))
    if span <= 1e-5 * abs(brightest):
        raise InputError("the image is flat but for a few pixels; export it again", RefusalCode.FLAT)
    check_not_noise(thumbnail)
    greys = ((thumbnail - darkest) / span).round(5)
    region = breast_region(greys)
    everything = Region(np.ones_like(region.tissue), np.ones_like(region.tissue))
    if _is_all_tissue(greys, region):
        region = everything
    elif cv2.countNonZero(region.tissue) < _MIN_BREAST_PIXELS and not is_whole_breast(greys, region.tissue):
        if not image.is_crop:
            raise no_breast()
        region = everything
    found = FoundTissue(mirrored, thumbnail, replace(region, skin_level=darkest + region.skin_level * span))
    _latest[image] = _samples(image), found
    return found


def no_breast() -> InputError:
    return InputError(
        "no breast was found in the image; check the spacing, and that it is a mammogram with tissue bright",
        RefusalCode.NO_BREAST,
    )


def latest_tissue(image: Mammogram) -> FoundTissue:
    """What `find_tissue` last found in this image, unless it has not run or the image has been altered since."""
    samples, found = _latest.get(image, (None, None))
    return found if found and samples == _samples(image) else find_tissue(image, unpadded_pixels(image))


def unpadded_pixels(image: Mammogram) -> np.ndarray:
    """The pixels, with padding no brighter than the darkest real value."""
    if image.padding is None or image.padding.all():
        return image.pixels
    pixels = image.pixels if image.pixels.dtype in _OPENCV_TYPES else image.pixels.astype(np.float64)
    padding = image.padding.astype(bool, copy=False)
    real = ~padding[::4]
    darkest = cv2.minMaxLoc(pixels[::4], real.view(np.uint8))[0] if real.any() else pixels[~padding].min()
    if cv2.minMaxLoc(pixels, padding.view(np.uint8))[1] <= darkest:
        return pixels
    return np.minimum(pixels, pixels.dtype.type(darkest), out=pixels.copy(), where=padding)


def _thumbnail(pixels: np.ndarray, spacing_mm: tuple[float, float]) -> np.ndarray:
    width, height = np.rint(np.multiply(pixels.shape[::-1], spacing_mm) / THUMBNAIL_MM).astype(int).tolist()
    stride = max(1, int(THUMBNAIL_MM / _SAMPLES_A_SIDE / max(spacing_mm)))
    return resize(pixels[stride // 2 :: stride, stride // 2 :: stride], width, height)


def _samples(image: Mammogram) -> bytes:
    """Samples of the image, about a thumbnail's pixel apart."""
    every = slice(None, None, max(1, int(THUMBNAIL_MM / max(image.spacing_mm))))
    padding = b"" if image.padding is None else image.padding[every, every].tobytes()
    return repr(image).encode() + image.pixels[every, every].tobytes() + padding


def _is_all_tissue(greys: np.ndarray, region: Region) -> bool:
    """Whether the image is a crop whose dark part may be tissue: the fat round a mass, or the fading rim of a film.

    A crop keeps its outline where blank air meets a sharp skin line, or where something is written in the air.
    """
    long_side_mm, outside = max(greys.shape) * THUMBNAIL_MM, greys[region.tissue == 0]
    if not len(outside) or long_side_mm > MAX_CROP_MM:
        return not len(outside)
    is_blank = median(outside) < _BLANK_GREY
    if is_blank and is_whole_breast(greys, region.tissue):
        return False
    if cv2.countNonZero(region.tissue) < _MIN_BREAST_PIXELS:
        return long_side_mm <= _MAX_SMALL_CROP_MM  # even tissue round one bright body
    skin = greys[region.tissue > eroded(region.tissue, 1)]
    is_sharp = is_blank and np.mean(skin > _SHARP_SKIN_GREY) > _MIN_SHARP_SHARE
    return not (is_sharp or region.covered or np.count_nonzero(outside > _LABEL_GREY) > _MIN_LABEL_PIXELS)
