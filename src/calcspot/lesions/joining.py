"""From the clusters of a study's views to its lesions."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np

from calcspot.lesions.geometry import VIEW_ANGLES_DEGREES, NippleAxes, beam_angle_degrees
from calcspot.lesions.lesion import Lesion, Sighting, View
from calcspot.lesions.pairing import Candidates, pair_log_odds, pair_probabilities
from calcspot.lesions.place import clock_of, depth_of, offset_of, quadrant_of
from calcspot.mammogram import NO_PLACE

MAX_VIEWS = 12  # of one breast. More are no single exam, and comparing each with each would be slow.

USUAL_HANGING_ASSUMED = "the usual hanging is assumed, as the CC view has no Patient Orientation"
TURNED_WITHOUT_HEADER = (
    "no quadrant or clock is given, as an image is turned and the CC view has no Patient Orientation"
)

_JOINED_PROBABILITY = 0.5
_CONCEIVABLE_LOG_ODDS = -2.0


class _Address(NamedTuple):
    """A cluster, by its view's position among the breast's views and its own in `all_clusters`."""

    view: int
    cluster: int


def find_lesions(views: Sequence[View]) -> tuple[Lesion, ...]:
    """Join the clusters of one study into lesions.

    Clusters of two views are joined if their distances from the nipple and their measurements make it more likely
    than not that they are one lesion. A mark with no such partner is a lesion by itself, and so is each mark in an
    image whose side, view or nipple is not known. Images of different patients or dates are never joined.

    Args:
        views: The study's analysed images, each exposure once. The clusters' members are not needed.

    Returns:
        The lesions, most suspicious first. Every marked cluster is in exactly one, and their order does not depend on
        that of `views`.
    """
    breasts = defaultdict(list)
    for view in sorted(views, key=lambda view: (VIEW_ANGLES_DEGREES.get(view.header.view or "", 180), view.image)):
        header = view.header
        breasts[header.patient_id, header.exam or header.study_date, header.laterality].append(view)
    lesions = [lesion for breast in breasts.values() for lesion in _lesions_of_breast(breast)]
    lesions.sort(key=lambda lesion: (-lesion.score, lesion.sightings[0].image, lesion.sightings[0].index))
    return tuple(replace(lesion, number=number) for number, lesion in enumerate(lesions, 1))


def combined_malignancy(malignancies: Iterable[float | None]) -> float | None:
    """One malignancy score from those of a lesion's views: the mean of their logits. None stands for no score."""
    known = [min(max(value, 1e-6), 1 - 1e-6) for value in malignancies if value is not None]
    if not known:
        return None
    return round(1 / (1 + math.exp(-fmean(math.log(value / (1 - value)) for value in known))), 6)


def _lesions_of_breast(views: Sequence[View]) -> list[Lesion]:
    groups = {
        _Address(position, index): {_Address(position, index)}
        for position, view in enumerate(views)
        for index, cluster in enumerate(view.findings.all_clusters)
        if cluster.marked
    }
    if not groups:
        return []
    axes = [NippleAxes.of(view) for view in views]
    laterality = views[0].header.laterality
    compared = []
    if laterality in ("L", "R") and 1 < len(views) <= MAX_VIEWS:
        if not _may_be_several_exams(views):
            known = {view.header.view for view, view_axes in zip(views, axes, strict=True) if view_axes}
            compared = [name for name in VIEW_ANGLES_DEGREES if name in known]
        for one, other in _pairs(views, axes):
            joined = groups.get(one, {one}), groups.get(other, {other})
            if {address.view for address in joined[0]}.isdisjoint(address.view for address in joined[1]):
                group = joined[0] | joined[1]
                groups.update(dict.fromkeys(group, group))
    # A CC that does not say which way it lies is believed to hang as usual, unless an image of its breast does not.
    usual = all(each.hangs_as_usual for each in axes if each)
    unsearched = {view.header.view for view, each in zip(views, axes, strict=True) if not each} - {*compared}
    lesions = []
    for members in (sorted(group) for address, group in groups.items() if address == min(group)):
        lesion = _lesion(laterality, [_sighting(views[at], axes[at], index, usual) for at, index in members], compared)
        own_axes = [each for at, _ in members if (each := axes[at])]
        note = _place_note(lesion, own_axes, unsearched) if own_axes else _why_unplaced(views[members[0].view])
        lesions.append(replace(lesion, place_note=note))
    return lesions


def _why_unplaced(view: View) -> str:
    withheld = (warning for warning in view.findings.warnings if warning.startswith(NO_PLACE))
    return next(withheld, f"{NO_PLACE}no whole breast with its nipple was found")


