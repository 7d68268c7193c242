"""The context network's input: each candidate's own evidence, and that of the candidates round it.

The offsets and divisors here only bring features to about unit size. They belong to version 1 of the input settings.
"""

from collections.abc import Sequence

import numpy as np

from calcspot.methods.network.candidates import ContextFeatures
from calcspot.methods.network.outlines import Shapes
from calcspot.methods.network.runtime import one_vs_rest_logits, sigmoid

PATCH_LOGIT_SCALE = 4  # the first two features are the patch classifier's logits over this

_OWN_FEATURES, _FEATURES_A_REACH = 8, 8
_LARGEST_LOGIT = 8
_LOGIT_STEP = 2  # calcifications are also counted this much more leniently, and more strictly
_TYPICAL_DIAMETER_MM = 0.4
_LARGE_FROM_MM, _ELONGATED_FROM = 0.9, 1.7
_HIGHEST_CONTRAST = 30
_ROWS_AT_ONCE = 256


def feature_count(reaches_mm: Sequence[float]) -> int:
    return _OWN_FEATURES + _FEATURES_A_REACH * len(reaches_mm)


def neighbourhood_features(
    points_mm: np.ndarray,
    patch_logits: np.ndarray,
    context: ContextFeatures,
    shapes: Shapes,
    reaches_mm: Sequence[float],
) -> np.ndarray:
    """Shape (n, `feature_count`), for the n candidates of one image.

    Args:
        points_mm: Their peaks, shape (n, 2).
        patch_logits: Of calcification and of artery against tissue, shape (n, 2).
        context: Where they lie.
        shapes: Their sizes.
        reaches_mm: The distances within which the evidence of other candidates is summed.
    """
    calcification, artery = one_vs_rest_logits(patch_logits)
    likely = sigmoid(calcification)
    own = np.c_[
        patch_logits.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT) / PATCH_LOGIT_SCALE,
        context.pixel_size,
        context.depth_under_skin,
        context.nearness_to_edge,
        np.log(shapes.diameter_mm / _TYPICAL_DIAMETER_MM),
        np.log1p(shapes.contrast) - 2,
        np.log(shapes.elongation),
    ]
    evidence = np.c_[
        sigmoid(calcification + _LOGIT_STEP),
        likely,
        sigmoid(calcification - _LOGIT_STEP),
        sigmoid(artery),
        likely * sigmoid(6 * (shapes.diameter_mm - _LARGE_FROM_MM)),
        likely * sigmoid(4 * (shapes.elongation - _ELONGATED_FROM)),
        likely * np.minimum(shapes.contrast, _HIGHEST_CONTRAST) / (_HIGHEST_CONTRAST / 2),
    ].astype(np.float32)
    calcium, points_mm = likely + sigmoid(artery), points_mm.astype(np.float32)
    parts = np.split(np.arange(len(points_mm)), range(_ROWS_AT_ONCE, len(points_mm), _ROWS_AT_ONCE))
    around = [_evidence_round(rows, points_mm, evidence, calcium, reaches_mm) for rows in parts]
    return np.c_[own, np.concatenate(around)].astype(np.float32)


def _evidence_round(
    rows: np.ndarray, points_mm: np.ndarray, evidence: np.ndarray, calcium: np.ndarray, reaches_mm: Sequence[float]
) -> np.ndarray:
    """The evidence round some of the points at each reach, and how much of the calcium lies along one line."""
    dx, dy = (points_mm[:, axis] - points_mm[rows, axis, None] for axis in (0, 1))
    squared = dx * dx + dy * dy
    squared[np.arange(len(rows)), rows] = 1e9  # a point is not its own neighbour
    inverse = 1 / (squared + 1e-3)
    bearings = ((dx * dx - dy * dy) * inverse, 2 * dx * dy * inverse)  # doubled, so opposite sides add up
    columns = []
    for reach_mm in reaches_mm:
        nearness = 1 / (1 + np.square(np.square(squared / reach_mm**2)))
        in_line = np.hypot(*((nearness * bearing) @ calcium for bearing in bearings)) / (1 + nearness @ calcium)
        columns += [np.log1p(nearness @ evidence), in_line[:, None]]
    return np.hstack(columns)
