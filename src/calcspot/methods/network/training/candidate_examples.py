"""Labelled candidates, gathered from whole images and crops."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from calcspot.datasets import LabelledImage
from calcspot.evaluation.labels import NEGATIVE, label_points
from calcspot.methods.network.calcifications import CandidateNet
from calcspot.methods.network.candidates import ContextFeatures, PatchCutter, find_peaks
from calcspot.methods.network.cluster_scoring import VASCULAR
from calcspot.methods.network.normalise import normalise
from calcspot.methods.network.outlines import Shapes, outline_all
from calcspot.methods.network.settings import NetworkInputs, Quota
from calcspot.methods.network.training.augmentation import LARGE_PIXELS_MM, AugmentedImage, Chances
from calcspot.methods.network.training.planting import NO_CLUSTER
from calcspot.methods.network.training.rows import to_arrays
from calcspot.methods.network.training.sampler import RoundImage, quantised
from calcspot.storage.archive import Arrays

MEMBER, NO_MEMBER, UNKNOWN_MEMBER = 1, 0, -1

_CHANCES = Chances(planted=0.8, large_pixels=0.17, reduced_pixels=0.06, shrunk=0.4, bright_rim=0.25, jpeg=0.12)
_CROP_CHANCES = Chances(planted=0, large_pixels=0.2, reduced_pixels=0.35)
_SHORTLIST = Quota(fixed=260, per_cm2=0, sure_above=1, most=900)  # a small breast teaches as much as a large one
_CROP_SHORTLIST = Quota(fixed=10, per_cm2=1, sure_above=1, most=80)
_PLAIN_LOGIT = 1.0
_HIGHEST_PEAKS, _SHARE_OF_THE_REST = 400, 0.02
_BOX_GUARD_MM = 6
_MARK_RADIUS_MM = 0.35
_PLANTED_REACH_PX, _PLANTED_GUARD_PX = 2, 4


class Kind(IntEnum):
    """What is known of a candidate."""

    UNKNOWN = 0
    TISSUE = 1  # on an image read as free of calcifications; it may be a real artery
    UNMARKED = 2  # on a fully marked image, where readers do overlook some specks
    UNMARKED_FILM = 3  # a plain speck on a normal film
    ARTEFACT = 4
    ARTERY = 5
    REAL = 6
    BOXED = 7  # inside a real cluster's box, and not marked by itself
    PLANTED = 8


@dataclass(frozen=True)
class PeakExamples:
    """One row a peak: its patch in 8 bits, its context and its `Kind`."""

    patches: np.ndarray
    context: ContextFeatures
    kind: np.ndarray

    def trimmed(self, side: int) -> Self:
        """With only the middle of each patch."""
        start = (self.patches.shape[1] - side) // 2
        return replace(self, patches=self.patches[:, start : start + side, start : start + side])


@dataclass(frozen=True)
class ShortlistExamples:
    """One row a shortlisted candidate, image after image.

    Attributes:
        peaks: With the patch classifier's patches.
        points: Its peak's working (x, y), shape (n, 2).
        shapes: Its size.
        candidate_logit: From the candidate network.
        member: MEMBER, NO_MEMBER or UNKNOWN_MEMBER of a suspicious cluster.
        starts_image: Whether it is its image's first.
    """

    peaks: PeakExamples
    points: np.ndarray
    shapes: Shapes
    candidate_logit: np.ndarray
    member: np.ndarray
    starts_image: np.ndarray

    @property
    def image(self) -> np.ndarray:
        """The number of each one's image."""
        return self.starts_image.cumsum() - 1


def gather_candidates(source: RoundImage, inputs: NetworkInputs, candidate_graph: np.ndarray | None) -> Arrays:
    """The `ShortlistExamples` of one image under "shortlist", and `PeakExamples` of its other peaks under "peaks".

    The other peaks are all its calcium and a few of the rest. Without a candidate network there is no shortlist, and
    the highest peaks are among them too.
    """
    labelled = source.labelled
    stored, augmented = source.render(inputs, _CROP_CHANCES if labelled.crop else _CHANCES)
    image, stored_mm = normalise(augmented.breast, inputs), float(np.mean(stored.spacing_mm))
    cutter = PatchCutter(image, inputs)
    points, _ = find_peaks(image, inputs.peaks)
    wanted = np.random.default_rng(source.seed or 0).random(len(points)) < _SHARE_OF_THE_REST
    kinds, _ = _label(augmented, labelled, stored_mm, points, points)
    wanted |= kinds >= Kind.ARTERY

    def examples_at(places: np.ndarray, side: int, kinds: np.ndarray) -> PeakExamples:
        return PeakExamples(quantised(cutter.patches(places, side)), cutter.context_features(places), kinds)

    arrays: Arrays = {}
    if candidate_graph is None:
        wanted[:_HIGHEST_PEAKS] = True
    else:
        logits = CandidateNet(candidate_graph, inputs)(cutter, points)
        chosen = (_CROP_SHORTLIST if labelled.crop else _SHORTLIST).choose(logits, image.breast.searched_area_cm2)
        wanted[chosen] = False
        outlined = outline_all(image, points[chosen], separate=inputs.separate_outlines)
        chosen = chosen[outlined.kept]
        shortlisted, members = _label(augmented, labelled, stored_mm, points[chosen], outlined.shapes.centres)
        _label_plain_specks(labelled, shortlisted, members, logits[chosen] > _PLAIN_LOGIT)
        shortlist = ShortlistExamples(
            peaks=examples_at(points[chosen], inputs.patch_side, shortlisted),
            points=points[chosen].astype(np.int16),
            shapes=outlined.shapes,
            candidate_logit=logits[chosen],
            member=members,
            starts_image=np.arange(len(chosen)) == 0,
        )
        arrays = to_arrays(shortlist, "shortlist")
    wanted &= (kinds != Kind.UNKNOWN) & (kinds != Kind.BOXED)
    return arrays | to_arrays(examples_at(points[wanted], inputs.candidate_side, kinds[wanted]), "peaks")


