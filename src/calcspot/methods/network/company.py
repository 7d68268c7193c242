"""The cluster stage's input: each candidate, and the company that it keeps."""

import numpy as np

from calcspot.methods.network.normalise import SPACING_MM
from calcspot.methods.network.runtime import against_the_rest, sigmoid

_REACHES_MM = (1.5, 3.0, 6.0, 12.0, 40.0)


def describe_company(points: np.ndarray, logits: np.ndarray, settings: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """One row of features a candidate.

    Args:
        points: Working (x, y).
        logits: The second look's, for calcification and for artery.
        settings: From `Surroundings.settings`.
        sizes: Diameter in mm, contrast and elongation.
    """
    calcification, artery = against_the_rest(logits).T
    diameters_mm, contrasts, elongations = sizes.T
    likely = sigmoid(calcification)
    evidence = np.c_[
        sigmoid(calcification + 2),
        likely,
        sigmoid(calcification - 2),
        sigmoid(artery),
        likely * sigmoid(6 * (diameters_mm - 0.9)),
        likely * sigmoid(4 * (elongations - 1.7)),
        likely * np.minimum(contrasts, 30) / 15,
    ].astype(np.float32)
    own = np.c_[logits.clip(-8, 8) / 4, settings[:, :2], settings[:, 3], np.log(diameters_mm / 0.4)]
    own = np.c_[own, np.log1p(contrasts) - 2, np.log(elongations)]
    points_mm = (points * SPACING_MM).astype(np.float32)
    either = evidence[:, 1] + evidence[:, 3]
    rows = [
        _surroundings(points_mm, evidence, either, np.arange(start, min(start + 256, len(points))))
        for start in range(0, max(len(points), 1), 256)
    ]
    return np.c_[own, np.concatenate(rows)].astype(np.float32)


def _surroundings(points_mm: np.ndarray, evidence: np.ndarray, either: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The evidence round some of the points at each reach, and how much of it lies along one line."""
    dx, dy = (points_mm[:, axis] - points_mm[rows, axis, None] for axis in (0, 1))
    squared = dx * dx + dy * dy
    squared[np.arange(len(rows)), rows] = 1e9  # a point is not its own company
    inverse = 1 / (squared + 1e-3)
    bearings = ((dx * dx - dy * dy) * inverse, 2 * dx * dy * inverse)  # doubled, so opposite sides add up
    columns = []
    for reach_mm in _REACHES_MM:
        nearness = 1 / (1 + np.square(np.square(squared / reach_mm**2)))
        in_line = np.hypot(*((nearness * bearing) @ either for bearing in bearings)) / (1 + nearness @ either)
        columns += [np.log1p(nearness @ evidence), in_line[:, None]]
    return np.hstack(columns)
