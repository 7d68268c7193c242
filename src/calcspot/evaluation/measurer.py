"""Figures and curves, each with its interval and its sample in words."""

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from calcspot.evaluation.intervals import Bootstrap, Estimate, Resampled, Sample
from calcspot.storage.model_file import Figure
from calcspot.wording import counted

_ROC_AXIS = np.union1d(np.linspace(0, 1, 101), np.geomspace(0.001, 0.1, 21)).tolist()


@dataclass(frozen=True)
class Curve:
    """Sensitivity, with its interval, at each number of false positives per image (FROC) or their share (ROC)."""

    false_rates: Sequence[float]
    sensitivities: Sequence[Estimate]


@dataclass
class Evaluation:
    """Figures and curves by key, such as `calc@10`. What the data cannot measure is absent.

    Attributes:
        counts: The numbers of images, patients and true findings.
        figures: Each with its value, 95% interval and sample.
        curves: The ROC and FROC curves.
        notes: What a reader should know about the figures.
        resampled: Each figure's value in each resample of the patients, for paired comparisons.
    """

    counts: dict[str, int] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    resampled: dict[str, Resampled] = field(default_factory=dict, repr=False, compare=False)

    def __getitem__(self, key: str) -> float:
        """A figure's value, or NaN where it could not be measured."""
        return self.figures[key].value if key in self.figures else math.nan


class Measurer:
    """Adds figures to an evaluation, and leaves out those whose sample is empty.

    Two measurers with the same patients and seed draw the same resamples, so their figures are paired.
    """

    def __init__(self, patients: Iterable[Hashable], resamples: int, seed: int = 0, *, curves: bool = True) -> None:
        self.evaluation = Evaluation()
        self.bootstrap = Bootstrap(patients, resamples, seed)
        self._with_curves = curves and resamples > 0

    def add(self, key: str, name: str, resampled: Resampled, sample: str) -> None:
        self.evaluation.figures[key] = Figure(key=key, name=name, sample=sample, **resampled.estimate()._asdict())
        self.evaluation.resampled[key] = resampled

    def mean(self, key: str, name: str, counts: Sample, noun: str) -> None:
        if counts:
            self.add(key, name, self.bootstrap.resampled_mean(counts), describe(counts, noun))

    def share(self, key: str, name: str, truths: Sample, noun: str) -> None:
        if truths:
            self.add(key, name, self.bootstrap.resampled_mean(truths, share=True), describe(truths, noun))

    def roc(self, key: str, name: str, positives: Sample, negatives: Sample, nouns: tuple[str, str]) -> None:
        if not (positives and negatives):
            return
        sample = f"{describe(positives, nouns[0])}; {describe(negatives, nouns[1])}"
        self.add(key, name, self.bootstrap.resampled_auc([(positives, negatives)]), sample)
        if self._with_curves:
            points = self.bootstrap.sensitivities(positives, negatives, negatives, _ROC_AXIS)
            self.evaluation.curves[key] = Curve(_ROC_AXIS, points)

    def froc(
        self,
        key: str,
        names: dict[float, str],
        true_scores: Sample,
        false_positives: tuple[Sample, Sample],
        noun: str,
        axis: np.ndarray,
    ) -> None:
        """A figure `KEY@RATE` for each rate in `names`, and a curve over the rates in `axis`.

        `false_positives` are their scores, and an entry for each image on which they were counted.
        """
        false_scores, images = false_positives
        if not (true_scores and images):
            return
        rates = np.union1d(list(names), axis if self._with_curves else []).tolist()
        points = self.bootstrap.resampled_sensitivities(true_scores, false_scores, images, rates)
        sample = f"{describe(true_scores, noun)}; false positives on {counted(len(images), 'image')}"
        for rate, name in names.items():
            self.add(f"{key}@{rate}", name, points[rates.index(rate)], sample)
        if self._with_curves:
            self.evaluation.curves[key] = Curve(rates, [point.estimate() for point in points])


def describe(sample: Sample, plural: str) -> str:
    """Such as "25 clusters of 18 patients", or "1 crop left alone of 1 patient"."""
    noun = plural if len(sample) != 1 else re.sub(r"(?<!s)s\b", "", plural.replace("ies", "y"), count=1)
    return f"{len(sample):,} {noun} of {counted(sample.patient_count, 'patient')}"
