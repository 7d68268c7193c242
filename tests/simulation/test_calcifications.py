import cv2
import numpy as np
import pytest

from calcspot.grouping.clusters import principal_extent
from calcspot.simulation import distractors
from calcspot.simulation.calcifications import MORPHOLOGIES, Exposure, Speck, draw_cluster, draw_speck


def sphere(diameter_mm, x_mm=5.03, y_mm=4.96):
    return Speck(x_mm, y_mm, diameter_mm, np.array([[0, 0, diameter_mm / 2, diameter_mm / 2, 0]]))


@pytest.mark.parametrize("spacing_mm", [0.05, 0.1, 0.2])
def test_a_sphere_keeps_its_volume_and_place_on_any_grid(spacing_mm):
    exposure = Exposure((200, 200), spacing_mm)
    exposure.add_specks([sphere(0.5)])
    moments = cv2.moments(exposure.thickness_mm)
    assert moments["m00"] * spacing_mm**2 == pytest.approx(np.pi * 0.5**3 / 6, rel=0.03)
    assert np.divide([moments["m10"], moments["m01"]], moments["m00"]) * spacing_mm == pytest.approx(
        [5.03, 4.96], abs=0.01
    )


def test_contrast_grows_with_size_and_falls_with_blur_and_pixel_size():
    def peak(diameter_mm, spacing_mm, blur_mm):
        return Exposure((200, 200), spacing_mm, blur_mm).add_specks([sphere(diameter_mm)])[0]

    assert peak(0.6, 0.05, 0.04) > peak(0.25, 0.05, 0.04) > peak(0.25, 0.05, 0.1) > peak(0.25, 0.2, 0.1)


def test_specks_on_and_over_the_edge_are_cut_off():
    exposure = Exposure((50, 50), 0.1)
    exposure.add_specks([sphere(1, -0.05, 2), sphere(1, -30, 2), sphere(1, 2, 30)])
    assert exposure.thickness_mm.sum() * 0.01 == pytest.approx(np.pi / 12, rel=0.03)


def test_linear_specks_are_longer_than_punctate_ones_and_coarse_ones_are_largest():
    rng = np.random.default_rng(0)
    sizes = {kind: np.median([draw_speck(rng, (0, 0), kind).diameter_mm for _ in range(50)]) for kind in MORPHOLOGIES}
    assert sizes["punctate"] < 0.5 < sizes["linear"] < 1 < sizes["coarse"]


def test_distributions_have_their_shapes():
    def slimness(distribution):
        specks = draw_cluster(np.random.default_rng(1), (20, 20), "punctate", distribution, count=80, extent_mm=20)
        length, width = principal_extent(np.array([(speck.x_mm, speck.y_mm) for speck in specks]))
        return length / width

    assert slimness("linear") > 2.5 > slimness("grouped")


def test_an_artery_is_brighter_at_its_walls_than_along_its_middle():
    exposure, path_mm = Exposure((100, 500), 0.1), np.c_[np.arange(0, 50, 0.05), np.full(1000, 5.0)]
    distractors.add_artery(exposure, np.random.default_rng(0), path_mm, radius_mm=1, cover=0.9)
    profile = exposure.thickness_mm.mean(axis=1)
    assert min(profile[41], profile[59]) > profile[50] > 10 * profile[20]


@pytest.mark.parametrize("name", ["crossing_fibres", "skin_edge", "scratch", "dust", "dead_pixels", "marker"])
def test_each_distractor_shows_and_is_seeded(name):
    def exposed(seed):
        exposure = Exposure((400, 400), 0.1)
        getattr(distractors, f"add_{name}")(exposure, np.random.default_rng(seed), (20, 20))
        return exposure.thickness_mm

    assert np.abs(exposed(1)).max() > 0.02
    assert np.array_equal(exposed(1), exposed(1))
    assert not np.array_equal(exposed(1), exposed(2))
