"""Which cluster of one view is which cluster of another."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from calcspot.findings import Cluster
from calcspot.lesions.geometry import VIEW_ANGLES_DEGREES, NippleAxes
from calcspot.lesions.lesion import View
from calcspot.lesions.likeness import likeness, traits

MAX_CANDIDATES = 100  # of a view's clusters, the best first: the work grows with the square of this

# The spread of one lesion's distance from the nipple between views, as a Student's t distribution: compression
# moves deep tissue most, and the centre of a long cluster is uncertain.
_NEAR_SPREAD_MM = 3.0
_SPREAD_PER_MM = 0.05
_SPREAD_PER_EXTENT_MM = 0.15
_DEGREES_OF_FREEDOM = 3
_T_PEAK = 0.368  # that distribution's density at zero
# No likeness makes a pair of clusters whose distances differ by more than this many spreads, or millimetres.
_MAX_SPREADS = 4.5
_MAX_DIFFERENCE_MM = 30.0
# Unrelated clusters lie anywhere in a range about this long.
_UNRELATED_RANGE_MM = 80.0
# The log odds that two marks in two views are one lesion, before their places and looks are compared.
_PRIOR_LOG_ODDS = 0.5
# A plain finding nearly always shows in both views, so those odds rise with the logit of the lesser score, up to a
# limit. The slope is about that of the odds of a CBIS-DDSM partner against a stray INbreast cluster.
_LOG_ODDS_PER_LOGIT = 2.0
_MAX_STRENGTH = 4.0
# What a cluster below the threshold loses of those odds, for each factor e in its score: every view lists many.
_WEAK_PARTNER_COST = 4.0
_BELIEF_ROUNDS = 30


@dataclass(frozen=True)
class Candidates:
    """The clusters of one view that may be paired, with a row for each in every array.

    Attributes:
        angle_degrees: The view's angle about the nipple's axis.
        indices: Their positions in `all_clusters`.
        marked: Whether each is marked.
        places_mm: Behind the nipple and outwards from its axis, shape (n, 2).
        extents_mm: The longer sides of their boxes.
        strengths: What their scores add to the log odds of having a partner.
        traits: What `likeness` compares.
    """

    angle_degrees: int
    indices: list[int]
    marked: np.ndarray
    places_mm: np.ndarray
    extents_mm: np.ndarray
    strengths: np.ndarray
    traits: np.ndarray

    @classmethod
    def of(cls, view: View, axes: NippleAxes | None) -> Self | None:
        """None if there are none, or if places in this view cannot be compared with those in another."""
        threshold = view.findings.threshold or 0
        listed = {
            index: cluster
            for index, cluster in enumerate(view.findings.all_clusters[:MAX_CANDIDATES])
            if cluster.marked or (cluster.type != "arterial" and cluster.score > 0 and threshold > 0)
        }
        if axes is None or view.header.view not in VIEW_ANGLES_DEGREES or not listed:
            return None
        clusters = list(listed.values())
        boxes = np.array([cluster.box for cluster in clusters])
        return cls(
            VIEW_ANGLES_DEGREES[view.header.view],
            list(listed),
            np.array([cluster.marked for cluster in clusters]),
            np.array([axes.locate(cluster.centre) for cluster in clusters]),
            ((boxes[:, 2:] - boxes[:, :2]) * axes.spacing_mm).max(axis=1),
            np.array([_strength(cluster, threshold) for cluster in clusters]),
            traits(clusters),
        )


def pair_log_odds(first: Candidates, second: Candidates) -> np.ndarray:
    """For each pair taken alone, the log odds that it is one lesion, shape (n, m). One of a pair must be marked."""
    odds = _PRIOR_LOG_ODDS + np.minimum(first.strengths[:, None], second.strengths)
    odds += _place_log_ratio(first, second) + likeness(first.traits, second.traits)
    return np.where(first.marked[:, None] | second.marked, odds, -np.inf)


def pair_probabilities(log_odds: np.ndarray) -> np.ndarray:
    """The probability of each pair, given that a cluster has one partner at most, and may have none.

    It is found by belief propagation (Williams and Lau, 2014, doi:10.1109/TAES.2014.120568).
    """
    odds = np.exp(log_odds)
    from_columns = np.ones_like(odds)
    for _ in range(_BELIEF_ROUNDS):
        weights = odds * from_columns
        from_rows = odds / (1 + weights.sum(axis=1, keepdims=True) - weights)
        earlier, from_columns = from_columns, 1 / (1 + from_rows.sum(axis=0) - from_rows)
        if np.abs(from_columns / earlier - 1).max() < 0.01:
            break
    weights = odds * from_columns
    return weights / (1 + weights.sum(axis=1, keepdims=True))


def _strength(cluster: Cluster, threshold: float) -> float:
    score = min(max(cluster.score, 0.5), 0.999)
    strength = min(_LOG_ODDS_PER_LOGIT * math.log(score / (1 - score)), _MAX_STRENGTH)
    return strength if cluster.marked else strength - _WEAK_PARTNER_COST * max(math.log(threshold / cluster.score), 0)


def _place_log_ratio(first: Candidates, second: Candidates) -> np.ndarray:
    """The log likelihood ratio that two clusters are one lesion, from their places."""
    (behind_mm, outwards_mm), (other_behind_mm, other_outwards_mm) = first.places_mm.T[..., None], second.places_mm.T
    distance_mm, other_distance_mm = np.hypot(behind_mm, outwards_mm), np.hypot(other_behind_mm, other_outwards_mm)
    spread_mm = np.hypot(
        _NEAR_SPREAD_MM + _SPREAD_PER_MM * (distance_mm + other_distance_mm) / 2,
        _SPREAD_PER_EXTENT_MM * np.maximum(first.extents_mm[:, None], second.extents_mm),
    )
    along_mm, radial_mm = behind_mm - other_behind_mm, distance_mm - other_distance_mm
    if first.angle_degrees == second.angle_degrees:
        return _log_ratio(along_mm, spread_mm) + _log_ratio(outwards_mm - other_outwards_mm, spread_mm)
    # A rigid breast would keep the depth along the axis, and a soft one keeps more nearly the distance itself.
    return _log_ratio((along_mm + radial_mm) / 2, np.hypot(spread_mm, (along_mm - radial_mm) / 4))


def _log_ratio(difference_mm: np.ndarray, spread_mm: np.ndarray) -> np.ndarray:
    spreads = np.abs(difference_mm) / spread_mm
    falloff = (_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(spreads**2 / _DEGREES_OF_FREEDOM)
    too_far = (spreads > _MAX_SPREADS) | (np.abs(difference_mm) > _MAX_DIFFERENCE_MM)
    return np.where(too_far, -np.inf, np.log(_T_PEAK * _UNRELATED_RANGE_MM / spread_mm) - falloff)
