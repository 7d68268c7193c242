import numpy as np
import pytest
from scipy import ndimage
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import euler_number
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from calcspot import Mammogram
from calcspot.imaging import dtcwt
from calcspot.methods.diagnosis.regions import as_all_tissue
from calcspot.methods.wavelet.classification import PcaSvm, PrincipalComponents
from calcspot.methods.wavelet.paper_features import area_and_euler, describe_regions, wavelet_values
from calcspot.methods.wavelet.segmentation import (
    daubechies_band_pass,
    dual_tree_band_pass,
    equalise_noise,
    fill_holes,
    kirsch,
    segment,
    stretch,
)
from calcspot.methods.wavelet.settings import NEW_MODELS
from calcspot.methods.wavelet.specks import find_specks

SPECKS = np.array([(40, 50), (70, 44), (61, 83)])


def tissue(blur=1.2, height=12):
    """Noise on a slope, with three round specks."""
    y, x = np.mgrid[:128, :128]
    specks = sum(np.exp(-((x - at_x) ** 2 + (y - at_y) ** 2) / (2 * blur**2)) for at_x, at_y in SPECKS)
    return (np.random.default_rng(1).normal(size=x.shape) + 0.3 * x + height * specks).astype(np.float32)


def specks_of(pixels, variant):
    inputs = NEW_MODELS[variant]
    breast = as_all_tissue(Mammogram(pixels, inputs.spacing_mm), inputs.spacing_mm)
    return find_specks(segment(breast.pixels, breast.mask, inputs), inputs)[0]


def test_the_stretch_takes_each_region_to_the_full_range():
    stretched = stretch(np.array([[[10.0, 12], [15, 20]], [[7, 7], [7, 7]]]))
    np.testing.assert_allclose(stretched, [[[0, 51], [127.5, 255]], [[0, 0], [0, 0]]])


@pytest.mark.parametrize("curve", [np.sqrt, np.square, lambda grey: grey**2 * (3 - 2 * grey)])
def test_equalising_the_noise_undoes_a_grey_curve(curve):
    grey = (np.linspace(0.2, 0.9, 600) + np.random.default_rng(0).normal(0, 0.005, (300, 600))).astype(np.float32)
    inside = np.ones(grey.shape, bool)
    curved = curve(grey)
    before, after = (np.abs(stretch(one) - stretch(grey)).max() for one in (curved, equalise_noise(curved, inside)))
    assert after < before / 3


def test_kirsch_is_the_largest_of_the_eight_compass_masks():
    ring = ([0, 0, 0, 1, 2, 2, 2, 1], [0, 1, 2, 2, 2, 1, 0, 0])
    masks = np.zeros((8, 3, 3))
    masks[:, *ring] = [np.roll([5, 5, 5, -3, -3, -3, -3, -3], turn) for turn in range(8)]
    image = tissue()[:71]
    expected = np.max([ndimage.correlate(image, mask, mode="mirror") for mask in masks], axis=0)
    np.testing.assert_allclose(kirsch(image), expected, atol=1e-3)


def test_rings_are_filled():
    mask = np.random.default_rng(0).random((40, 50)) < 0.4
    np.testing.assert_array_equal(fill_holes(mask), ndimage.binary_fill_holes(mask))


@pytest.mark.parametrize("band_pass", [daubechies_band_pass, dual_tree_band_pass])
@pytest.mark.parametrize(("period", "kept"), [(2.1, False), (8, True), (40, False)])
def test_the_reconstruction_keeps_only_levels_two_and_three(band_pass, period, kept):
    stripes = np.tile(np.cos(2 * np.pi * np.arange(201) / period), (131, 1))
    share = band_pass(stripes + 5)[:, 40:-40].std() / stripes.std()
    assert share > 0.9 if kept else share < 0.15


def test_the_quick_band_pass_is_the_dual_tree_reconstruction_averaged_over_shifts():
    rebuilt = []
    for shift in np.ndindex(8, 8):
        pyramid = dtcwt.forward(np.roll(tissue(), shift, (0, 1)), 4)
        for unwanted in (pyramid.bands[0], pyramid.bands[3], pyramid.lowpass):
            unwanted.fill(0)
        rebuilt.append(np.roll(dtcwt.inverse(pyramid), np.negative(shift), (0, 1)))
    middle = np.s_[36:-36, 36:-36]
    np.testing.assert_allclose(dual_tree_band_pass(tissue())[middle], np.mean(rebuilt, axis=0)[middle], atol=0.05)


