import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from calcspot.findings import Calcification
from calcspot.grouping.clusters import make_cluster, measure
from calcspot.grouping.linkage import NEIGHBOURHOOD_MM, group, neighbours

scatters = st.builds(
    lambda seed, count, side: np.random.default_rng(seed).uniform(0, side, (count, 2)),
    st.integers(0, 999),
    st.integers(0, 300),
    st.floats(5, 200),
)


def distances(points):
    return np.linalg.norm(points[:, None] - points, axis=2)


@given(scatters, st.floats(0.5, 20))
def test_neighbours_are_those_within_the_radius(points, radius):
    expected = [np.flatnonzero(row <= radius).tolist() for row in distances(points)]
    assert [sorted(near) for near in neighbours(points, radius)] == expected


@given(scatters, st.floats(0, 1))
def test_groups_are_disjoint_and_no_member_stands_alone(points, share):
    groups = group(points, min_share=share)
    members = [index for each in groups for index in each]
    assert len(members) == len(set(members))
    for each in groups:
        assert len(each) >= 3
        assert ((distances(points[each]) <= NEIGHBOURHOOD_MM).sum(axis=1) >= 2).all()


@given(scatters)
def test_a_mirror_and_a_shift_change_no_group(points):
    moved = points * (-1, 1) + (512, 64)
    assert [each.tolist() for each in group(moved)] == [each.tolist() for each in group(points)]


def test_a_diffuse_field_does_not_swallow_two_tight_groups():
    rng = np.random.default_rng(0)
    field = np.mgrid[0:40:4, 0:12:4].reshape(2, -1).T
    points = np.r_[rng.normal((2, 4), 1, (30, 2)), rng.normal((36, 4), 1, (30, 2)), field]
    assert len(group(points)) == 1
    first, second = group(points, min_share=0.5)[:2]
    assert (0 in first) != (0 in second)
    assert (30 in first) != (0 in first)


def specks(points, diameter_mm=0.3):
    return [Calcification(x, y, 1.0, True, diameter_mm) for x, y in points]


def test_a_row_and_a_square_are_measured_and_get_no_words_by_rule():
    row = measure(specks((20 * i, 20 * i) for i in range(6)), 0.1)
    square = measure(specks([(0, 0), (40, 0), (0, 30), (40, 30)]), 0.1)
    assert (row.count, row.extent_mm, row.linearity) == (6, 14.4, 0.98)
    assert (square.count, square.extent_mm, square.linearity) == (4, 4.3, 0.23)
    assert (row.morphology, row.distribution) == (None, None)


def test_the_score_alone_decides_what_is_marked():
    members = specks([(0, 0), (40, 0), (0, 30)])
    assert make_cluster(members, 0.9, 0.5, 0.1).marked
    assert not make_cluster(members, 0.4, 0.5, 0.1).marked
    assert make_cluster(members, 0.9, 0.5, 0.1, "arterial").marked
