"""From the cluster stage's verdict on each candidate to typed, scored clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from calcspot.findings import BenignType, Calcification, Findings
from calcspot.imaging.clusters import ARTERY_SCORE, make_cluster
from calcspot.imaging.grouping import group
from calcspot.methods.network.normalise import COARSE_SPACING_MM, SPACING_MM
from calcspot.methods.network.runtime import sigmoid
from calcspot.storage.model_file import Description

COARSE_MM = 1.2
_LISTED_CLUSTERS, _LISTED_CALCIFICATIONS = 10, 150
_LISTED_LOGIT = -6.0
_LINK_MM = 5.0
_COUNT_WEIGHT = 1.0  # more calcifications deserve more attention
_FRINGE_MM = 8.0
_LEVELS = (0.0, -1.5, -3.0, -5.0, -8.0, -np.inf)


@dataclass(frozen=True)
class Verdicts:
    """One row a candidate. `logits` are for being a calcification, part of an artery and a cluster's member."""

    centres: np.ndarray
    logits: np.ndarray
    sizes: np.ndarray  # diameter in mm, contrast, elongation
    stored_spacing_mm: float
    outlines: Sequence[np.ndarray] | None = None


@dataclass(frozen=True)
class Thresholds:
    """The operating point. On coarse pixels a cluster's logit gains `coarse_lift`, so one threshold serves both."""

    cluster: float
    calcification: float = 0.5
    coarse_lift: float = 0.0

    @classmethod
    def of(cls, description: Description) -> Self:
        settings = description.settings
        return cls(description.threshold, float(settings["calcification_threshold"]), float(settings["coarse_lift"]))

    def settings(self) -> dict[str, float]:
        return {"calcification_threshold": self.calcification, "coarse_lift": self.coarse_lift}


class _Group(NamedTuple):
    members: np.ndarray
    score: float
    kind: BenignType | None


def as_score(logits: np.ndarray | float) -> np.ndarray:
    """A ranking from 0 to 1. The gentle slope keeps the surest findings apart."""
    return sigmoid(np.asarray(logits, float) / 2)


def as_logit(score: float) -> float:
    return 2 * float(np.log(score / (1 - score)))


def assemble(verdicts: Verdicts, thresholds: Thresholds) -> Findings:
    """Findings in working pixels."""
    arterial = _arterial(verdicts)
    in_arteries = np.flatnonzero(arterial)
    groups = _groups(verdicts, ~arterial, thresholds) + [
        _Group(in_arteries[chosen], ARTERY_SCORE, "arterial")
        for chosen in group(verdicts.centres[arterial] * SPACING_MM, min_count=4, radius_mm=_LINK_MM)
    ]
    scores = as_score(verdicts.logits[:, 0])
    marked = scores >= thresholds.calcification
    listed = arterial | (verdicts.logits[:, 0] > _LISTED_LOGIT)
    listed[np.argsort(-scores, kind="stable")[:_LISTED_CALCIFICATIONS]] = True
    kinds: list[BenignType | None] = ["arterial" if flag else None for flag in arterial]
    for index in np.flatnonzero(marked & (verdicts.sizes[:, 0] > COARSE_MM)).tolist():
        kinds[index] = "coarse"
    for members, score, kind in groups:
        listed[members] = True
        if score >= thresholds.cluster and kind is None:
            marked[members] = True
            for index in members:
                kinds[index] = None

    specks = {}
    for index in np.flatnonzero(listed).tolist():
        x, y = verdicts.centres[index].tolist()
        outline = verdicts.outlines[index].tolist() if verdicts.outlines and marked[index] else ()
        specks[index] = Calcification(
            x,
            y,
            score=round(float(scores[index]), 6),
            marked=bool(marked[index]) and kinds[index] is None,
            diameter_mm=round(float(verdicts.sizes[index, 0]), 2),
            contrast=round(float(verdicts.sizes[index, 1]), 1),
            outline=tuple(map(tuple, outline)) or None,
            type=kinds[index],
        )
    clusters = [
        make_cluster([specks[index] for index in members], score, thresholds.cluster, SPACING_MM, kind)
        for members, score, kind in groups
    ]
    return Findings(tuple(specks.values()), tuple(clusters))


def _arterial(verdicts: Verdicts) -> np.ndarray:
    """Which candidates are put down to an artery. A doubt goes to the cluster, as that mistake costs less."""
    _, artery, member = verdicts.logits.T
    return (artery > 0) & (member < -1)


def _groups(verdicts: Verdicts, free: np.ndarray, thresholds: Thresholds) -> list[_Group]:
    """Groups of the `free` candidates, found level by level: a clear cluster is drawn round its sure members alone."""
    points_mm, free = verdicts.centres * SPACING_MM, free.copy()
    lift = thresholds.coarse_lift if verdicts.stored_spacing_mm >= COARSE_SPACING_MM else 0
    logits = verdicts.logits[:, 2]
    cluster_logits = np.full(len(logits), -np.inf)  # of the cluster that each candidate has joined
    found: list[tuple[np.ndarray, float]] = []
    for level in _LEVELS:
        pool = np.flatnonzero(free & (logits > level))
        for chosen in group(points_mm[pool], sigmoid(logits[pool]) + 1e-9, radius_mm=_LINK_MM, min_share=0.3):
            members = pool[chosen]
            free[members] = False
            count = sigmoid(verdicts.logits[members, 0]).sum()
            logit = float(np.sort(logits[members])[-3:].mean() + _COUNT_WEIGHT * np.log((1 + count) / 6))
            stronger_mm = points_mm[cluster_logits > logit + 1]
            if (np.hypot(*(stronger_mm - points_mm[members].mean(axis=0)).T) < _FRINGE_MM).any():
                continue  # only the weaker edge of a cluster already found
            cluster_logits[members] = logit
            found.append((members, logit))
        if len(found) >= _LISTED_CLUSTERS and as_score(level + lift) < thresholds.cluster:
            break
    found.sort(key=lambda each: -each[1])
    lift -= _diffuseness([logit for _, logit in found])
    groups = []
    for rank, (members, logit) in enumerate(found):
        if (score := float(as_score(logit + lift))) >= thresholds.cluster:
            groups.append(_Group(members, score, None))
        elif rank < _LISTED_CLUSTERS:
            groups.append(_Group(members, score, _benign_kind(verdicts, members)))
    return groups


def _diffuseness(logits: Sequence[float]) -> float:
    """What every group loses where groups are all over the breast, as with scattered specks or a dusty film.

    It goes by the fifth best, and is capped, so that widespread disease is still marked.
    """
    return min(0.6 * float(np.logaddexp(0, logits[4] + 6)), 2) if len(logits) > 4 else 0


def _benign_kind(verdicts: Verdicts, members: np.ndarray) -> BenignType | None:
    """The type of a group of plain calcifications that the cluster stage found no cause to mark."""
    plain = members[verdicts.logits[members, 0] > 0]
    if len(plain) < 3:
        return None
    return "coarse" if np.median(verdicts.sizes[plain, 0]) > COARSE_MM else "scattered"
