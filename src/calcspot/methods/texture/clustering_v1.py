"""The refined variant's clusters in a model of input version 1, whose threshold was measured on just these."""

from collections.abc import Iterator, Sequence

import numpy as np

from calcspot.grouping.linkage import group
from calcspot.methods.assembly import ScoredGroup
from calcspot.methods.texture.clustering import cluster_score, groups_at_falling_levels, pairwise_mm

_LINK_MM = 5.0
_MIN_DENSITY_SHARE = 0.3
_SMALLEST_CLUSTER_MM = 1.2  # closer peaks are those of one large calcification
_ARTERY_SCORE = 0.001  # an artery is listed, but ranked last


def version_1_groups(
    points_mm: np.ndarray, scores: np.ndarray, arteries: Sequence[np.ndarray], member_score: float
) -> list[ScoredGroup]:
    def groups_of(pool: np.ndarray) -> Iterator[ScoredGroup]:
        for chosen in group(points_mm[pool], scores[pool] ** 2, radius_mm=_LINK_MM, min_share=_MIN_DENSITY_SHARE):
            members = pool[chosen]
            if pairwise_mm(points_mm[members], points_mm[members]).max() >= _SMALLEST_CLUSTER_MM:
                yield ScoredGroup(members, cluster_score(points_mm[members], scores[members]))

    outside_arteries = scores.copy()
    for members in arteries:
        outside_arteries[members] = -np.inf
    groups = groups_at_falling_levels(points_mm, outside_arteries, member_score, groups_of)
    return groups + [ScoredGroup(members, _ARTERY_SCORE, "arterial") for members in arteries]
