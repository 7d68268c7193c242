"""Points into groups, by steps between crowded neighbours."""

import numpy as np

NEIGHBOURHOOD_MM = 5.64  # the radius of a circle of 1 cm²


def neighbours(points_mm: np.ndarray, radius_mm: float) -> list[np.ndarray]:
    """For each (x, y) point, the indices of the points within `radius_mm` of it, its own included."""
    order = np.argsort(points_mm[:, 1], kind="stable")
    rows = points_mm[order, 1]
    found: list[np.ndarray] = [order[:0]] * len(order)
    # Bands of rows bound the work, and spare every detection the import of a k-d tree.
    for start in range(0, len(order), 128):
        own = order[start : start + 128]
        first = np.searchsorted(rows, rows[start] - radius_mm)
        last = np.searchsorted(rows, points_mm[own[-1], 1] + radius_mm, side="right")
        near = order[first:last]
        dx, dy = (points_mm[own, axis, None] - points_mm[near, axis] for axis in (0, 1))
        for index, within in zip(own, dx * dx + dy * dy <= radius_mm**2, strict=True):
            found[index] = near[within]
    return found


def group(
    points_mm: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    min_count: int = 3,
    radius_mm: float = NEIGHBOURHOOD_MM,
    min_share: float = 0.0,
) -> list[np.ndarray]:
    """Disjoint groups of point indices, densest first.

    A point's density is the weight within `radius_mm` of it. A group starts at the densest free point that has
    `min_count` free points round it, and spreads through members that are as crowded and have at least
    `min_share` of the start's density. A share above zero keeps a diffuse field from swallowing a tight group.
    With a share of zero this is close to DBSCAN (Ester, Kriegel, Sander and Xu, KDD 1996, definitions 1 to 5).

    Example:
        >>> [members.tolist() for members in group(np.array([(0, 0), (4, 0), (8, 0), (12, 0), (30, 0)]))]
        [[0, 1, 2, 3]]
    """
    weights = np.ones(len(points_mm)) if weights is None else weights
    near = neighbours(points_mm, radius_mm)
    density = np.array([weights[indices].sum() for indices in near])
    free = np.ones(len(points_mm), bool)
    groups = []
    for start in np.argsort(-density, kind="stable"):
        members = near[start][free[near[start]]].tolist()
        if not free[start] or len(members) < min_count:
            continue
        free[members] = False
        for member in members:  # the list grows as the group spreads
            if len(near[member]) >= min_count and density[member] >= min_share * density[start]:
                joining = near[member][free[near[member]]]
                free[joining] = False
                members.extend(joining.tolist())
        groups.append(np.array(sorted(members)))
    return groups
