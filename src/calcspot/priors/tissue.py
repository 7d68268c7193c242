"""The second step of registration: block matching on the tissue's own pattern.

Each square cell of the later breast is correlated with the earlier one at every shift within reach. One cell is too
little to tell, as compression slides the layers of a breast over each other, so neighbours pool their correlations.
A smooth field is then fitted through the peaks, by Gaussian-process regression (Rasmussen and Williams, Gaussian
Processes for Machine Learning, 2006, equation 2.23).
"""

from dataclasses import dataclass

import cv2
import numpy as np

from calcspot.imaging.filters import resize
from calcspot.priors.upright import PIXEL_MM, Upright

CELL = 24  # pixels of an `Upright`

_SKIN_MM = 4  # all breasts have skin and a muscle, so neither may count as a likeness
_LEAST_COVER = 0.1
_FIELD_NOISE = 0.5


@dataclass(frozen=True)
class _Pass:
    """One round of matching.

    Attributes:
        shrink: It works on pixels so many times as large as an `Upright`'s.
        band_mm: The deviations of the two Gaussians whose difference is the pattern.
        reach_mm: The largest shift that is tried.
        pooling: In turn, the deviation in cells over which correlations are pooled, and what a peak loses at
            `reach_mm` from the field so far.
        smoothness: The field's length scale, in cells.
    """

    shrink: int
    band_mm: tuple[float, float]
    reach_mm: float
    pooling: tuple[tuple[float, float], ...]
    smoothness: float


_COARSE = _Pass(2, (0.7, 4), 18, ((3, 0.3), (1.5, 0.8)), 2.5)
_FINE = _Pass(1, (0.4, 2), 4, ((0.85, 0.05),), 1.3)


@dataclass(frozen=True)
class TissueMatch:
    """Arrays with a value for each cell of the later breast.

    Attributes:
        shifts: What to add to a point's (x, y) before the outline's map. Shape (rows, columns, 2).
        likeness: The best pooled correlation of the fine pattern: about 0.25 by chance, and 1 for a copy.
        scatter: The deviation of that correlation at the farthest shifts. Coarse or streaky tissue has more.
        cover: The share of the cell that shows inner tissue in both images.
    """

    shifts: np.ndarray
    likeness: np.ndarray
    scatter: np.ndarray
    cover: np.ndarray