def _place_note(lesion: Lesion, axes: Sequence[NippleAxes], unsearched: Set[str | None]) -> str | None:
    """What its quadrant and clock position assume, or why it has none though its breast has two views."""
    if len(lesion.views) < 2:
        others = [name for name in VIEW_ANGLES_DEGREES if name in unsearched - {*lesion.views}]
        return f"it was not sought in the {others[0]} view, which gives no place" if others else None
    if any(sighting.angle_degrees is None for sighting in lesion.sightings):
        return None if lesion.offset_mm else TURNED_WITHOUT_HEADER
    return USUAL_HANGING_ASSUMED if any(each.assumed for each in axes) else None


def _pairs(views: Sequence[View], axes: Sequence[NippleAxes | None]) -> list[tuple[_Address, _Address]]:
    """The pairs of clusters that are probably one lesion, the surest first."""
    candidates = {
        position: found for position, view in enumerate(views) if (found := Candidates.of(view, axes[position]))
    }
    probabilities = {}
    conceivable_in = defaultdict(set)  # for each cluster, the other views that may show it
    for (position, first), (other_position, second) in combinations(candidates.items(), 2):
        log_odds = pair_log_odds(first, second)
        probability = pair_probabilities(log_odds)
        for row, column in np.argwhere(log_odds > _CONCEIVABLE_LOG_ODDS).tolist():
            one, other = _Address(position, first.indices[row]), _Address(other_position, second.indices[column])
            conceivable_in[one].add(other_position)
            conceivable_in[other].add(position)
            if probability[row, column] > _JOINED_PROBABILITY:
                probabilities[one, other] = probability[row, column]
    pairs = sorted(probabilities, key=lambda pair: -probabilities[pair])
    if not _may_be_several_exams(views):
        return pairs

    # A finding shows in both views of its exam. So two marks are of one exam if no other image shows anything like
    # them, which can only be known if every image could be searched.
    def stands_alone(address: _Address) -> bool:
        return views[address.view].findings.all_clusters[address.cluster].marked and len(conceivable_in[address]) == 1

    return [
        (one, other)
        for one, other in pairs
        if all(axes)
        and views[one.view].header.view != views[other.view].header.view
        and stands_alone(one)
        and stands_alone(other)
    ]


def _may_be_several_exams(views: Sequence[View]) -> bool:
    """Whether a view is repeated, among images that do not say which exam they are of."""
    headers = [view.header for view in views]
    identified = all(header.study_uid or header.study_date or header.accession_number for header in headers)
    return not identified and max(Counter(header.view for header in headers).values()) > 1


def _sighting(view: View, axes: NippleAxes | None, index: int, usual_hanging: bool) -> Sighting:
    cluster = view.findings.all_clusters[index]
    sighting = Sighting(view.image, view.header.view, index, cluster)
    if axes is None:
        return sighting
    behind_mm, outwards_mm = axes.locate(cluster.centre)
    return replace(
        sighting,
        nipple_distance_mm=round(math.hypot(behind_mm, outwards_mm), 1),
        behind_mm=round(behind_mm, 1),
        outwards_mm=round(outwards_mm, 1),
        breast_depth_mm=round(axes.breast_depth_mm, 1),
        angle_degrees=beam_angle_degrees(view.header) if usual_hanging or not axes.assumed else None,
    )


def _lesion(laterality: str | None, sightings: Sequence[Sighting], compared: Sequence[str]) -> Lesion:
    """Its number is given later. Its words are those of the best-scoring view that has them."""
    clusters = sorted((sighting.cluster for sighting in sightings), key=lambda cluster: -cluster.score)
    measured = [cluster.measurements for cluster in clusters if cluster.marked and cluster.measurements]
    distances_mm = [sighting.nipple_distance_mm for sighting in sightings if sighting.nipple_distance_mm is not None]
    offset_mm, seen_in = offset_of(sightings), {sighting.view for sighting in sightings}
    return Lesion(
        number=0,
        laterality=laterality,
        sightings=tuple(sightings),
        score=clusters[0].score,
        malignancy=combined_malignancy(cluster.malignancy for cluster in clusters),
        nipple_distance_mm=round(fmean(distances_mm), 1) if distances_mm else None,
        depth=depth_of(sightings),
        quadrant=quadrant_of(offset_mm),
        clock=clock_of(offset_mm, laterality),
        extent_mm=max((each.extent_mm for each in measured), default=None),
        morphology=next((each.morphology for each in measured if each.morphology), None),
        distribution=next((each.distribution for each in measured if each.distribution), None),
        offset_mm=offset_mm,
        sought_in=tuple(name for name in compared if name not in seen_in) if seen_in <= {*compared} else (),
    )