@pytest.mark.parametrize("variant", NEW_MODELS)
def test_segmentation_needs_both_masks_and_finds_the_specks_first(variant):
    stages = segment(tissue(), np.ones((128, 128), bool), NEW_MODELS[variant])
    assert stages.specks.sum() < min(stages.edge_mask.sum(), stages.wavelet_mask.sum())
    assert not (stages.specks & ~(stages.edge_mask & stages.wavelet_mask)).any()
    found = specks_of(tissue(), variant).points[:3]
    assert np.abs(found[:, None] - SPECKS).max(axis=2).min(axis=0).max() <= 1


@pytest.mark.parametrize("blur", [1.2, 2.5])
def test_a_specks_diameter_is_its_width_at_half_height(blur):
    specks = specks_of(tissue(blur, height=40), "refined")[:3]
    np.testing.assert_allclose(specks.diameters_mm(0.1), 0.2355 * blur, rtol=0.2)


@pytest.mark.parametrize(
    ("wavelet", "shape"), [("none", (1, 11)), ("haar", (3, 14)), ("db4", (3, 14)), ("dtcwt", (3, 14))]
)
def test_a_region_has_the_papers_features_whatever_its_grey_scale(wavelet, shape):
    plain, scaled = describe_regions(np.array([tissue(), 4 * tissue() + 64]), wavelet)
    assert plain.shape == shape
    np.testing.assert_allclose(plain, scaled, rtol=1e-3)


def test_moments_and_texture_agree_with_scikit_image():
    stretched = stretch(tissue())
    matrices = graycomatrix(np.rint(stretched).astype(np.uint8), [1], np.arange(4) * np.pi / 4, 256, True, True)
    texture = [graycoprops(matrices, name).mean() for name in ("ASM", "contrast", "homogeneity", "correlation")]
    moments = [np.mean((stretched - stretched.mean()) ** order) for order in (2, 4)]
    np.testing.assert_allclose(describe_regions(tissue()[None])[0, 0, [0, 1, 2, 3, 4, 6]], moments + texture, rtol=1e-4)


def test_the_sixteen_features_end_with_the_specks_area_and_euler_number():
    area, euler = describe_regions(tissue()[None], segmented_by=NEW_MODELS["published"])[0, 0, 14:]
    specks = segment(tissue(), np.ones((128, 128), bool), NEW_MODELS["published"]).specks
    assert euler == euler_number(specks, connectivity=2) >= 3
    assert area == pytest.approx(specks.sum(), rel=0.1)


def test_area_weighs_pixels_by_their_pattern_and_euler_number_counts_holes():
    ring = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], bool)
    assert area_and_euler(ring) == (4 * 0.25 + 8 * 0.5 + 4 * 0.875, 0)
    assert area_and_euler(np.eye(2, dtype=bool)) == (6 * 0.25 + 0.75, 1)


def test_the_three_dual_tree_values_are_the_same_in_a_mirror():
    stripes = np.cos(np.add.outer(np.arange(128), 0.3 * np.arange(128)))
    values, mirrored = wavelet_values(np.array([stripes, stripes[:, ::-1]]), "dtcwt")[1]
    assert values.argmax() == 0
    np.testing.assert_allclose(values, mirrored, rtol=1e-6)


def test_the_comprehensive_score_weighs_four_components_by_their_variance():
    random = np.random.default_rng(0)
    features = random.normal(size=(60, 14)) @ random.normal(size=(14, 14)) * np.logspace(0, 6, 14)
    reference = PCA(4).fit(scale(features))  # it too makes each component's largest loading positive
    expected = reference.transform(scale(features)) @ reference.explained_variance_ratio_
    np.testing.assert_allclose(PrincipalComponents.fit(features).comprehensive_score(features), expected, atol=1e-8)


def test_a_step_chooses_the_level_that_tells_the_classes_apart():
    features = np.random.default_rng(0).normal(size=(300, 3, 2))
    labels = np.linalg.norm(features[:, 1], axis=1) > 1.2  # no straight line parts these
    step = PcaSvm.from_arrays(PcaSvm.fit(features[:200], labels[:200], np.arange(200) % 4).to_arrays("a."), "a.", 3, 2)
    assert step.level == 1
    assert np.mean((step.scores(features[200:]) > 0) == labels[200:]) > 0.9


def test_a_score_does_not_swing_back_beyond_the_training_set():
    features = np.linspace(-1, 1, 40).reshape(-1, 1, 1)
    step = PcaSvm.fit(features, features.ravel() > 0.5, np.arange(40) % 4)
    assert list(step.scores(np.array([-1e3, 1e3]).reshape(-1, 1, 1)) > 0) == [False, True]
