import random
from dataclasses import replace

import pytest
from helpers.made_views import USUAL, made_view, spot
from hypothesis import given
from hypothesis import strategies as st

from calcspot.lesions import combined_malignancy, find_lesions


def joined(*views):
    return [[(each.image, each.index) for each in lesion.sightings] for lesion in find_lesions(views)]


def test_clusters_at_one_distance_from_the_nipple_are_one_lesion():
    (lesion,) = find_lesions([made_view("L MLO", spot(52, 30, 0.7)), made_view("L CC", spot(50, 20, 0.9))])
    assert (lesion.number, lesion.laterality, lesion.views) == (1, "L", ("CC", "MLO"))
    assert lesion.nipple_distance_mm == pytest.approx((53.9 + 60.0) / 2, abs=0.1)
    assert (lesion.extent_mm, lesion.morphology, lesion.distribution) == (8, "amorphous", "grouped")


def test_clusters_at_different_depths_are_not_forced_into_a_pair():
    assert joined(made_view("L CC", spot(20)), made_view("L MLO", spot(70))) == [[("L CC", 0)], [("L MLO", 0)]]


def test_several_lesions_pair_by_depth_whatever_their_scores():
    views = (
        made_view("R CC", spot(25, 5, 0.9), spot(70, -20, 0.8)),
        made_view("R MLO", spot(68, 0, 0.95), spot(27, 9, 0.6)),
    )
    assert joined(*views) == [[("R CC", 1), ("R MLO", 0)], [("R CC", 0), ("R MLO", 1)]]


def test_likeness_decides_between_clusters_at_one_depth():
    large = replace(USUAL, count=60, extent_mm=22, mean_diameter_mm=0.6)
    cc = made_view("L CC", spot(50, 15, 0.9, large), spot(50, -15, 0.8))
    mlo = made_view("L MLO", spot(50, 15, 0.7), spot(50, -15, 0.6, large))
    assert joined(cc, mlo) == [[("L CC", 0), ("L MLO", 1)], [("L CC", 1), ("L MLO", 0)]]


def test_a_mark_with_two_equally_good_partners_is_left_alone():
    assert len(joined(made_view("L CC", spot(50)), made_view("L MLO", spot(50, 12), spot(50, -12)))) == 3


@pytest.mark.parametrize(
    ("partner", "count"), [(spot(50, 0, 0.45), 2), (spot(50, 0, 0.01), 1), (spot(50, 0, 0.4, type="arterial"), 1)]
)
def test_a_partner_may_be_a_little_below_the_threshold(partner, count):
    (lesion,) = find_lesions([made_view("L CC", spot(50)), made_view("L MLO", partner)])
    assert len(lesion.sightings) == count


def test_unmarked_clusters_make_no_lesion():
    assert joined(made_view("L CC", spot(50, 0, 0.4)), made_view("L MLO", spot(50, 0, 0.4))) == []


@pytest.mark.parametrize(
    "views",
    [
        [made_view("L CC", spot(50)), made_view("R MLO", spot(50))],
        [made_view("B CC", spot(50)), made_view("B MLO", spot(50))],
        [made_view("L CC", spot(50)), made_view("L AT", spot(50))],
        [made_view("L CC", spot(50), study_date="2020-01-01"), made_view("L MLO", spot(50), study_date="2021-01-01")],
        [made_view("L CC", spot(50), patient_id="1"), made_view("L MLO", spot(50), patient_id="2")],
    ],
    ids=["two breasts", "no one side", "an unusual view", "two dates", "two patients"],
)
def test_what_is_not_one_breast_on_one_day_is_never_joined(views):
    assert len(joined(*views)) == 2


def test_without_a_nipple_a_mark_stays_but_has_no_place():
    cc = made_view("L CC", spot(50))
    first, second = find_lesions(
        [replace(cc, findings=replace(cc.findings, landmarks=None)), made_view("L MLO", spot(50))]
    )
    assert (first.nipple_distance_mm, first.depth, second.nipple_distance_mm) == (None, None, 50)


def test_repeated_views_without_a_date_are_not_joined_when_either_exam_may_show_the_finding():
    views = [made_view("L CC", spot(50)), made_view("L MLO", spot(50)), made_view("L MLO again", spot(50, 0, 0.3))]
    assert joined(*views) == [[("L CC", 0)], [("L MLO", 0)]]


def test_repeated_views_without_a_date_are_joined_when_only_one_exam_shows_the_finding():
    views = [
        made_view("L CC", spot(50)),
        made_view("L MLO", spot(50)),
        made_view("L CC again"),
        made_view("L MLO again"),
    ]
    assert joined(*views) == [[("L CC", 0), ("L MLO", 0)]]


def test_a_view_repeated_in_one_exam_shows_the_same_lesion():
    views = [made_view(name, spot(50, 10), study_uid="1.2") for name in ("L CC", "L MLO", "L MLO again")]
    (lesion,) = find_lesions(views)
    assert (len(lesion.sightings), lesion.views) == (3, ("CC", "MLO"))


def test_malignancy_is_the_mean_of_the_views_logits():
    views = made_view("L CC", spot(50, malignancy=0.9)), made_view("L MLO", spot(50, malignancy=0.5))
    assert find_lesions(views)[0].malignancy == pytest.approx(0.75)
    assert combined_malignancy([None, 0.2]) == pytest.approx(0.2)
    assert combined_malignancy([0, 1]) == pytest.approx(0.5)
    assert combined_malignancy([None]) is None


SPOTS = st.lists(st.builds(spot, st.floats(0, 100), st.floats(-60, 60), st.floats(0, 1)), max_size=5)


@given(st.dictionaries(st.sampled_from(["L CC", "L CC again", "L MLO", "L ML", "R CC", "R MLO"]), SPOTS), st.booleans())
def test_every_mark_is_in_exactly_one_lesion_whatever_the_order_of_the_views(spots, dated):
    views = [made_view(name, *each, study_date="2020-01-01" if dated else None) for name, each in spots.items()]
    lesions = find_lesions(views)
    marks = [(view.image, index) for view in views for index in range(len(view.findings.clusters))]
    sightings = [each for lesion in lesions for each in lesion.sightings]
    assert sorted((each.image, each.index) for each in sightings if each.cluster.marked) == sorted(marks)
    assert len({(each.image, each.index) for each in sightings}) == len(sightings)
    for lesion in lesions:
        assert any(each.cluster.marked for each in lesion.sightings)
        assert len({each.image for each in lesion.sightings}) == len(lesion.sightings)
    assert find_lesions(random.Random(0).sample(views, len(views))) == lesions
