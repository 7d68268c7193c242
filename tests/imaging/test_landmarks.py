import cv2
import numpy as np
import pytest

from calcspot import Mammogram
from calcspot.imaging.breast import prepare
from calcspot.imaging.landmarks import find_landmarks
from calcspot.mammogram import Header
from calcspot.simulation.phantom import SPACING_MM


def landmarks_of(pixels, view):
    breast = prepare(Mammogram(pixels, SPACING_MM), 0.2)
    return breast.frame, find_landmarks(breast, Header(view=view))[0]


@pytest.mark.parametrize("number", range(4))
@pytest.mark.parametrize("view_is_known", [True, False])
def test_a_phantom_s_nipple_is_found_and_its_muscle_only_in_the_mlo(full_size_views, number, view_is_known):
    phantom = full_size_views[number]
    view = phantom.image.header.view
    frame, landmarks = landmarks_of(phantom.image.pixels, view if view_is_known else None)
    assert np.hypot(*(frame.to_stored(landmarks.nipple)[0] - phantom.nipple)) * SPACING_MM < 3
    assert (landmarks.pectoral_line is not None) == (view == "MLO")


@pytest.mark.parametrize(("width_mm", "height_mm"), [(30, 110), (45, 80)])
def test_the_pectoral_line_lies_on_the_muscle_s_edge(full_size_views, width_mm, height_mm):
    pixels = full_size_views[1].image.pixels[500:]
    ends = np.array([(width_mm, 0), (0, height_mm)]) / SPACING_MM
    muscle = cv2.fillConvexPoly(np.zeros_like(pixels), np.int32([(0, 0), *ends]), (500,))
    frame, landmarks = landmarks_of(pixels + muscle, "MLO")
    for x, y in frame.to_stored(landmarks.pectoral_line) * SPACING_MM:
        assert abs(x / width_mm + y / height_mm - 1) / np.hypot(1 / width_mm, 1 / height_mm) < 3


@pytest.mark.parametrize(
    "cut",
    [
        lambda pixels: pixels[800:1500, :600],
        lambda pixels: pixels[300:700, 600:1000],
        lambda pixels: np.hstack([pixels[:, ::-1], pixels]),
        lambda pixels: np.hstack([pixels, pixels]),
    ],
    ids=["crop", "crop across the skin", "back to back", "side by side"],
)
def test_only_one_whole_breast_has_landmarks(full_size_views, cut):
    assert landmarks_of(cut(full_size_views[1].image.pixels), "CC")[1] is None


@pytest.mark.parametrize(("number", "rows"), [(1, np.s_[:950]), (1, np.s_[1300:]), (3, np.s_[:1200])])
def test_a_field_that_stops_short_of_the_nipple_has_no_false_one(full_size_views, number, rows):
    image = full_size_views[number].image
    assert landmarks_of(image.pixels[rows], image.header.view)[1] is None
