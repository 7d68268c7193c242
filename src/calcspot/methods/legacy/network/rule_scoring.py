"""Groups and their scores in a model that has no cluster network, as those of format 1 have none.

Their thresholds were set on these rules, so the rules are part of those models and must not change.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calcspot.findings import BenignType
from calcspot.grouping.linkage import group
from calcspot.methods.assembly import ScoredGroup
from calcspot.methods.network.arteries import artery_groups, looks_arterial
from calcspot.methods.network.calcifications import CandidateScores
from calcspot.methods.network.listing import COARSE_FROM_MM
from calcspot.methods.network.runtime import as_score, sigmoid

_MEMBER_LEVELS = (0.0, -1.5, -3.0, -5.0, -8.0, -np.inf)  # a clear cluster is drawn round its sure members alone
_LINK_MM = 5.0
_DENSITY_SHARE = 0.3
_LISTED = 10
_ARTERY_SCORE = 0.001  # an artery is listed, but ranked last
_SUREST_MEMBERS = 3
_USUAL_COUNT = 5  # a group gains from more calcifications than this, and loses from fewer
_FRINGE_MM, _FRINGE_LOGIT = 8.0, 1.0  # a group so near one so much stronger is only its edge
# Where groups are all over the breast, each loses by the logit of the fifth best.
_DIFFUSE_RANK, _DIFFUSE_FROM_LOGIT, _DIFFUSE_SLOPE, _DIFFUSE_MOST = 4, -6, 0.6, 2


@dataclass(frozen=True)
class _Proposal:
    members: np.ndarray
    logit: float


def score_by_rule(candidates: CandidateScores, spacing_mm: float, threshold: float, offset: float) -> list[ScoredGroup]:
    """The groups to list. `offset` is added to each one's logit."""
    arterial = looks_arterial(candidates)
    proposals = _propose(candidates, ~arterial, spacing_mm, threshold, offset)
    offset -= _diffuseness(proposals)
    groups = []
    for rank, proposal in enumerate(proposals):
        if (score := float(as_score(proposal.logit + offset))) >= threshold:
            groups.append(ScoredGroup(proposal.members, score))
        elif rank < _LISTED:
            groups.append(ScoredGroup(proposal.members, score, _benign_type(candidates, proposal.members)))
    arteries = artery_groups(candidates.shapes.centres * spacing_mm, arterial)
    return groups + [ScoredGroup(members, _ARTERY_SCORE, "arterial") for members in arteries]


def _propose(
    candidates: CandidateScores, free: np.ndarray, spacing_mm: float, threshold: float, offset: float
) -> list[_Proposal]:
    """Groups of the `free` candidates, best first."""
    points_mm, logits = candidates.shapes.centres * spacing_mm, candidates.member
    cluster_logits = np.full(len(logits), -np.inf)  # of the cluster that each candidate has joined
    found = []
    for level in _MEMBER_LEVELS:
        pool = np.flatnonzero(free & (logits > level))
        for chosen in group(
            points_mm[pool], sigmoid(logits[pool]) + 1e-9, radius_mm=_LINK_MM, min_share=_DENSITY_SHARE
        ):
            members = pool[chosen]
            free[members] = False
            count = sigmoid(candidates.calcification[members]).sum()
            logit = float(np.sort(logits[members])[-_SUREST_MEMBERS:].mean() + np.log((1 + count) / (1 + _USUAL_COUNT)))
            stronger_mm = points_mm[cluster_logits > logit + _FRINGE_LOGIT]
            if not (np.hypot(*(stronger_mm - points_mm[members].mean(axis=0)).T) < _FRINGE_MM).any():
                cluster_logits[members] = logit
                found.append(_Proposal(members, logit))
        if len(found) >= _LISTED and as_score(level + offset) < threshold:
            break
    return sorted(found, key=lambda proposal: -proposal.logit)


def _diffuseness(proposals: Sequence[_Proposal]) -> float:
    if len(proposals) <= _DIFFUSE_RANK:
        return 0
    excess = float(np.logaddexp(0, proposals[_DIFFUSE_RANK].logit - _DIFFUSE_FROM_LOGIT))
    return min(_DIFFUSE_SLOPE * excess, _DIFFUSE_MOST)


def _benign_type(candidates: CandidateScores, members: np.ndarray) -> BenignType | None:
    """The type of a group of plain calcifications that scores under the threshold."""
    plain = members[candidates.calcification[members] > 0]
    if len(plain) < _SUREST_MEMBERS:
        return None
    return "coarse" if np.median(candidates.shapes.diameter_mm[plain]) > COARSE_FROM_MM else "scattered"