def match_tissue(now: Upright, then: Upright, outline_map: np.ndarray) -> TissueMatch:
    """Refine the 2 x 3 matrix that `fit_outline` gave."""
    rows, columns = (-(-side // CELL) for side in now.mask.shape)
    shifts = np.zeros((rows, columns, 2), np.float32)
    inner, prior_inner = _inner_tissue(now), _inner_tissue(then)
    for each in (_COARSE, _FINE):
        cell, reach = CELL // each.shrink, round(each.reach_mm / PIXEL_MM / each.shrink)
        pattern = _pattern(now.pixels, inner, each)
        pattern = np.pad(pattern, ((0, rows * cell - pattern.shape[0]), (0, columns * cell - pattern.shape[1])))
        prior_pattern = _warped(_pattern(then.pixels, prior_inner, each), shifts, outline_map, each.shrink, reach)
        correlations, cover = _correlate(pattern, prior_pattern, cell, reach)
        field, likeness, scatter = _fit_field(correlations, cover, reach, each)
        shifts += field * each.shrink
    return TissueMatch(shifts, likeness, scatter, cover)


def at_points(cells: np.ndarray, points: np.ndarray) -> np.ndarray:
    """An array of `TissueMatch`, interpolated at (x, y) points of the later `Upright`."""
    places = ((points + 0.5) / CELL - 0.5).astype(np.float32)
    return cv2.remap(cells, places[None], None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]


def _inner_tissue(breast: Upright) -> np.ndarray:
    side = 2 * round(_SKIN_MM / PIXEL_MM) + 1
    inner = cv2.erode(breast.mask.view(np.uint8), np.ones((side, side), np.uint8))
    if breast.landmarks and breast.landmarks.pectoral_line:
        start, end = np.rint(breast.landmarks.pectoral_line).astype(int).tolist()
        cv2.line(inner, start, end, (0,), side + 4)
    return inner.astype(np.float32)


def _pattern(pixels: np.ndarray, inner: np.ndarray, each: _Pass) -> np.ndarray:
    """A band of detail over its own local size, which no grey curve changes much. It is 0 outside `inner`."""
    if each.shrink > 1:
        height, width = (max(1, side // each.shrink) for side in pixels.shape)
        whole = np.s_[: height * each.shrink, : width * each.shrink]
        pixels, inner = resize(pixels[whole], width, height), resize(inner[whole], width, height).round()
    narrow, wide = (sigma_mm / PIXEL_MM / each.shrink for sigma_mm in each.band_mm)
    background = _blurred(pixels * inner, wide) / (_blurred(inner, wide) + 1e-4)
    detail = (_blurred(pixels, narrow) - background) * inner
    window = (round(10 * wide) | 1,) * 2
    size = cv2.blur(np.abs(detail), window) / (cv2.blur(inner, window) + 1e-4)
    detail /= 1.25 * size + 1e-4
    return detail.clip(-1.5, 1.5, out=detail)  # so that a clip or a cluster counts as no more than a fibre


def _blurred(pixels: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(pixels, (2 * round(2.5 * sigma) + 1,) * 2, sigma)


def _warped(prior: np.ndarray, shifts: np.ndarray, outline_map: np.ndarray, shrink: int, margin: int) -> np.ndarray:
    """The earlier pattern on the later one's cells, with a margin round them."""
    cell = CELL // shrink
    dense = cv2.resize(shifts / shrink, None, fx=cell, fy=cell, interpolation=cv2.INTER_LINEAR)
    places = cv2.copyMakeBorder(dense, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    places[..., 0] += np.arange(-margin, places.shape[1] - margin, dtype=np.float32)
    places[..., 1] += np.arange(-margin, places.shape[0] - margin, dtype=np.float32)[:, None]
    shrunk_map = outline_map / (1, 1, shrink)
    return cv2.remap(prior, cv2.transform(places, shrunk_map), None, cv2.INTER_LINEAR)


def _correlate(pattern: np.ndarray, prior: np.ndarray, cell: int, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean product at each shift, a row for each covered cell; and every cell's cover."""
    both = (pattern != 0) & (prior[reach:-reach, reach:-reach] != 0)
    cover = cv2.resize(both.astype(np.float32), None, fx=1 / cell, fy=1 / cell, interpolation=cv2.INTER_AREA)
    cover[cover < _LEAST_COVER] = 0
    side = cell + 2 * reach
    sums = [
        cv2.matchTemplate(prior[y : y + side, x : x + side], pattern[y : y + cell, x : x + cell], cv2.TM_CCORR)
        for y, x in (cell * np.argwhere(cover)).tolist()
    ]
    return np.reshape(sums, (len(sums), (2 * reach + 1) ** 2)) / cell**2, cover


def _fit_field(correlations: np.ndarray, cover: np.ndarray, reach: int, each: _Pass) -> tuple[np.ndarray, ...]:
    """Each cell's shift in this pass's pixels, and its likeness and scatter, which are 0 where nothing is covered."""
    field, (likeness, scatter) = np.zeros((cover.size, 2), np.float32), np.zeros((2, cover.size), np.float32)
    if len(covered := np.flatnonzero(cover)):
        cells, weights = _grid(cover.shape), cover.ravel()[covered]
        tried = _grid((2 * reach + 1,) * 2) - reach
        squared_gaps = np.square(np.abs((cells @ (1, 1j))[:, None] - cells[covered] @ (1, 1j)))
        kernel = np.add(*(np.exp(-squared_gaps / (2 * length**2)) for length in (each.smoothness, 3 * each.smoothness)))
        for sigma, penalty in each.pooling:
            # Scaled so that chance gives the same spread however much tissue is pooled.
            pool = np.exp(-squared_gaps[covered] / (2 * sigma**2)).round(3).astype(np.float32)
            pooled = pool @ correlations / np.sqrt(np.square(pool) @ weights + 0.3)[:, None]
            strays = np.square(tried).sum(axis=1) - 2 * field[covered] @ tried.T
            peaks = tried[(pooled - penalty / reach**2 * strays).argmax(axis=1)]
            likeness[covered] = pooled.max(axis=1)
            scatter[covered] = pooled[:, np.abs(tried).max(axis=1) == reach].std(axis=1)
            trust = np.square(likeness[covered].clip(0.02)) * weights
            field = _regressed(kernel, covered, peaks, trust / trust.mean(), outlier=reach / 4)
    return field.reshape(*cover.shape, 2), likeness.reshape(cover.shape), scatter.reshape(cover.shape)


def _regressed(
    kernel: np.ndarray, covered: np.ndarray, peaks: np.ndarray, trust: np.ndarray, outlier: float
) -> np.ndarray:
    """Fitted twice, the second time with less trust in the peaks that lie far from the first field."""
    misses = np.zeros(len(peaks))
    for _ in range(2):
        noise = _FIELD_NOISE * (1 + np.square(misses / outlier)) / trust
        field = kernel @ np.linalg.solve(kernel[covered] + np.diag(noise), peaks)
        misses = np.linalg.norm(peaks - field[covered], axis=1)
    return field.astype(np.float32)


def _grid(shape: tuple[int, ...]) -> np.ndarray:
    """The (x, y) of every element of an array of this shape, in its order."""
    return np.indices(shape, np.float32).reshape(2, -1)[::-1].T
