"""Each image's findings, matched with its truth, and pooled into the samples that figures are made from."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from calcspot.datasets import LabelledImage, spacing_of
from calcspot.evaluation import matching
from calcspot.evaluation.intervals import MISSED, Sample
from calcspot.evaluation.labels import NEGATIVE, label_points, true_diameters, true_points
from calcspot.findings import Cluster, Findings

MICROCALCIFICATION_MM = 1.0

Pair = tuple[LabelledImage, Findings | None]
"""An image, and its findings in stored pixels; None if it was not analysed."""

Rule = Literal["location", "kallergi", "calcification"]
"""How findings are matched with the truth: clusters by either of two rules, and single calcifications."""


@dataclass(frozen=True, slots=True)
class RuleMatches:
    """One image's matches under one rule.

    Attributes:
        true_scores: The score at which each true finding is found, or MISSED.
        true_marked: Whether each true finding is marked.
        other_scores: The scores of the findings that lie on no true one.
        others_marked: How many of those are marked.
    """

    true_scores: np.ndarray
    true_marked: np.ndarray
    other_scores: np.ndarray
    others_marked: int


@dataclass(frozen=True, slots=True)
class ImageMatches:
    """All that evaluation keeps of one image's findings.

    Attributes:
        labelled: The truth.
        analysed: Whether there are findings. If not, every true finding is missed.
        rules: The matches under each rule that the truth allows. A crop has none.
        best_score: That of its best cluster, or MISSED.
        marks: The number of marked clusters.
        has_benign_type: Whether any cluster was given a benign type.
    """

    labelled: LabelledImage
    analysed: bool
    rules: dict[Rule, RuleMatches]
    best_score: float
    marks: int
    has_benign_type: bool


class MatchTable:
    """The matches of many images.

    False positives are counted on whole `normal` images. Where there is none, they are counted away from the marks
    of fully marked images. They are never counted on a crop, nor on an image that was not analysed.
    """

    def __init__(self, images: Iterable[ImageMatches] = ()) -> None:
        self.images = list(images)

    @classmethod
    def of(cls, pairs: Iterable[Pair]) -> Self:
        return cls(match_image(labelled, findings) for labelled, findings in pairs)

    def __len__(self) -> int:
        return len(self.images)

    def __iter__(self) -> Iterator[ImageMatches]:
        return iter(self.images)

    def where(self, keep: Callable[[ImageMatches], object]) -> "MatchTable":
        return MatchTable(filter(keep, self.images))

    def each(self, value: Callable[[ImageMatches], float]) -> Sample:
        """One value an image."""
        return Sample(np.array([value(image) for image in self], float), [image.labelled.patient for image in self])

    def true_scores(self, rule: Rule) -> Sample:
        """The score at which each true finding is found, or MISSED."""
        return self._pooled(rule, lambda matches: matches.true_scores)

    def true_marked(self, rule: Rule) -> Sample:
        return self._pooled(rule, lambda matches: matches.true_marked)

    def false_positives(self, rule: Rule) -> tuple[Sample, Sample]:
        """The false positives' scores, and the number that are marked on each image where they were counted."""
        counted = self.where(lambda image: image.analysed and rule in image.rules)
        if not self.normal_images():
            counted = counted.where(lambda image: image.labelled.marking != "partial")
        elif rule == "kallergi":  # a near miss is a false positive too
            counted = counted.where(lambda image: _is_normal(image) or _is_fully_boxed(image.labelled))
        else:
            counted = counted.where(_is_normal)
        scores = counted._pooled(rule, lambda matches: matches.other_scores)
        return scores, counted.each(lambda image: image.rules[rule].others_marked)

    def normal_images(self) -> "MatchTable":
        """The whole `normal` images that were analysed."""
        return self.where(_is_normal)

    def _pooled(self, rule: Rule, values_of: Callable[[RuleMatches], ArrayLike]) -> Sample:
        values, patients = [np.empty(0)], []
        for image in self:
            if rule in image.rules and len(own := np.asarray(values_of(image.rules[rule]))):
                values.append(own)
                patients += [image.labelled.patient] * len(own)
        return Sample(np.concatenate(values), patients)


