"""Each image's marks, set against its truth, and pooled into the samples that figures are made from."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from calcspot.datasets import LabelledImage, spacing_of
from calcspot.datasets.tables import plain_value
from calcspot.evaluation import matching
from calcspot.evaluation.intervals import MISSED, Sample
from calcspot.evaluation.labels import NEGATIVE, label_points, true_boxes, true_diameters, true_points
from calcspot.findings import Findings

MICROCALCIFICATION_MM = 1.0

Pair = tuple[LabelledImage, Findings | None]
"""An image, and its findings in stored pixels; None if it was not analysed."""

Observations = dict[str, ArrayLike]


class Tally:
    """Named samples, pooled over images.

    False marks are counted on `normal` images. Where there is none, they are counted away from the marks of fully
    marked images. An image that was not analysed misses all its findings, and never counts as free of false marks.
    """

    def __init__(self, pairs: Iterable[Pair] = ()) -> None:
        self._records: dict[str, list[tuple[str, np.ndarray]]] = defaultdict(list)
        for labelled, findings in pairs:
            self.add(labelled, findings)

    def add(self, labelled: LabelledImage, findings: Findings | None) -> None:
        # Without findings, nothing is measured in millimetres and the file need not be readable.
        spacing_mm = 1.0 if findings is None else spacing_of(labelled)
        self.count(labelled, analysed=findings is not None)
        observations = _calcifications(labelled, findings, spacing_mm) | _clusters(labelled, findings, spacing_mm)
        for name, values in observations.items():
            self._records[name].append((labelled.patient, np.asarray(values, float)))

    def count(self, labelled: LabelledImage, *, analysed: bool) -> None:
        """Note an image without scoring it."""
        self._records["images"].append((labelled.patient, np.array([analysed], float)))

    def __getitem__(self, name: str) -> Sample:
        records = self._records[name]
        patients = [patient for patient, values in records for _ in range(len(values))]
        return Sample(np.concatenate([np.empty(0), *(values for _, values in records)]), patients)

    def without(self, patients: Collection[str]) -> "Tally":
        rest = Tally()
        for name, records in self._records.items():
            rest._records[name] = [record for record in records if record[0] not in patients]
        return rest

    @property
    def ground(self) -> str:
        """The kind of image that false marks are counted on: "normal" or "marked"."""
        return "normal" if self._records["normal cluster images"] else "marked"

    def false_marks(self, kind: str) -> tuple[Sample, Sample]:
        """The scores of a kind's false marks, and the number marked on each image that they were counted on."""
        return self[f"{self.ground} {kind} false"], self[f"{self.ground} {kind} images"]


def marked_from(findings: Findings, threshold: float) -> Findings:
    """The findings, with the clusters of no benign type marked from `threshold` up."""
    clusters = [
        replace(cluster, marked=cluster.type is None and cluster.score >= threshold)
        for cluster in findings.all_clusters
    ]
    return replace(findings, all_clusters=tuple(clusters))


def _calcifications(labelled: LabelledImage, findings: Findings | None, spacing_mm: float) -> Observations:
    if labelled.marking not in ("normal", "complete"):
        return {}
    specks = sorted(findings.all_calcifications if findings else (), key=lambda speck: -speck.score)
    points = np.array([(speck.x, speck.y) for speck in specks])
    scores, marked = np.array([speck.score for speck in specks]), np.array([speck.marked for speck in specks], bool)
    observations: Observations = {}
    if labelled.calcifications:
        truth, marks = true_points(labelled, spacing_mm), matching.in_mm(points, 2, spacing_mm)
        small = true_diameters(labelled) <= MICROCALCIFICATION_MM
        observations["calc found"] = _scores_of(matching.claim_points(truth, marks), scores)[small]
        observations["calc marked"] = (matching.claim_points(truth, marks[marked]) != matching.NO_MARK)[small]
    if findings is not None:
        observations |= _false(labelled, "calc", scores, marked, label_points(labelled, points, spacing_mm) == NEGATIVE)
    return observations


def _clusters(labelled: LabelledImage, findings: Findings | None, spacing_mm: float) -> Observations:
    clusters = sorted(findings.all_clusters if findings else (), key=lambda cluster: -cluster.score)
    scores = np.array([cluster.score for cluster in clusters])
    marked = np.array([cluster.marked for cluster in clusters], bool)
    truth, marks = (
        true_boxes(labelled, spacing_mm),
        matching.in_mm([cluster.box for cluster in clusters], 4, spacing_mm),
    )
    located, covered = matching.location_hits(truth, marks), matching.kallergi_hits(truth, marks)
    stray, wide = (hits.sum(axis=1) == 0 for hits in (located, covered))
    best, birads = [scores.max(initial=MISSED)], plain_value(labelled.columns.get("birads", ""))
    observations: Observations = {}
    if labelled.clusters:
        observations |= {
            "cluster found": _scores_of(matching.claim_boxes(truth, marks, located), scores),
            "kallergi found": _scores_of(matching.claim_boxes(truth, marks, covered), scores),
            "cluster marked": matching.claim_boxes(truth, marks[marked], located[marked]) != matching.NO_MARK,
            "recalled": best,
        }
    if findings is None:
        return observations
    if labelled.clusters:
        observations["stray marks"] = [np.sum(stray & marked)]
    elif birads in ("1", "2") or (not birads and labelled.marking == "normal"):
        observations["cleared"] = best
    if birads == "2" and labelled.marking != "normal":
        observations["benign marks"] = [marked.sum()]
    if labelled.marking != "partial":
        markable = np.array([cluster.type is None for cluster in clusters], bool)
        observations |= _false(labelled, "cluster", scores, marked, stray)
        observations |= _false(labelled, "markable", scores, marked, stray & markable)
        observations |= _false(labelled, "kallergi", scores, marked, wide)
        if labelled.clusters:  # under Kallergi's rule a near miss is a false mark too
            observations |= _false(labelled, "kallergi", scores, marked, wide, ground="normal")
    return observations


def _false(
    labelled: LabelledImage, kind: str, scores: np.ndarray, marked: np.ndarray, false: np.ndarray, ground: str = ""
) -> Observations:
    ground = ground or ("normal" if labelled.marking == "normal" else "marked")
    return {f"{ground} {kind} false": scores[false], f"{ground} {kind} images": [np.sum(false & marked)]}


def _scores_of(claims: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.append(scores, MISSED)[claims]  # NO_MARK is the last index
