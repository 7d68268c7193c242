"""The refined variant's rule for calcified arteries: a long, thin track of specks."""

import numpy as np

from calcspot.imaging.clusters import principal_extent
from calcspot.imaging.grouping import group, neighbours

MIN_LENGTH_MM = 25  # shorter tracks may be ducts, whose calcifications matter most
_MIN_SPECKS = 12
_REACH_MM = 6.0
_HALF_WIDTH_MM = 0.9
_GAP_MM = 9.0
_WALL_MM = 2.0


def find_arteries(points_mm: np.ndarray) -> list[np.ndarray]:
    """For each artery, the indices of its (x, y) points. No point is in two."""
    on_track = np.flatnonzero([_is_thin(points_mm[near]) for near in neighbours(points_mm, _REACH_MM)])
    free, arteries = np.ones(len(points_mm), bool), []
    for chain in group(points_mm[on_track], min_count=2, radius_mm=_GAP_MM):
        track = points_mm[on_track[chain]]
        if len(track) >= _MIN_SPECKS and principal_extent(track)[0] >= MIN_LENGTH_MM:
            beside = np.linalg.norm(points_mm[:, None] - track, axis=2).min(axis=1) <= _WALL_MM
            arteries.append(np.flatnonzero(beside & free))
            free &= ~beside
    return arteries


def _is_thin(points_mm: np.ndarray) -> bool:
    """Whether there are several points, and nearly all lie along one line."""
    if len(points_mm) < 4:
        return False
    centred = points_mm - np.median(points_mm, axis=0)
    across = centred @ np.linalg.eigh(centred.T @ centred)[1][:, 0]
    return bool(np.mean(np.abs(across) <= _HALF_WIDTH_MM) >= 0.8)
