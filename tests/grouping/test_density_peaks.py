from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from calcspot.grouping.density_peaks import GroupingRule, group_by_density

RULE = GroupingRule()


@st.composite
def weighted_scatters(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    count = draw(st.integers(0, 300))
    return rng.uniform(0, draw(st.floats(5, 120)), (count, 2)), rng.uniform(0.001, 1, count) ** 3


def groups_of(points, weights=None):
    weights = np.ones(len(points)) if weights is None else weights
    return sorted(members.tolist() for members in group_by_density(points, weights, RULE))


def blob(centre, count=10, seed=0):
    return centre + np.random.default_rng(seed).uniform(-1.5, 1.5, (count, 2))


def test_two_groups_a_few_millimetres_apart_stay_two():
    points = np.r_[blob((0, 0)), blob((7.5, 0), seed=1)]
    assert np.linalg.norm(points[:10, None] - points[10:], axis=2).min() < 5.6
    assert groups_of(points) == [list(range(10)), list(range(10, 20))]


def test_a_long_even_row_is_one_group():
    assert groups_of(np.c_[np.arange(0, 40, 1.5), np.zeros(27)]) == [list(range(27))]


def test_doubtful_points_do_not_stretch_a_sure_group():
    points = np.r_[blob((0, 0)), [(4, 0), (0, -4.5)]]
    assert groups_of(points, np.r_[np.ones(10), 0.05, 0.05]) == [list(range(10))]


def test_two_points_are_no_group():
    assert groups_of(np.array([(0.0, 0), (1, 0), (30, 0)])) == []


@given(weighted_scatters())
def test_groups_are_disjoint_and_none_lies_inside_another(scatter):
    points, weights = scatter
    groups = groups_of(points, weights)
    assert all(len(members) >= 3 for members in groups)
    for one, other in combinations(groups, 2):
        assert not set(one) & set(other)
        for inner, outer in ((points[one], points[other]), (points[other], points[one])):
            assert not ((inner >= outer.min(axis=0)) & (inner <= outer.max(axis=0))).all()


@given(weighted_scatters())
def test_a_mirror_and_fainter_weights_change_no_group(scatter):
    points, weights = scatter
    assert groups_of(points * (-1, 1), weights / 64) == groups_of(points, weights)
