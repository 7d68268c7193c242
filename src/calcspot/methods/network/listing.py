"""From scored candidates and scored groups to `Findings`: which calcifications are listed, and as what."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from calcspot.findings import BenignType, Calcification, Findings
from calcspot.methods.assembly import ScoredGroup, build_findings
from calcspot.methods.network.arteries import Arteries
from calcspot.methods.network.calcifications import CandidateScores
from calcspot.methods.network.normalise import Normalised
from calcspot.methods.network.runtime import as_score

COARSE_FROM_MM = 1.2  # a body this wide is no microcalcification, even after blur

# Enough are listed for a curve out to 50 false positives per image.
_LISTED_COUNT, _LISTED_LOGIT = 150, -6.0
_DOT_RADIUS = 3  # in working pixels


def list_findings(
    candidates: CandidateScores,
    outlines: Sequence[np.ndarray] | None,
    groups: Sequence[ScoredGroup],
    arteries: Arteries,
    *,
    spacing_mm: float,
    threshold: float,
    calcification_threshold: float,
) -> Findings:
    """Findings in working pixels. The members of `groups` are indices into `candidates`."""
    shapes, scores = candidates.shapes, as_score(candidates.calcification)
    arterial, plain = arteries.members, scores >= calcification_threshold
    coarse = plain & (shapes.diameter_mm > COARSE_FROM_MM)
    grouped = np.zeros(len(scores), bool)
    for group in groups:
        grouped[group.members] = True
        if group.score >= threshold:
            coarse[group.members] = False
    listed = grouped | arterial | (candidates.calcification > _LISTED_LOGIT)
    listed[np.argsort(-scores, kind="stable")[:_LISTED_COUNT]] = True

    def calcification(index: int) -> Calcification:
        kind: BenignType | None = "coarse" if coarse[index] else "arterial" if arterial[index] else None
        outline = outlines[index].tolist() if outlines and (plain[index] or grouped[index]) else ()
        x, y = shapes.centres[index].tolist()
        return Calcification(
            x,
            y,
            score=round(float(scores[index]), 6),
            marked=bool(plain[index]) and kind is None,
            diameter_mm=round(float(shapes.diameter_mm[index]), 2),
            contrast=round(float(shapes.contrast[index]), 1),
            outline=tuple(map(tuple, outline)) or None,
            type=kind,
        )

    places = np.cumsum(listed) - 1
    return build_findings(
        [calcification(index) for index in np.flatnonzero(listed).tolist()],
        [replace(group, members=places[group.members]) for group in groups],
        threshold,
        spacing_mm,
        artery_length_mm=arteries.length_mm,
    )


def score_images(
    image: Normalised, candidates: CandidateScores, groups: Sequence[ScoredGroup]
) -> dict[str, np.ndarray]:
    """The signal, and each kind of score as dots on the working image."""
    cluster_scores = np.zeros_like(candidates.member)
    for group in groups:
        cluster_scores[group.members] = group.score

    def dots(scores: np.ndarray) -> np.ndarray:
        canvas = np.zeros_like(image.signal)
        for index in np.argsort(scores):
            centre = np.rint(candidates.shapes.centres[index]).astype(int).tolist()
            cv2.circle(canvas, centre, _DOT_RADIUS, (float(scores[index]),), cv2.FILLED)
        return canvas

    return {
        "detail over noise": image.signal,
        "calcification score": dots(as_score(candidates.calcification)),
        "artery score": dots(as_score(candidates.artery)),
        "cluster score": dots(cluster_scores),
    }
