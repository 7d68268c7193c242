"""Scored candidates into clusters of at least three within a square centimetre (section 2.7)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from calcspot.findings import Calcification, Findings
from calcspot.imaging.clusters import ARTERY_SCORE, make_cluster
from calcspot.imaging.grouping import NEIGHBOURHOOD_MM, group
from calcspot.methods.texture import rules
from calcspot.methods.texture.arteries import find_arteries
from calcspot.methods.texture.examination import Specks
from calcspot.methods.texture.filters import SPACING_MM

MEMBER_SCORE = 0.28  # a decision value of about -0.5: in company, a doubtful speck is worth counting
_LISTED_CLUSTERS = 8
_FURTHER_RANKS = (30, 50, 80, 130, 200, 320)
_LINK_MM = 5.0
_SPREAD_MM = 4.0
_SMALLEST_CLUSTER_MM = 1.2
_SAME_MM = 0.7
_ARTERY_PEAK_HEIGHT = 3.5  # the SVMs reject much of an artery, so clear peaks count whatever their score

_Group = tuple[np.ndarray, float]  # the members' indices, and their cluster's score


def voted_findings(specks: Specks, scores: np.ndarray, threshold: float) -> Findings:
    """As published: candidates that pass the vote are marked and grouped, unless they are isolated.

    A cluster has the score of its third best member, so it stands as long as three pass a stricter vote.
    """
    points_mm = specks.points * SPACING_MM
    in_company = np.where(specks.isolated, -np.inf, scores)

    def groups_of(pool: np.ndarray) -> Iterator[_Group]:
        for chosen in group(points_mm[pool]):
            members = pool[chosen]
            ceiling = 1 if scores[members].min() >= threshold else threshold - 1e-4
            yield members, min(np.sort(scores[members])[-rules.MIN_GROUP], ceiling)

    groups = _by_falling_levels(points_mm, in_company, threshold, groups_of)
    return _findings(specks, scores, in_company >= threshold, groups, threshold)


def weighed_findings(specks: Specks, scores: np.ndarray, threshold: float) -> Findings:
    """Refined: a cluster scores by the weight of its members where they lie thickest. Only members are marked."""
    points_mm, weights = specks.points * SPACING_MM, scores**2

    def groups_of(pool: np.ndarray) -> Iterator[_Group]:
        for chosen in group(points_mm[pool], weights[pool], radius_mm=_LINK_MM, min_share=0.3):
            members = pool[chosen]
            gaps_mm = _gaps(points_mm[members], points_mm[members])
            if gaps_mm.max() < _SMALLEST_CLUSTER_MM:  # the peaks of one large calcification
                continue
            shares = weights[members] / np.sqrt((gaps_mm < _SAME_MM).sum(axis=1))  # one speck may have two peaks
            near = shares * np.exp(-0.5 * (gaps_mm / _SPREAD_MM) ** 2)
            # The strongest member counts for little: one clear speck among noise is no cluster.
            weight = (near.sum(axis=1) - 0.7 * near.max(axis=1)).max()
            yield members, weight / (1 + weight)

    clear = np.flatnonzero((scores >= MEMBER_SCORE) | (specks.heights > _ARTERY_PEAK_HEIGHT))
    arteries = [clear[chosen] for chosen in find_arteries(points_mm[clear])]
    # A track of rejected peaks is a fold or a film's edge.
    arteries = [members for members in arteries if (scores[members] >= MEMBER_SCORE).sum() >= rules.MIN_GROUP]
    outside_arteries = scores.copy()
    for members in arteries:
        outside_arteries[members] = -np.inf
    groups = _by_falling_levels(points_mm, outside_arteries, MEMBER_SCORE, groups_of)
    marked = np.zeros(len(scores), bool)
    for members, score in groups:
        marked[members] = score >= threshold
    return _findings(specks, scores, marked, groups, threshold, arteries)


def _by_falling_levels(
    points_mm: np.ndarray, scores: np.ndarray, first_level: float, groups_of: Callable[[np.ndarray], Iterator[_Group]]
) -> list[_Group]:
    """The groups of candidates from `first_level` up; then, for a whole FROC curve, weaker ones away from those."""
    falling = np.sort(scores[np.isfinite(scores)])[::-1]
    further = falling[np.minimum(_FURTHER_RANKS, len(falling) - 1)] if len(falling) else falling
    free = np.ones(len(scores), bool)
    groups: list[_Group] = []
    for level in (first_level, *further[further < first_level]):
        for members, score in groups_of(np.flatnonzero(free & (scores >= level))):
            groups.append((members, float(score)))
            free &= _gaps(points_mm, points_mm[members]).min(axis=1) > NEIGHBOURHOOD_MM
        if len(groups) >= _LISTED_CLUSTERS:
            break
    return groups


def _gaps(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points[:, None] - others, axis=2)


def _findings(
    specks: Specks,
    scores: np.ndarray,
    marked: np.ndarray,
    groups: list[_Group],
    threshold: float,
    arteries: Sequence[np.ndarray] = (),
) -> Findings:
    columns = *specks.points.T, scores, marked, specks.diameters_mm.round(2), specks.contrasts.astype(float).round(1)
    listed = [Calcification(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]
    for members in arteries:
        for index in members:
            listed[index] = replace(listed[index], type="arterial")
    clusters = [
        make_cluster([listed[index] for index in members], score, threshold, SPACING_MM) for members, score in groups
    ]
    clusters += [
        make_cluster([listed[index] for index in members], ARTERY_SCORE, threshold, SPACING_MM, "arterial")
        for members in arteries
    ]
    return Findings(tuple(listed), tuple(clusters))
