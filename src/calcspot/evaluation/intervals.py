"""Means, ROC and FROC figures, with 95% intervals from resampling whole patients."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

RESAMPLES = 1000
MISSED = -np.inf
"""The score of a true finding that no mark found."""

_TAIL = 0.025  # on each side of a 95% interval
_NORMAL_QUANTILE = 1.96
_AUC_SWING = 0.5  # what one patient's share of an AUC loses when her rank falls from the best to chance
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
_BLOCK = 50  # resamples worked on at once, which bounds memory


class Estimate(NamedTuple):
    """A value and its 95% interval. There is none without resamples, or from a single patient."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Sample:
    """Values, each with the id of the patient that it came from."""

    values: ArrayLike
    patients: Sequence[Hashable]

    def __len__(self) -> int:
        return len(self.patients)

    @property
    def patient_count(self) -> int:
        return len(self.coded_patients[0])

    @cached_property
    def coded_patients(self) -> tuple[list[Hashable], np.ndarray]:
        """Each patient once, and for each value the place of its patient in that list."""
        places = {patient: place for place, patient in enumerate(dict.fromkeys(self.patients))}
        return list(places), np.fromiter(map(places.__getitem__, self.patients), int, len(self))

    def where(self, kept: np.ndarray) -> "Sample":
        return Sample(np.asarray(self.values)[kept], list(compress(self.patients, kept)))


@dataclass(frozen=True, eq=False)
class Resampled:
    """A figure in the sample and in each resample of its patients.

    Attributes:
        values: The sample's own value, then one for each resample; NaN where a resample cannot give one.
        patients: The number of patients that the figure rests on.
        share: Whether it lies between 0 and 1.
        trials: For a share of yes-or-no outcomes, how many independent ones it is worth.
    """

    values: np.ndarray
    patients: int
    share: bool = False
    trials: float | None = None

    def estimate(self) -> Estimate:
        """The percentile interval, widened where a small sample makes that too narrow."""
        value, low, high = _percentile_interval(self.values, self.patients)
        if low is None or high is None:
            return Estimate(value)
        if self.trials:
            exact_low, exact_high = exact_interval(value, self.trials)
            low, high = min(low, exact_low), max(high, exact_high)
        # Resampling cannot show a kind of patient that the sample lacks. So no bound is tighter than the exact binomial
        # one for a perfect score on this many patients.
        unseen = 1 - _TAIL ** (1 / self.patients)
        return Estimate(value, min(low, 1 - unseen) if self.share else low, max(high, unseen))

    def difference_from(self, reference: "Resampled") -> Estimate:
        """This figure minus another that was measured on the same resamples.

        Resampling cannot show patients on whom the two differ if the sample has few or none. So the percentile
        interval is widened to Bonett and Price's (2012), which adds one such patient in favour of each.
        """
        differences, patients = self.values - reference.values, min(self.patients, reference.patients)
        value, low, high = estimate = _percentile_interval(differences, patients)
        if low is None or high is None or self is reference:
            return estimate
        swing = 1.0 if self.trials or not self.share else _AUC_SWING
        mean = patients * value / (patients + 2)
        squares = patients * (patients * float(np.nanvar(differences[1:])) + value**2) + 2 * swing**2
        reach = _NORMAL_QUANTILE * ((squares / (patients + 2) - mean**2) / (patients + 2)) ** 0.5
        limit = 1.0 if self.share else np.inf
        return Estimate(value, max(min(low, mean - reach), -limit), min(max(high, mean + reach), limit))


