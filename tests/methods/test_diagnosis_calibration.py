from pathlib import Path

import numpy as np
import pytest

from calcspot.datasets import LabelledImage
from calcspot.evaluation.intervals import exact_interval
from calcspot.methods.diagnosis.answers import answer, combine_views, thresholds_for
from calcspot.methods.diagnosis.calibration import calibrate
from calcspot.methods.diagnosis.figures import (
    answer_figures,
    balanced_accuracy_interval,
    score_figures,
)
from calcspot.methods.diagnosis.labelled import ScoredRegion, with_views_combined
from calcspot.methods.diagnosis.wording import rates_text
from calcspot.methods.interface import RegionScores
from calcspot.storage.model_file import AnswerThresholds


def made_up_regions(women, separation, seed=0, cancer_share=1 / 3, kind="film"):
    """Two views of one lesion for each woman. Cancers score `separation` deviations higher."""
    random, regions = np.random.default_rng(seed), []
    for woman in range(women):
        cancer = woman < women * cancer_share
        lesion_score = separation * cancer + random.normal(0, 0.8)
        for view in ("CC", "MLO"):
            image = LabelledImage(
                f"{woman}-{view}", Path(view), str(woman), crop=True, laterality="L", lesion="1", image_kind=kind
            )
            scores = RegionScores(random.normal(1.5, 1), lesion_score + random.normal(0, 0.6))
            regions.append(ScoredRegion(image, "malignant" if cancer else "benign", scores))
    return regions


def rates(regions, calibration):
    return {figure.key: figure.value for figure in answer_figures(regions, calibration)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("views", [list, with_views_combined])
@pytest.mark.parametrize(("confidence", "least_right"), [(0.9, 0.75), (0.7, 0.72)])
def test_the_rates_hold_for_other_women_and_the_answers_are_still_of_use(seed, views, confidence, least_right):
    """At the lower confidence, the share of right `malignant` answers can fall a little short of its limit."""
    calibration = calibrate(made_up_regions(600, 1.7, seed), calling_confidence=confidence).diagnosis[0]
    unseen = rates(views(made_up_regions(3000, 1.7, seed=99)), calibration)
    assert unseen["cancers_cleared"] <= 0.07
    assert unseen["called_right"] >= least_right
    assert unseen["benign_cleared"] > 0.25
    assert unseen["cancers_called"] > 0.25


def test_the_stored_rates_are_those_of_the_stored_thresholds():
    regions = made_up_regions(600, 1.7)
    calibrated = calibrate(regions)
    stored = {figure.key: figure.value for figure in calibrated.diagnosis[0].one_view.rates}
    assert stored == rates(regions, calibrated.diagnosis[0])
    assert f"{stored['cancers_cleared']:.0%}" in calibrated.notes[0]
    assert "1,200 crops of 600 women" in calibrated.notes[0]
    assert "a third are cancers" in calibrated.notes[0]


@pytest.mark.parametrize("cancer_share", [1 / 3, 0.9])
def test_scores_that_tell_nothing_give_neither_benign_nor_malignant(cancer_share):
    thresholds = calibrate(made_up_regions(600, 0, cancer_share=cancer_share)).diagnosis[0].one_view
    assert (thresholds.benign_below, thresholds.malignant_from) == (None, None)


def test_a_few_women_cannot_show_that_clearing_is_safe_however_good_the_scores():
    calibration = calibrate(made_up_regions(60, 20)).diagnosis[0]
    assert (calibration.one_view.normal_below, calibration.one_view.benign_below) == (None, None)
    assert "too few cancers" in rates_text(calibration)


@pytest.mark.parametrize("score", [-100, 0, 100])
def test_a_model_without_rates_gives_no_verdict(score):
    finding, pathology = answer(RegionScores(score, score), thresholds_for(None))
    assert (finding, pathology) == ("abnormal" if score > 0 else "undetermined", "undetermined")


@pytest.mark.parametrize(
    ("finding", "pathology", "expected"),
    [
        (-3, 5, ("normal", None)),
        (-1, -5, ("undetermined", "benign")),
        (-1, 5, ("undetermined", "undetermined")),
        (1, -1, ("abnormal", "undetermined")),
        (1, 1, ("abnormal", "malignant")),
        (1, None, ("abnormal", "undetermined")),
    ],
)
def test_each_band_of_scores_has_its_answer(finding, pathology, expected):
    thresholds = AnswerThresholds(normal_below=-2, benign_below=-1, malignant_from=1)
    assert answer(RegionScores(finding, pathology), thresholds) == expected


def test_views_of_one_lesion_share_their_scores_and_other_regions_keep_theirs():
    scores = [RegionScores(-1, 0), RegionScores(5, 5), RegionScores(2, 3), RegionScores(7, 7)]
    both = RegionScores(2, 1.5), 2
    assert combine_views(scores, ["a", None, "a", None]) == [both, (scores[1], 1), both, (scores[3], 1)]


def test_bounds_are_clopper_and_pearson_s():
    assert exact_interval(0.25, 4) == pytest.approx((0.00631, 0.80588), abs=1e-5)


def test_the_interval_is_the_exact_binomial_one_for_equal_classes():
    assert balanced_accuracy_interval(0.96, 25, 25) == pytest.approx((0.8629, 0.9951), abs=1e-4)
    assert balanced_accuracy_interval(1, 2, 2) == pytest.approx((0.3976, 1), abs=1e-4)


def region(patient, truth, finding=1.0, pathology=None):
    return ScoredRegion(LabelledImage("a", Path("a"), str(patient)), truth, RegionScores(finding, pathology))


def test_many_regions_of_few_patients_do_not_narrow_the_interval():
    regions = [region(index % 4, ("benign", "malignant")[index % 2], 1, index % 2 - 0.5) for index in range(400)]
    accuracy, _ = score_figures(regions)
    assert accuracy.value == 1
    assert accuracy.low < 0.5


def test_always_giving_the_commoner_answer_is_chance():
    accuracy, _ = score_figures([region(index, "unproven" if index < 10 else "normal", -1) for index in range(200)])
    assert (accuracy.value, accuracy.sample) == (0.5, "10 abnormal and 190 normal regions of 200 patients")
