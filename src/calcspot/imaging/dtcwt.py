"""The 2-D dual-tree complex wavelet transform, forward and inverse.

It uses Kingsbury's near-symmetric (5, 7)-tap filters at level 1 and his 10-tap Q-shift filters above. Filtering
along an axis is a banded matrix with the mirrored border folded in, applied a dense block at a time by BLAS.

Four real trees a, b, c and d are interleaved in cells [[a, b], [c, d]] of each high-pass image. Their sums and
differences, ((a - d) + i(b + c)) / √2 and ((a + d) + i(b - c)) / √2, are the two bands of mirrored directions.

References:
    Kingsbury (2001), Complex wavelets for shift invariant analysis and filtering of signals. doi:10.1006/acha.2000.0343
    Selesnick, Baraniuk and Kingsbury (2005), The dual-tree complex wavelet transform. doi:10.1109/MSP.2005.1550194
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

ANGLES_DEGREES = (15, 45, 75, 105, 135, 165)
"""The direction of the lines that each band answers to, anticlockwise from level as an image is shown."""

_NEAR_SYMMETRIC = np.array([-1, 5, 12, 5, -1]) / 20, np.array([-3, -15, 73, 170, 73, -15, -3]) / 280
_Q_SHIFT = np.array(
    [
        0.05113040528383166,
        -0.01397537024688884,
        -0.10983605166597087,
        0.26383956105893763,
        0.7666284677930372,
        0.5636557101270515,
        0.0008736226952171,
        -0.1002312195074762,
        -0.00168968127252815,
        -0.00618188189211644,
    ]
)
# Each pair of mirror-image bands comes from one real image: (high-pass along y, high-pass along x).
_PAIRS = {(0, 5): (True, False), (1, 4): (True, True), (2, 3): (False, True)}
_BLOCK = 16  # matrix rows multiplied at a time
_STRIP_VALUES = 1 << 18  # pixels filtered along x at a time, so that they stay in the processor's cache


@dataclass(frozen=True)
class Pyramid:
    """The transform of images of shape (..., height, width).

    `bands` holds one complex array a level, finest first, of shape (..., 6, rows, columns) in the order of
    `ANGLES_DEGREES`; each level has half the rows and columns of the one before, rounded up. `lowpass` is real, with
    twice the rows and columns of the last level.
    """

    lowpass: np.ndarray
    bands: tuple[np.ndarray, ...]
    image_shape: tuple[int, int]


def forward(images: ArrayLike, levels: int = 3) -> Pyramid:
    """Transform an image of any size, or a batch of shape (..., height, width).

    float32 images are transformed in single precision, and all others in double.

    Example:
        A rising diagonal line answers in the band of 45 degrees, and the transform loses nothing.

        >>> line = np.eye(32)[::-1]
        >>> pyramid = forward(line, levels=2)
        >>> ANGLES_DEGREES[np.abs(pyramid.bands[1]).sum(axis=(1, 2)).argmax()]
        45
        >>> np.allclose(inverse(pyramid), line)
        True
    """
    lowpass = np.asarray(images)
    if lowpass.ndim < 2 or 0 in lowpass.shape[-2:] or lowpass.dtype.kind not in "biuf":
        raise ValueError(f"the images are {lowpass.dtype} of shape {lowpass.shape}; give real (..., height, width)")
    if levels < 1:
        raise ValueError(f"levels is {levels}; give 1 or more")
    lowpass = np.ascontiguousarray(lowpass, np.float32 if lowpass.dtype == np.float32 else float)
    height, width = lowpass.shape[-2:]
    bands = []
    for level in range(1, levels + 1):
        margins = [_margin(size, level) for size in lowpass.shape[-2:]]
        if any(map(any, margins)):
            lowpass = np.pad(lowpass, [(0, 0)] * (lowpass.ndim - 2) + margins, mode="edge")
        along_x = [_filter(lowpass, -1, level, high) for high in (False, True)]
        lowpass = _filter(along_x[0], -2, level, False)
        shape = (*lowpass.shape[:-2], 6, lowpass.shape[-2] // 2, lowpass.shape[-1] // 2)
        bands.append(np.empty(shape, np.result_type(lowpass, np.complex64)))
        for (first, second), (high_y, high_x) in _PAIRS.items():
            # A 2 x 2 cell holds one value of each of the four trees; each of its rows reads as a complex number.
            trees = _filter(along_x[high_x], -2, level, high_y, gain=0.5**0.5).view(bands[-1].dtype)
            upper, lower = trees[..., 0::2, :], trees[..., 1::2, :]
            lower *= 1j
            np.add(upper, lower, out=bands[-1][..., first, :, :])
            np.subtract(upper, lower, out=bands[-1][..., second, :, :])
    return Pyramid(lowpass, tuple(bands), (height, width))


def inverse(pyramid: Pyramid) -> np.ndarray:
    """The images that a pyramid stands for, at their own size. Its coefficients may have been changed."""
    image = np.ascontiguousarray(pyramid.lowpass)
    sizes = [pyramid.image_shape, *(2 * np.array(bands.shape[-2:]) for bands in pyramid.bands)]
    for level in range(len(pyramid.bands), 0, -1):
        bands = pyramid.bands[level - 1]
        if image.shape[-2:] != tuple(sizes[level]):
            raise ValueError(f"level {level} has shape {bands.shape}, which does not fit the level above it")
        trees = np.empty((*image.shape[:-1], bands.shape[-1]), np.result_type(image, np.complex64))
        along_y = {False: _filter(image, -2, level, False, undo=True)}
        for (first, second), (high_y, high_x) in _PAIRS.items():
            np.add(bands[..., first, :, :], bands[..., second, :, :], out=trees[..., 0::2, :])
            np.subtract(bands[..., second, :, :], bands[..., first, :, :], out=trees[..., 1::2, :])
            trees[..., 1::2, :] *= 1j
            part = _filter(trees.view(image.dtype), -2, level, high_y, undo=True, gain=0.5**0.5)
            along_y[high_x] = np.add(part, along_y[high_x], out=part) if high_x in along_y else part
        image = _filter(along_y[False], -1, level, False, undo=True)
        image += _filter(along_y[True], -1, level, True, undo=True)
        height, width = sizes[level - 1]
        top, left = _margin(height, level)[0], _margin(width, level)[0]
        image = image[..., top : top + height, left : left + width]
    return image


def _margin(size: int, level: int) -> tuple[int, int]:
    """The samples to repeat at each end, so that an axis has whole pairs at level 1 and whole fours above."""
    return (0, size % 2) if level == 1 else (size % 4 // 2,) * 2


def _filter(
    images: np.ndarray, axis: int, level: int, high: bool, *, undo: bool = False, gain: float = 1.0
) -> np.ndarray:
    """One filter of a level along axis -1 or -2. With `undo`, it is the matching filter of the inverse."""
    blocks = _blocks(images.shape[axis], level == 1, high, undo, gain, images.dtype.char)
    size = blocks[-1][0].stop
    if axis == -2:
        filtered = np.empty((*images.shape[:-2], size, images.shape[-1]), images.dtype)
        for outputs, inputs, block in blocks:
            np.matmul(block.T, images[..., inputs, :], out=filtered[..., outputs, :])
        return filtered
    rows = images.reshape(-1, images.shape[-1])
    filtered = np.empty((len(rows), size), images.dtype)
    step = max(64, _STRIP_VALUES // size)
    for start in range(0, len(rows), step):
        source, target = rows[start : start + step], filtered[start : start + step]
        for outputs, inputs, block in blocks:
            np.matmul(source[:, inputs], block, out=target[:, outputs])
    return filtered.reshape(*images.shape[:-1], size)


@lru_cache(maxsize=256)
def _blocks(
    size: int, first_level: bool, high: bool, undo: bool, gain: float, dtype: str
) -> list[tuple[slice, slice, np.ndarray]]:
    """A filter's matrix for an axis of `size` samples: (outputs, the inputs they draw on, weights[input, output])."""
    if first_level:
        outputs, inputs, weights = _near_symmetric_entries(size, high, undo)
    elif undo:  # the Q-shift stage is orthonormal, so its inverse is its transpose
        inputs, outputs, weights = _q_shift_entries(2 * size, high)
    else:
        outputs, inputs, weights = _q_shift_entries(size, high)
    outputs, inputs, weights = (values.ravel() for values in np.broadcast_arrays(outputs, inputs, weights))
    block_of, count = outputs // _BLOCK, int(outputs.max()) + 1
    starts, stops = np.full(block_of.max() + 1, size), np.zeros(block_of.max() + 1, int)
    np.minimum.at(starts, block_of, inputs)
    np.maximum.at(stops, block_of, inputs + 1)
    dense = np.zeros((len(starts), (stops - starts).max(), _BLOCK))
    np.add.at(dense, (block_of, inputs - starts[block_of], outputs % _BLOCK), gain * weights)
    return [
        (slice(first, min(first + _BLOCK, count)), slice(start, stop), block[: stop - start, : count - first])
        for first, start, stop, block in zip(range(0, count, _BLOCK), starts, stops, dense.astype(dtype), strict=True)
    ]


def _near_symmetric_entries(size: int, high: bool, undo: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Level 1 keeps every sample: the even ones are one tree and the odd ones the other."""
    taps = _NEAR_SYMMETRIC[high != undo]
    offsets = np.arange(len(taps)) - len(taps) // 2
    outputs = np.arange(size)[:, None]
    return outputs, _mirrored(outputs + offsets, size), taps * (-1.0) ** offsets if high else taps


def _q_shift_entries(size: int, high: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Higher levels halve each of the two interleaved trees, one with the other's filter reversed."""
    positions = np.arange(len(_Q_SHIFT))
    odd_taps = _Q_SHIFT[::-1] * (-1.0) ** positions if high else _Q_SHIFT
    pair, tree = np.arange(size // 4)[:, None, None], np.arange(2)[:, None]
    inputs = 4 * pair + tree + len(positions) - 2 * positions
    return 2 * pair + (tree ^ high), _mirrored(inputs, size), np.stack([odd_taps[::-1], odd_taps])


def _mirrored(indices: np.ndarray, size: int) -> np.ndarray:
    """Indices reflected at both ends of an axis, with the end samples repeated."""
    folded = indices % (2 * size)
    return np.minimum(folded, 2 * size - 1 - folded)
