"""Weighted points into groups, one for each clear peak of their density.

The density is f(x) = sum of w exp(-|x - p|² / 2 sigma²) over points p with weights w. Its peaks are merged by
persistence, as in algorithm 1 of Chazal, Guibas, Oudot and Skraba (2013; doi:10.1145/2535927): two stay apart if the
valley between them is deep. Here its depth is a ratio, not a difference, so faint and dense groups are found alike.
"""

from dataclasses import dataclass

import numpy as np

from calcspot.grouping.clusters import MARGIN_MM

MIN_MEMBERS = 3  # the fewest calcifications that radiologists call a group
_NEIGHBOURS = 16  # of each point; farther ones add little density and no link that nearer ones lack
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class GroupingRule:
    """How points become groups.

    Attributes:
        sigma_mm: The width of the Gaussian that turns points into a density.
        link_mm: Members are joined by steps no longer than this.
        member_share: A member weighs at least this share of the third heaviest point within `link_mm` of it.
        valley_share: Two peaks are one group if the density between them keeps this share of the lower peak.
        fringe_share: Members where the density is under this share of the group's peak are left out.
        nested_share: Two groups are one if this share of the smaller box lies in the larger.
    """

    sigma_mm: float = 2.0
    link_mm: float = 5.0
    member_share: float = 0.25
    valley_share: float = 0.45
    fringe_share: float = 0.12
    nested_share: float = 0.5


def group_by_density(points_mm: np.ndarray, weights: np.ndarray, rule: GroupingRule) -> list[np.ndarray]:
    """Disjoint groups of at least three points, heaviest first. No group's box lies inside another's.

    Args:
        points_mm: Shape (n, 2).
        weights: Shape (n,), above zero: how likely each point is to be a calcification.
        rule: The limits.

    Returns:
        The indices of each group's points.

    Example:
        Two tight threes on a line. A step of 5 mm would link them, but the density falls too low between them.

        >>> points_mm = np.array([(x, 0) for x in (0, 0.1, 0.2, 5.1, 5.2, 5.3)])
        >>> rule = GroupingRule(sigma_mm=1)
        >>> [members.tolist() for members in group_by_density(points_mm, np.array([2, 2, 2, 1, 1, 1]), rule)]
        [[0, 1, 2], [3, 4, 5]]
    """
    if len(points_mm) < MIN_MEMBERS:
        return []
    near, distances_mm = _nearest(points_mm)
    linked_weights = np.sort(weights[near] * (distances_mm <= rule.link_mm), axis=1)
    third_heaviest = linked_weights[:, -MIN_MEMBERS]
    kept = np.flatnonzero((third_heaviest > 0) & (weights >= rule.member_share * third_heaviest))
    if len(kept) < MIN_MEMBERS:
        return []
    groups = [kept[members] for members in _round_peaks(points_mm[kept], weights[kept], rule)]
    groups.sort(key=lambda members: -weights[members].sum())
    return _without_nesting(groups, points_mm, weights, rule.nested_share)


def _nearest(points_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of each point's nearest points, itself among them, and their distances. Both have shape (n, k).

    SciPy's `KDTree` would do, but importing it takes longer than a whole detection.
    """
    count = min(_NEIGHBOURS, len(points_mm))
    positions = points_mm[:, 0] + 1j * points_mm[:, 1]
    near = np.concatenate(
        [
            np.argpartition(np.abs(positions[start : start + _ROWS_AT_ONCE, None] - positions), count - 1)[:, :count]
            for start in range(0, len(positions), _ROWS_AT_ONCE)
        ]
    )
    return near, np.abs(positions[near] - positions[:, None])


def _round_peaks(points_mm: np.ndarray, weights: np.ndarray, rule: GroupingRule) -> list[np.ndarray]:
    near, distances_mm = _nearest(points_mm)

    def density_at(places_mm: np.ndarray, sources: np.ndarray) -> np.ndarray:
        squared = np.square(points_mm[sources] - places_mm[:, None]).sum(axis=2)
        return (weights[sources] * np.exp(-squared / (2 * rule.sigma_mm**2))).sum(axis=1)

    density = density_at(points_mm, near)
    first, column = np.nonzero((distances_mm <= rule.link_mm) & (density[near] >= density[:, None]))
    second = near[first, column]
    halfway = density_at((points_mm[first] + points_mm[second]) / 2, near[second])
    valleys = np.minimum(density[first], halfway)

    heights, parents = density.tolist(), list(range(len(density)))

    def peak_of(point: int) -> int:
        while parents[point] != point:
            parents[point] = parents[parents[point]]
            point = parents[point]
        return point

    order = np.argsort(-valleys, kind="stable")
    for one, other, valley in zip(first[order].tolist(), second[order].tolist(), valleys[order].tolist(), strict=True):
        lower, higher = sorted((peak_of(one), peak_of(other)), key=heights.__getitem__)
        if valley >= rule.valley_share * heights[lower]:
            parents[lower] = higher

    peaks = np.array([peak_of(point) for point in range(len(density))])
    peaks[density < rule.fringe_share * density[peaks]] = -1
    labels, counts = np.unique(peaks, return_counts=True)
    return [np.flatnonzero(peaks == label) for label in labels[(counts >= MIN_MEMBERS) & (labels >= 0)]]


def _without_nesting(
    groups: list[np.ndarray], points_mm: np.ndarray, weights: np.ndarray, nested_share: float
) -> list[np.ndarray]:
    """The groups, which come heaviest first. Of two whose boxes nest, the lighter joins the heavier, or is dropped if
    it is so much lighter that it would only blur the other's box."""
    kept: list[np.ndarray] = []
    boxes = np.zeros((0, 2, 2))
    for members in groups:
        while True:
            box = np.array([points_mm[members].min(axis=0) - MARGIN_MM, points_mm[members].max(axis=0) + MARGIN_MM])
            shared = (np.minimum(boxes[:, 1], box[1]) - np.maximum(boxes[:, 0], box[0])).clip(0).prod(axis=1)
            smaller = np.minimum(np.ptp(boxes, axis=1).prod(axis=1), np.ptp(box, axis=0).prod())
            nested = np.flatnonzero(shared >= nested_share * smaller)
            if not len(nested):
                kept.append(members)
                boxes = np.concatenate((boxes, box[None]))
                break
            heavier = kept[nested[0]]
            if weights[members].mean() < weights[heavier].mean() / 2:
                break
            del kept[nested[0]]
            boxes = np.delete(boxes, nested[0], axis=0)
            members = np.union1d(heavier, members)
    return sorted(kept, key=lambda members: -weights[members].sum())
