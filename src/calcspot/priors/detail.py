"""What an image's own pixels show at a place: faint specks, and whether specks could have been seen there at all."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from calcspot.imaging.filters import resize
from calcspot.priors.upright import Upright

_PIXEL_MM = 0.1
_MARGIN_MM, _SIDES_MM = 4, (24, 64)
_SPECK_BAND = 1.0, 2.5  # deviations of two Gaussians, in those pixels
_FIBRE_SHRINK, _FIBRE_BAND = 4, (1.5, 6)
_SKIN = np.ones((11, 11), np.uint8)
_LEAST_TISSUE = 0.1
_SPECK_MM = 0.15  # larger pixels dilute a speck
_PEAK, _PLAIN_PEAK = 3, 3.5  # in deviations of the noise
_ALIKE, _UNLIKE = 0.6, 0.4  # shares of a speck's contrast that are kept. Between them it depends on the specks.


@dataclass(frozen=True)
class Detail:
    """A square of an image, in pixels of 0.1 mm.

    Attributes:
        heights: Its detail of a speck's size.
        noise: The deviation of that. It is 0 if the square is blank, or holds too little tissue.
        fibres: The deviation of its detail of a fibre's size.
        origin: The stored (x, y) of its first pixel, and `step` the stored size of one.
        stored_mm: The size of a stored pixel.
    """

    heights: np.ndarray
    noise: float
    fibres: float
    origin: np.ndarray
    step: np.ndarray
    stored_mm: float

    @classmethod
    def round(cls, breast: Upright, points: np.ndarray) -> Self:
        """The square round stored (x, y) points."""
        image, spacing_mm = breast.image, np.array(breast.image.spacing_mm)
        side_mm = np.clip((np.ptp(points, axis=0) * spacing_mm).max() + 2 * _MARGIN_MM, *_SIDES_MM)
        small = round(side_mm / _PIXEL_MM / _FIBRE_SHRINK)
        side, size = small * _FIBRE_SHRINK, np.rint(side_mm / spacing_mm).astype(int)
        first, step = np.rint((points.min(axis=0) + points.max(axis=0) - size) / 2).astype(int), size / side
        columns, rows = (np.arange(start, start + length) for start, length in zip(first, size, strict=True))
        pixels = image.pixels.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
        pixels = resize(pixels, side, side)
        heights, fibres = _band(pixels, _SPECK_BAND), _band(resize(pixels, small, small), _FIBRE_BAND)

        to_stored = np.vstack([np.column_stack([np.diag(step * _FIBRE_SHRINK), first]), (0, 0, 1)])
        to_mask, flags = (np.linalg.inv(breast.to_stored) @ to_stored)[:2], cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
        tissue = cv2.erode(cv2.warpAffine(breast.mask.view(np.uint8), to_mask, (small, small), flags=flags), _SKIN) > 0
        noise = fibre_size = 0.0
        if tissue.mean() >= _LEAST_TISSUE:
            noise, fibre_size = (
                _deviation(heights[::_FIBRE_SHRINK, ::_FIBRE_SHRINK][tissue]),
                _deviation(fibres[tissue]),
            )
        return cls(heights, noise, fibre_size, first + step / 2 - 0.5, step, max(image.spacing_mm))

    def peaks(self) -> np.ndarray:
        """The stored (x, y) of whatever stands out of the noise as a speck would, highest first."""
        is_peak = (self.heights == cv2.dilate(self.heights, np.ones((5, 5), np.uint8))) & (self.noise > 0)
        y, x = np.nonzero(is_peak & (self.heights > _PEAK * self.noise))
        return self.origin + self.step * np.column_stack([x, y])[np.argsort(-self.heights[y, x], kind="stable")]

    def could_show(self, later: "Detail", specks: np.ndarray) -> bool:
        """Whether it would show the specks that `later` has at these stored points. If not, their absence says nothing.

        The tissue is the same in both, so its fibres are the yardstick. Against them, much more fine detail is noise,
        and much less is blur or clipping.
        """
        if not (self.noise and self.fibres and later.noise and later.fibres):
            return False
        ratio = (self.noise / self.fibres) / (later.noise / later.fibres)
        kept = min(ratio, 1 / ratio) * min(1, max(later.stored_mm, _SPECK_MM) / self.stored_mm)
        if not _UNLIKE <= kept < _ALIKE:
            return kept >= _ALIKE
        x, y = np.rint((specks - later.origin) / later.step).astype(int).clip(0, len(later.heights) - 1).T
        heights = cv2.dilate(later.heights, np.ones((3, 3), np.uint8))[y, x]
        return bool(kept * np.median(heights) >= _PLAIN_PEAK * later.noise)


def _band(pixels: np.ndarray, sigmas: tuple[float, float]) -> np.ndarray:
    return cv2.GaussianBlur(pixels, (0, 0), sigmas[0]) - cv2.GaussianBlur(pixels, (0, 0), sigmas[1])


def _deviation(values: np.ndarray) -> float:
    """From the median absolute deviation, which specks hardly move."""
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))