class Bootstrap:
    """One set of resamples of the patients, shared by all the figures of an evaluation.

    A resample is a count for each patient. Sums over any sample are then one sparse matrix product, so no resample is
    ever sorted or copied.
    """

    def __init__(self, patients: Iterable[Hashable], resamples: int = RESAMPLES, seed: int = 0) -> None:
        self._index = {patient: index for index, patient in enumerate(sorted(set(patients), key=str))}
        count = len(self._index)
        random = np.random.default_rng(seed)
        self._counts = np.ones((1 + resamples, count), np.uint8)  # the first row is the sample itself
        for row in self._counts[1:]:
            row[:] = np.bincount(random.integers(count or 1, size=count), minlength=count)

    def mean(self, sample: Sample, *, share: bool = False) -> Estimate:
        """The mean of counts, or with `share` of truth values."""
        return self.resampled_mean(sample, share=share).estimate()

    def auc(self, positives: Sample, negatives: Sample) -> Estimate:
        """The chance that a positive scores above a negative; a tie counts half."""
        return self.resampled_auc([(positives, negatives)]).estimate()

    def sensitivities(self, found: Sample, false: Sample, units: Sample, rates: Sequence[float]) -> list[Estimate]:
        """The share of true findings above the lowest threshold that lets through each rate of false positives.

        Args:
            found: The score at which each true finding is found, or MISSED.
            false: The scores of the false positives.
            units: One entry for each image on which false positives were counted.
            rates: False positives per image.
        """
        return [one.estimate() for one in self.resampled_sensitivities(found, false, units, rates)]

    def rate(self, events: Sample, units: Sample) -> Estimate:
        """The number of events for each unit, such as false positives per image."""
        total, size = self._totals(events), self._totals(units)
        [values] = self._resample(lambda counts: (total @ counts) / (size @ counts))
        return Resampled(values, units.patient_count).estimate()

    def resampled_mean(self, sample: Sample, *, share: bool = False) -> Resampled:
        total, size = self._totals(sample, sample.values), self._totals(sample)
        [values] = self._resample(lambda counts: (total @ counts) / (size @ counts))
        trials = _effective_trials(total.toarray()[0], size.toarray()[0]) if share else None
        return Resampled(values, sample.patient_count, share, trials)

    def resampled_auc(self, strata: Sequence[tuple[Sample, Sample]]) -> Resampled:
        """The AUC over the pairs of a positive and a negative of the same stratum. Each is (positives, negatives)."""
        tables = []
        for positives, negatives in strata:
            levels, at_level = self._levels(positives)
            reaching, passing = (self._between_levels(negatives, levels, side) for side in _SIDES)
            tables.append((at_level, reaching + passing))  # a tie is in one of the two, and so counts half

        def statistic(counts: np.ndarray) -> np.ndarray:
            lost, pairs = np.zeros((2, 1, counts.shape[1]))
            for at_level, either in tables:
                found, beaten_by = at_level @ counts, np.cumsum(either @ counts, axis=0)
                lost += (found * beaten_by[:-1]).sum(axis=0)
                pairs += found.sum(axis=0) * beaten_by[-1]
            return 1 - lost / pairs

        patients = min(
            len({one for sample in side for one in sample.coded_patients[0]}) for side in zip(*strata, strict=True)
        )
        return Resampled(self._resample(statistic)[0], patients, share=True)

    def resampled_sensitivities(
        self, found: Sample, false: Sample, units: Sample, rates: Sequence[float]
    ) -> list[Resampled]:
        levels, at_level = self._levels(found)
        reaching = self._between_levels(false, levels, "left")
        images = self._totals(units)
        reachable = np.count_nonzero(levels > MISSED)

        def statistic(counts: np.ndarray) -> np.ndarray:
            true_counts, image_counts = at_level @ counts, (images @ counts)[0]
            shares = np.vstack([np.zeros_like(image_counts), np.cumsum(true_counts, axis=0)]) / true_counts.sum(axis=0)
            false_counts = np.cumsum(reaching @ counts, axis=0)[:reachable]
            allowed = np.floor(np.outer(image_counts, rates))
            passed = [np.searchsorted(*pair, side="right") for pair in zip(false_counts.T, allowed, strict=True)]
            return np.where(image_counts > 0, np.take_along_axis(shares, np.transpose(passed), axis=0), np.nan)

        return [Resampled(values, found.patient_count, True, len(found)) for values in self._resample(statistic)]

    def _totals(self, sample: Sample, weights: ArrayLike = 1) -> csr_array:
        """One row, with each patient's number of values or sum of their weights."""
        return self._by_patient(sample, np.zeros(len(sample), int), 1, weights)

    def _levels(self, sample: Sample) -> tuple[np.ndarray, csr_array]:
        """The distinct scores, highest first, and each patient's count at each."""
        negated, rows = np.unique(-np.asarray(sample.values, float), return_inverse=True)
        return -negated, self._by_patient(sample, rows, len(negated))

    def _between_levels(self, sample: Sample, levels: np.ndarray, side: Literal["left", "right"]) -> csr_array:
        """Counts whose running sum is the number of scores that reach ("left") or pass ("right") each level."""
        rows = np.searchsorted(-levels, -np.asarray(sample.values, float), side=side)
        return self._by_patient(sample, rows, len(levels) + 1)

    def _by_patient(self, sample: Sample, rows: np.ndarray, height: int, weights: ArrayLike = 1) -> csr_array:
        patients, places = sample.coded_patients
        columns = np.array([self._index[patient] for patient in patients], int)[places]
        entries = np.broadcast_to(np.asarray(weights, float), len(sample))
        return csr_array((entries, (rows, columns)), shape=(height, len(self._index)))

    def _blocks(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self._counts), _BLOCK):
            yield self._counts[start : start + _BLOCK].T.astype(float, order="C")

    def _resample(self, statistic: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`statistic` turns counts [patient, resample] into values [figure, resample], NaN where undefined."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.hstack([statistic(counts) for counts in self._blocks()])


def exact_interval(share: float, trials: float, tail: float = _TAIL) -> tuple[float, float]:
    """The Clopper-Pearson interval of a share of independent trials, whose number need not be whole.

    `tail` is the chance that is left out on each side.
    """
    from scipy.special import betaincinv

    hits, misses = share * trials, (1 - share) * trials
    return (
        float(betaincinv(hits, misses + 1, tail)) if hits > 0 else 0.0,
        float(betaincinv(hits + 1, misses, 1 - tail)) if misses > 0 else 1.0,
    )


def _percentile_interval(values: np.ndarray, patients: int) -> Estimate:
    value, resampled = values[0].item(), values[1:][~np.isnan(values[1:])]
    if patients < 2 or not len(resampled):
        return Estimate(value)
    low, high = np.quantile(resampled, (_TAIL, 1 - _TAIL)).tolist()
    return Estimate(value, min(low, value), max(high, value))


def _effective_trials(hits: np.ndarray, trials: np.ndarray) -> float:
    """The number of independent trials whose share would vary as much as this one of patients' hits and trials."""
    total = float(trials.sum())
    share = hits.sum() / total
    variance = np.sum((hits - share * trials) ** 2) / total**2
    return min(total, float(share * (1 - share) / variance)) if variance > 0 else total
