"""However a breast is stored and labelled, a lesion's place is the same, or is withheld with a reason."""

from dataclasses import replace
from functools import cache
from itertools import product

import cv2
import numpy as np
import pytest
from helpers.dicom_files import make_dataset

import calcspot
from calcspot.findings import Cluster, Findings
from calcspot.imaging.landmarks import find_landmarks
from calcspot.imaging.upright import prepare_upright
from calcspot.lesions import View, describe, find_lesions
from calcspot.lesions.joining import USUAL_HANGING_ASSUMED
from calcspot.mammogram import NO_PLACE, Header, Mammogram
from calcspot.simulation.lesion_phantom import phantom_breast
from calcspot.studies.orientation import Turn, stated_turn, turned_image

TURNS = [Turn(*ways) for ways in product((False, True), repeat=3)]
SHRINK = 3


@cache
def phantom(side):
    """Its CC and MLO at 0.3 mm, each with the centre of the one lesion."""
    views = []
    for view in phantom_breast({"L": 1, "R": 4}[side], 1, side).views:
        pixels = cv2.resize(view.image.pixels, None, fx=1 / SHRINK, fy=1 / SHRINK, interpolation=cv2.INTER_AREA)
        centre = np.reshape(view.clusters[0].box, (2, 2)).mean(axis=0) / SHRINK
        views.append((Mammogram(pixels, 0.1 * SHRINK, header=view.image.header, tissue_bright=True), centre))
    return views


@cache
def stored(side, position, turn):
    image, centre = phantom(side)[position]
    turned = turned_image(image, turn)
    return turned, turn.place(centre, image.width, image.height)[0]


@cache
def view_of(side, position, turn, **changes):
    image, (x, y) = stored(side, position, turn)
    header = replace(image.header, **changes)
    breast = prepare_upright(Mammogram(image.pixels, image.spacing_mm, header=header, tissue_bright=True), 0.4)
    landmarks, warnings = find_landmarks(breast, header)
    findings = Findings(
        all_clusters=(Cluster((x - 15, y - 15, x + 15, y + 15), 0.9, True),),
        spacing_mm=image.spacing_mm,
        warnings=warnings,
        landmarks=landmarks and breast.frame.landmarks_to_stored(landmarks),
    )
    return View(str(position), header, findings)


def usual_lesion(side):
    (lesion,) = find_lesions([view_of(side, position, Turn()) for position in (0, 1)])
    assert lesion.clock
    assert lesion.place_note is None
    return lesion


def is_where(lesion, usual):
    return lesion.depth == usual.depth and np.hypot(*np.subtract(lesion.offset_mm, usual.offset_mm)) < 3


@pytest.mark.parametrize("side", "LR")
def test_a_true_orientation_gives_the_same_place_in_all_eight(side):
    for turns in product(TURNS, TURNS):
        (lesion,) = find_lesions([view_of(side, position, turn) for position, turn in enumerate(turns)])
        assert is_where(lesion, usual_lesion(side)), turns
        assert lesion.place_note is None


@pytest.mark.parametrize("side", "LR")
def test_a_missing_or_conflicting_header_never_moves_a_lesion_in_silence(side):
    rng, usual, outcomes = np.random.default_rng(0), usual_lesion(side), set()
    for _ in range(100):
        views, unseen_flip, conflicting = [], False, False
        for position in (0, 1):
            turn, other = (TURNS[number] for number in rng.choice(8, 2, replace=False))
            true, wrong = (stored(side, position, each)[0].header for each in (turn, other))
            changes = [{}, {"orientation": None}, {"orientation": wrong.orientation}][rng.choice(3, p=(0.3, 0.5, 0.2))]
            if changes.get("orientation"):
                if position == 0 and stated_turn(true).left_edge == stated_turn(wrong).left_edge:
                    changes = {}  # it would be the true header of a CC with the lesion at the other side
                conflicting |= bool(changes)
            elif changes and position == 0:
                unseen_flip = turn.flip_y
            views.append(view_of(side, position, turn, **changes))
        lesions = find_lesions(views)
        if conflicting:
            assert any("conflict" in warning for view in views for warning in view.findings.warnings)
        for lesion in lesions:
            if lesion.offset_mm is None:
                assert (lesion.quadrant, lesion.clock) == (None, None)
                assert lesion.place_note in describe(lesion)
                outcomes.add("withheld")
            elif is_where(lesion, usual):
                outcomes.add("same")
            else:
                assert unseen_flip
                assert views[1].findings.landmarks.pectoral_line[0][1] < 5  # the MLO is upright
                assert lesion.place_note == USUAL_HANGING_ASSUMED
    assert outcomes == {"same", "withheld"}


