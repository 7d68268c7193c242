"""The knowledge-based rules on size, shape and isolation (section 2.4). Each says which candidates break it."""

import numpy as np

from calcspot.grouping.linkage import NEIGHBOURHOOD_MM, neighbours
from calcspot.methods.texture.candidates import Candidates

MAX_ELONGATION = 3.5
MIN_COMPACTNESS = 0.38
MIN_GROUP = 3


def too_large(candidates: Candidates, max_area: int) -> np.ndarray:
    return candidates.areas > max_area


def line_like(candidates: Candidates) -> np.ndarray:
    """By elongation (equation 3) and compactness (equation 4), of the upright box."""
    elongation = candidates.extents.max(axis=1) / candidates.extents.min(axis=1)
    compactness = candidates.areas / candidates.extents.prod(axis=1)
    return (elongation > MAX_ELONGATION) & (compactness < MIN_COMPACTNESS)


def isolated(points_mm: np.ndarray) -> np.ndarray:
    """Fewer than three candidates, itself included, lie in the square centimetre round it."""
    return np.array([len(near) < MIN_GROUP for near in neighbours(points_mm, NEIGHBOURHOOD_MM)], bool)
