"""Texture features of grey-level co-occurrence matrices.

p(i, j) is the share of neighbouring pixels with greys i and j, and m the mean grey. Sums run over i and j.

    contrast (f2)                   sum (i - j)² p          energy (f1)             sum p²
    inverse difference moment (f5)  sum p / (1 + (i - j)²)  entropy (f9)            -sum p log2 p
    sum of squares variance (f4)    sum (i - m)² p          correlation (f3)        sum (i - m)(j - m) p / f4
    homogeneity                     sum p / (1 + |i - j|)   intensity               sum i j p
    shade                           sum (i + j - 2m)³ p     prominence              sum (i + j - 2m)⁴ p

The others are the mean (f6) and entropy (f8) of i + j, and the mean, variance (f10) and entropy (f11) of |i - j|.

References:
    Haralick, Shanmugam and Dinstein (1973), appendix I, for f1 to f11. doi:10.1109/TSMC.1973.4309314
    Conners, Trivedi and Harlow (1984), for shade and prominence. doi:10.1016/0734-189X(84)90197-X
"""

import numpy as np
from numba import njit

FEATURES = (
    "contrast",
    "homogeneity",
    "energy",
    "correlation",
    "shade",
    "prominence",
    "inverse difference moment",
    "entropy",
    "intensity",
    "sum of squares variance",
    "sum average",
    "sum entropy",
    "difference entropy",
    "difference variance",
    "difference average",
)
ANGLES_DEGREES = (0, 45, 90, 135)
MAX_LEVELS = 256


def glcm_features(patches: np.ndarray, levels: int) -> np.ndarray:
    """The features of each patch's symmetric co-occurrence matrices at distance 1.

    Entropies are in bits, and a flat patch has correlation 1. Angles run anticlockwise as an image is shown.

    Args:
        patches: Whole numbers from 0 to `levels` - 1, of shape (..., height, width), each side at least 2.
        levels: The number of grey levels, at most 256.

    Returns:
        An array of shape (..., 15, 4), in the order of `FEATURES` and `ANGLES_DEGREES`.

    Example:
        Haralick's own. Of its 12 level pairs, three differ by 1 and one by 2, so the contrast at 0 degrees is 7 / 12.

        >>> patch = np.array([[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]])
        >>> glcm_features(patch, levels=4)[FEATURES.index("contrast")].round(3).tolist()
        [0.583, 0.444, 1.0, 1.778]
    """
    if patches.ndim < 2 or min(patches.shape[-2:]) < 2 or patches.dtype.kind not in "iu":
        raise ValueError(f"the patches are {patches.dtype} of shape {patches.shape}; give integers, at least 2 x 2")
    if not 1 <= levels <= MAX_LEVELS or patches.min(initial=0) < 0 or patches.max(initial=0) >= levels:
        raise ValueError(f"the patches must hold 0 to levels - 1, with levels at most {MAX_LEVELS}; levels is {levels}")
    *batch, height, width = patches.shape
    counts = np.arange(height * width, dtype=float)
    stack = np.ascontiguousarray(patches, np.uint8).reshape(-1, height * width)
    features = np.empty((len(stack), len(FEATURES), len(ANGLES_DEGREES)))
    _fill(stack, width, (int(levels) - 1).bit_length(), counts * np.log2(counts.clip(1)), features)
    return features.reshape(*batch, *features.shape[1:])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _fill(stack: np.ndarray, width: int, bits: int, n_log_n: np.ndarray, features: np.ndarray) -> None:
    """A symmetric matrix is kept as counts by (i + j, |i - j|), and only the cells that occur are visited."""
    size, levels = stack.shape[1], 1 << bits
    spare = np.uint32(2 * levels * levels)  # the cell of pairs that wrap round a row's end
    cells = np.zeros(spare + 1, np.uint32)
    codes, occurring = np.empty(size, np.uint32), np.empty(size, np.uint32)
    sums, differences = np.zeros(2 * levels, np.uint32), np.zeros(levels, np.uint32)
    for index in range(len(stack)):
        for angle, (offset, wrapped) in enumerate(
            ((1, width - 1), (width - 1, 0), (width, -1), (width + 1, width - 1))
        ):
            first, second = stack[index, : size - offset], stack[index, offset:]
            for pair in range(len(first)):
                i, j = np.int32(first[pair]), np.int32(second[pair])
                codes[pair] = ((i + j) << bits) | abs(i - j)
            if wrapped >= 0:
                codes[wrapped : len(first) : width] = spare
            cells[spare] = 1
            found = np.uint64(0)
            for pair in range(len(first)):
                code = codes[pair]
                occurring[found] = code
                found += np.uint64(cells[code] == 0)
                cells[code] += np.uint32(1)

            pairs, squares, information = len(first) + 1 - cells[spare], 0, 0.0
            for cell in range(found):
                code = occurring[cell]
                count, difference = cells[code], np.uint32(code & (levels - 1))
                cells[code] = 0
                sums[np.uint32(code >> bits)] += count
                differences[difference] += count
                squares += np.int64(count) * np.int64(count) * (1 + (difference == 0))
                information += n_log_n[count]
            _describe(sums, differences, pairs, squares, information, n_log_n, features[index, :, angle])


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _describe(
    sums: np.ndarray,
    differences: np.ndarray,
    pairs: int,
    squares: int,
    information: float,
    n_log_n: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write one matrix's features, and clear its histograms of i + j and |i - j|."""
    share = 1 / pairs
    total = 0
    for value in range(len(sums)):
        total += value * sums[value]
    mean = total / pairs
    spread = shade = prominence = sum_information = 0.0
    for value in range(len(sums)):
        count, centred = sums[value], value - mean
        moment = count * centred * centred
        spread += moment
        shade += moment * centred
        prominence += moment * centred * centred
        sum_information += n_log_n[count]
        sums[value] = 0

    # Off the diagonal, a count is shared by two cells of the matrix: one more bit.
    entropy = (n_log_n[pairs] - information + pairs - differences[0]) * share
    average = contrast = homogeneity = inverse_moment = difference_information = 0.0
    for value in range(len(differences)):
        count, gap = differences[value], float(value)
        average += count * gap
        contrast += count * gap * gap
        homogeneity += count / (1 + gap)
        inverse_moment += count / (1 + gap * gap)
        difference_information += n_log_n[count]
        differences[value] = 0

    variance, covariance = (spread + contrast) * share / 4, (spread - contrast) * share / 4
    out[0] = contrast * share
    out[1] = homogeneity * share
    out[2] = squares * share * share / 2
    out[3] = covariance / variance if variance > 1e-12 else 1.0
    out[4] = shade * share
    out[5] = prominence * share
    out[6] = inverse_moment * share
    out[7] = entropy
    out[8] = covariance + mean * mean / 4
    out[9] = variance
    out[10] = mean
    out[11] = (n_log_n[pairs] - sum_information) * share
    out[12] = (n_log_n[pairs] - difference_information) * share
    out[13] = (contrast - average * average * share) * share
    out[14] = average * share
