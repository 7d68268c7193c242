"""What marking from a given score would do, and the score that keeps false positives within a rate."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from calcspot.errors import InputError
from calcspot.evaluation.intervals import MISSED, Bootstrap, Estimate, Sample
from calcspot.evaluation.match_table import MatchTable, Pair

FALSE_POSITIVE_RATES = (0.05, 0.1, 0.2, 0.35, 0.65, 1.0, 1.85, 3.0)
"""False positive clusters per image at which thresholds are listed."""

NEGATIVE_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
"""The shares of negative crops or studies with a mark at which thresholds are listed."""

_STEP_ABOVE_HIGHEST = 1e-3
_MAX_DECIMALS = 12


@dataclass(frozen=True)
class ThresholdRates:
    """What marking from `threshold` up gives. `rates` has those of `RATE_NAMES` that the data can measure."""

    threshold: float
    rates: dict[str, Estimate]
    in_use: bool = False


RATE_NAMES = {
    "sensitivity": "Sensitivity",
    "false_per_image": "False positives per image",
    "specificity": "Specificity",
    "crop_sensitivity": "Sensitivity on crops",
    "crop_specificity": "Specificity on crops",
}


def choose_threshold(pairs: Iterable[Pair], false_per_image: float) -> float:
    """The lowest cluster score to mark from that gives at most this many false positive clusters per image.

    Crops among the pairs are passed over.
    """
    table = MatchTable.of((labelled, findings) for labelled, findings in pairs if not labelled.crop)
    false_scores, images = table.false_positives("location")
    if not images:
        raise InputError(
            "false positives cannot be counted on crops or on 'partial' images; "
            "add whole images whose marking is 'normal'"
        )
    return threshold_passing(false_per_image * len(images), false_scores, table.true_scores("location"))


def threshold_passing(allowed: float, false_scores: Sample, true_scores: Sample) -> float:
    """The lowest threshold that at most `allowed` of the false scores reach."""
    ranked = np.sort(np.asarray(false_scores.values))[::-1]
    scores = np.concatenate([ranked, np.asarray(true_scores.values)])
    if int(allowed) >= np.count_nonzero(ranked > MISSED):
        return float(min(scores[scores > MISSED], default=0.0))
    refused = float(ranked[int(allowed)])
    above = scores[scores > refused]
    return _short_number_between(refused, above.min() if len(above) else _just_above(refused))


def list_thresholds(table: MatchTable, bootstrap: Bootstrap, in_use: float | None = None) -> list[ThresholdRates]:
    """Thresholds from strict to lax, with their rates on these images. `in_use` is listed among them."""
    true_scores, (false_scores, images) = table.true_scores("location"), table.false_positives("location")
    crops = table.where(lambda image: image.labelled.crop)
    positive_crops, negative_crops = (
        own.each(lambda crop: crop.best_score)
        for own in (
            crops.where(lambda crop: crop.labelled.has_cluster),
            crops.where(lambda crop: crop.analysed and not crop.labelled.has_cluster),
        )
    )

    def rates_at(threshold: float) -> dict[str, Estimate]:
        rates = {}
        if true_scores:
            rates["sensitivity"] = share_reaching(true_scores, threshold, bootstrap)
        if images:
            reaching = false_scores.where(np.asarray(false_scores.values) >= threshold)
            rates["false_per_image"] = bootstrap.rate(reaching, images)
        if positive_crops:
            rates["crop_sensitivity"] = share_reaching(positive_crops, threshold, bootstrap)
        if negative_crops:
            rates["crop_specificity"] = share_below(negative_crops, threshold, bootstrap)
        return rates

    if images:
        allowances = [rate * len(images) for rate in FALSE_POSITIVE_RATES]
        thresholds = [threshold_passing(allowed, false_scores, true_scores) for allowed in allowances]
    else:
        thresholds = thresholds_by_specificity(positive_crops, negative_crops)
    return distinct([ThresholdRates(one, rates_at(one), one == in_use) for one in with_threshold(thresholds, in_use)])


def thresholds_by_specificity(positives: Sample, negatives: Sample) -> list[float]:
    return [threshold_passing(share * len(negatives), negatives, positives) for share in NEGATIVE_SHARES if negatives]


def with_threshold(thresholds: Iterable[float], in_use: float | None) -> list[float]:
    """Strictest first, each once."""
    return sorted({*thresholds, *([] if in_use is None else [in_use])}, reverse=True)


def distinct(listed: list[ThresholdRates]) -> list[ThresholdRates]:
    """Without the thresholds that do just what the one in use does."""
    own = next((one.rates for one in listed if one.in_use), None)
    return [one for one in listed if one.rates and (one.in_use or one.rates != own)]


def share_reaching(scores: Sample, threshold: float, bootstrap: Bootstrap) -> Estimate:
    return bootstrap.mean(Sample(np.asarray(scores.values) >= threshold, scores.patients), share=True)


def share_below(scores: Sample, threshold: float, bootstrap: Bootstrap) -> Estimate:
    return bootstrap.mean(Sample(np.asarray(scores.values) < threshold, scores.patients), share=True)


def _just_above(score: float) -> float:
    return score + _STEP_ABOVE_HIGHEST * (1 + abs(score))


def _short_number_between(low: float, high: float) -> float:
    """A number that can be typed, near enough the middle that rounding the scores moves no mark across it."""
    middle = float(low + high) / 2
    candidates = (round(middle, decimals) for decimals in range(2, _MAX_DECIMALS))
    return next((one for one in candidates if abs(one - middle) <= (high - low) / 10), middle)
