"""The refined variant's rule for calcified arteries: a long, thin track of specks."""

import numpy as np

from calcspot.imaging.clusters import principal_extent
from calcspot.imaging.grouping import neighbours

MIN_LENGTH_MM = 25  # shorter tracks may be ducts, whose calcifications matter most
_MIN_SPECKS = 12
_REACH_MM = 6.0
_HALF_WIDTH_MM = 0.9
_GAP_MM = 10.0
_BEND = 0.25  # how far a track may stray from its direction, for each unit of a gap
_WALL_MM = 2.0


def find_arteries(points_mm: np.ndarray) -> list[np.ndarray]:
    """For each artery, the indices of its (x, y) points. No point is in two."""
    normals = np.reshape([_normal(points_mm[near]) for near in neighbours(points_mm, _REACH_MM)], (-1, 2))
    on_line = np.isfinite(normals[:, 0])
    free, arteries = np.ones(len(points_mm), bool), []
    for track in _tracks(points_mm[on_line], normals[on_line]):
        if len(track) >= _MIN_SPECKS and principal_extent(track)[0] >= MIN_LENGTH_MM:
            beside = np.linalg.norm(points_mm[:, None] - track, axis=2).min(axis=1) <= _WALL_MM
            arteries.append(np.flatnonzero(beside & free))
            free &= ~beside
    return arteries


def _normal(points_mm: np.ndarray) -> np.ndarray:
    """The direction across the line that nearly all of several points lie on, or NaN if there is none."""
    if len(points_mm) >= 4:
        centred = points_mm - np.median(points_mm, axis=0)
        normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
        if np.mean(np.abs(centred @ normal) <= _HALF_WIDTH_MM) >= 0.8:
            return normal
    return np.full(2, np.nan)


def _tracks(points_mm: np.ndarray, normals: np.ndarray) -> list[np.ndarray]:
    """Two points join only if each lies on the other's line, so that a cluster beside an artery stays apart."""
    steps = points_mm - points_mm[:, None]
    gaps = np.linalg.norm(steps, axis=2)
    ahead = np.abs(np.einsum("ijk,ik->ij", steps, normals)) <= _HALF_WIDTH_MM + _BEND * gaps
    joined = ahead & ahead.T & (gaps <= _GAP_MM)
    labels = np.arange(len(points_mm))
    while (labels != (lowest := np.where(joined, labels, len(labels)).min(axis=1, initial=len(labels)))).any():
        labels = lowest
    return [points_mm[labels == label] for label in np.unique(labels)]
