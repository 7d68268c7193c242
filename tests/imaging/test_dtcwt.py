from dataclasses import replace

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st

from calcspot.imaging import dtcwt


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 5))
def test_the_inverse_rebuilds_an_image_of_any_size(height, width, levels):
    image = noise(height, width)
    np.testing.assert_allclose(dtcwt.inverse(dtcwt.forward(image, levels)), image, atol=1e-12)


def test_a_large_float32_image_stays_in_single_precision():
    image = noise(301, 1203).astype(np.float32)
    pyramid = dtcwt.forward(image, 4)
    rebuilt = dtcwt.inverse(pyramid)
    assert (pyramid.bands[0].dtype, rebuilt.dtype) == (np.complex64, np.float32)
    np.testing.assert_allclose(rebuilt, image, atol=1e-5)


def test_each_level_halves_the_size_rounding_up():
    pyramid = dtcwt.forward(np.zeros((37, 50), np.uint8), 3)
    assert [bands.shape for bands in pyramid.bands] == [(6, 19, 25), (6, 10, 13), (6, 5, 7)]
    assert pyramid.lowpass.shape == (10, 14)


def test_a_batch_gives_what_its_images_give_alone():
    images = noise(2, 3, 21, 40)
    batch, alone = dtcwt.forward(images), dtcwt.forward(images[1, 2])
    for together, apart in zip(batch.bands, alone.bands, strict=True):
        np.testing.assert_allclose(together[1, 2], apart, atol=1e-12)
    np.testing.assert_allclose(dtcwt.inverse(batch), images, atol=1e-12)


def test_coefficients_are_those_of_the_dtcwt_package():
    # From dtcwt 0.14.0: Transform2d().forward(image, 3).highpasses[level][0, 1]
    image = np.arange(13 * 18).reshape(13, 18) ** 2 % 31
    expected = [
        [-6.119 + 5.2j, 0.045 + 4.881j, 6.173 + 3.408j, -5.232 - 6.616j, -4.705 - 0.845j, -2.038 - 7.652j],
        [1.801 - 0.055j, 5.356 - 2.093j, -3.184 - 3.877j, -4.234 - 2.272j, 1.846 + 6.079j, -0.5 + 1.109j],
        [-0.531 + 4.537j, 0.108 - 3.41j, -0.303 + 0.513j, -0.515 + 2.017j, -1.348 - 2.11j, 3.402 - 4.49j],
    ]
    found = [bands[:, 0, 1] for bands in dtcwt.forward(image, 3).bands]
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("level", [2, 3, 4])
def test_a_moving_speck_keeps_its_energy_as_it_does_not_in_the_plain_transform(level):
    shift, y, x = np.ogrid[120:136, :256, :256]
    specks = np.exp(-8 * ((x - shift) ** 2 + (y - shift) ** 2) / 4**level)  # of the level's own size
    dual = (np.abs(dtcwt.forward(specks, level).bands[-1]) ** 2).sum(axis=(1, 2, 3))
    plain = np.square(pywt.wavedec2(specks, "db4", level=level)[1]).sum(axis=(0, 2, 3))
    dual_change, plain_change = (np.ptp(energy) / energy.mean() for energy in (dual, plain))
    assert dual_change < 0.15
    assert dual_change < plain_change / 5


@pytest.mark.parametrize("level", [2, 3])
@pytest.mark.parametrize("band", range(6))
def test_each_band_answers_to_lines_in_its_own_direction(band, level):
    angle = np.radians(dtcwt.ANGLES_DEGREES[band])
    y, x = np.mgrid[:128, :128]
    across = x * np.sin(angle) + y * np.cos(angle)  # y points down
    cycles_per_pixel = 0.75 / 2**level / max(abs(np.sin(angle)), abs(np.cos(angle)))  # a level's band is square
    stripes = np.cos(2 * np.pi * cycles_per_pixel * across)
    energies = (np.abs(dtcwt.forward(stripes, level).bands[-1][:, 4:-4, 4:-4]) ** 2).sum(axis=(1, 2))
    assert energies[band] > 3 * np.delete(energies, band).max()


def test_neither_direction_changes_its_input():
    image = noise(16, 16)
    pyramid = dtcwt.forward(image)
    dtcwt.inverse(pyramid)
    np.testing.assert_array_equal(image, noise(16, 16))
    np.testing.assert_allclose(dtcwt.inverse(pyramid), image, atol=1e-12)


@pytest.mark.parametrize(
    ("images", "levels", "cause"),
    [(np.zeros(8), 1, "shape"), (np.zeros((0, 4)), 1, "shape"), (np.eye(4) * 1j, 1, "real"), (np.eye(4), 0, "levels")],
)
def test_what_cannot_be_transformed_is_refused(images, levels, cause):
    with pytest.raises(ValueError, match=cause):
        dtcwt.forward(images, levels)


def test_levels_that_do_not_fit_together_are_refused():
    pyramid = dtcwt.forward(noise(32, 32))
    with pytest.raises(ValueError, match="level 2"):
        dtcwt.inverse(replace(pyramid, bands=pyramid.bands[:2]))
