"""A detector's figures and curves on labelled images."""

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from calcspot.errors import InputError
from calcspot.evaluation.intervals import MISSED, Bootstrap, Estimate, Sample
from calcspot.evaluation.tally import Pair, Tally
from calcspot.storage.model_file import Figure

CALCIFICATION_RATES = (1, 10, 50)
CLUSTER_RATES = (0.2, 0.65, 1.85)

# Results list findings down to 50 false calcifications and 3 false clusters an image.
_CALCIFICATION_AXIS = np.geomspace(0.1, 50, 100)
_CLUSTER_AXIS = np.geomspace(0.02, 3, 100)
_ROC_AXIS = np.union1d(np.linspace(0, 1, 101), np.geomspace(0.001, 0.1, 21))


@dataclass(frozen=True)
class Curve:
    """Sensitivity, with its interval, at each rate of false marks (FROC) or share of negatives (ROC)."""

    false_rates: Sequence[float]
    sensitivities: Sequence[Estimate]


@dataclass
class Evaluation:
    """Figures and curves by short name, such as `calc@10`. What the data cannot measure is absent."""

    counts: dict[str, int] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __getitem__(self, name: str) -> float:
        """A figure's value, or NaN where it could not be measured."""
        return self.figures[name].value if name in self.figures else math.nan


class Measurer:
    """Adds figures to an evaluation, and leaves out those whose sample is empty."""

    def __init__(self, patients: Iterable[Hashable], resamples: int, seed: int = 0) -> None:
        self.evaluation = Evaluation()
        self._bootstrap = Bootstrap(patients, resamples, seed)
        self._with_curves = resamples > 0

    def mean(self, key: str, name: str, sample: Sample, noun: str, *, share: bool = False) -> None:
        if sample:
            self._add(key, name, self._bootstrap.mean(sample, share=share), _describe(sample, noun))

    def roc(self, key: str, name: str, positives: Sample, negatives: Sample, nouns: tuple[str, str]) -> None:
        if not (positives and negatives):
            return
        sample = f"{_describe(positives, nouns[0])}; {_describe(negatives, nouns[1])}"
        self._add(key, name, self._bootstrap.auc(positives, negatives), sample)
        if self._with_curves:
            points = self._bootstrap.sensitivities(positives, negatives, negatives, _ROC_AXIS.tolist())
            self.evaluation.curves[key] = Curve(_ROC_AXIS.tolist(), points)

    def froc(
        self, key: str, name: str, samples: Sequence[Sample], noun: str, rates: Sequence[float], axis: np.ndarray
    ) -> None:
        """`samples` are the true findings' scores, the false marks' scores and the images that those lie on."""
        found, false, images = samples
        if not (found and images):
            return
        wanted = np.union1d(rates, axis if self._with_curves else []).tolist()
        points = self._bootstrap.sensitivities(found, false, images, wanted)
        sample = f"{_describe(found, noun)}; false marks on {_counted(len(images), 'images')}"
        for rate in rates:
            self._add(f"{key}@{rate}", name.format(rate), points[wanted.index(rate)], sample)
        if self._with_curves:
            self.evaluation.curves[key] = Curve(wanted, points)

    def _add(self, key: str, name: str, estimate: Estimate, sample: str) -> None:
        self.evaluation.figures[key] = Figure(name=name, sample=sample, **estimate._asdict())


def _describe(sample: Sample, noun: str) -> str:
    return f"{_counted(len(sample), noun)} of {_counted(sample.patient_count, 'patients')}"


def _counted(count: int, plural: str) -> str:
    return f"{count:,} {plural}" if count != 1 else "1 " + re.sub(r"s\b", "", plural.replace("ies", "y"), count=1)


def evaluate(pairs: Iterable[Pair], *, resamples: int = 0, seed: int = 0) -> Evaluation:
    """Score findings against the truth.

    Args:
        pairs: Each image with its findings in stored pixels, or None where it was not analysed.
        resamples: Resamples of the patients, for intervals and curves. 1000 is usual; none is quick.
        seed: Of the resamples.
    """
    return measure(Tally(pairs), resamples, seed)


