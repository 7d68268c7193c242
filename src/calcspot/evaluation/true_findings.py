"""Each true finding with the score that a detector gave it, so that its misses can be listed."""

from dataclasses import dataclass
from itertools import compress
from typing import Literal

from calcspot.evaluation.intervals import MISSED
from calcspot.evaluation.labels import true_diameters
from calcspot.evaluation.match_table import MICROCALCIFICATION_MM, ImageMatches, MatchTable
from calcspot.findings import Box


@dataclass(frozen=True, slots=True)
class TrueFinding:
    """A finding that should be marked, and what a detector made of it.

    Attributes:
        kind: What it is. A crop, a study and a breast count as a whole.
        name: Its image; or for a study or a breast, its id in the table of outcomes.
        number: Its place among the findings of its kind in that image, from 1.
        patient: Her id.
        box: (x0, y0, x1, y1) in stored pixels. A calcification's has no size.
        pathology: Where it is known.
        score: That of the finding that found it; None if none did.
        marked: Whether it has a mark.
        analysed: Whether its image was analysed.
    """

    kind: Literal["cluster", "crop", "calcification", "study", "breast"]
    name: str
    number: int
    patient: str
    box: Box | None
    pathology: str | None
    score: float | None
    marked: bool
    analysed: bool


def true_findings(table: MatchTable) -> list[TrueFinding]:
    """Those that the figures count: clusters and crops first, then calcifications."""
    return [finding for of_kind in (_clusters, _calcifications) for image in table for finding in of_kind(image)]


def score_or_none(score: float) -> float | None:
    return None if score == MISSED else score


def _clusters(image: ImageMatches) -> list[TrueFinding]:
    labelled = image.labelled
    if not labelled.has_cluster:
        return []
    name, patient = labelled.name, labelled.patient
    if labelled.crop:
        score = score_or_none(image.best_score)
        return [TrueFinding("crop", name, 1, patient, None, labelled.pathology, score, image.marks > 0, image.analysed)]
    matches = image.rules["location"]
    # An image's pathology is that of its worst cluster, so it says nothing of each of several.
    shared = labelled.pathology if len(labelled.clusters) == 1 else None
    outcomes = zip(labelled.clusters_to_mark, matches.true_scores.tolist(), matches.true_marked.tolist(), strict=True)
    return [
        TrueFinding(
            "cluster",
            name,
            number,
            patient,
            one.box,
            one.pathology or shared,
            score_or_none(score),
            marked,
            image.analysed,
        )
        for number, (one, score, marked) in enumerate(outcomes, 1)
    ]


def _calcifications(image: ImageMatches) -> list[TrueFinding]:
    labelled, matches = image.labelled, image.rules.get("calcification")
    if matches is None or not labelled.calcifications:
        return []
    name, patient = labelled.name, labelled.patient
    small = compress(enumerate(labelled.calcifications, 1), true_diameters(labelled) <= MICROCALCIFICATION_MM)
    outcomes = zip(small, matches.true_scores.tolist(), matches.true_marked.tolist(), strict=True)
    return [
        TrueFinding(
            "calcification",
            name,
            number,
            patient,
            (one.x, one.y) * 2,
            None,
            score_or_none(score),
            marked,
            image.analysed,
        )
        for (number, one), score, marked in outcomes
    ]
