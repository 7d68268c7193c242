"""Texture models of release 0.1.0. The refined variant's threshold was measured on clusters that were grouped so."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from calcspot.grouping.density_peaks import GroupingRule
from calcspot.grouping.linkage import group
from calcspot.methods.assembly import ScoredGroup
from calcspot.methods.settings import read_inputs
from calcspot.methods.texture.clustering import cluster_score, groups_at_falling_levels, pairwise_mm
from calcspot.methods.texture.detector import TextureDetector
from calcspot.methods.texture.settings import TextureInputs, TextureOptions
from calcspot.storage.model_file import Model

_LINK_MM = 5.0
_MIN_DENSITY_SHARE = 0.3
_SMALLEST_CLUSTER_MM = 1.2  # closer peaks are those of one large calcification
_LAST_SCORE = 0.001  # an artery is listed, but ranked last


def load(model: Model) -> TextureDetector:
    options = TextureOptions.model_validate(model.description.settings)
    format_1 = TextureInputs(
        version=1,
        variant=options.variant,
        spacing_mm=0.1,
        levels=options.levels,
        range_in_deviations=16,
        patch_side=16,
        top_hat_radius=7,
        max_area=100,
        spot_sigma=1.15,
        noise_sigma=14,
        min_peak_height=2.0,
        peak_count=600,
        noise_peak_height=2.8,
        noise_peak_count=150,
        member_score=0.28,
        grouped_count=0,
        grouping=GroupingRule(),  # not used
    )
    detector = TextureDetector.from_model(model, read_inputs(model.description, format_1=format_1))
    return replace(detector, grouping=_linked_groups)


def _linked_groups(
    points_mm: np.ndarray, scores: np.ndarray, arteries: Sequence[np.ndarray], inputs: TextureInputs
) -> list[ScoredGroup]:
    def groups_of(pool: np.ndarray) -> Iterator[ScoredGroup]:
        for chosen in group(points_mm[pool], scores[pool] ** 2, radius_mm=_LINK_MM, min_share=_MIN_DENSITY_SHARE):
            members = pool[chosen]
            if pairwise_mm(points_mm[members], points_mm[members]).max() >= _SMALLEST_CLUSTER_MM:
                yield ScoredGroup(members, cluster_score(points_mm[members], scores[members]))

    outside_arteries = scores.copy()
    for members in arteries:
        outside_arteries[members] = -np.inf
    groups = groups_at_falling_levels(points_mm, outside_arteries, inputs.member_score, groups_of)
    return groups + [ScoredGroup(members, _LAST_SCORE, "arterial") for members in arteries]
