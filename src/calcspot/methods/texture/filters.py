"""The 18 feature images (section 2.2.2 of the paper): the mammogram, its top-hat, its wavelet detail and 15 Laws."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import pywt

from calcspot.imaging.breast import Breast
from calcspot.imaging.filters import local_deviation
from calcspot.methods.texture.settings import TextureInputs
from calcspot.pixels.morphology import disk

LAWS_KERNELS = {
    "L": (1, 4, 6, 4, 1),
    "E": (-1, -2, 0, 2, 1),
    "S": (-1, 0, 2, 0, -1),
    "W": (-1, 2, 0, -2, 1),
    "R": (1, -4, 6, -4, 1),
}
LAWS_IMAGES = ("LL", "EE", "SS", "RR", "WW", "LE", "LS", "LR", "LW", "ES", "ER", "EW", "SR", "SW", "RW")
FEATURE_IMAGES = ("ILT", "Top-hat", "Wavelet", *LAWS_IMAGES)

_LAWS_MARGIN = 4  # what a kernel of five taps takes off a patch's side


@dataclass(frozen=True)
class FilteredImages:
    """A breast's filtered images, each made when it is first needed."""

    breast: Breast
    inputs: TextureInputs

    @cached_property
    def top_hat(self) -> np.ndarray:
        """The image less its opening by a disk (equation 1)."""
        return cv2.morphologyEx(self.breast.pixels, cv2.MORPH_TOPHAT, disk(self.inputs.top_hat_radius))

    @cached_property
    def wavelet(self) -> np.ndarray:
        """The image rebuilt from two levels of Daubechies' four-coefficient wavelet, without the approximation."""
        height, width = self.breast.pixels.shape
        bands = pywt.wavedec2(self.breast.pixels, "db2", level=2)
        bands[0][:] = 0
        return pywt.waverec2(bands, "db2")[:height, :width]

    @cached_property
    def curvature(self) -> tuple[np.ndarray, np.ndarray]:
        """The sum of the two principal curvatures at a speck's scale, and their difference, which a line has."""
        smooth = cv2.GaussianBlur(self.breast.pixels, (0, 0), self.inputs.spot_sigma)
        xx, yy = cv2.Sobel(smooth, -1, 2, 0, ksize=1), cv2.Sobel(smooth, -1, 0, 2, ksize=1)
        return -(xx + yy), magnitude(xx - yy, cv2.Sobel(smooth, -1, 1, 1, ksize=3, scale=0.5))

    @cached_property
    def noise(self) -> np.ndarray:
        """The local deviation of the curvature. Dividing by it undoes the image's grey curve."""
        return local_deviation(self.curvature[0], self.breast.mask, self.inputs.noise_sigma)

    @cached_property
    def spots(self) -> np.ndarray:
        """How much each place is a bright spot, and not a line, in units of the local noise."""
        total, difference = self.curvature
        return (total - 0.5 * difference) / self.noise

    @cached_property
    def peaks(self) -> tuple[np.ndarray, np.ndarray]:
        """The (x, y) points and the heights of the spot image's peaks, highest first."""
        spots = self.spots
        highest_near = cv2.dilate(spots, np.ones((5, 5), np.uint8))
        places = np.flatnonzero((spots > self.inputs.min_peak_height) & (spots >= highest_near) & self.breast.mask)
        places = places[np.argsort(-spots.flat[places], kind="stable")]
        return np.column_stack(np.unravel_index(places, spots.shape)[::-1]).astype(float), spots.flat[places]

    def patches(self, points: np.ndarray) -> np.ndarray:
        """The patch round each (x, y) point in each feature image: shape (18, n, side, side).

        Laws responses are computed on the patches alone.
        """
        side = self.inputs.patch_side
        wide = patches_at(self.breast.pixels, points, side + _LAWS_MARGIN)
        centred = wide - wide.mean(axis=(1, 2), keepdims=True)  # keeps float32 precise
        bands = {name: _convolution_matrix(kernel, side) for name, kernel in LAWS_KERNELS.items()}
        across = {name: centred @ band.T for name, band in bands.items()}
        plain = [patches_at(image, points, side) for image in (self.breast.pixels, self.top_hat, self.wavelet)]
        return np.stack(plain + [bands[name[0]] @ across[name[1]] for name in LAWS_IMAGES])


def magnitude(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """OpenCV's own rounds differently with an array's place in memory, so that training would not repeat exactly."""
    return np.sqrt(x * x + y * y)


def laws_image(pixels: np.ndarray, name: str) -> np.ndarray:
    """A whole Laws image. "LE" is the convolution with L down the columns and E along the rows."""
    down, along = (np.array(LAWS_KERNELS[letter][::-1], np.float32) for letter in name)
    return cv2.sepFilter2D(pixels, -1, along, down, borderType=cv2.BORDER_REPLICATE)


def patches_at(image: np.ndarray, points: np.ndarray, side: int) -> np.ndarray:
    """Squares whose pixel [side // 2, side // 2] is at each (x, y) point. The image's border is repeated."""
    columns, rows = np.rint(points).astype(int).T[:, :, None] + np.arange(side) - side // 2
    return image[rows.clip(0, image.shape[0] - 1)[:, :, None], columns.clip(0, image.shape[1] - 1)[:, None, :]]


def values_at(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    return patches_at(image, points, 1)[:, 0, 0]


def _convolution_matrix(kernel: tuple[int, ...], side: int) -> np.ndarray:
    return np.array([np.convolve(row, kernel[::-1]) for row in np.eye(side)], np.float32)