def _label_plain_specks(labelled: LabelledImage, kinds: np.ndarray, members: np.ndarray, plain: np.ndarray) -> None:
    """Relabel, in place, the candidates that the candidate network is sure of, where nobody marked single specks."""
    if labelled.crop and labelled.calc_type == (VASCULAR,):
        kinds[plain], members[plain] = Kind.ARTERY, NO_MEMBER
    elif labelled.crop and labelled.has_cluster and not labelled.clusters:
        kinds[plain], members[plain] = Kind.BOXED, MEMBER
    elif labelled.image_kind == "film":
        # A normal film's plainest specks are mostly real: as negatives they teach that only planted ones count.
        kinds[plain & (kinds == Kind.TISSUE)] = Kind.UNMARKED_FILM


def _label(
    augmented: AugmentedImage, labelled: LabelledImage, stored_mm: float, points: np.ndarray, centres: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's `Kind`, and whether it is a cluster's member. Points come best first, and the best claims a mark."""
    breast, planted = augmented.breast, augmented.planted
    # Where only clusters were marked, a lone speck is as likely to be real as one that a reader overlooked.
    as_complete = replace(labelled, marking="complete") if labelled.marking == "clusters" else labelled
    empty = label_points(as_complete, breast.frame.to_stored(points), stored_mm) == NEGATIVE
    empty_kind = Kind.TISSUE if labelled.marking == "normal" else Kind.UNMARKED
    kinds = np.where(empty, empty_kind, Kind.UNKNOWN).astype(np.int8)
    all_boxed = labelled.marking != "partial" or labelled.read_as_benign
    members = np.full(len(points), NO_MEMBER if all_boxed else UNKNOWN_MEMBER, np.int8)
    if not len(points):
        return kinds, members
    tree = KDTree(centres)
    if planted.artefacts is not None:
        kinds[planted.artefacts[points[:, 1], points[:, 0]]] = Kind.ARTEFACT
    for near in tree.query_ball_point(planted.arteries.centres, planted.arteries.radii + _PLANTED_REACH_PX):
        kinds[near], members[near] = Kind.ARTERY, NO_MEMBER

    boxed = np.zeros(len(points), bool)
    for cluster in labelled.clusters_to_mark:
        low, high = np.reshape(breast.frame.box_to_working(cluster.box), (2, 2))
        beyond = np.maximum(low - points, points - high).max(axis=1)
        members[beyond < _BOX_GUARD_MM / breast.spacing_mm] = UNKNOWN_MEMBER
        boxed |= beyond <= 0
    boxed &= kinds == Kind.UNKNOWN
    kinds[boxed], members[boxed] = Kind.BOXED, MEMBER

    specks, suspicious = planted.specks, planted.cluster != NO_CLUSTER
    for index, near in enumerate(tree.query_ball_point(specks.centres, specks.radii + _PLANTED_GUARD_PX)):
        kinds[near], members[near] = Kind.UNKNOWN, UNKNOWN_MEMBER if suspicious[index] else NO_MEMBER
    for index in np.flatnonzero(planted.visible).tolist():
        if near := tree.query_ball_point(specks.centres[index], max(specks.radii[index], _PLANTED_REACH_PX)):
            kinds[min(near)], members[min(near)] = Kind.PLANTED, MEMBER if suspicious[index] else NO_MEMBER
    for speck in labelled.calcifications:
        radius_mm = max(_MARK_RADIUS_MM, (speck.diameter_mm or 0) / 2)
        if near := tree.query_ball_point(breast.frame.to_working((speck.x, speck.y))[0], radius_mm / breast.spacing_mm):
            kinds[min(near)] = Kind.REAL
    if breast.stored_spacing_mm >= LARGE_PIXELS_MM[0]:
        # Large pixels hide the shapes by which a reader passed a group as benign.
        members[(kinds == Kind.REAL) & (members == NO_MEMBER)] = UNKNOWN_MEMBER
    return kinds, members
