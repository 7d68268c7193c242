"""Scored candidates into clusters of at least three within a square centimetre (section 2.7)."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from calcspot.grouping.density_peaks import group_by_density
from calcspot.grouping.linkage import NEIGHBOURHOOD_MM, group
from calcspot.methods.assembly import ScoredGroup
from calcspot.methods.texture.rules import MIN_GROUP
from calcspot.methods.texture.settings import TextureInputs

Grouping = Callable[[np.ndarray, np.ndarray, Sequence[np.ndarray], TextureInputs], list[ScoredGroup]]
"""From the candidates' (x, y) in mm, their scores and each artery's candidates, to the refined variant's clusters."""

_LISTED_CLUSTERS = 8  # enough for a FROC curve out to 3 false positives per image
_FURTHER_RANKS = (30, 50, 80, 130, 200, 320)
_SPREAD_MM = 4.0
_SAME_MM = 0.7  # one calcification may have two peaks this far apart
_STRONGEST_DISCOUNT = 0.7  # one clear calcification among noise is no cluster


def voted_groups(points_mm: np.ndarray, scores: np.ndarray, passing_score: float) -> list[ScoredGroup]:
    """As published: the groups of candidates that pass the vote. An isolated candidate must score minus infinity.

    A cluster has the score of its third best member, so it stands as long as three pass a stricter vote.
    """

    def groups_of(pool: np.ndarray) -> Iterator[ScoredGroup]:
        for chosen in group(points_mm[pool]):
            members = pool[chosen]
            ceiling = 1 if scores[members].min() >= passing_score else passing_score - 1e-4
            yield ScoredGroup(members, float(min(np.sort(scores[members])[-MIN_GROUP], ceiling)))

    return groups_at_falling_levels(points_mm, scores, passing_score, groups_of)


def weighted_groups(
    points_mm: np.ndarray, scores: np.ndarray, arteries: Sequence[np.ndarray], inputs: TextureInputs
) -> list[ScoredGroup]:
    """Refined: the best candidates, grouped round the peaks of their density and scored by their weight.

    A group that lies mostly on an artery is called arterial, but keeps its score: a duct can look the same.
    """
    on_artery = np.zeros(len(scores), bool)
    for members in arteries:
        on_artery[members] = True
    best = np.argsort(-scores, kind="stable")[: max(inputs.grouped_count, np.sum(scores >= inputs.member_score))]
    groups = []
    for members in (best[chosen] for chosen in group_by_density(points_mm[best], scores[best] ** 2, inputs.grouping)):
        score = cluster_score(points_mm[members], scores[members])
        groups.append(ScoredGroup(members, score, "arterial" if on_artery[members].mean() > 0.5 else None))
    return groups


def cluster_score(points_mm: np.ndarray, scores: np.ndarray) -> float:
    """From 0 to 1, by the weight of a cluster's members where they lie thickest."""
    gaps_mm = pairwise_mm(points_mm, points_mm)
    shares = scores**2 / np.sqrt((gaps_mm < _SAME_MM).sum(axis=1))
    near = shares * np.exp(-0.5 * (gaps_mm / _SPREAD_MM) ** 2)
    weight = float((near.sum(axis=1) - _STRONGEST_DISCOUNT * near.max(axis=1)).max())
    return weight / (1 + weight)


def groups_at_falling_levels(
    points_mm: np.ndarray,
    scores: np.ndarray,
    first_level: float,
    groups_of: Callable[[np.ndarray], Iterator[ScoredGroup]],
) -> list[ScoredGroup]:
    """The groups of candidates from `first_level` up; then, for a whole FROC curve, weaker ones away from those."""
    falling = np.sort(scores[np.isfinite(scores)])[::-1]
    further = falling[np.minimum(_FURTHER_RANKS, len(falling) - 1)] if len(falling) else falling
    free = np.ones(len(scores), bool)
    groups: list[ScoredGroup] = []
    for level in (first_level, *further[further < first_level]):
        for found in groups_of(np.flatnonzero(free & (scores >= level))):
            groups.append(found)
            free &= pairwise_mm(points_mm, points_mm[found.members]).min(axis=1) > NEIGHBOURHOOD_MM
        if len(groups) >= _LISTED_CLUSTERS:
            break
    return groups


def pairwise_mm(points_mm: np.ndarray, others_mm: np.ndarray) -> np.ndarray:
    """The distance from each point to each of the others."""
    return np.linalg.norm(points_mm[:, None] - others_mm, axis=2)
