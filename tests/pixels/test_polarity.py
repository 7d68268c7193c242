from io import BytesIO

import numpy as np
import pytest
from helpers.dicom_files import make_dataset, plain_breast
from helpers.picture_files import by_pillow
from helpers.surrounds import UPRIGHT_FORMS, raw

from calcspot import Mammogram, read
from calcspot.datasets import load_dataset, read_image
from calcspot.mammogram import MAYBE_NEGATIVE, NEGATIVE
from calcspot.pixels.texture import texture_evidence
from calcspot.reading import read_vois
from calcspot.simulation.phantom import phantom_case

SPACING_MM = 0.2
SOURCES = {
    "array": lambda pixels: Mammogram(pixels, SPACING_MM),
    "png": lambda pixels: read(BytesIO(by_pillow(pixels, "PNG")), SPACING_MM),
    "dicom": lambda pixels: read(make_dataset(pixels, SPACING_MM)),
}


@pytest.fixture(scope="module")
def deep():
    return phantom_case(seed=5)[0].image.pixels[::2, ::2].copy()


@pytest.fixture(scope="module")
def shallow(deep):
    return (deep >> 4).astype(np.uint8)


@pytest.mark.parametrize("source", SOURCES)
def test_a_negative_is_inverted_whatever_its_source(deep, source):
    assert SOURCES[source](deep).warnings == ()
    image = SOURCES[source](4095 - deep)
    np.testing.assert_array_equal(image.pixels, deep)
    assert (image.inverted, image.warnings) == (True, (NEGATIVE,))


@pytest.mark.parametrize("source", SOURCES)
def test_raw_intensities_become_attenuation_whatever_their_source(shallow, source):
    image = SOURCES[source](raw(shallow))
    np.testing.assert_allclose(
        (image.pixels - image.pixels.min()) * shallow.max() / 3, shallow - shallow.min(), atol=0.1
    )
    assert image.warnings == (NEGATIVE,)


def test_raw_intensities_with_uneven_air_are_recognised(shallow):
    heel_effect = np.linspace(0.8, 1, shallow.shape[1])
    assert Mammogram(16000 * heel_effect * np.exp(-3.0 * (shallow > 20) - shallow / 200), SPACING_MM).inverted


@pytest.mark.parametrize("dtype", [np.int16, np.int64, np.float32])
def test_any_type_is_inverted_and_the_given_array_is_kept(deep, dtype):
    negative = -deep.astype(dtype)
    given = negative.copy()
    assert np.ptp(Mammogram(negative, SPACING_MM).pixels - deep) == 0
    np.testing.assert_array_equal(negative, given)


@pytest.mark.parametrize("form", UPRIGHT_FORMS)
def test_what_surrounds_a_breast_does_not_decide_its_polarity(shallow, form):
    pixels = UPRIGHT_FORMS[form](shallow)
    assert Mammogram(pixels, SPACING_MM).warnings == ()
    assert Mammogram(pixels.max() - pixels, SPACING_MM).warnings == (NEGATIVE,)


@pytest.mark.parametrize("form", ["as stored", "white margin", "round collimator", "implant"])
def test_air_alone_tells_a_negative_that_has_no_texture(form):
    pixels = UPRIGHT_FORMS[form]((plain_breast(1000, 800) >> 4).astype(np.uint8))
    assert [Mammogram(each, SPACING_MM).inverted for each in (pixels, 255 - pixels)] == [False, True]


def test_even_fat_beside_the_skin_is_no_white_air(shared):
    pixels = read(shared / "data/inbreast/images/24065251.png", 0.1397).pixels
    assert Mammogram(pixels[505:648, 601:744], 0.1397).warnings == ()


def test_a_white_margin_is_padding_and_nothing_else_is(shallow):
    assert Mammogram(shallow, SPACING_MM).padding is None
    padding = Mammogram(np.pad(shallow, 37, constant_values=255), SPACING_MM).padding
    np.testing.assert_array_equal(padding, np.pad(np.zeros(shallow.shape, bool), 37, constant_values=True))


