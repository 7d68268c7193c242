"""Labelled groups, gathered from whole images and crops by the steps that detection runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.spatial import KDTree

from calcspot.datasets import LabelledImage
from calcspot.evaluation.matching import within
from calcspot.methods.diagnosis.regions import whole_region
from calcspot.methods.held_out import geometry_arrays
from calcspot.methods.network.calcifications import CalcificationScorer, CandidateScores
from calcspot.methods.network.cluster_scoring import VASCULAR
from calcspot.methods.network.group_features import describe_groups
from calcspot.methods.network.group_pictures import cut_windows
from calcspot.methods.network.normalise import normalise
from calcspot.methods.network.proposals import candidate_weights, propose, propose_in_box
from calcspot.methods.network.settings import ClusterInputs, NetworkInputs
from calcspot.methods.network.training.augmentation import AugmentedImage, Chances
from calcspot.methods.network.training.pasting import Cutout, cut_out
from calcspot.methods.network.training.planting import NO_CLUSTER
from calcspot.methods.network.training.rows import take, to_arrays
from calcspot.methods.network.training.sampler import RoundImage
from calcspot.methods.network.training.words import word_flags
from calcspot.storage.archive import Arrays

MARGIN_PX = 20  # examples are kept this much wider on each side than the network sees
NO_GROUP = -1
UNKNOWN = -1  # of a label that is otherwise 1 or 0

_WHOLE_IMAGE_CHANCES = Chances(
    planted=0.6, large_pixels=0.15, reduced_pixels=0.05, bright_rim=0.3, jpeg=0.15, dusty=0.15
)
_CROP_CHANCES = Chances(planted=0, large_pixels=0.35, reduced_pixels=0.35)

_TRUTH_MARGIN_MM = 2.0
_LEAST_FINDING_WEIGHT = 1.0  # of an added finding's group; below it the finding was lost in the noise
_FULL_FINDING_WEIGHT = 6.0  # a group this heavy is part of the finding, though another be heavier
_LEAST_SHARE = 0.05
_LEAST_TISSUE_WEIGHT = 0.05
_SUSPICIOUS_FROM_BIRADS = 4
_ARTERY_REACH_MM = 1.5
_PLAIN_ARTERY_SPECKS = 4  # readers do not mark arteries, so a group of so many may well be a real one
# A cutout is one that shows plainly, and that leaves room for others in a breast.
_CUTOUT_WEIGHT, _LEFT_ALONE_CUTOUT_WEIGHT, _CUTOUT_SPECK_WEIGHT, _CUTOUT_SIDE_MM = 2.0, 0.7, 0.15, 30


class GroupKind(IntEnum):
    """What is known of a group."""

    UNKNOWN = 0
    TISSUE = 1  # of a whole image, where nothing was to be marked
    NORMAL_CROP = 2
    LEFT_ALONE = 3
    PASTED_LEFT_ALONE = 4
    WORKED_UP = 5  # this and the kinds below should be marked
    BOXED = 6  # in a true cluster's box
    PASTED = 7
    SIMULATED = 8


@dataclass(frozen=True)
class GroupLabels:
    """One row a group.

    Attributes:
        kind: A `GroupKind`.
        weight: The sum of its members' weights.
        share: From 0 to 1: how surely it is the finding that the labels speak of. A crop does not say where that is.
        malignant: 1, 0 or UNKNOWN.
        artery: Likewise, whether it is calcium in an artery.
        morphology: Shape (n, words): true of each word that the radiologist gave.
        distribution: Likewise.
    """

    kind: np.ndarray
    weight: np.ndarray
    share: np.ndarray
    malignant: np.ndarray
    artery: np.ndarray
    morphology: np.ndarray
    distribution: np.ndarray


@dataclass(frozen=True)
class ClusterExamples:
    """One row a group: its window as `cut_windows` gives it, its features, its labels and its patient's fold.

    `altered` is true where its image was changed.
    """

    pixels: np.ndarray
    zones: np.ndarray
    features: np.ndarray
    labels: GroupLabels
    fold: np.ndarray
    altered: np.ndarray


@dataclass(frozen=True)
class Donor:
    """A crop whose calcifications can be pasted."""

    labelled: LabelledImage
    cutout: Cutout

    @property
    def kind(self) -> GroupKind:
        return GroupKind.PASTED_LEFT_ALONE if self.labelled.left_alone else GroupKind.PASTED


@dataclass(frozen=True)
class ClusterRequest:
    source: RoundImage
    donors: Sequence[Donor] = ()


@dataclass(frozen=True)
class _Finding:
    """Something in a box (x0, y0, x1, y1) of working pixels. `source` has its words."""

    box: np.ndarray
    kind: GroupKind
    pathology: str | None = None
    source: LabelledImage | None = None


def gather_groups(request: ClusterRequest, graphs: Arrays, inputs: NetworkInputs) -> Arrays:
    """The `ClusterExamples` of one image, under "examples".

    An unchanged image gives all its groups, and also what is needed to list its findings later: its geometry,
    "candidates", and the "group" of each. "proposed" is false if the one group is only a crop's heaviest candidates.
    A crop may give a "cutout" too.
    """
    source, labelled, clusters = request.source, request.source.labelled, inputs.clusters
    chances = _CROP_CHANCES if labelled.crop else _WHOLE_IMAGE_CHANCES
    stored, augmented = source.render(inputs, chances, [donor.cutout for donor in request.donors])
    image = normalise(augmented.breast, inputs)
    candidates, outlines = _scorer(graphs, inputs)(image)
    groups = proposed = propose(candidates, inputs.spacing_mm, image.breast.searched_area_cm2, clusters)
    if labelled.crop:
        groups = propose_in_box(candidates, proposed, whole_region(image.breast)[0], clusters)
    weights = candidate_weights(candidates, clusters)
    findings = _findings(labelled, augmented, request.donors)
    labels = _label(labelled, findings, groups, candidates.shapes.centres, weights, inputs.spacing_mm, clusters)

    _label_arteries(labels, augmented, candidates, groups)

    arrays: Arrays = {}
    if source.seed is None:
        group_of = np.full(len(weights), NO_GROUP)
        for number, members in enumerate(groups):
            group_of[members] = number
        arrays = geometry_arrays(stored, image.breast) | to_arrays(candidates, "candidates")
        arrays |= {"group": group_of, "proposed": np.array(bool(proposed))}
        if labelled.crop and labelled.marking != "normal" and groups:
            specks = groups[0][weights[groups[0]] > _CUTOUT_SPECK_WEIGHT]
            plain = weights[specks].sum() > (_LEFT_ALONE_CUTOUT_WEIGHT if labelled.left_alone else _CUTOUT_WEIGHT)
            if plain and np.ptp(candidates.shapes.centres[specks], axis=0).max() < _CUTOUT_SIDE_MM / inputs.spacing_mm:
                arrays["cutout"] = cut_out(image, [outlines[index] for index in specks]).detail
    else:
        telling = (labels.share >= _LEAST_SHARE) & (labels.kind != GroupKind.UNKNOWN)
        telling &= (labels.weight >= _LEAST_TISSUE_WEIGHT) | (np.arange(len(groups)) == 0)
        groups, labels = [groups[index] for index in np.flatnonzero(telling)], take(labels, telling)

    centres, features = describe_groups(image.breast, candidates, groups, clusters)
    pixels, zones = cut_windows(image.breast, centres, clusters.view_side + 2 * MARGIN_PX)
    fold, altered = np.full(len(groups), source.fold), np.full(len(groups), source.seed is not None)
    examples = ClusterExamples(pixels.astype(np.float16), zones, features, labels, fold, altered)
    return arrays | to_arrays(examples, "examples")


def _findings(labelled: LabelledImage, augmented: AugmentedImage, donors: Sequence[Donor]) -> list[_Finding]:
    """Everything whose place is known. Where two overlap, the later one counts."""
    findings = []
    for cluster in labelled.clusters:
        box = np.array(augmented.breast.frame.box_to_working(cluster.box))
        kind = GroupKind.LEFT_ALONE if cluster.left_alone else GroupKind.BOXED
        findings.append(_Finding(box, kind, cluster.pathology, labelled if len(labelled.clusters) == 1 else None))
    for donor, box in zip(donors, augmented.pasted_boxes, strict=True):
        findings.append(_Finding(box, donor.kind, donor.labelled.pathology, donor.labelled))
    planted = augmented.planted
    for number in np.setdiff1d(planted.cluster, NO_CLUSTER):
        centres = planted.specks.centres[planted.cluster == number]
        findings.append(_Finding(np.r_[centres.min(axis=0), centres.max(axis=0)], GroupKind.SIMULATED))
    return sorted(findings, key=lambda finding: finding.kind >= GroupKind.WORKED_UP)


def _label(
    labelled: LabelledImage,
    findings: Sequence[_Finding],
    groups: Sequence[np.ndarray],
    centres: np.ndarray,
    weights: np.ndarray,
    spacing_mm: float,
    clusters: ClusterInputs,
) -> GroupLabels:
    count = len(groups)
    labels = GroupLabels(
        kind=np.full(count, _background_kind(labelled), np.int8),
        weight=np.array([weights[members].sum() for members in groups]),
        share=np.ones(count),
        malignant=np.full(count, UNKNOWN, np.int8),
        artery=np.zeros(count, np.int8),
        morphology=np.zeros((count, len(clusters.morphologies)), bool),
        distribution=np.zeros((count, len(clusters.distributions)), bool),
    )

    def assign(rows: np.ndarray, finding: _Finding) -> None:
        labels.kind[rows] = finding.kind
        fullest = min(labels.weight[rows].max(initial=0), _FULL_FINDING_WEIGHT)
        labels.share[rows] = np.square((labels.weight[rows] / fullest).clip(max=1))
        described = finding_labels(finding.kind, finding.pathology, finding.source, clusters)
        for name in ("malignant", "artery", "morphology", "distribution"):
            getattr(labels, name)[rows] = getattr(described, name)

    if labelled.crop and labelled.marking != "normal" and not labelled.clusters:
        kind = GroupKind.LEFT_ALONE if labelled.left_alone else GroupKind.WORKED_UP
        assign(np.arange(count), _Finding(np.zeros(4), kind, labelled.pathology, labelled))
    for finding in findings:
        inside = within(centres, finding.box[None], _TRUTH_MARGIN_MM / spacing_mm)[:, 0]
        weight_inside = np.array([weights[members][inside[members]].sum() for members in groups])
        if finding.kind >= GroupKind.WORKED_UP:
            labels.kind[weight_inside > 0] = GroupKind.UNKNOWN
        least = _LEAST_FINDING_WEIGHT if finding.kind in (GroupKind.PASTED, GroupKind.SIMULATED) else 0
        assign(np.flatnonzero(weight_inside > np.maximum(labels.weight / 2, least)), finding)
    return labels


def finding_labels(
    kind: GroupKind, pathology: str | None, source: LabelledImage | None, clusters: ClusterInputs
) -> GroupLabels:
    """The one row of a group that is surely this finding. `source` has the radiologist's terms."""
    terms = source.calc_type if source else ()
    return GroupLabels(
        kind=np.array([kind], np.int8),
        weight=np.array([_FULL_FINDING_WEIGHT]),
        share=np.ones(1),
        malignant=np.array([UNKNOWN if pathology is None else pathology == "malignant"], np.int8),
        artery=np.array([1 if terms == (VASCULAR,) else UNKNOWN if VASCULAR in terms else 0], np.int8),
        morphology=word_flags(terms, clusters.morphologies)[None],
        distribution=word_flags(source.calc_distribution if source else (), clusters.distributions)[None],
    )


