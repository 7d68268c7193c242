import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.stats import entropy
from skimage.feature import graycomatrix

from calcspot.imaging.glcm import FEATURES, glcm_features


def by_definition(patch, levels):
    # scikit-image's angles run clockwise as an image is shown.
    matrices = graycomatrix(patch, [1], np.radians([0, 135, 90, 45]), levels, symmetric=True, normed=True)[:, :, 0]
    i, j = np.indices((levels, levels))
    columns = []
    for p in np.moveaxis(matrices, 2, 0):
        mean, gap = (i * p).sum(), abs(i - j)
        variance = ((i - mean) ** 2 * p).sum()
        values = {
            "contrast": gap**2 * p,
            "homogeneity": p / (1 + gap),
            "energy": p**2,
            "correlation": (i - mean) * (j - mean) * p / variance if variance > 1e-12 else 1,
            "shade": (i + j - 2 * mean) ** 3 * p,
            "prominence": (i + j - 2 * mean) ** 4 * p,
            "inverse difference moment": p / (1 + gap**2),
            "entropy": entropy(p.ravel(), base=2),
            "intensity": i * j * p,
            "sum of squares variance": variance,
            "sum average": (i + j) * p,
            "sum entropy": entropy(np.bincount((i + j).ravel(), p.ravel()), base=2),
            "difference entropy": entropy(np.bincount(gap.ravel(), p.ravel()), base=2),
            "difference variance": (gap - (gap * p).sum()) ** 2 * p,
            "difference average": gap * p,
        }
        columns.append([np.sum(values[name]) for name in FEATURES])
    return np.transpose(columns)


@given(st.data(), st.sampled_from([1, 2, 5, 32, 256]))
def test_features_equal_their_definitions_on_patches_of_any_shape(data, levels):
    shapes = array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=20)
    patch = data.draw(arrays(np.uint8, shapes, elements=st.integers(0, levels - 1)))
    np.testing.assert_allclose(glcm_features(patch, levels), by_definition(patch, levels), rtol=1e-9, atol=1e-6)


def test_a_rising_diagonal_line_has_no_contrast_at_45_degrees():
    contrast = glcm_features(np.eye(4, dtype=int)[::-1], 2)[FEATURES.index("contrast")]
    np.testing.assert_allclose(contrast, [6 / 12, 0, 6 / 12, 4 / 9])


def test_a_batch_gives_what_its_patches_give_alone():
    patches = np.random.default_rng(0).integers(0, 32, (2, 3, 16, 16))
    features = glcm_features(patches, 32)
    assert features.shape == (2, 3, 15, 4)
    np.testing.assert_array_equal(features[1, 2], glcm_features(patches[1, 2], 32))
    assert glcm_features(patches[:0], 32).shape == (0, 3, 15, 4)


@pytest.mark.parametrize(
    "patch", [np.full((4, 4), 32), np.full((4, 4), -1), np.zeros((4, 4)), np.zeros((1, 4), int), np.zeros(4, int)]
)
def test_patches_that_are_not_grey_levels_are_refused(patch):
    with pytest.raises(ValueError, match="the patches"):
        glcm_features(patch, 32)
