"""Labelled candidates, gathered from whole images."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.spatial import KDTree

from calcspot.datasets import LabelledImage
from calcspot.evaluation.labels import NEGATIVE, label_points
from calcspot.imaging.film import image_kind
from calcspot.methods.network.calcifications import CandidateNet
from calcspot.methods.network.candidates import ContextFeatures, PatchCutter, find_peaks
from calcspot.methods.network.normalise import normalise
from calcspot.methods.network.outlines import Shapes, outline_all
from calcspot.methods.network.settings import NetworkInputs, Quota
from calcspot.methods.network.training.augmentation import AugmentedImage, Chances
from calcspot.methods.network.training.planting import NO_CLUSTER
from calcspot.methods.network.training.rows import to_arrays
from calcspot.methods.network.training.sampler import Showing, quantised
from calcspot.storage.archive import Arrays

MEMBER, NO_MEMBER, UNKNOWN_MEMBER = 1, 0, -1

_CHANCES = Chances(planted=0.8, film_pixels=0.24, reduced_pixels=0.06, shrunk=0.4)
_SHORTLIST = Quota(fixed=330, per_cm2=0, sure_above=1, most=4000)  # a small breast teaches as much as a large one
_PLAIN_LOGIT = 1.0
_HARDEST_PEAKS, _SHARE_OF_THE_REST = 400, 0.02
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
    """One row a peak: its patch in 8 bits, its context, its `Kind`, and its patient's fold."""

    patches: np.ndarray
    context: ContextFeatures
    kind: np.ndarray
    fold: np.ndarray


@dataclass(frozen=True)
class ShortlistExamples:
    """One row a shortlisted candidate, image after image.

    Attributes:
        peaks: With the patch classifier's patches.
        points: Its peak's working (x, y), shape (n, 2).
        shapes: Its size.
        candidate_logit: From the candidate network.
        member: MEMBER, NO_MEMBER or UNKNOWN_MEMBER of a suspicious cluster.
        on_film: Whether its image has film's large pixels.
        starts_image: Whether it is its image's first.
    """

    peaks: PeakExamples
    points: np.ndarray
    shapes: Shapes
    candidate_logit: np.ndarray
    member: np.ndarray
    on_film: np.ndarray
    starts_image: np.ndarray

    @property
    def image(self) -> np.ndarray:
        """The number of each one's image."""
        return self.starts_image.cumsum() - 1


def gather_peaks(showing: Showing, inputs: NetworkInputs, candidate_graph: np.ndarray | None) -> Arrays:
    """`PeakExamples`: the calcium of a whole image, its hardest negatives, and a few of the rest."""
    stored, augmented = showing.render(inputs, _CHANCES)
    image = normalise(augmented.breast, inputs)
    cutter = PatchCutter(image, inputs)
    points, heights = find_peaks(image, inputs.peaks)
    hardness = heights if candidate_graph is None else CandidateNet(candidate_graph, inputs)(cutter, points)
    kinds, _ = _label(augmented, showing.labelled, float(np.mean(stored.spacing_mm)), points, points)
    wanted = (kinds >= Kind.ARTERY) | (np.random.default_rng(showing.seed).random(len(points)) < _SHARE_OF_THE_REST)
    wanted[np.argsort(-hardness)[:_HARDEST_PEAKS]] = True
    wanted &= (kinds != Kind.UNKNOWN) & (kinds != Kind.BOXED)
    return to_arrays(_peak_examples(cutter, points[wanted], inputs.candidate_side, kinds[wanted], showing))


def gather_shortlist(showing: Showing, inputs: NetworkInputs, candidate_graph: np.ndarray) -> Arrays:
    """`ShortlistExamples`: just the candidates that the candidate network lets through."""
    stored, augmented = showing.render(inputs, _CHANCES)
    image = normalise(augmented.breast, inputs)
    cutter = PatchCutter(image, inputs)
    points, _ = find_peaks(image, inputs.peaks)
    logits = CandidateNet(candidate_graph, inputs)(cutter, points)
    chosen = _SHORTLIST.choose(logits, image.breast.searched_area_cm2)
    outlined = outline_all(image, points[chosen], separate=inputs.separate_outlines)
    points, logits, stored_mm = points[chosen[outlined.kept]], logits[chosen[outlined.kept]], np.mean(stored.spacing_mm)
    kinds, members = _label(augmented, showing.labelled, float(stored_mm), points, outlined.shapes.centres)
    if image_kind(float(stored_mm)) == "film":
        # A normal film's plainest specks are mostly real: as negatives they teach that only planted ones count.
        kinds[(kinds == Kind.TISSUE) & (logits > _PLAIN_LOGIT)] = Kind.UNMARKED_FILM
    examples = ShortlistExamples(
        peaks=_peak_examples(cutter, points, inputs.patch_side, kinds, showing),
        points=points.astype(np.int16),
        shapes=outlined.shapes,
        candidate_logit=logits,
        member=members,
        on_film=np.full(len(points), image_kind(image.breast.stored_spacing_mm) == "film"),
        starts_image=np.arange(len(points)) == 0,
    )
    return to_arrays(examples)


def _peak_examples(
    cutter: PatchCutter, points: np.ndarray, side: int, kinds: np.ndarray, showing: Showing
) -> PeakExamples:
    patches, context = quantised(cutter.patches(points, side)), cutter.context_features(points)
    return PeakExamples(patches, context, kinds, np.full(len(points), showing.fold))


def _label(
    augmented: AugmentedImage, labelled: LabelledImage, stored_mm: float, points: np.ndarray, centres: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's `Kind`, and whether it is a cluster's member. Points come best first, and the best claims a mark."""
    breast, planted = augmented.breast, augmented.planted
    empty = label_points(labelled, breast.frame.to_stored(points), stored_mm) == NEGATIVE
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
    if image_kind(breast.stored_spacing_mm) == "film":
        # Large pixels hide the shapes by which a reader passed a group as benign.
        members[(kinds == Kind.REAL) & (members == NO_MEMBER)] = UNKNOWN_MEMBER
    return kinds, members