def match_image(labelled: LabelledImage, findings: Findings | None) -> ImageMatches:
    """Match one image's findings, in stored pixels, with its truth."""
    clusters = sorted(findings.all_clusters if findings else (), key=lambda cluster: -cluster.score)
    rules: dict[Rule, RuleMatches] = {}
    if not labelled.crop:
        # Without findings, nothing is measured in millimetres and the file need not be readable.
        spacing_mm = 1.0 if findings is None else spacing_of(labelled)
        rules = _match_clusters(labelled, clusters, spacing_mm)
        if labelled.marking in ("normal", "complete"):
            rules["calcification"] = _match_calcifications(labelled, findings or Findings(), spacing_mm)
    return ImageMatches(
        labelled,
        analysed=findings is not None,
        rules=rules,
        best_score=clusters[0].score if clusters else MISSED,
        marks=sum(cluster.marked for cluster in clusters),
        has_benign_type=any(cluster.type for cluster in clusters),
    )


def _is_normal(image: ImageMatches) -> bool:
    return image.analysed and image.labelled.marking == "normal" and not image.labelled.crop


def _is_fully_boxed(labelled: LabelledImage) -> bool:
    return labelled.has_cluster and labelled.marking != "partial"


def _match_clusters(labelled: LabelledImage, clusters: list[Cluster], spacing_mm: float) -> dict[Rule, RuleMatches]:
    scores = np.array([cluster.score for cluster in clusters])
    marked = np.array([cluster.marked for cluster in clusters], bool)
    if not labelled.has_cluster:
        return dict.fromkeys(("location", "kallergi"), _nothing_to_find(scores, marked))
    truth = matching.in_mm([cluster.box for cluster in labelled.clusters_to_mark], 4, spacing_mm)
    boxes = matching.in_mm([cluster.box for cluster in clusters], 4, spacing_mm)

    def match(hits: np.ndarray) -> RuleMatches:
        others = ~hits.any(axis=1)
        return RuleMatches(
            true_scores=_scores_of(matching.claim_boxes(truth, boxes, hits), scores),
            true_marked=matching.claim_boxes(truth, boxes[marked], hits[marked]) != matching.NO_MARK,
            other_scores=scores[others],
            others_marked=int(np.sum(others & marked)),
        )

    return {
        "location": match(matching.location_hits(truth, boxes)),
        "kallergi": match(matching.kallergi_hits(truth, boxes)),
    }


def _match_calcifications(labelled: LabelledImage, findings: Findings, spacing_mm: float) -> RuleMatches:
    specks = sorted(findings.all_calcifications, key=lambda speck: -speck.score)
    scores, marked = np.array([speck.score for speck in specks]), np.array([speck.marked for speck in specks], bool)
    if not (labelled.calcifications or labelled.clusters):
        return _nothing_to_find(scores, marked)
    points = np.array([(speck.x, speck.y) for speck in specks])
    truth, points_mm = true_points(labelled, spacing_mm), matching.in_mm(points, 2, spacing_mm)
    small = true_diameters(labelled) <= MICROCALCIFICATION_MM
    false = label_points(labelled, points, spacing_mm) == NEGATIVE
    return RuleMatches(
        true_scores=_scores_of(matching.claim_points(truth, points_mm), scores)[small],
        true_marked=(matching.claim_points(truth, points_mm[marked]) != matching.NO_MARK)[small],
        other_scores=scores[false],
        others_marked=int(np.sum(false & marked)),
    )


def _nothing_to_find(scores: np.ndarray, marked: np.ndarray) -> RuleMatches:
    return RuleMatches(np.empty(0), np.empty(0, bool), scores, int(marked.sum()))


def _scores_of(claims: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.append(scores, MISSED)[claims]  # NO_MARK is the last index
