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

    @cached_property
    def patient_count(self) -> int:
        return len(set(self.patients))

    def where(self, kept: np.ndarray) -> "Sample":
        return Sample(np.asarray(self.values)[kept], list(compress(self.patients, kept)))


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
        rows = np.zeros(len(sample), int)
        total, size = self._by_patient(sample, rows, 1, sample.values), self._by_patient(sample, rows, 1)
        return self._estimate(lambda counts: (total @ counts) / (size @ counts), sample.patient_count, share)[0]

    def auc(self, positives: Sample, negatives: Sample) -> Estimate:
        """The chance that a positive scores above a negative; a tie counts half."""
        levels, at_level = self._levels(positives)
        either = self._between_levels(negatives, levels, "left") + self._between_levels(negatives, levels, "right")

        def statistic(counts: np.ndarray) -> np.ndarray:
            found, beaten_by = at_level @ counts, np.cumsum(either @ counts, axis=0)
            return 1 - (found * beaten_by[:-1]).sum(axis=0, keepdims=True) / (found.sum(axis=0) * beaten_by[-1])

        return self._estimate(statistic, min(positives.patient_count, negatives.patient_count), share=True)[0]

    def sensitivities(self, found: Sample, false: Sample, units: Sample, rates: Sequence[float]) -> list[Estimate]:
        """The share of true findings above the lowest threshold that lets through each rate of false marks.

        Args:
            found: The score at which each true finding is found, or MISSED.
            false: The scores of the false marks.
            units: One entry for each image on which false marks were counted.
            rates: False marks an image.
        """
        levels, at_level = self._levels(found)
        reaching = self._between_levels(false, levels, "left")
        images = self._by_patient(units, np.zeros(len(units), int), 1)
        reachable = np.count_nonzero(levels > MISSED)

        def statistic(counts: np.ndarray) -> np.ndarray:
            true_counts, image_counts = at_level @ counts, (images @ counts)[0]
            shares = np.vstack([np.zeros_like(image_counts), np.cumsum(true_counts, axis=0)]) / true_counts.sum(axis=0)
            false_counts = np.cumsum(reaching @ counts, axis=0)[:reachable]
            allowed = np.floor(np.outer(image_counts, rates))
            passed = [np.searchsorted(*pair, side="right") for pair in zip(false_counts.T, allowed, strict=True)]
            return np.where(image_counts > 0, np.take_along_axis(shares, np.transpose(passed), axis=0), np.nan)

        return self._estimate(statistic, found.patient_count, share=True)

    def _levels(self, sample: Sample) -> tuple[np.ndarray, csr_array]:
        """The distinct scores, highest first, and each patient's count at each."""
        negated, rows = np.unique(-np.asarray(sample.values, float), return_inverse=True)
        return -negated, self._by_patient(sample, rows, len(negated))

    def _between_levels(self, sample: Sample, levels: np.ndarray, side: Literal["left", "right"]) -> csr_array:
        """Counts whose running sum is the number of scores that reach ("left") or pass ("right") each level."""
        rows = np.searchsorted(-levels, -np.asarray(sample.values, float), side=side)
        return self._by_patient(sample, rows, len(levels) + 1)

    def _by_patient(self, sample: Sample, rows: np.ndarray, height: int, weights: ArrayLike = 1) -> csr_array:
        columns = np.array([self._index[patient] for patient in sample.patients], int)
        entries = np.broadcast_to(np.asarray(weights, float), len(sample))
        return csr_array((entries, (rows, columns)), shape=(height, len(self._index)))

    def _blocks(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self._counts), _BLOCK):
            yield self._counts[start : start + _BLOCK].T.astype(float, order="C")

    def _estimate(self, statistic: Callable[[np.ndarray], np.ndarray], patients: int, share: bool) -> list[Estimate]:
        """`statistic` turns counts [patient, resample] into values [figure, resample], NaN where undefined."""
        with np.errstate(invalid="ignore", divide="ignore"):
            values = np.hstack([statistic(counts) for counts in self._blocks()])
        return [_with_interval(row[0].item(), row[1:][~np.isnan(row[1:])], patients, share) for row in values]


def _with_interval(value: float, resampled: np.ndarray, patients: int, share: bool) -> Estimate:
    if patients < 2 or not len(resampled):
        return Estimate(value)
    low, high = np.percentile(resampled, (2.5, 97.5)).tolist()
    # Resampling cannot show a kind of patient that the sample lacks. So no bound is tighter than the exact binomial
    # one for a perfect score on this many patients.
    unseen = 1 - 0.025 ** (1 / patients)
    return Estimate(value, min(low, value, 1 - unseen if share else value), max(high, value, unseen))
