"""Whether an adapted model is any worse than the one that it started from, on patients that it was not trained on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice

import numpy as np

from calcspot.datasets import LabelledImage, patient_folds, read_image
from calcspot.errors import InputError
from calcspot.evaluation.assessment import Comparison, paired_differences
from calcspot.evaluation.card import headline_figures
from calcspot.evaluation.intervals import RESAMPLES
from calcspot.evaluation.match_table import ImageMatches, MatchTable, match_image
from calcspot.evaluation.measurer import Evaluation, Measurer
from calcspot.methods import detect
from calcspot.parallel.pool import Pool
from calcspot.progress import Progress
from calcspot.storage.model_file import Figure, Model
from calcspot.wording import counted
from calcspot.workflows.check_images import CheckedImage, seen_patients
from calcspot.workflows.diagnose import score_labelled
from calcspot.workflows.evaluation import evaluate_diagnosis
from calcspot.workflows.evaluation.assess import DetectorScores, assess
from calcspot.workflows.evaluation.match_results import MatchedResult
from calcspot.workflows.planted_clusters import plant_clusters

SHARE_SET_ASIDE = 0.25
MIN_TRAINING_PATIENTS = 2
ENOUGH_TRUE_CLUSTERS = 20  # with fewer, clusters are planted too
PLANTED_IMAGES = 24
BEFORE, AFTER = "before adapting", "after adapting"

# How far each figure may fall before a model counts as worse. A missed cancer costs more than a false positive, so
# one true cluster in 50 is too many to lose, whatever is gained.
_ALLOWED_FALLS = {
    "default_sensitivity": 0.01,
    "marked_worked_up": 0.01,
    "marked_malignant": 0.01,
    "planted_sensitivity": 0.03,
    "malignancy_auc": 0.02,
}
_ALLOWED_RISES = {"cancers_cleared": 0.02}
# More false positives make a model worse only if it finds no more for them.
_ALLOWED_RISES_WITHOUT_GAIN = {
    "default_false": 0.1,
    "benign_marks": 0.2,
    "marked_left_alone": 0.05,
    "marked_mass": 0.05,
    "marked_normal": 0.05,
}
_SENSITIVITIES = ("default_sensitivity", "marked_worked_up", "planted_sensitivity")
COMPARED_KEYS = (*_ALLOWED_FALLS, *_ALLOWED_RISES, *_ALLOWED_RISES_WITHOUT_GAIN, "cluster@0.65", "detection_auc")


@dataclass(frozen=True)
class AdaptationCheck:
    """The starting model and the adapted one, on the same patients.

    Attributes:
        comparison: Their figures, under the names BEFORE and AFTER.
        set_aside: Whether those patients were kept out of the adaptation. They are not if there are too few.
        losses: Each way in which the adapted model is worse, as a phrase. It is handed over only if there is none.
    """

    comparison: Comparison
    set_aside: bool
    losses: tuple[str, ...]

    @property
    def summary(self) -> str:
        patients = counted(self.comparison.assessments[BEFORE].evaluation.counts["patients"], "patient")
        where = f"{patients} set aside" if self.set_aside else f"its own {patients}, as too few could be set aside"
        if self.losses:
            return f"The adapted model was worse on {where}: {'; '.join(self.losses)}."
        if any(low > 0 for low in self._gains()):
            return f"The adapted model was better on {where}, and no worse in any way that was measured."
        return f"The adapted model was no worse on {where}, but they are too few to show that it is better."

    def card_figures(self) -> list[Figure]:
        patients = "patients set aside" if self.set_aside else "training patients"
        return [
            figure
            for name, assessment in self.comparison.assessments.items()
            for figure in headline_figures(assessment.evaluation, f"{patients}, {name}", COMPARED_KEYS)
        ]

    def _gains(self) -> list[float]:
        """The end of each difference's interval that favours the adapted model least, as a gain."""
        differences = self.comparison.differences[AFTER] if self.set_aside else {}
        lower_is_better = (*_ALLOWED_RISES, *_ALLOWED_RISES_WITHOUT_GAIN)
        return [
            -(one.high or 0.0) if key in lower_is_better else one.low or 0.0
            for key, one in differences.items()
            if key in COMPARED_KEYS
        ]


def split_for_check(
    usable: Sequence[CheckedImage], start: Model, seed: int
) -> tuple[list[CheckedImage], list[CheckedImage]]:
    """The images to train on, and those of the patients set aside: if possible, ones that `start` has not seen."""
    patients = {one.image.patient for one in usable}
    wanted = min(math.ceil(SHARE_SET_ASIDE * len(patients)), len(patients) - MIN_TRAINING_PATIENTS)
    if wanted < 1:
        return list(usable), []
    aside = patients - (seen_patients(usable, start) or set()) or patients
    if len(aside) > wanted:
        images = [one.image for one in usable if one.image.patient in aside]
        folds = patient_folds(images, math.ceil(len(aside) / wanted), seed)
        aside = {image.patient for image, fold in zip(images, folds, strict=True) if fold == 0}
    learning = [one for one in usable if one.image.patient not in aside]
    return learning, [one for one in usable if one.image.patient in aside]


