import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calcspot import InputError, Mammogram
from calcspot.findings import Calcification, Cluster, Findings
from calcspot.imaging.breast import prepare, stored_breast_mask
from calcspot.imaging.filters import local_deviation, masked_mean, resize
from calcspot.imaging.frame import Frame


def half_disk(spacing_mm=(0.1, 0.1), margin_mm=0):
    """A noisy breast of radius 25 mm, at the left of a 40 x 60 mm image, and the mm coordinates of its pixels."""
    y, x = np.meshgrid(np.arange(0, 60, spacing_mm[1]), np.arange(-margin_mm, 40, spacing_mm[0]), indexing="ij")
    inside = (np.hypot(x, y - 30) < 25) & (x >= 0)
    return np.where(inside, np.random.default_rng(0).normal(1000, 5, x.shape), 0), x, y


@given(
    spacing_mm=st.tuples(st.floats(0.06, 0.2), st.floats(0.06, 0.2)),
    working_mm=st.floats(0.08, 0.2),
    place_mm=st.tuples(st.floats(4, 15), st.floats(20, 40)),
    margin_mm=st.integers(0, 30),
    mirrored=st.booleans(),
    anchored=st.booleans(),
)
def test_a_speck_comes_back_to_its_stored_place(spacing_mm, working_mm, place_mm, margin_mm, mirrored, anchored):
    pixels, x, y = half_disk(spacing_mm, margin_mm)
    pixels += 600 * np.exp(-((x - place_mm[0]) ** 2 + (y - place_mm[1]) ** 2) / (2 * 0.3**2))
    expected = np.array([place_mm[0] + margin_mm, place_mm[1]]) / spacing_mm
    if mirrored:
        pixels, expected[0] = pixels[:, ::-1], pixels.shape[1] - 1 - expected[0]

    breast = prepare(Mammogram(pixels, spacing_mm), working_mm, anchored=anchored)

    moments = cv2.moments((breast.pixels - (2 * np.median(breast.pixels) + breast.pixels.max()) / 3).clip(0))
    found = breast.frame.to_stored((moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]))[0]
    assert np.abs((found - expected) * spacing_mm).max() < 0.03


@given(
    origin=st.tuples(st.floats(0, 4000), st.floats(0, 4000)),
    step=st.tuples(st.floats(0.3, 3) | st.floats(-3, -0.3), st.floats(0.3, 3)),
    point=st.tuples(st.floats(0, 3000), st.floats(0, 3000)),
)
def test_a_frame_undoes_itself(origin, step, point):
    frame = Frame(origin, step)
    assert frame.to_working(frame.to_stored(point))[0] == pytest.approx(point, abs=1e-6)


def test_a_mirror_keeps_boxes_in_order_and_members_among_the_calcifications():
    speck = Calcification(10, 20, 0.9, True, outline=((9, 20), (11, 20)))
    findings = Findings((speck,), (Cluster((5, 15, 30, 400), 0.8, True, (speck,)),))

    stored = Frame((99, 0), (-2, 2)).findings_to_stored(findings, 100, 200)

    assert stored.clusters[0].box == (39, 30, 89, 199)
    assert stored.clusters[0].calcifications[0] is stored.calcifications[0]
    assert stored.calcifications[0].outline == ((81, 40), (77, 40))


def test_an_image_and_its_mirror_give_one_working_image():
    pixels = half_disk((0.07, 0.07))[0]
    one, other = (prepare(Mammogram(each, 0.07), 0.1) for each in (pixels, pixels[:, ::-1]))
    assert np.array_equal(one.pixels, other.pixels)
    assert one.mask[:, 5].sum() > one.mask[:, -20].sum()


def test_the_mask_reaches_a_dim_skin_and_leaves_out_a_label():
    pixels, x, y = half_disk()
    pixels *= np.clip((25 - np.hypot(x, y - 30)) / 8, 0.15, 1)
    pixels[20:100, 300:380] = 1500

    mask = stored_breast_mask(Mammogram(pixels, 0.1))

    assert mask[np.hypot(x, y - 30) < 24].mean() > 0.99
    assert not mask[20:100, 300:380].any()


def test_a_crop_without_air_is_all_breast():
    texture = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(256, 256)), (0, 0), 10)
    assert prepare(Mammogram(texture, 0.1), 0.1).mask.all()


def test_an_empty_film_with_only_a_label_is_refused():
    pixels = np.zeros((1000, 800))
    pixels[50:120, 600:720] = np.linspace(100, 255, 120)
    with pytest.raises(InputError, match="no breast"):
        prepare(Mammogram(pixels, 0.1), 0.1)


def test_an_impossible_size_names_the_spacing():
    with pytest.raises(InputError, match="check the spacing"):
        prepare(Mammogram(np.eye(2000), 0.5), 0.1)


@pytest.mark.parametrize("size", [(50, 37), (199, 300), (100, 150), (200, 17), (1, 1)])
def test_shrinking_is_opencv_s_area_mean(size):
    pixels = np.random.default_rng(0).integers(0, 1000, (301, 200), np.uint16)[:, ::-1]
    expected = cv2.resize(pixels.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(resize(pixels, *size), expected, atol=1)


@pytest.mark.parametrize("sigma", [4, 8, 20])
def test_a_masked_mean_is_the_normalised_convolution(sigma):
    image = np.random.default_rng(0).random((203, 305), np.float32) + np.linspace(0, 1, 305, dtype=np.float32)
    mask = np.broadcast_to(np.arange(305) < 220, image.shape).copy()
    image[~mask] = 100
    total, cover = (cv2.GaussianBlur(np.float32(each), (0, 0), sigma) for each in (image * mask, mask))
    inner = np.s_[60:-60, 60:220]
    np.testing.assert_allclose(masked_mean(image, mask, sigma)[inner], total[inner] / cover[inner], atol=0.015)


def test_local_deviation_follows_the_noise_and_not_a_speck():
    detail = np.random.default_rng(0).normal(size=(200, 400)).astype(np.float32)
    detail[:, 200:] *= 3
    detail[98:102, 98:102] += 30
    deviation = local_deviation(detail, np.ones(detail.shape, bool), 20)
    assert deviation[100, [100, 320]] == pytest.approx([1, 3], rel=0.12)


@pytest.mark.parametrize(
    ("pixels", "spacing_mm", "cause"),
    [
        (np.zeros((64, 64)), 0.1, "flat"),
        (np.eye(8), 0.1, "too small"),
        (np.ones((64, 64, 3)), 0.1, "2-D"),
        (np.full((64, 64), np.nan), 0.1, "NaN"),
        (np.eye(64), 70, "millimetres"),
        (np.eye(64), None, "the spacing is None"),
        ([[1, 2], [3]], 0.1, "differ in length"),
        (np.broadcast_to(np.uint8(0), (11_000, 10_000)), 0.05, "100 megapixels"),
    ],
)
def test_unusable_arrays_are_refused_with_the_cause(pixels, spacing_mm, cause):
    with pytest.raises(InputError, match=cause):
        Mammogram(pixels, spacing_mm)
