import cv2
import numpy as np
import pytest

from calcspot.simulation.phantom import phantom_case


@pytest.fixture(scope="module")
def case():
    return phantom_case(0)


def test_a_seed_fixes_the_case():
    first, again, other = (phantom_case(seed, small=True)[3] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.image.pixels, again.image.pixels)
    assert first.calcifications == again.calcifications != other.calcifications


def test_the_views_are_stored_with_their_chest_walls_meeting(case):
    assert [view.name for view in case] == ["R-CC", "L-CC", "R-MLO", "L-MLO"]
    for view in case:
        wall, front = (-1, 0) if view.name.startswith("R") else (0, -1)
        assert view.image.pixels[:, wall].astype(bool).mean() > 0.7
        assert not view.image.pixels[:, front].any()
        assert (view.artery is not None) == view.name.startswith("R")


def test_the_true_calcifications_are_bright_where_they_are_said_to_be(case):
    for view in case:
        pixels = view.image.pixels.astype(np.float32)
        detail = cv2.GaussianBlur(pixels, (0, 0), 0.8) - cv2.GaussianBlur(pixels, (0, 0), 3)
        heights = [detail[round(speck.y), round(speck.x)] for speck in view.calcifications]
        assert np.median(heights) > 4 * detail[pixels > 0].std()


@pytest.mark.parametrize("seed", range(4))
def test_a_small_case_keeps_its_truth_in_the_breast(seed):
    for view in phantom_case(seed, small=True):
        x0, y0, x1, y1 = view.clusters[0].box
        members = [speck for speck in view.calcifications if x0 < speck.x < x1 and y0 < speck.y < y1]
        assert 10 < len(members) < len(view.calcifications)
        assert all(speck.x >= 0 and view.image.pixels[round(speck.y), round(speck.x)] for speck in view.calcifications)


def test_the_tissue_has_the_steep_power_spectrum_of_a_mammogram():
    """Real mammograms fall off with about the third power of frequency, and white noise does not fall at all."""
    patch = phantom_case(0, normal=True)[1].image.pixels[850:1362, 300:812].astype(float)
    power = np.abs(np.fft.fft2((patch - patch.mean()) * np.outer(*[np.hanning(512)] * 2))) ** 2
    per_mm = np.hypot(*np.meshgrid(*[np.fft.fftfreq(512, 0.1)] * 2))
    band = (per_mm > 0.15) & (per_mm < 1)
    assert 2.3 < -np.polyfit(np.log(per_mm[band]), np.log(power[band]), 1)[0] < 3.8
