"""An image's scored candidates as `Findings`, in working pixels."""

from collections.abc import Sequence

import numpy as np

from calcspot.findings import Calcification, Findings
from calcspot.methods.assembly import ScoredGroup, build_findings
from calcspot.methods.outlines import ray_outlines
from calcspot.methods.texture.arteries import find_arteries, length_mm
from calcspot.methods.texture.clustering import Grouping, voted_groups, weighted_groups
from calcspot.methods.texture.extraction import MeasuredCandidates
from calcspot.methods.texture.settings import TextureInputs


def published_findings(
    candidates: MeasuredCandidates, scores: np.ndarray, passing_score: float, inputs: TextureInputs
) -> Findings:
    """Candidates that pass the model's vote are marked and grouped, unless they are isolated."""
    scores_unless_isolated = np.where(candidates.isolated, -np.inf, scores)
    groups = voted_groups(candidates.points * inputs.spacing_mm, scores_unless_isolated, passing_score)
    listed = _calcifications(candidates, scores, groups, scores_unless_isolated >= passing_score)
    return build_findings(listed, groups, passing_score, inputs.spacing_mm)


def refined_findings(
    candidates: MeasuredCandidates,
    scores: np.ndarray,
    threshold: float,
    inputs: TextureInputs,
    grouping: Grouping = weighted_groups,
) -> Findings:
    """Only the members of marked clusters are marked."""
    points_mm = candidates.points * inputs.spacing_mm
    arteries = find_arteries(points_mm, scores >= inputs.member_score, candidates.heights)
    groups = grouping(points_mm, scores, arteries, inputs)
    listed = _calcifications(candidates, scores, groups, np.zeros(len(scores), bool), arteries)
    artery_length_mm = round(sum((length_mm(points_mm[members]) for members in arteries), 0.0), 1)
    return build_findings(listed, groups, threshold, inputs.spacing_mm, artery_length_mm=artery_length_mm)


def _calcifications(
    candidates: MeasuredCandidates,
    scores: np.ndarray,
    groups: Sequence[ScoredGroup],
    marked: np.ndarray,
    arteries: Sequence[np.ndarray] = (),
) -> list[Calcification]:
    """Every candidate. Those that some threshold can mark, and those of arteries, have an outline."""
    arterial = {index for members in arteries for index in members.tolist()}
    members = {index for group in groups for index in group.members.tolist()}
    outlined = sorted(arterial | members | set(np.flatnonzero(marked).tolist()))
    outlines = dict(zip(outlined, ray_outlines(candidates.points[outlined], candidates.radii[outlined]), strict=True))
    diameters_mm, contrasts = candidates.diameters_mm.round(2), candidates.contrasts.astype(float).round(1)
    rows = zip(
        *(column.tolist() for column in (candidates.points, scores, marked, diameters_mm, contrasts)), strict=True
    )
    return [
        Calcification(
            x, y, score, mark, diameter_mm, contrast, outlines.get(index), "arterial" if index in arterial else None
        )
        for index, ((x, y), score, mark, diameter_mm, contrast) in enumerate(rows)
    ]
