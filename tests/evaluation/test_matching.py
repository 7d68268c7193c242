import math

import numpy as np
import pytest
from helpers.scored_images import truth
from hypothesis import given
from hypothesis import strategies as st

from calcspot.evaluation.labels import label_points
from calcspot.evaluation.matching import NO_MARK, claim_boxes, claim_points, in_mm, kallergi_hits, location_hits

# Eighths of a millimetre are exact in binary, and make ties and borderline distances common.
places = st.tuples(*[st.integers(0, 16).map(lambda eighths: eighths / 8)] * 2)
points = st.lists(places, max_size=12).map(lambda some: in_mm(some, 2, 1))
corners = st.tuples(*[st.integers(0, 25)] * 4).map(lambda box: (box[0], box[1], box[0] + box[2], box[1] + box[3]))
boxes = st.lists(corners, max_size=6).map(lambda some: in_mm(some, 4, 1))


@given(points, points)
def test_points_are_claimed_as_by_the_plain_greedy_search(true, marks):
    expected = [NO_MARK] * len(true)
    for index, mark in enumerate(marks):
        free = [(math.dist(point, mark), at) for at, point in enumerate(true) if expected[at] == NO_MARK]
        if free and min(free)[0] <= 0.5:
            expected[min(free)[1]] = index
    assert claim_points(true, marks).tolist() == expected


@given(points, points, st.integers(0, 12))
def test_worse_marks_never_change_what_better_ones_claim(true, marks, kept):
    claims = claim_points(true, marks)
    assert claim_points(true, marks[:kept]).tolist() == np.where(claims < kept, claims, NO_MARK).tolist()


@pytest.mark.parametrize("rule", [location_hits, kallergi_hits])
@given(true=boxes, marks=boxes)
def test_a_mark_claims_at_most_one_cluster_that_it_hits_even_in_a_mirror(rule, true, marks):
    hits = rule(true, marks)
    claims = claim_boxes(true, marks, hits)
    claimed = np.flatnonzero(claims != NO_MARK)
    assert hits[claims[claimed], claimed].all()
    assert len(set(claims[claimed])) == len(claimed)
    assert not np.delete(np.delete(hits, claims[claimed], axis=0), claimed, axis=1).any()
    mirrored = [some[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (100, 7, 100, 7) for some in (true, marks)]
    assert claim_boxes(*mirrored, rule(*mirrored)).tolist() == claims.tolist()


@pytest.mark.parametrize(
    ("mark", "location", "kallergi"),
    [
        ((10, 10, 14, 14), True, True),
        ((8, 8, 16, 16), True, True),
        ((7, 7, 17, 17), True, False),  # over 4 times the area, but the location rule allows 4 cm²
        ((12, 10, 16, 14), True, False),  # covers only half
        ((15, 11, 17, 13), True, False),  # its centre is 2 mm outside
        ((16, 11, 18, 13), False, False),
        ((0, 0, 21, 21), False, False),
    ],
)
def test_the_two_rules_on_a_4_mm_cluster(mark, location, kallergi):
    true, marks = in_mm((10, 10, 14, 14), 4, 1), in_mm(mark, 4, 1)
    assert (location_hits(true, marks).item(), kallergi_hits(true, marks).item()) == (location, kallergi)


@pytest.mark.parametrize(("marking", "elsewhere"), [("complete", 0), ("clusters", -1), ("partial", -1)])
def test_an_unmarked_spot_is_negative_only_where_the_marking_is_complete(marking, elsewhere):
    image = truth(marking, [(100, 100), (700, 700, 4.0)], [(300, 300, 400, 400)])
    on_it, beside_it, in_the_box, by_the_box, on_a_coarse_one = (
        (101, 100),
        (104, 100),
        (350, 350),
        (415, 350),
        (718, 700),
    )
    labels = label_points(image, [beside_it, on_it, in_the_box, by_the_box, on_a_coarse_one, (900, 20)], 0.1)
    assert labels.tolist() == [-1, 1, -1, -1, -1, elsewhere]


def test_every_spot_of_a_normal_image_is_negative():
    assert label_points(truth("normal"), [(1, 1)], 0.1).tolist() == [0]
    assert label_points(truth("normal"), [], 0.1).tolist() == []
