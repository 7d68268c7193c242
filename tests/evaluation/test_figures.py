import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers.scored_images import crop, found, noisy_findings, truth

from calcspot import InputError, Mammogram
from calcspot.datasets import load_dataset, read_image
from calcspot.evaluation import choose_threshold, evaluate
from calcspot.evaluation.card import validation_points
from calcspot.evaluation.fingerprints import fingerprint, recognised

BOX, FAR = (100, 100, 200, 200), (700, 700, 760, 760)


def test_calcification_figures_worked_out_by_hand():
    marked = truth("complete", [(10, 10), (50, 50), (90, 90), (130, 130), (400, 400, 2.0)])
    evaluation = evaluate(
        [
            (marked, found([(11, 10, 0.9), (50, 53, 0.6), (90, 90, 0.2), (130, 136, 0.9), (400, 400, 0.9)])),
            (truth("partial", [(5, 5)]), found([(600, 600, 1.0)])),
            (truth("normal"), found([(1, 1, 0.7), (9, 9, 0.3)])),
        ]
    )
    assert (evaluation.counts["calcs"], evaluation["calc@1"], evaluation["calc@10"]) == (4, 0.5, 0.75)
    assert evaluation["calc_auc_candidates"] == pytest.approx(3 / 6)
    assert evaluation["calc_auc_all"] == pytest.approx(3 / 8)
    assert (evaluation["default_calc_sensitivity"], evaluation["default_calc_false"]) == (0.5, 1)
    assert math.isnan(evaluation["cluster@0.65"])


def test_under_kallergi_s_rule_a_near_miss_is_a_miss_and_a_false_mark():
    image = truth("clusters", boxes=[BOX])
    evaluation = evaluate(
        [
            (image, found(boxes=[((140, 140, 160, 160), 0.9)])),
            (image, found(boxes=[(BOX, 0.8)])),
            (truth("normal"), found()),
        ]
    )
    assert (evaluation["cluster@0.2"], evaluation["kallergi@0.2"], evaluation["kallergi@0.65"]) == (1, 0, 0.5)


def test_an_image_that_was_not_analysed_misses_its_findings_and_is_never_clean():
    evaluation = evaluate(
        [
            (truth("clusters", boxes=[BOX]), None),
            (truth("normal", birads=1), None),
            (truth("normal", birads=1), found(boxes=[(FAR, 0.9)])),
        ]
    )
    assert (evaluation.counts["not_analysed"], evaluation.counts["normal_images"]) == (2, 1)
    assert (evaluation["default_sensitivity"], evaluation["default_false"], evaluation["triage_auc"]) == (0, 1, 0)


def test_without_normal_images_false_marks_are_counted_on_fully_marked_ones():
    findings = found(boxes=[(BOX, 0.6), (FAR, 0.8)])
    evaluation = evaluate([(truth("clusters", boxes=[BOX]), findings), (truth("partial"), findings)])
    assert (evaluation["default_false"], evaluation["cluster@0.65"], evaluation["cluster@1.85"]) == (1, 0, 1)
    assert "No image is 'normal'" in evaluation.notes[0]


def test_partial_images_alone_give_no_false_rate():
    pairs = [(truth("partial", boxes=[BOX]), found(boxes=[(BOX, 0.6), (FAR, 0.8)]))]
    evaluation = evaluate(pairs, resamples=10)
    assert set(evaluation.figures) == {"default_sensitivity", "stray_marks"}
    assert "cannot be counted" in evaluation.notes[0]
    with pytest.raises(InputError, match="add whole images whose marking is 'normal'"):
        choose_threshold(pairs, 1)


@pytest.fixture
def validation():
    random = np.random.default_rng(0)
    images = [truth("normal"), truth("clusters", boxes=[BOX])] * 20
    return [(image, noisy_findings(image, random, 0)) for image in images]


@pytest.mark.parametrize("rate", [0, 0.2, 0.65, 1.85, 9])
def test_the_chosen_threshold_gives_the_curve_s_sensitivity_within_the_rate(validation, rate):
    threshold = choose_threshold(validation, rate)
    evaluation = evaluate((image, findings.at_threshold(threshold)) for image, findings in validation)
    assert min(rate, 3) - 0.2 <= evaluation["default_false"] <= rate
    if f"cluster@{rate}" in evaluation.figures:
        assert evaluation["default_sensitivity"] == evaluation[f"cluster@{rate}"]


def test_crops_move_no_threshold_and_no_rate_of_whole_images(validation):
    crops = [(crop(finding), found(boxes=[(FAR, 0.99)] * 3)) for finding in ("mass", "left alone", "worked up")] * 9
    assert choose_threshold(validation + crops, 0.2) == choose_threshold(validation, 0.2)
    assert validation_points(validation + crops, 0.5) == validation_points(validation, 0.5)
    whole, mixed = evaluate(validation).figures, evaluate(validation + crops).figures
    assert {key: mixed[key] for key in whole} == whole
    with pytest.raises(InputError, match="cannot be counted on crops"):
        choose_threshold(crops, 0.2)


def test_film_and_digital_images_have_their_own_operating_points():
    digital, film = (replace(truth("normal"), image_kind=kind) for kind in ("digital", "film"))
    points = validation_points([(digital, found()), (film, found(boxes=[(FAR, 0.9), (BOX, 0.8)]))], 0.5)
    assert {point.kind: point.false_per_image for point in points if point.threshold == 0.5} == {
        "digital": 0,
        "film": 2,
    }


def test_operating_points_run_from_strict_to_lax_and_include_the_model_s_own(validation):
    points = validation_points(validation, 0.5)
    rates = [point.false_per_image for point in points]
    assert len(points) > 5
    assert rates == sorted(rates)
    [own] = [point for point in points if point.threshold == 0.5]
    assert own.sensitivity == evaluate(validation)["default_sensitivity"]


def test_a_fingerprint_survives_saving_in_another_form_and_tells_images_apart():
    random = np.random.default_rng(0)
    first, second = (cv2.GaussianBlur(random.random((400, 300)), (0, 0), 3) for _ in range(2))
    copies = [first[:, ::-1], np.rint(first * 4095).astype(np.uint16), first**2, cv2.resize(first, (210, 280))]
    prints = [fingerprint(Mammogram(pixels, 0.1)) for pixels in (first, *copies, second)]
    assert recognised(prints[1:], [prints[0], "not a hash"]) == [True] * 4 + [False]
    assert recognised(prints, []) == [False] * 6


def test_full_size_mammograms_are_known_by_their_reduced_copies(shared):
    native = load_dataset(shared / "data/inbreast-native")
    reduced = load_dataset(shared / "data/inbreast", f"patient={native[0].patient}")
    prints = [[fingerprint(read_image(image)) for image in images] for images in (native, reduced)]
    assert recognised(*prints) == [image.patient == native[0].patient for image in native]
