"""All tissue is searched, nothing else is shown, and what cannot be searched is refused or warned of."""

import csv

import cv2
import numpy as np
import pytest
from helpers import alterations
from helpers.alterations import Sample

from calcspot import InputError, Mammogram, read
from calcspot.errors import RefusalCode
from calcspot.imaging.breast import prepare, stored_breast_mask
from calcspot.imaging.tissue import search

SPACING_MM = 0.2


@pytest.fixture(scope="module")
def breast(full_size_views):
    """A left CC view of 140 x 220 mm."""
    return cv2.resize(full_size_views[1].image.pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def prepared(pixels, spacing_mm=SPACING_MM):
    return prepare(Mammogram(pixels, spacing_mm, tissue_bright=True), SPACING_MM)


def searched_share(breast, stored_mask):
    """How much of a mask of the stored image, 3 mm in from its outline, is searched."""
    y, x = np.nonzero(cv2.erode(stored_mask.astype(np.uint8), np.ones((31, 31), np.uint8)))
    x, y = np.rint(breast.frame.to_working(np.c_[x, y])).astype(int).T
    within = (x >= 0) & (x < breast.mask.shape[1]) & (y >= 0) & (y < breast.mask.shape[0])
    return breast.mask[y[within], x[within]].sum() / len(x)


def test_a_clean_breast_has_its_area_and_no_warning(breast):
    found = prepared(breast)
    assert found.searched_area_cm2 == pytest.approx(np.count_nonzero(breast) * SPACING_MM**2 / 100, rel=0.02)
    assert found.warnings == ()


@pytest.mark.parametrize("band", [np.s_[500:515], np.s_[180:230], np.s_[:, 200:215], np.s_[:, 430:450]])
def test_both_sides_of_a_band_are_searched(breast, band):
    pixels = breast.copy()
    pixels[band] = 0
    found = prepared(pixels)
    assert searched_share(found, pixels > 0) > 0.999
    assert "2 separate parts" in found.warnings[0]


@pytest.mark.parametrize("second_faces", [1, -1])
def test_both_breasts_of_a_picture_are_searched(breast, second_faces):
    pixels = np.hstack([breast, breast[:, ::second_faces] * 0.7])
    assert searched_share(prepared(pixels), pixels > 0) > 0.999


@pytest.mark.parametrize(("brightness", "noise"), [(0.6, 0), (0.6, 20), (0.25, 20)])
def test_tissue_beside_an_implant_is_not_taken_for_air(breast, brightness, noise):
    oval = cv2.ellipse(np.zeros(breast.shape, np.uint8), (0, 550), (280, 300), 0, 0, 360, (1,), cv2.FILLED) > 0
    pixels = np.where(oval, np.random.default_rng(0).normal(4000, noise, breast.shape), brightness * breast)
    assert searched_share(prepared(pixels), (breast > 0) & ~oval) > 0.999


def test_a_white_surround_is_left_out(breast):
    found = prepared(np.pad(breast, 100, constant_values=4095))
    assert found.searched_area_cm2 == pytest.approx(prepared(breast).searched_area_cm2, rel=0.03)


@pytest.mark.parametrize(
    ("place", "grey", "noise"),
    [
        (np.s_[:160], 1400, 0),
        (np.s_[:160], 300, 0),
        (np.s_[:160], 1400, 30),
        (np.s_[-160:], 4095, 0),
        (np.s_[60:160], 1400, 0),
        (np.s_[70:170, 150:450], 1400, 0),
    ],
)
def test_a_banner_that_touches_the_breast_is_not_shown(breast, place, grey, noise):
    pixels = breast.astype(float)
    banner = np.full(pixels[place].shape, 0, np.uint8)
    cv2.putText(banner, "DOE, JANE", (10, 70), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (1,), 4)
    pixels[place] = np.where(banner, 4095 - grey, np.random.default_rng(0).normal(grey, noise, banner.shape))
    shown = stored_breast_mask(Mammogram(pixels, SPACING_MM, tissue_bright=True))
    assert not shown[place].any()
    assert shown[200:900][breast[200:900] > 0].mean() > 0.99


def test_writing_beside_the_skin_is_not_shown(breast):
    writing = np.zeros(breast.shape, np.uint8)
    for line in range(3):
        cv2.putText(writing, "DOE, JANE", (470, 270 + 30 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (1,), 2)
    outside = cv2.erode((breast == 0).view(np.uint8), np.ones((17, 17), np.uint8)) > 0
    shown = stored_breast_mask(Mammogram(np.where(writing, 4095, breast), SPACING_MM))
    assert not shown[outside].any()


def test_bright_padding_is_neither_shown_nor_searched(breast):
    image = Mammogram(np.where(breast > 0, 1000 + breast // 4, 4095), SPACING_MM, padding=breast == 0)
    assert not stored_breast_mask(image)[breast == 0].any()
    assert prepare(image, SPACING_MM).searched_area_cm2 == pytest.approx(prepared(breast).searched_area_cm2, rel=0.02)


def test_a_crop_is_searched_to_its_edge_round_a_mass():
    rng = np.random.default_rng(0)
    y, x = np.mgrid[-120:120, -120:120]
    mass = 800 / (1 + np.exp((np.hypot(x, y) - 70) / 4))
    found = prepared(1000 + mass + cv2.GaussianBlur(rng.normal(0, 150, mass.shape), (0, 0), 2))
    assert found.mask.all()
    assert (found.mask.shape, found.warnings) == ((240, 240), ())


def test_a_crop_across_the_skin_keeps_its_outline_and_gets_no_warning(breast):
    crop = breast[250:400, 330:480]
    found = prepared(crop)
    assert found.searched_area_cm2 == pytest.approx(np.count_nonzero(crop) * SPACING_MM**2 / 100, rel=0.1)
    assert found.warnings == ()


@pytest.mark.parametrize("spacing_mm", [0.04, 0.5])
def test_a_breast_of_impossible_size_is_refused(breast, spacing_mm):
    with pytest.raises(InputError, match="check the spacing") as refusal:
        prepared(np.pad(breast, ((0, 0), (0, 200))), spacing_mm)
    assert refusal.value.code == RefusalCode.IMPOSSIBLE_SIZE


@pytest.mark.parametrize("spacing_mm", [0.04, 0.08])
def test_a_declared_crop_is_not_taken_for_a_tiny_breast(breast, spacing_mm):
    """As a crop round a bulge of the skin looks. Undeclared, these are refused and warned of."""
    pixels = np.pad(breast, ((0, 0), (0, 200)))
    found = prepare(Mammogram(pixels, spacing_mm, is_crop=True), 0.1)
    assert found.warnings == ()
    assert found.searched_area_cm2 == pytest.approx(np.count_nonzero(pixels) * spacing_mm**2 / 100, rel=0.05)


@pytest.mark.parametrize(("spacing_mm", "words"), [(0.08, "very small"), (0.4, "larger than a detector")])
def test_a_doubtful_size_is_warned_of(breast, spacing_mm, words):
    (warning,) = prepared(breast, spacing_mm).warnings
    assert words in warning


@pytest.mark.parametrize(("name", "side"), [("mdb231", 268), ("mdb239", 140)])
def test_a_reduced_film_with_bright_air_is_warned_of(shared, name, side):
    pixels = read(shared / f"data/mias/images/{name}.png", 0.2).pixels
    assert "check the spacing" in prepared(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)).warnings[0]


def test_the_clipped_share_is_stated(breast):
    inside = cv2.erode((breast > 0).view(np.uint8), np.ones((33, 33), np.uint8), borderValue=(0,)) > 0
    (warning,) = prepared(breast.clip(None, np.percentile(breast[inside], 80))).warnings
    assert 19 <= int(warning.split("%")[0]) <= 23


@pytest.mark.parametrize(("percent", "warned"), [(3, False), (10, True)])
def test_a_little_black_fat_is_no_cause_for_a_warning(breast, percent, warned):
    spots = cv2.GaussianBlur(np.random.default_rng(0).normal(size=breast.shape), (0, 0), 4)
    assert bool(prepared(breast * (spots > np.percentile(spots, percent))).warnings) == warned


def test_noise_is_refused():
    with pytest.raises(InputError) as refusal:
        prepared(np.random.default_rng(0).integers(0, 4096, (800, 600)))
    assert refusal.value.code == RefusalCode.NOISE


def test_a_large_picture_without_a_breast_is_warned_of():
    clouds = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(900, 800)), (0, 0), 8)
    assert "check that it is a mammogram" in prepared(clouds).warnings[0]


def test_a_picture_full_of_sharp_edges_is_warned_of():
    rng = np.random.default_rng(0)
    tiles = rng.normal(np.kron(rng.uniform(50, 200, (16, 16)), np.ones((20, 20))), 3)
    assert "sharper edges" in prepared(tiles).warnings[0]


def test_a_round_mass_on_even_fat_is_no_tiny_breast():
    y, x = np.mgrid[-120:120, -120:120]
    assert prepared(np.random.default_rng(0).normal(1000 + 800 * (np.hypot(x, y) < 45), 4)).mask.all()


def test_a_picture_uses_the_analysis_s_tissue_until_the_image_is_altered(breast, monkeypatch):
    image, calls, breast_region = Mammogram(breast.copy(), SPACING_MM), [], search.breast_region
    monkeypatch.setattr(search, "breast_region", lambda greys: calls.append(1) or breast_region(greys))
    prepare(image, SPACING_MM)
    assert stored_breast_mask(image)[900:].any()
    assert len(calls) == 1
    image.pixels[890:] = 0
    assert not stored_breast_mask(image)[900:].any()


@pytest.mark.parametrize(
    ("stored_mm", "working_mm"), [(0.1, 0.2), (0.14, 0.2), (0.1882, 0.2), (0.2, 0.143), ((0.15, 0.25), 0.2)]
)
@pytest.mark.parametrize("box", [np.s_[:, :], np.s_[400:700, 50:350]], ids=["breast", "crop"])
def test_an_anchored_grid_only_shifts_when_the_image_is_trimmed(breast, stored_mm, working_mm, box):
    pixels = breast[box]
    whole, trimmed, mirrored = (
        prepare(Mammogram(each, stored_mm), working_mm, anchored=True)
        for each in (pixels, pixels[3:-2, 3:-1], pixels[:, ::-1])
    )
    assert np.array_equal(whole.pixels, mirrored.pixels)
    assert np.abs(whole.frame.step) * stored_mm == pytest.approx([working_mm] * 2, rel=0.01)
    corner = np.array(whole.pixels.shape[::-1]) // 3
    shifted = trimmed.frame.to_working(whole.frame.to_stored(corner) - 3)[0]
    assert shifted == pytest.approx(shifted.round(), abs=1e-6)
    patches = [
        each.pixels[y : y + 40, x : x + 40].ravel()
        for each, (x, y) in ((whole, corner), (trimmed, shifted.round().astype(int)))
    ]
    assert np.corrcoef(patches)[0, 1] > 0.999999


@pytest.mark.parametrize("alteration", [alterations.banner, alterations.implant, alterations.band])
def test_a_real_breast_stays_searched(shared, alteration):
    pixels = read(shared / "data/inbreast/images/22678953.png", 0.14).pixels
    y, x = np.nonzero(pixels)
    altered = alteration(Sample(pixels, 0.14, np.array([x[0], y[0]])), np.random.default_rng(0)).pixels
    untouched = (altered > 0) & (altered <= pixels) & (altered >= 0.39 * pixels)
    assert searched_share(prepared(altered, 0.14), untouched) > 0.995


def test_other_vendors_images_get_no_warning(shared):
    folder = shared / "data/vendors"
    for row in list(csv.DictReader((folder / "images.csv").read_text().splitlines()))[::2]:
        image = read(folder / row["image"], float(row["spacing_mm"]))
        assert (image.inverted, prepare(image, 0.5).warnings) == (False, ()), row["image"]


def test_real_images_and_crops_get_no_warning(shared):
    for dataset, every in (("inbreast", 24), ("mias", 18), ("cbis", 60)):
        folder = shared / "data" / dataset
        for row in list(csv.DictReader((folder / "images.csv").read_text().splitlines()))[::every]:
            found = prepare(read(folder / row["image"], float(row["spacing_mm"])), SPACING_MM)
            assert found.warnings == (), row["image"]
