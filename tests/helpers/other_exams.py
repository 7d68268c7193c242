"""Another exam, made from one image: the breast repositioned, with calcifications pasted in or erased."""

from dataclasses import dataclass

import cv2
import numpy as np

from calcspot import Mammogram
from calcspot.imaging.filters import masked_mean, resize

BEND_MM, BEND_LENGTH_MM = 3, 50  # a deviation of the displacement, and the spacing of its knots
SLIDE_MM, SLIDE_LENGTH_MM = 0.15, 2.5  # neighbouring specks lie at different depths, and slide apart


def with_pixels(image, pixels, spacing_mm=None):
    return Mammogram(pixels, spacing_mm or image.spacing_mm, header=image.header, tissue_bright=True)


def noise_of(pixels):
    """The deviation of the finest detail, where the pixels are not blank."""
    pixels = pixels.astype(np.float32)
    return 1.48 * float(np.median(np.abs(pixels - cv2.GaussianBlur(pixels, (0, 0), 1.5))[pixels > pixels.min()]))


@dataclass(frozen=True)
class Repositioned:
    """`source` holds, for each pixel of `image`, the (x, y) of the original that it shows."""

    image: Mammogram
    source: np.ndarray

    def place_of(self, point):
        """The (x, y) at which a point of the original is now, to two pixels."""
        gaps = np.abs(self.source[::2, ::2] - np.float32(point)).sum(axis=2)
        return 2 * np.array(np.unravel_index(gaps.argmin(), gaps.shape)[::-1])


def repositioned(image, rng):
    """Turned up to 6 degrees, stretched up to 6%, shifted, bent, resampled, regraded, and with more noise."""
    zoom, spacing_mm = rng.uniform(0.8, 1.1), image.spacing_mm[0]
    size = np.rint(zoom * np.array([image.width, image.height])).astype(int)
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-6, 6), 1)[:, :2] * rng.uniform(0.94, 1.06, 2)
    centre = np.array([image.width, image.height]) / 2
    matrix = np.column_stack([turn / zoom, centre - turn @ centre + rng.uniform(-1, 1, 2) * (3, 8) / spacing_mm])
    source = cv2.transform(np.dstack(np.indices(size[::-1], np.float32)[::-1]), matrix)
    for deviation_mm, length_mm in ((BEND_MM, BEND_LENGTH_MM), (SLIDE_MM, SLIDE_LENGTH_MM)):
        knots = np.ceil(2 * centre[::-1] * spacing_mm / length_mm).astype(int)
        field = rng.normal(0, deviation_mm / spacing_mm, (*knots, 2)).astype(np.float32)
        source += cv2.resize(field, size, interpolation=cv2.INTER_CUBIC)
    top = float(image.pixels.max())
    pixels = cv2.remap(image.pixels.astype(np.float32), source, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    noise = 0.5 * noise_of(image.pixels[::2, ::2]) * rng.standard_normal(pixels.shape, np.float32)
    pixels = ((pixels + noise * (pixels > 0.03 * top)) / top).clip(0, 1) ** np.float32(rng.uniform(0.7, 1.5))
    return Repositioned(with_pixels(image, np.rint(4095 * pixels).astype(np.uint16), spacing_mm / zoom), source)


def _lifted(image, specks):
    """A window round the calcifications, and their grey values above the tissue in it."""
    spacing_mm, points = image.spacing_mm[0], np.array([(speck.x, speck.y) for speck in specks])
    left, top = (points.min(axis=0) - 2 / spacing_mm).clip(0).astype(int)
    right, bottom = (points.max(axis=0) + 2 / spacing_mm).astype(int)
    window = np.s_[top:bottom, left:right]
    pixels = image.pixels[window].astype(np.float32)
    covered = np.zeros(pixels.shape, np.uint8)
    for speck in specks:
        radius = round(((speck.diameter_mm or 0.3) / 2 + 0.2) / spacing_mm)
        cv2.circle(covered, (round(speck.x - left), round(speck.y - top)), radius, 1, cv2.FILLED)
    return window, (pixels - masked_mean(pixels, covered == 0, max(4, 0.4 / spacing_mm))) * covered


def erased(image, specks):
    window, detail = _lifted(image, specks)
    pixels = image.pixels.astype(np.float32)
    pixels[window] -= detail
    return with_pixels(image, pixels)


def cut_out(image, specks, spacing_mm):
    """The calcifications alone in pixels of this size, in deviations of the noise round them."""
    window, detail = _lifted(image, specks)
    size = np.rint(np.array(detail.shape[::-1]) * image.spacing_mm[0] / spacing_mm).astype(int)
    return resize(detail, *size) / noise_of(resize(image.pixels[window], *size))


def pasted(image, cutout, centre):
    """The image with a cutout added at (x, y), and the box that it takes."""
    left, top = np.subtract(centre, np.array(cutout.shape[::-1]) // 2).astype(int)
    window = np.s_[top : top + cutout.shape[0], left : left + cutout.shape[1]]
    pixels = image.pixels.astype(np.float32)
    pixels[window] += cutout * noise_of(pixels[window])
    return with_pixels(image, pixels), (left, top, left + cutout.shape[1], top + cutout.shape[0])
