from functools import partial

import cv2
import numpy as np
import pytest
from scipy.signal import convolve2d
from skimage.morphology import disk, white_tophat

from calcspot.imaging.breast import Breast
from calcspot.imaging.frame import Frame
from calcspot.methods.texture import candidates, rules
from calcspot.methods.texture.extraction import MeasuredCandidates, extract_features
from calcspot.methods.texture.filters import FEATURE_IMAGES, LAWS_IMAGES, LAWS_KERNELS, FilteredImages, laws_image
from calcspot.methods.texture.listing import published_findings, refined_findings
from calcspot.methods.texture.settings import TextureOptions, new_inputs
from calcspot.methods.texture.training.vote_curve import VotePoint, choose_votes
from calcspot.methods.texture.vote import score_of_votes, vote_scores

SPECKS = np.array([(100, 120), (130, 105), (118, 150), (400, 380)])
INPUTS = new_inputs(TextureOptions())
refined = partial(refined_findings, inputs=INPUTS)


def filtered(pixels):
    return FilteredImages(breast_of(pixels), INPUTS)


def breast_of(pixels):
    return Breast(pixels.astype(np.float32), np.ones(pixels.shape, bool), 0.1, Frame(), 0.1)


@pytest.fixture(scope="module")
def tissue():
    """Noise on a slope, with four specks."""
    y, x = np.mgrid[:500, :501]
    specks = sum(np.exp(-((x - at_x) ** 2 + (y - at_y) ** 2) / 3) for at_x, at_y in SPECKS)
    return 0.3 + 0.001 * x + 0.01 * np.random.default_rng(0).normal(size=x.shape) + 0.1 * specks


def specks_at(points):
    ones = np.ones(len(points))
    points = np.reshape(points, (-1, 2)).astype(float)
    return MeasuredCandidates(
        points, 0.3 * ones, 5 * ones, 5 * ones, ones[:, None], rules.isolated(points / 10), np.ones((len(points), 8))
    )


def distance_to_nearest(points, others):
    return np.linalg.norm(points[:, None] - others, axis=2).min(axis=1)


def test_the_top_hat_is_scikit_images(tissue):
    pixels = tissue[:150, :150].astype(np.float32)
    np.testing.assert_allclose(filtered(pixels).top_hat, white_tophat(pixels, disk(7), mode="ignore"))


def test_the_wavelet_image_drops_a_slope_and_keeps_fine_detail():
    y, x = np.mgrid[:61, :70]
    checks = (-1.0) ** (x + y)
    detail = filtered(0.2 * x + 0.1 * y + checks).wavelet
    np.testing.assert_allclose(detail[10:-10, 10:-10], checks[10:-10, 10:-10], atol=1e-4)


@pytest.mark.parametrize("name", LAWS_IMAGES)
def test_laws_patches_and_images_are_convolutions_with_the_outer_product(tissue, name):
    pixels = tissue[100:140, 80:120].astype(np.float32)
    expected = convolve2d(pixels, np.outer(LAWS_KERNELS[name[0]], LAWS_KERNELS[name[1]]), "same")[12:28, 10:26]
    patch = filtered(pixels).patches(np.array([[18, 20]]))[FEATURE_IMAGES.index(name), 0]
    np.testing.assert_allclose(patch - patch.mean(), expected - expected.mean(), atol=1e-4)
    np.testing.assert_allclose(laws_image(pixels, name)[12:28, 10:26], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("mask_of", "wanted"), [(candidates.top_hat_mask, range(450, 551)), (candidates.wavelet_mask, range(350, 401))]
)
def test_iterated_thresholds_reach_the_papers_counts_and_keep_the_specks(tissue, mask_of, wanted):
    found = candidates.components(mask_of(filtered(tissue)))
    assert len(found.points) in wanted
    assert distance_to_nearest(SPECKS, found.points).max() < 2


def test_a_count_out_of_reach_ends_at_the_nearest():
    values = np.zeros((60, 60), np.float32)
    values[5::10, 5::10] = np.arange(1, 37).reshape(6, 6)
    mask = candidates.iterate_threshold(lambda level: (values > level).view(np.uint8), values.ravel(), (450, 550))
    assert 18 <= mask.sum() <= 36


def test_the_highest_peaks_are_the_specks_and_not_a_brighter_line(tissue):
    line = cv2.GaussianBlur(cv2.line(np.zeros_like(tissue), (0, 250), (500, 310), (0.4,)), (0, 0), 1.2)
    highest = candidates.peaks(filtered(tissue + line)).points[:4]
    assert distance_to_nearest(SPECKS, highest).max() <= 1


def test_the_size_and_shape_rules_are_the_papers():
    mask = np.zeros((100, 100), np.uint8)
    mask[2:12, 2:12] = 1  # 100 pixels
    mask[20:31, 2:12] = 1  # 110
    cv2.line(mask, (2, 40), (40, 46), (1,))
    mask[60, 2:40] = 1  # a level line is compact in its upright box
    found = candidates.components(mask)
    assert rules.too_large(found, 100).tolist() == [False, True, False, False]
    assert rules.line_like(found).tolist() == [False, False, True, False]


def test_fewer_than_three_in_a_square_centimetre_are_isolated():
    points = np.array([(0, 0), (30, 0), (0, 30), (300, 300), (310, 300)])
    assert rules.isolated(points / 10).tolist() == [False, False, False, True, True]


