"""What the refined variant's second step sees of a cluster: its specks, and the tissue that they lie in.

All is measured round the cluster's densest speck, so a crop and a whole image give a cluster the same features.
"""

import cv2
import numpy as np

from calcspot.imaging import dtcwt
from calcspot.methods.diagnosis.regions import points_inside
from calcspot.methods.wavelet.refined import closeness, densest_speck, speck_weights
from calcspot.methods.wavelet.segmentation import LEVELS, Segmentation
from calcspot.methods.wavelet.settings import WaveletInputs
from calcspot.methods.wavelet.specks import Specks

_WINDOW = 96  # pixels: about a square centimetre, which the smallest crops still fill
_PYRAMID_LEVELS = 4
_MAGNITUDE_QUANTILES = np.array([0.25, 0.5, 0.9, 1])
_DETAIL_QUANTILES = np.array([0.002, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 1])
_CLEAR_HEIGHTS = (4, 7)  # specks over these are counted whatever their score, as coarse ones score low
_PAIR_SIGMAS_MM = (0.6, 2.5)  # the peaks of one calcification, and neighbours in a cluster
_MOST_SPECKS = 60  # the heaviest so many describe a cluster's shapes and spread


def cluster_feature_count(inputs: WaveletInputs) -> int:
    counts = (2 + len(_CLEAR_HEIGHTS)) * len(inputs.neighbourhoods_mm)
    specks = 2 * 5 + 3 + len(_PAIR_SIGMAS_MM)
    return counts + specks + LEVELS * (len(_MAGNITUDE_QUANTILES) + 2) + _PYRAMID_LEVELS * len(_DETAIL_QUANTILES)


def region_centres(specks: Specks, scores: np.ndarray, regions: np.ndarray, inputs: WaveletInputs) -> np.ndarray:
    """The (x, y) of each region's densest speck, or of its middle if it has none: shape (n, 2)."""
    centres = (regions[:, :2] + regions[:, 2:]) / 2
    for index, box in enumerate(regions):
        if len(inside := points_inside(specks.points, box)):
            points = specks.points[inside]
            centres[index] = points[densest_speck(points * inputs.spacing_mm, scores[inside], inputs)]
    return centres


def describe_clusters(
    segmentation: Segmentation, specks: Specks, scores: np.ndarray, centres: np.ndarray, inputs: WaveletInputs
) -> np.ndarray:
    """The features of the cluster at each (x, y) centre: shape (n, `cluster_feature_count`)."""
    if not len(centres):
        return np.empty((0, cluster_feature_count(inputs)))
    windows = _windows(segmentation, centres)
    return np.hstack([_speck_features(specks, scores, centres, inputs), _band_features(windows), _details(windows)])


def _speck_features(specks: Specks, scores: np.ndarray, centres: np.ndarray, inputs: WaveletInputs) -> np.ndarray:
    """What radiologists go by: the specks' number and spread, and the mean and variety of their size and shape."""
    points_mm, weights = specks.points * inputs.spacing_mm, speck_weights(scores)
    raggedness = specks.radii.std(axis=1) / specks.radii.mean(axis=1) + 0.05
    traits = np.log([specks.radii.mean(axis=1), specks.elongations(), specks.heights, specks.areas, raggedness]).T
    counted = np.column_stack([weights * (scores > -1), scores > 0, *(specks.heights > low for low in _CLEAR_HEIGHTS)])
    rows = []
    for centre_mm in centres * inputs.spacing_mm:
        squared_mm2 = np.square(points_mm - centre_mm).sum(axis=1)
        nearness = np.exp(-squared_mm2 / (2 * np.square(inputs.neighbourhoods_mm)[:, None]))
        shares = weights**2 * nearness[-1]
        own = np.argsort(-shares, kind="stable")[:_MOST_SPECKS]
        shares = shares[own] / max(shares[own].sum(), 1e-12)
        offsets_mm = points_mm[own] - shares @ points_mm[own]
        width_and_length_mm = np.sqrt(np.linalg.eigvalsh(offsets_mm.T * shares @ offsets_mm).clip(0))
        neighbours = [shares @ closeness(points_mm[own], sigma) @ weights[own] for sigma in _PAIR_SIGMAS_MM]
        # Each small constant keeps a logarithm finite, and is about the least value that means anything.
        rows.append(
            np.hstack(
                [
                    np.log(nearness @ counted + 0.2).ravel(),
                    *weighted_moments(traits[own], shares),
                    np.log(width_and_length_mm + 0.3),
                    shares @ scores[own],
                    np.log(np.add(neighbours, 0.01)),
                ]
            )
        )
    return np.array(rows)


def _windows(segmentation: Segmentation, centres: np.ndarray) -> np.ndarray:
    """The square round each centre, in units of the noise there. Beyond its edge the image is mirrored."""
    height, width = segmentation.pixels.shape
    windows = []
    for x, y in np.rint(centres).astype(int).clip(0, (width - 1, height - 1)).tolist():
        left, top = x - _WINDOW // 2, y - _WINDOW // 2
        inside = segmentation.pixels[max(top, 0) : top + _WINDOW, max(left, 0) : left + _WINDOW]
        above, below = max(-top, 0), max(top + _WINDOW - height, 0)
        before, after = max(-left, 0), max(left + _WINDOW - width, 0)
        window = cv2.copyMakeBorder(inside - inside.mean(), above, below, before, after, cv2.BORDER_REFLECT)
        windows.append(window / segmentation.noise[y, x])
    return np.array(windows, np.float32)


def _band_features(windows: np.ndarray) -> np.ndarray:
    """At each level of the dual-tree transform: how its magnitudes are spread, and how much one direction leads."""
    columns = []
    for bands in dtcwt.forward(windows, LEVELS).bands:
        magnitudes = np.abs(bands).reshape(len(windows), 6, -1) + 1e-3
        by_direction = magnitudes.mean(axis=2)
        columns += [
            _quantiles(magnitudes.mean(axis=1), _MAGNITUDE_QUANTILES),
            magnitudes.max(axis=1).mean(axis=1) / magnitudes.min(axis=1).mean(axis=1),
            by_direction.max(axis=1) / by_direction.min(axis=1),
        ]
    return np.log(np.column_stack(columns))


def _details(windows: np.ndarray) -> np.ndarray:
    """The quantiles of each level of a Laplacian pyramid. Unlike magnitudes, they tell bright bodies from dark."""
    columns, level = [], list(windows)
    for _ in range(_PYRAMID_LEVELS):
        smaller = [cv2.pyrDown(window) for window in level]
        details = np.array(level) - [cv2.pyrUp(window) for window in smaller]
        columns.append(_quantiles(details.reshape(len(windows), -1), _DETAIL_QUANTILES))
        level = smaller
    return np.arcsinh(3 * np.hstack(columns))


def _quantiles(rows: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """The nearest value to each quantile of each row. One sort is quicker than `np.quantile`."""
    return np.sort(rows, axis=1)[:, np.rint(quantiles * (rows.shape[1] - 1)).astype(int)]


def weighted_moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and standard deviation of each column; zeros if there are no rows."""
    shares = weights / max(weights.sum(), 1e-12)
    means = shares @ values
    return means, np.sqrt(shares @ (values - means) ** 2)