def _label_arteries(
    labels: GroupLabels, augmented: AugmentedImage, candidates: CandidateScores, groups: Sequence[np.ndarray]
) -> None:
    """Label, in place, the groups on simulated arteries, and those that may be on real ones."""
    reach_px, planted = _ARTERY_REACH_MM / augmented.breast.spacing_mm, KDTree(augmented.planted.arteries.centres)
    on_planted = planted.query(candidates.shapes.centres)[0] < reach_px
    for row, members in enumerate(groups):
        if labels.kind[row] <= GroupKind.NORMAL_CROP:
            if on_planted[members].mean() > 0.5:
                labels.artery[row] = 1
            elif on_planted[members].any() or (candidates.artery[members] > 0).sum() >= _PLAIN_ARTERY_SPECKS:
                labels.artery[row] = UNKNOWN


def _background_kind(labelled: LabelledImage) -> GroupKind:
    """The kind of a group that lies on no known finding."""
    if labelled.crop:
        return GroupKind.NORMAL_CROP if labelled.marking == "normal" else GroupKind.UNKNOWN
    # In a suspicious breast, a group without a box may well belong to the disease.
    all_boxed = labelled.marking != "partial" and (labelled.birads or 0) < _SUSPICIOUS_FROM_BIRADS
    known = labelled.marking == "normal" or labelled.read_as_benign or all_boxed
    return GroupKind.TISSUE if known else GroupKind.UNKNOWN


_scorers: dict[int, CalcificationScorer] = {}


def _scorer(graphs: Arrays, inputs: NetworkInputs) -> CalcificationScorer:
    """Loading the networks takes longer than a crop does, so each process keeps the last that it loaded."""
    key = hash((inputs, *(graph.tobytes() for graph in graphs.values())))
    if key not in _scorers:
        _scorers.clear()
        _scorers[key] = CalcificationScorer(graphs, inputs)
    return _scorers[key]