@pytest.mark.parametrize("variant", ["published", "refined"])
def test_each_candidate_gets_56_finite_features_on_18_images(tissue, variant):
    extracted = extract_features(breast_of(tissue), new_inputs(TextureOptions(variant=variant)))
    assert extracted.textures.shape == (len(extracted.candidates.points), 18, 56)
    assert np.isfinite(extracted.textures).all()
    assert np.isfinite(extracted.candidates.measurements).all()


def test_refined_measurements_hardly_change_with_the_grey_curve(tissue):
    plain, curved = (extract_features(breast_of(pixels), INPUTS).candidates for pixels in (tissue, tissue**2))
    for speck in SPECKS:
        rows = [one.measurements[distance_to_nearest(one.points, speck[None]).argmin()] for one in (plain, curved)]
        np.testing.assert_allclose(*rows, atol=0.25)


def test_one_vote_more_outranks_any_decision_values():
    decisions = np.array([[1e9] * 3 + [-1e-9] * 15, [1e-9] * 4 + [-1e9] * 14, [1.0] * 4 + [-1.0] * 14])
    three, weak_four, four = vote_scores(decisions)
    assert three < score_of_votes(4) <= weak_four < four


def test_the_vote_chosen_is_the_most_sensitive_under_one_false_cluster():
    curve = [VotePoint(1, 3.4, 1, 1), VotePoint(2, 1.0, 0.97, 1), VotePoint(3, 0.7, 0.9, 1), VotePoint(4, 0.2, 0.8, 1)]
    assert choose_votes(curve) == 3
    assert choose_votes(curve[:2]) == 2


def test_as_published_three_that_pass_make_a_cluster_and_a_lone_one_is_listed_unmarked():
    specks = specks_at([(0, 0), (30, 0), (0, 30), (20, 20), (500, 500), (200, 0), (230, 0), (200, 30)])
    findings = published_findings(specks, np.array([0.9, 0.8, 0.6, 0.1, 1, 0.9, 0.9, 0.2]), 0.5, INPUTS)
    assert [(len(one.calcifications), one.score, one.marked) for one in findings.all_clusters] == [
        (3, 0.6, True),
        (3, 0.2, False),
    ]
    assert [one.marked for one in findings.all_calcifications] == [1, 1, 1, 0, 0, 1, 1, 0]


def test_refined_clusters_rank_by_their_members_weight():
    def score(scores):
        points = [(15 * (index % 3), 15 * (index // 3)) for index in range(len(scores))]
        return refined(specks_at(points), np.array(scores), 0.5).all_clusters[0].score

    assert score([0.9] * 6) > score([0.9] * 3) > score([0.6] * 3) > score([0.99, 0.1, 0.1])


def test_the_peaks_of_one_large_calcification_rank_below_three_separate_ones():
    close, apart = (
        refined(specks_at(size * np.array([(0, 0), (6, 0), (3, 5)])), np.full(3, 0.9), 0.1).all_clusters[0].score
        for size in (1, 3)
    )
    assert close < apart


def test_two_groups_a_few_millimetres_apart_get_two_marks():
    group = np.random.default_rng(0).uniform(0, 40, (10, 2))
    findings = refined(specks_at(np.vstack([group, group + np.array([85, 0])])), np.full(20, 0.9), 0.4)
    assert [len(cluster.calcifications) for cluster in findings.clusters] == [10, 10]


@pytest.mark.parametrize("seed", range(10))
def test_no_cluster_lies_inside_another_and_the_threshold_changes_only_what_is_marked(seed):
    random = np.random.default_rng(seed)
    specks, scores = specks_at(random.normal(0, 90, (150, 2))), random.random(150)
    lax, strict = (refined(specks, scores, threshold) for threshold in (0, 0.7))
    assert lax.at_threshold(0.7) == strict
    boxes = np.array([cluster.box for cluster in lax.all_clusters])
    inside = (boxes[:, None, :2] >= boxes[:, :2]).all(axis=2) & (boxes[:, None, 2:] <= boxes[:, 2:]).all(axis=2)
    assert inside.sum() == len(boxes) > 0


def track(length_mm):
    """MeasuredCandidates 1 mm apart on the two walls of a gently curved tube."""
    along = np.arange(0, 10 * length_mm, 10)
    return np.column_stack([along, 30 * np.sin(along / 150) + 5 * (-1) ** np.arange(len(along))])


def test_a_long_thin_track_is_named_and_measured_as_an_artery_but_keeps_its_score():
    points = np.vstack([track(50), np.random.default_rng(0).normal((250, 130), 15, (10, 2))])
    findings = refined(specks_at(points), np.full(60, 0.9), 0.5)
    assert {(one.type, one.marked) for one in findings.all_clusters} == {(None, True), ("arterial", True)}
    assert [one.type for one in findings.all_calcifications] == ["arterial"] * 50 + [None] * 10
    assert findings.artery_length_mm == pytest.approx(50, abs=2)


@pytest.mark.parametrize("points", [track(20), np.random.default_rng(0).uniform(0, (400, 100), (80, 2))])
def test_a_short_duct_and_a_long_broad_segment_are_no_artery(points):
    findings = refined(specks_at(points), np.full(len(points), 0.9), 0.5)
    assert {one.type for one in findings.all_clusters} == {None}
    assert findings.clusters and findings.artery_length_mm == 0