def check_adaptation(
    before: Model,
    after: Model,
    images: Sequence[CheckedImage],
    set_aside: bool,
    seed: int,
    pool: Pool,
    progress: Progress,
) -> AdaptationCheck:
    """Measure both models on these images and, where they hold few true clusters, on clusters planted in them."""
    labelled, models = [one.image for one in images], {BEFORE: before, AFTER: after}
    real = _match_all(models, [(image, None) for image in labelled], "Comparing the models", pool, progress)
    detectors = {}
    for name, model in models.items():
        proven = [
            image for image in evaluate_diagnosis.images_to_diagnose(labelled, model) if image.marking != "normal"
        ]
        regions = score_labelled(model, proven, map=pool.map, progress=progress) if proven else []
        detectors[name] = DetectorScores(
            f"Model '{model.description.name}'",
            [MatchedResult(matches) for matches in real[name]],
            diagnoses=evaluate_diagnosis.model_diagnoses(labelled, regions, model, {}),
            seen=seen_patients(images, model) or set(),
        )
    comparison = assess(labelled, detectors, seed=seed)

    if (
        sum(image.has_cluster if image.crop else len(image.clusters_to_mark) for image in labelled)
        < ENOUGH_TRUE_CLUSTERS
    ):
        hosts = [image for image in labelled if not image.crop] or [one for one in labelled if one.marking == "normal"]
        trials = [(image, (seed, number)) for number, image in enumerate(islice(cycle(hosts), PLANTED_IMAGES))]
        planted = _match_all(models, trials, "Comparing the models on planted clusters", pool, progress)
        for name, assessment in comparison.assessments.items():
            measurer = Measurer((image.patient for image in labelled), RESAMPLES, seed)
            measurer.evaluation = assessment.evaluation
            marked = MatchTable(planted[name]).true_marked("location")
            measurer.share("planted_sensitivity", "Sensitivity for planted clusters", marked, "planted clusters")

    old, new = (comparison.assessments[name].evaluation for name in (BEFORE, AFTER))
    for evaluation in (old, new):
        evaluation.figures = {key: figure for key, figure in evaluation.figures.items() if key in COMPARED_KEYS}
        evaluation.resampled = {key: evaluation.resampled[key] for key in evaluation.figures}
    return AdaptationCheck(comparison, set_aside, losses_of(new, old))


def losses_of(new: Evaluation, old: Evaluation) -> tuple[str, ...]:
    """Each way in which `new` is worse than `old`. The burden is on `new`: a loss need not be significant."""
    change = {key: round(figure.value, 9) for key, figure in paired_differences(new, old).items()}
    gained = any(change.get(key, 0) > _ALLOWED_FALLS[key] for key in _SENSITIVITIES)
    rises = _ALLOWED_RISES | ({} if gained else _ALLOWED_RISES_WITHOUT_GAIN)
    worse = [key for key, allowed in _ALLOWED_FALLS.items() if change.get(key, 0) < -allowed]
    worse += [key for key, allowed in rises.items() if change.get(key, 0) > allowed]
    return tuple(f"'{new.figures[key].name}' went from {old[key]:.2f} to {new[key]:.2f}" for key in worse)


Trial = tuple[LabelledImage, tuple[int, int] | None]
"""An image, and the seed of the clusters to plant in it, if any."""


def _match_all(
    models: dict[str, Model], trials: Sequence[Trial], stage: str, pool: Pool, progress: Progress
) -> dict[str, list[ImageMatches]]:
    matches: dict[str, list[ImageMatches]] = {name: [] for name in models}
    for done, by_model in enumerate(pool.map(partial(_match_trial, models), trials), 1):
        for name, own in by_model.items():
            matches[name].append(own)
        progress(stage, done, len(trials))
    return matches


def _match_trial(models: dict[str, Model], trial: Trial) -> dict[str, ImageMatches]:
    labelled, seed = trial
    image = read_image(labelled)
    labelled = replace(labelled, spacing_mm=float(np.mean(image.spacing_mm)))
    try:
        if seed is not None:
            labelled, image = plant_clusters(labelled, image, np.random.default_rng(seed))
        return {name: match_image(labelled, detect(image, model=model)) for name, model in models.items()}
    except InputError:  # a crop that cannot be analysed says nothing of either model
        return {}