@pytest.mark.parametrize("form", ["implant", "narrow window"])
def test_white_tissue_is_no_margin(shallow, form):
    assert Mammogram(UPRIGHT_FORMS[form](shallow), SPACING_MM).padding is None


@pytest.mark.parametrize("value", [0, 4095])
def test_the_value_of_declared_padding_is_no_evidence(deep, value):
    featureless = plain_breast(1000, 800)
    assert Mammogram(np.where(featureless, featureless, value), 0.1, padding=featureless == 0).warnings == ()
    air = deep < 200
    assert Mammogram(np.where(air, value, deep), SPACING_MM, padding=air).warnings == ()
    assert Mammogram(np.where(air, value, 4095 - deep), SPACING_MM, padding=air).warnings == (NEGATIVE,)


def test_the_caller_can_vouch_for_the_polarity(deep):
    image = Mammogram(4095 - deep, SPACING_MM, tissue_bright=True)
    assert (image.pixels.max(), image.warnings) == (4095 - deep.min(), ())


def test_a_corrected_dicom_image_is_shown_with_its_tissue_bright(deep):
    dataset = make_dataset(4095 - deep, SPACING_MM, WindowCenter=3900, WindowWidth=100)
    image = read(dataset)
    shown = read_vois(dataset, image)[0].brightness(image.pixels)
    assert shown.min() == 0
    assert 0.2 < np.median(shown[deep > 1000]) < 0.8


def test_a_negative_gets_the_opposite_evidence(deep):
    evidence = texture_evidence(deep, SPACING_MM)
    assert evidence > 0
    assert texture_evidence(4095 - deep, SPACING_MM) == pytest.approx(-evidence, rel=1e-3)


def test_real_crops_without_air_are_told_by_their_texture(shared):
    for labelled in load_dataset(shared / "data/inbreast", "fold=0")[::8]:
        image = read_image(labelled)
        row, column = np.median(np.argwhere(image.pixels[::8, ::8] > 30), axis=0).astype(int) * 8
        side = round(40 / image.spacing_mm[0])
        crop = image.pixels[max(0, row - side // 2) :, max(0, column - side // 2) :][:side, :side]
        assert Mammogram(crop, image.spacing_mm).warnings == ()
        assert Mammogram(255 - crop, image.spacing_mm).warnings == (NEGATIVE,)


@pytest.mark.parametrize("name", ["P_00208_RIGHT_CC_1", "P_00568_LEFT_CC_mass1", "P_00708_RIGHT_CC_mass1"])
def test_a_crop_that_is_nearly_white_is_no_negative(shared, name):
    assert not read(shared / f"data/cbis/images/{name}.jpg", 0.05).inverted


def test_a_small_negative_crop_is_inverted_or_doubted(shared):
    crop = read(shared / "data/cbis/images/P_00005_RIGHT_CC_1.jpg", 0.05).pixels[100:450, 150:500]
    assert Mammogram(255 - crop, 0.05).warnings in ((NEGATIVE,), (MAYBE_NEGATIVE,))


def test_a_white_margin_round_a_real_crop_does_not_invert_it(shared):
    for path in sorted((shared / "data/cbis/images").iterdir())[::60]:
        image = Mammogram(np.pad(read(path, 0.05).pixels, 200, constant_values=255), 0.05)
        assert not image.inverted, path.name


def test_bright_tissue_cut_out_on_white_is_not_inverted(shared):
    pixels = read(shared / "data/inbreast/images/22678953.png", 0.114).pixels
    image = Mammogram(np.where(pixels, pixels, 255).astype(np.uint8), 0.114)
    assert image.warnings == (MAYBE_NEGATIVE,)
    assert np.mean(image.padding == (pixels == 0)) > 0.99


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("noise", [1, 8])
def test_even_dense_tissue_beside_a_strip_of_air_is_no_margin(noise, declared):
    pixels = np.tile(np.arange(2000, 2300), (200, 1)) + np.random.default_rng(0).integers(noise, size=(200, 300))
    pixels[:, :20] = 0
    padding = Mammogram(pixels, 0.1, padding=pixels == 0 if declared else None).padding
    assert padding is None or not padding[:, 20:].any()
