import math
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers.made_views import made_view, spot

from calcspot.lesions import NippleAxes, describe, diagram_svg, find_lesions, matching_arc


def lesion_at(side, outer_mm, upper_mm, behind_mm=50, stated=None):
    angle = math.radians(stated or 45)
    oblique_mm = outer_mm * math.cos(angle) + upper_mm * math.sin(angle)
    cc = made_view(f"{side} CC", spot(behind_mm, outer_mm), orientation=("A", "R" if side == "L" else "L"))
    (lesion,) = find_lesions([cc, made_view(f"{side} MLO", spot(behind_mm, oblique_mm), angle_degrees=stated)])
    return lesion


@pytest.mark.parametrize(
    ("side", "outer_mm", "upper_mm", "quadrant", "clock"),
    [
        ("L", 26, 15, "upper outer", 2),
        ("R", 26, 15, "upper outer", 10),
        ("L", -26, 15, "upper inner", 10),  # below the nipple in the MLO, and yet upper
        ("L", 26, -15, "lower outer", 4),  # above the nipple in the MLO, and yet lower
        ("R", -15, -26, "lower inner", 5),
        ("R", 2, 30, None, 12),  # between two quadrants
        ("R", 30, -3, None, 9),
        ("L", 3, -3, None, None),
    ],
)
def test_two_views_give_the_quadrant_and_the_clock(side, outer_mm, upper_mm, quadrant, clock):
    lesion = lesion_at(side, outer_mm, upper_mm)
    assert (lesion.quadrant, lesion.clock) == (quadrant, clock)
    assert lesion.offset_mm == pytest.approx((outer_mm, upper_mm), abs=0.2)


@pytest.mark.parametrize("view", ["CC", "MLO"])
@pytest.mark.parametrize(("behind_mm", "depth"), [(30, "anterior"), (50, "middle"), (70, "posterior")])
def test_one_view_gives_the_depth_but_no_quadrant(view, behind_mm, depth):
    (lesion,) = find_lesions([made_view(f"L {view}", spot(behind_mm, 20))])
    assert (lesion.depth, lesion.quadrant, lesion.clock, lesion.offset_mm) == (depth, None, None, None)


@pytest.mark.parametrize(
    ("name", "storage"),
    [
        ("R CC", {"mirrored": True}),
        ("R CC", {"mirrored": True, "orientation": ("P", "L")}),
        ("R CC", {"upside_down": True, "orientation": ("A", "R")}),
        ("L CC", {"mirrored": True, "upside_down": True, "orientation": ("P", "L")}),
        ("L CC", {"transposed": True, "upside_down": True, "orientation": ("L", "A")}),
        ("R MLO", {"upside_down": True, "orientation": ("A", "HR")}),
        ("R MLO", {"upside_down": True}),
        ("L MLO", {"transposed": True, "mirrored": True}),
    ],
)
def test_a_place_is_the_same_however_the_image_is_stored(name, storage):
    (sighting,) = find_lesions([made_view(name, spot(40, 30), **storage)])[0].sightings
    assert (sighting.behind_mm, sighting.outwards_mm, sighting.nipple_distance_mm) == (40, 30, 50)
    assert sighting.breast_depth_mm == pytest.approx(100, abs=0.1)


def test_the_matching_arc_is_as_far_behind_the_other_nipple():
    source, target = made_view("L CC", spot(40, 30)), made_view("L MLO", mirrored=True)
    target = replace(target, findings=replace(target.findings, spacing_mm=(0.1, 0.07)))
    point = source.findings.clusters[0].centre
    places_mm = np.array([NippleAxes.of(target).locate(each) for each in matching_arc(point, source, target)])
    assert np.hypot(*places_mm.T) == pytest.approx(50)
    assert places_mm[:, 0].min() == pytest.approx(0, abs=1e-6)
    assert matching_arc(point, source, replace(target, findings=replace(target.findings, landmarks=None))) is None


@pytest.mark.parametrize("degrees", [30, 60])
def test_an_mlo_is_taken_at_its_stated_angle(degrees):
    assert lesion_at("L", 26, -10, stated=degrees).offset_mm == pytest.approx((26, -10), abs=0.2)


def test_a_lesion_says_why_it_was_not_joined():
    mlo = made_view("L MLO", spot(50))
    without_nipple = replace(mlo, findings=replace(mlo.findings, landmarks=None))
    in_cc, in_mlo = find_lesions([made_view("L CC", spot(50)), without_nipple])
    assert "not sought in the MLO view" in describe(in_cc)
    assert "no whole breast with its nipple was found" in describe(in_mlo)


def test_the_sentence_says_only_what_is_known():
    assert describe(lesion_at("L", 26, 15)) == (
        "Grouped amorphous calcifications spanning 8 mm in the left breast, upper outer quadrant at 2 o'clock, "
        "middle third, 57 mm from the nipple, seen in the CC and MLO views."
    )
    (single,) = find_lesions([made_view("R MLO", spot(20, measurements=None)), made_view("R CC")])
    assert describe(single) == (
        "Calcifications in the right breast, anterior third, 20 mm from the nipple, seen in the MLO view only."
    )
    (never_sought,) = find_lesions([made_view("R MLO", spot(20))])
    assert describe(never_sought).endswith("seen in the MLO view.")
    assert "breast, at 9 o'clock, middle third" in describe(lesion_at("R", 30, 1))
    assert ", central, " in describe(lesion_at("R", 1, 1))


@pytest.mark.parametrize(("side", "x_sign"), [("L", 1), ("R", -1)])
def test_the_diagram_faces_the_woman_and_keeps_a_dot_inside_the_breast(side, x_sign):
    svg = ElementTree.fromstring(diagram_svg([lesion_at(side, 90, 50, behind_mm=90)], side))
    dot = svg.find("*[@data-lesion='1']/{*}circle")
    x, y = float(dot.get("cx")), float(dot.get("cy"))
    assert (np.sign(x), np.sign(y)) == (x_sign, -1)
    assert math.hypot(x, y) < 44


def test_the_diagram_draws_a_line_for_one_view_and_nothing_of_the_other_breast():
    lesions = find_lesions([made_view("L CC", spot(40, 30)), made_view("R CC", spot(40, 30, 0.8))])
    (mark,) = ElementTree.fromstring(diagram_svg(lesions, "L")).findall("*[@data-lesion]")
    assert mark.find("{*}path").get("stroke-dasharray")
    assert diagram_svg(lesions, "B") == ""
