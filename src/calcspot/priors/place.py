"""One cluster beside its place in the earlier image, and the answer that follows.

The dangerous error is to call a new cluster old. So `seen before` needs the same constellation of specks: tissue that
matches, with some specks in it, is not enough.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import Self

import numpy as np

from calcspot.findings import Calcification, Cluster, Findings
from calcspot.grouping.clusters import MARGIN_MM, TYPICAL_DIAMETER_MM, principal_extent
from calcspot.lesions import Change, Comparison
from calcspot.lesions.change import OTHER_SPECKS, OTHER_TISSUE, OUTSIDE, TOO_POOR
from calcspot.priors.constellation import REACH_MM, find_constellation, gaps, partners
from calcspot.priors.detail import Detail
from calcspot.priors.registration import Registration
from calcspot.priors.upright import Upright, transformed

# benchmarks/priors.py measures what chance and repositioning alone do to each of these.
EVIDENCE, EVIDENCE_WITHOUT_TISSUE = 3, 10
MORE_SPECKS, MORE_SPECKS_SHARE, MORE_SPECKS_ROOTS = 3, 0.15, 1.2
MORE_EXTENT_MM, MORE_EXTENT_SHARE = 5, 0.5

_GROUP = 3  # fewer specks are no cluster
_LEAST_PAIRED = 0.5
_PARTNER_MM, _PARTNER_JITTERS = 0.5, 2.5
_SAME_SPECK_MM = 0.3
_PLACE_MM = 2
_EDGE_MM, _LEAST_SHOWN = 2, 0.6


@dataclass(frozen=True)
class _Place:
    """Where a cluster's members lay in the earlier image, and what was there.

    Attributes:
        points: The members' stored (x, y) there.
        correction: The 2 x 3 matrix by which the constellation moved them from where the tissue put them.
        same_tissue: Whether the tissue round them matches.
        paired: How many were found again. It is 0 unless their constellation was recognised.
        specks: Those, and the other plain calcifications among them.
    """

    points: np.ndarray
    correction: np.ndarray
    same_tissue: bool
    paired: int
    specks: list[Calcification]
    detail: Detail

    @classmethod
    def of(cls, members: Sequence[Calcification], listed: Sequence[Calcification], registration: Registration) -> Self:
        then, spacing_mm = registration.then, np.array(registration.then.image.spacing_mm)
        points, same_tissue = registration.to_prior(_points(members)), registration.matches_at(_points(members))
        detail = Detail.round(then, points)
        candidates = [*listed, *_unlisted(detail, listed, then)]
        candidates_mm = _in_mm(_points(candidates), then)
        found = find_constellation(_in_mm(points, then), candidates_mm, registration.error_mm)
        correction, paired = np.eye(2, 3), np.empty(0, int)
        if found.evidence >= (EVIDENCE if same_tissue else EVIDENCE_WITHOUT_TISSUE):
            correction = found.matrix * np.append(spacing_mm, 1) / spacing_mm[:, None]
            points = transformed(points, correction)
            distances = gaps(_in_mm(points, then), candidates_mm)
            rows, columns = partners(distances)
            paired = columns[distances[rows, columns] <= max(_PARTNER_MM, _PARTNER_JITTERS * found.jitter_mm)]
        kept = {*_plain_near(points, _PLACE_MM, listed, members, then), *(candidates[index] for index in paired)}
        return cls(points, correction, same_tissue, len(paired), [each for each in candidates if each in kept], detail)


def compare_cluster(
    blank: Comparison, findings: Findings, prior_findings: Findings, registration: Registration
) -> Comparison:
    """Fill in the comparison of `findings.all_clusters[blank.index]`."""
    cluster, then = findings.all_clusters[blank.index], registration.then
    members = sorted(cluster.calcifications, key=lambda speck: -speck.score)
    place = _Place.of(members, prior_findings.all_calcifications, registration)
    change, reason = _answer(members, place, findings, prior_findings, registration)
    margin = MARGIN_MM / np.array(then.image.spacing_mm)
    x0, y0, x1, y1 = np.round([*place.points.min(axis=0) - margin, *place.points.max(axis=0) + margin], 1).tolist()
    to_prior = place.correction @ np.vstack([registration.near(cluster.centre), (0, 0, 1)])
    first, second = map(tuple, to_prior.round(5).tolist())
    placed = replace(blank, change=change, reason=reason, prior_box=(x0, y0, x1, y1), to_prior=(first, second))
    if reason or not place.specks:
        return placed
    return replace(
        placed,
        prior_specks=tuple((speck.x, speck.y) for speck in place.specks),
        prior_extent_mm=_extent_mm(place.specks, then),
        prior_index=_holder(place.specks, prior_findings.all_clusters),
    )


def has_grown(count: int, extent_mm: float, prior_count: int, prior_extent_mm: float) -> bool:
    """Whether a cluster has more specks, or is longer, than repositioning explains."""
    more = count - prior_count
    longer = extent_mm - prior_extent_mm >= max(MORE_EXTENT_MM, MORE_EXTENT_SHARE * prior_extent_mm)
    fuller = more >= MORE_SPECKS_SHARE * prior_count + MORE_SPECKS_ROOTS * prior_count**0.5
    return more >= MORE_SPECKS and (longer or fuller)


def _answer(
    members: Sequence[Calcification],
    place: _Place,
    findings: Findings,
    prior_findings: Findings,
    registration: Registration,
) -> tuple[Change, str | None]:
    now, then, points = registration.now, registration.then, _points(members)
    # Unless they were paired, only the plain specks are known then, so only those count now.
    counted = members if place.paired else _plain_near(points, 0, members, members, now)
    grown = has_grown(len(counted), _extent_mm(counted, now), len(place.specks), _extent_mm(place.specks, then))
    if place.paired >= _LEAST_PAIRED * len(members) and not grown:
        return "seen before", None
    if not (place.paired or registration.matches):
        return "not comparable", OTHER_TISSUE
    shown = then.shows(place.points, _EDGE_MM).mean()
    if shown < (1 if len(place.specks) >= _GROUP and grown else _LEAST_SHOWN):
        return "not comparable", OUTSIDE
    if not place.detail.could_show(Detail.round(now, points), points):
        return "not comparable", TOO_POOR
    if not (place.paired or place.same_tissue):
        return "not comparable", OTHER_TISSUE
    # A cluster near the skin can slide far over the tissue. Specks that are still there now are not its past, though.
    near_then = _plain_near(place.points, REACH_MM, prior_findings.all_calcifications, members, then)
    near_now = {*_plain_near(points, 1.1 * REACH_MM, findings.all_calcifications, members, now)}.difference(members)
    unexplained = len(near_then) - len(near_now)
    if len(place.specks) >= _GROUP:
        if not place.paired:  # a group of another shape reaches past the members' places
            grown = grown and has_grown(len(counted), 0, max(unexplained, 0), 0)
        return ("increased", None) if grown else ("not comparable", OTHER_SPECKS)
    if unexplained >= max(_GROUP, len(members) / 3):
        return "not comparable", OTHER_SPECKS
    return "new", None


def _points(specks: Sequence[Calcification]) -> np.ndarray:
    return np.reshape([(speck.x, speck.y) for speck in specks], (-1, 2))


def _in_mm(points: np.ndarray, breast: Upright) -> np.ndarray:
    """Stored points, as `constellation` takes them."""
    return points * breast.image.spacing_mm @ np.array([1, 1j])


def _unlisted(detail: Detail, listed: Sequence[Calcification], breast: Upright) -> list[Calcification]:
    """The peaks that the detector passed over. One counts only where it completes a constellation."""
    peaks = detail.peaks()
    reaches_mm = [_SAME_SPECK_MM + (speck.diameter_mm or 0) / 2 for speck in listed]
    is_listed = (gaps(_in_mm(peaks, breast), _in_mm(_points(listed), breast)) < reaches_mm).any(axis=1)
    return [Calcification(x, y, 0, False) for x, y in peaks[~is_listed].round(2).tolist()]


def _plain_near(
    points: np.ndarray,
    reach_mm: float,
    specks: Sequence[Calcification],
    members: Sequence[Calcification],
    breast: Upright,
) -> list[Calcification]:
    """The specks near any point that are as surely calcifications as the members. Detectors also list much noise."""
    score = median(member.score for member in members)
    plain = [speck for speck in specks if speck.score >= score or (speck.marked and not speck.marked_as_member)]
    distances_mm = gaps(_in_mm(_points(plain), breast), _in_mm(points, breast)).min(axis=1)
    return [speck for speck, distance_mm in zip(plain, distances_mm, strict=True) if distance_mm <= reach_mm]


def _extent_mm(specks: Sequence[Calcification], breast: Upright) -> float:
    """As a cluster's `extent_mm` is measured."""
    if not specks:
        return 0
    diameter_mm = fmean(speck.diameter_mm or TYPICAL_DIAMETER_MM for speck in specks)
    return round(float(principal_extent(_points(specks) * breast.image.spacing_mm)[0]) + diameter_mm, 1)


def _holder(specks: Sequence[Calcification], clusters: Sequence[Cluster]) -> int | None:
    """The position of the first cluster that holds more than half of the specks."""
    places = {(speck.x, speck.y) for speck in specks}
    held = (sum((member.x, member.y) in places for member in cluster.calcifications) for cluster in clusters)
    return next((index for index, count in enumerate(held) if count > len(places) / 2), None)
