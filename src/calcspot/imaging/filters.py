"""Small filters that several methods share."""

import cv2
import numpy as np

_ROWS_AT_ONCE = 16
# Where a Gaussian covers less of the mask than this, the mean eases into a much wider one, and so has no step.
_LEAST_COVER = 2e-3
_WIDE_BLOCKS = 5  # the wider mean is two box filters of this many squared blocks
_SPECK_LIMIT = 3  # times the mean absolute detail: a pixel counts for no more in the noise
_DEVIATION_PER_MEAN = 1.3  # of normal noise whose absolute values are limited so
_NOISE_FLOOR = 0.3  # of the whole mask's noise. A saturated area has none, and would magnify its few steps.


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """A new float32 image of this size: by area where it shrinks, so no speck is lost, and cubic where it grows."""
    resized = image
    if height < image.shape[0]:
        resized = _average_rows(resized, np.empty((height, resized.shape[1]), np.float32))
    if width < image.shape[1]:
        resized = _average_rows(resized.T, np.empty((len(resized), width), np.float32).T).T
    if resized.shape != (height, width):
        return cv2.resize(resized.astype(np.float32, copy=False), (width, height), interpolation=cv2.INTER_CUBIC)
    return image.astype(np.float32, order="C") if resized is image else resized


def _average_rows(image: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Fill each of the fewer rows of `out` with the mean of the image's rows that it covers.

    As matrix products, a few rows at a time, this is several times as fast as OpenCV's area resampling.
    """
    span = int(_ROWS_AT_ONCE * len(image) / len(out)) + 2
    firsts = np.arange(0, len(out), _ROWS_AT_ONCE) * len(image) // len(out)
    weights = area_weights(len(image), len(out), firsts.repeat(_ROWS_AT_ONCE)[: len(out), None] + np.arange(span))
    for row, first in zip(range(0, len(out), _ROWS_AT_ONCE), firsts.tolist(), strict=True):
        rows, source = slice(row, row + _ROWS_AT_ONCE), image[first : first + span].astype(np.float32, copy=False)
        np.matmul(weights[rows, : len(source)], source, out=out[rows])
    return out


def area_weights(old_count: int, new_count: int, sources: np.ndarray) -> np.ndarray:
    """The share of each new pixel in a line that the old pixels `sources` cover: a row for each new pixel."""
    edges = np.arange(new_count + 1)[:, None] * old_count / new_count
    overlaps = np.minimum(sources + 1, edges[1:]) - np.maximum(sources, edges[:-1])
    return (overlaps.clip(0) * new_count / old_count).astype(np.float32)


def masked_mean(image: np.ndarray, mask: np.ndarray, sigma: float) -> np.ndarray:
    """A wide Gaussian mean of the pixels in `mask`, carried on beyond it. `sigma` is in pixels, about 4 or more."""
    gaussian = _MaskedGaussian(mask, sigma)
    return gaussian.enlarged(gaussian.mean(gaussian.block_means(image)))


def local_deviation(detail: np.ndarray, mask: np.ndarray, sigma: float) -> np.ndarray:
    """The local standard deviation of a zero-mean image within `mask`, little moved by specks. Always positive."""
    gaussian = _MaskedGaussian(mask, sigma)
    size = np.abs(detail, dtype=np.float32)
    limit = gaussian.enlarged(_SPECK_LIMIT * gaussian.mean(gaussian.block_means(size)))
    blocks = gaussian.block_means(np.minimum(size, limit, out=size))
    floor = _DEVIATION_PER_MEAN * (_NOISE_FLOOR * gaussian.overall_mean(blocks) + 1e-9)
    return np.maximum(gaussian.enlarged(_DEVIATION_PER_MEAN * gaussian.mean(blocks)), np.float32(floor), out=size)


class _MaskedGaussian:
    """Normalised convolution on a grid of blocks half as wide as the Gaussian, which needs no finer one.

    The mean is G * (mask · image) / G * mask (Knutsson and Westin, 1993; doi:10.1109/CVPR.1993.341081).
    """

    def __init__(self, mask: np.ndarray, sigma: float) -> None:
        self._mask = mask.astype(bool, copy=False).view(np.uint8)
        self._block = max(1, int(sigma / 2))
        self._sigma = sigma / self._block
        row_counts = self._row_sums(np.min_scalar_type(self._block))
        for offset in range(self._block):
            rows = self._mask[offset :: self._block]
            row_counts[: len(rows), : rows.shape[1]] += rows
        cover = self._across(row_counts.astype(np.float32))
        self._area = cv2.sumElems(cover)[0]
        self._cover = self._blurred(cover)
        self._wide_cover = _wide_mean(self._cover) + 1e-4
        self._cover += _LEAST_COVER

    def block_means(self, image: np.ndarray) -> np.ndarray:
        """The mean of each block, with 0 for what is outside the mask."""
        image, sums = image.astype(np.float32, copy=False), self._row_sums(np.dtype(np.float32))
        for offset in range(min(self._block, len(image))):
            rows = image[offset :: self._block]
            cv2.accumulate(rows, sums[: len(rows), : rows.shape[1]], self._mask[offset :: self._block])
        return self._across(sums)

    def overall_mean(self, blocks: np.ndarray) -> float:
        return cv2.sumElems(blocks)[0] / max(self._area, 1e-6)

    def mean(self, blocks: np.ndarray) -> np.ndarray:
        """The Gaussian mean within the mask, at each block."""
        total = self._blurred(blocks)
        wide = _LEAST_COVER * (_wide_mean(total) + 1e-4 * self.overall_mean(blocks)) / self._wide_cover
        total += _enlarged(wide, _WIDE_BLOCKS, total.shape)
        total /= self._cover
        return total

    def enlarged(self, blocks: np.ndarray) -> np.ndarray:
        return _enlarged(blocks, self._block, self._mask.shape)

    def _row_sums(self, dtype: np.dtype) -> np.ndarray:
        """Zeros, with a row for each row of blocks and a column for each pixel of them."""
        height, width = self._mask.shape
        return np.zeros((-(-height // self._block), width + -width % self._block), dtype)

    def _across(self, row_sums: np.ndarray) -> np.ndarray:
        """Block means from the sums down each block's columns."""
        columns = row_sums.reshape(-1, self._block)
        return (columns @ np.full(self._block, self._block**-2, np.float32)).reshape(len(row_sums), -1)

    def _blurred(self, blocks: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(blocks, (0, 0), self._sigma)


def _wide_mean(values: np.ndarray) -> np.ndarray:
    """A very wide mean, with one value for each square of `_WIDE_BLOCKS` values a side."""
    side = _WIDE_BLOCKS
    middles = values[min(side // 2, len(values) - 1) :: side, min(side // 2, values.shape[1] - 1) :: side]
    height, width = -(-np.array(values.shape) // side)
    middles = cv2.copyMakeBorder(middles, 0, height - len(middles), 0, width - middles.shape[1], cv2.BORDER_REPLICATE)
    for _ in range(2):
        middles = cv2.blur(middles, (side, side), borderType=cv2.BORDER_REFLECT)
    return middles


def _enlarged(values: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(values, None, fx=factor, fy=factor, interpolation=cv2.INTER_LINEAR)[: shape[0], : shape[1]]
