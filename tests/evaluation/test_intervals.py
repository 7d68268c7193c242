import numpy as np
import pytest
from scipy.stats import multinomial
from sklearn.metrics import roc_auc_score

from calcspot.evaluation.intervals import MISSED, Bootstrap, Sample


def one_each(values, first=0):
    return Sample(values, range(first, first + len(values)))


def test_the_auc_equals_scikit_learn_s_with_ties():
    random = np.random.default_rng(0)
    positives, negatives = random.integers(3, 12, 40), random.integers(0, 9, 70)
    estimate = Bootstrap(range(110)).auc(one_each(positives), one_each(negatives, 40))
    assert estimate.value == pytest.approx(roc_auc_score([1] * 40 + [0] * 70, [*positives, *negatives]))
    assert estimate.low < estimate.value < estimate.high


def test_a_tie_with_a_false_mark_is_not_found_and_a_miss_never_is():
    found, false, images = one_each([0.9, 0.6, 0.2, MISSED]), one_each([0.6, 0.4]), one_each([0, 0])
    estimates = Bootstrap(range(4), 0).sensitivities(found, false, images, [0, 0.49, 0.5, 1, 9])
    assert [estimate.value for estimate in estimates] == [0.25, 0.25, 0.5, 0.75, 0.75]


def test_intervals_equal_those_from_resampling_the_patients_by_hand():
    random = np.random.default_rng(1)
    found, false = random.normal(1.5, 1, (30, 4)), random.normal(0, 1, (30, 20))
    samples = [Sample(values.ravel(), np.repeat(range(30), values.shape[1]).tolist()) for values in (found, false)]
    [estimate] = Bootstrap(range(30), 3000).sensitivities(*samples, one_each([0] * 30), [2])
    draws = random.integers(30, size=(3000, 30))
    by_hand = [np.mean(found[draw] > np.sort(false[draw], axis=None)[-61]) for draw in draws]
    assert estimate[1:] == pytest.approx(np.percentile(by_hand, (2.5, 97.5)), abs=0.02)


def test_copies_within_a_patient_do_not_narrow_the_interval():
    values, bootstrap = [0, 1] * 10, Bootstrap(range(20))
    assert bootstrap.mean(Sample(values * 50, list(range(20)) * 50)) == bootstrap.mean(one_each(values))


def test_a_perfect_score_on_few_patients_keeps_a_wide_interval():
    bootstrap = Bootstrap(range(5))
    assert bootstrap.mean(one_each([1] * 5), share=True) == pytest.approx((1, 0.478, 1), abs=1e-3)
    assert bootstrap.mean(one_each([0] * 5)) == pytest.approx((0, 0, 0.522), abs=1e-3)


def test_one_patient_gives_no_interval():
    assert Bootstrap("ab").mean(Sample([0, 1], "aa")) == (0.5, None, None)


def difference(first, second):
    bootstrap = Bootstrap(range(len(first)), 200)
    old, new = (bootstrap.resampled_mean(one_each(np.array(own, float)), share=True) for own in (first, second))
    return new.difference_from(old)


def test_four_discordant_patients_of_16_show_no_difference():
    """McNemar's p is 0.125. Bonett and Price's interval, by hand, is -0.024 to 0.468."""
    assert difference([0] * 4 + [1] * 12, [1] * 16) == pytest.approx((0.25, -0.024, 0.48), abs=0.025)


@pytest.mark.parametrize("patients", [7, 16])
@pytest.mark.parametrize(("gain", "loss"), [(0.1, 0.0), (0.25, 0.05)])
def test_a_paired_interval_covers_the_true_difference(patients, gain, loss):
    covered = 0.0
    for gains in range(patients + 1):
        for losses in range(patients + 1 - gains):
            rest = patients - gains - losses
            if (chance := multinomial.pmf((gains, losses, rest), patients, (gain, loss, 1 - gain - loss))) > 1e-3:
                _, low, high = difference([0] * gains + [1] * (losses + rest), [1] * gains + [0] * losses + [1] * rest)
                covered += chance * (low <= gain - loss <= high)
    assert covered > 0.94
