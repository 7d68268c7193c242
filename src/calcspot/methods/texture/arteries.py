"""The refined variant's rule for naming and measuring calcified arteries: a long, thin track of specks."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from calcspot.grouping.clusters import principal_extent
from calcspot.grouping.linkage import neighbours

MIN_LENGTH_MM = 25  # shorter tracks may be ducts, whose calcifications matter most
_MIN_SPECKS = 12
_MIN_ACCEPTED = 3  # a track of rejected peaks alone is a fold or a film's edge
_CLEAR_HEIGHT = 3.5  # the SVMs reject much of an artery, so clear peaks count whatever their score
_REACH_MM = 6.0  # of the neighbours that give a point its direction
_MIN_ON_LINE = (4, 0.8)  # the number of those neighbours, and the share that must lie on one line
_HALF_WIDTH_MM = 0.9
_GAP_MM = 10.0
_BEND = 0.25  # how far a track may stray from its direction, for each unit of a gap
_WALL_MM = 2.0


def find_arteries(points_mm: np.ndarray, accepted: np.ndarray, heights: np.ndarray) -> list[np.ndarray]:
    """For each artery, the indices of its (x, y) candidates. None is in two. The SVMs took those `accepted`."""
    clear = np.flatnonzero(accepted | (heights > _CLEAR_HEIGHT))
    tracks = [clear[chosen] for chosen in _long_tracks(points_mm[clear])]
    return [members for members in tracks if accepted[members].sum() >= _MIN_ACCEPTED]


def length_mm(points_mm: np.ndarray) -> float:
    """The length of a track from end to end."""
    return float(principal_extent(points_mm)[0])


def _long_tracks(points_mm: np.ndarray) -> list[np.ndarray]:
    normals = np.reshape([_normal(points_mm[near]) for near in neighbours(points_mm, _REACH_MM)], (-1, 2))
    on_line = np.isfinite(normals[:, 0])
    free, arteries = np.ones(len(points_mm), bool), []
    for track in _tracks(points_mm[on_line], normals[on_line]):
        if len(track) >= _MIN_SPECKS and length_mm(track) >= MIN_LENGTH_MM:
            beside = np.linalg.norm(points_mm[:, None] - track, axis=2).min(axis=1) <= _WALL_MM
            arteries.append(np.flatnonzero(beside & free))
            free &= ~beside
    return arteries


def _normal(points_mm: np.ndarray) -> np.ndarray:
    """The direction across the line that nearly all of several points lie on, or NaN if there is none."""
    count, share = _MIN_ON_LINE
    if len(points_mm) >= count:
        centred = points_mm - np.median(points_mm, axis=0)
        normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
        if np.mean(np.abs(centred @ normal) <= _HALF_WIDTH_MM) >= share:
            return normal
    return np.full(2, np.nan)


def _tracks(points_mm: np.ndarray, normals: np.ndarray) -> list[np.ndarray]:
    """Two points join only if each lies on the other's line, so that a cluster beside an artery stays apart."""
    steps = points_mm - points_mm[:, None]
    gaps = np.linalg.norm(steps, axis=2)
    ahead = np.abs(np.einsum("ijk,ik->ij", steps, normals)) <= _HALF_WIDTH_MM + _BEND * gaps
    joined = ahead & ahead.T & (gaps <= _GAP_MM)
    count, labels = connected_components(joined, directed=False)
    return [points_mm[labels == label] for label in range(count)]