@pytest.mark.parametrize("turn", TURNS)
def test_the_muscle_tells_the_top_of_an_mlo_with_no_orientation(turn):
    (lesion,) = find_lesions([view_of("L", 0, Turn()), view_of("L", 1, turn, orientation=None)])
    assert is_where(lesion, usual_lesion("L"))


def test_files_with_no_orientation_keep_their_place_and_say_what_it_assumes():
    (lesion,) = find_lesions([view_of("L", position, Turn(), orientation=None) for position in (0, 1)])
    assert lesion.clock == usual_lesion("L").clock
    assert "the usual hanging is assumed" in describe(lesion)


@pytest.mark.parametrize(
    ("position", "changes", "cause"),
    [
        (1, {"laterality": "R"}, r"labelled R, and Patient Orientation A\FR says L"),
        (1, {"view": "CC"}, r"labelled CC, which Patient Orientation A\FR rules out"),
        (0, {"view": "MLO"}, r"labelled MLO, which Patient Orientation A\R rules out"),
        (1, {"view": "CC", "orientation": ("A", "R")}, "labelled CC, and the image shows an MLO"),
        (0, {"angle_degrees": 45}, "labelled CC, and was taken at 45 degrees"),
        (0, {"orientation": ("P", "R")}, "chest wall at the right, and the image shows it at the left"),
        (1, {"orientation": ("A", "HL")}, "upside down"),
        (0, {"view_modifiers": ("rolled",)}, "no standard view (rolled)"),
        (0, {"view": "XCCL"}, "no standard view (XCCL)"),
    ],
)
def test_a_conflict_or_an_unusual_view_keeps_the_mark_and_says_why_it_has_no_place(position, changes, cause):
    view = view_of("L", position, Turn(), **changes)
    (lesion,) = find_lesions([view])
    assert (lesion.nipple_distance_mm, lesion.depth) == (None, None)
    assert view.findings.warnings == (lesion.place_note,)
    assert lesion.place_note.startswith(NO_PLACE)
    assert cause in lesion.place_note


@pytest.mark.parametrize("turn", TURNS[1:])
def test_every_true_orientation_gives_the_same_working_image(turn):
    (usual, centre), (image, moved) = stored("L", 1, Turn()), stored("L", 1, turn)
    expected, breast = prepare_upright(usual, 0.4), prepare_upright(image, 0.4)
    assert np.array_equal(breast.pixels, expected.pixels)
    assert breast.frame.to_stored(expected.frame.to_working(centre))[0] == pytest.approx(moved)
    assert breast.frame.to_working(moved) == pytest.approx(expected.frame.to_working(centre))


def test_a_turned_file_is_placed_and_a_mislabelled_one_warned_of_by_detect():
    image, _ = phantom("L")[1]
    upside_down = make_dataset(image.pixels[::-1].copy(), 0.3, "L", "MLO", PatientOrientation=["A", "HL"])
    findings = calcspot.detect(calcspot.read(upside_down), method="wavelet")
    x, y = view_of("L", 1, Turn()).findings.landmarks.nipple
    assert findings.landmarks.nipple == pytest.approx((x, image.height - 1 - y), abs=10)
    upside_down.Laterality = "R"
    findings = calcspot.detect(calcspot.read(upside_down), method="wavelet")
    assert findings.landmarks is None
    assert any("Image Laterality says L and Laterality says R" in warning for warning in findings.warnings)


@pytest.mark.parametrize("turn", TURNS)
def test_a_point_goes_where_its_pixel_goes_and_comes_back(turn):
    pixels = np.arange(35).reshape(5, 7)
    [(x, y)] = turn.place((2, 1), width=7, height=5)
    assert turn.apply(pixels)[y, x] == pixels[1, 2]
    assert np.array_equal(turn.inverse().apply(turn.apply(pixels)), pixels)


def test_an_orientation_that_names_no_chest_wall_calls_for_no_turn():
    assert stated_turn(Header(orientation=("L", "F"))) is None