def measure(tally: Tally, resamples: int = 0, seed: int = 0) -> Evaluation:
    """Every figure that the tally's samples allow."""
    images = tally["images"]
    measurer = Measurer(images.patients, resamples, seed)
    _measure_clusters(tally, measurer)
    _measure_calcifications(tally, measurer)
    evaluation = measurer.evaluation
    evaluation.counts = {
        "images": len(images),
        "patients": images.patient_count,
        "not_analysed": len(images) - int(np.count_nonzero(images.values)),
        "normal_images": len(tally["normal cluster images"]),
        "calcs": len(tally["calc found"]),
        "clusters": len(tally["cluster found"]),
    }
    if tally.ground != "normal" and images:
        evaluation.notes.append(
            "No image is 'normal', so false marks are those away from the true marks of 'complete' and 'clusters' "
            "images. Benign groups count against the detector there."
            if tally["marked cluster images"]
            else "No analysed image is 'normal', 'complete' or 'clusters', so false marks cannot be counted."
        )
    return evaluation


def choose_threshold(pairs: Iterable[Pair], false_per_image: float) -> float:
    """The lowest cluster score to mark from that gives at most this many false clusters an image."""
    return threshold_at(Tally(pairs), false_per_image)


def threshold_at(tally: Tally, false_per_image: float) -> float:
    false, images = tally.false_marks("markable")
    if not images:
        raise InputError("false marks cannot be counted on 'partial' images; add images whose marking is 'normal'")
    ranked = np.sort(np.asarray(false.values))[::-1]
    scores = np.concatenate([ranked, np.asarray(tally["cluster found"].values)])
    allowed = int(false_per_image * len(images))
    if allowed >= len(ranked):
        return float(min(scores[scores > MISSED], default=0.0))
    # Half-way to the next score up, so that rounding moves no mark across it.
    refused = ranked[allowed]
    return float((refused + min(scores[scores > refused], default=refused + 1e-3 * (1 + abs(refused)))) / 2)


def _measure_clusters(tally: Tally, measurer: Measurer) -> None:
    for key, rule in (("cluster", "location rule"), ("kallergi", "Kallergi's rule")):
        name = f"Clusters found at {{}} false an image, {rule}"
        samples = (tally[f"{key} found"], *tally.false_marks(key))
        measurer.froc(key, name, samples, "clusters", CLUSTER_RATES, _CLUSTER_AXIS)
    measurer.mean("default_sensitivity", "Clusters marked", tally["cluster marked"], "clusters", share=True)
    measurer.mean("default_false", "False clusters marked an image", tally.false_marks("cluster")[1], "images")
    measurer.mean("benign_marks", "Marks an image with benign calcifications", tally["benign marks"], "images")
    measurer.mean("stray_marks", "Stray marks an image with a cluster", tally["stray marks"], "images")
    nouns = ("images with a cluster", "cleared images")
    measurer.roc("triage_auc", "Triage AUC", tally["recalled"], tally["cleared"], nouns)


def _measure_calcifications(tally: Tally, measurer: Measurer) -> None:
    found, (false, images) = tally["calc found"], tally.false_marks("calc")
    name, noun = "Calcifications found at {} false an image", "calcifications"
    measurer.froc("calc", name, (found, false, images), noun, CALCIFICATION_RATES, _CALCIFICATION_AXIS)
    nouns = (noun, "false candidates")
    candidates = found.where(np.asarray(found.values) > MISSED)
    measurer.roc("calc_auc_candidates", "Calcification AUC, over candidates", candidates, false, nouns)
    measurer.roc("calc_auc_all", "Calcification AUC, over all true ones", found, false, nouns)
    measurer.mean("default_calc_sensitivity", "Calcifications marked", tally["calc marked"], noun, share=True)
    measurer.mean("default_calc_false", "False calcifications marked an image", images, "images")
