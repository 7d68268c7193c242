"""The training run. Every choice is made on held-out patients, and each finished step is kept."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from calcspot.datasets import LabelledImage, patient_folds
from calcspot.errors import InputError
from calcspot.evaluation import choose_threshold
from calcspot.findings import Findings
from calcspot.learning.folded import FoldedSvm
from calcspot.learning.parameters import search_parameters
from calcspot.methods.interface import Fitted, Training
from calcspot.methods.texture.clustering import MEMBER_SCORE, voted_findings, weighed_findings
from calcspot.methods.texture.detector import ARBITER
from calcspot.methods.texture.filters import FEATURE_IMAGES
from calcspot.methods.texture.samples import NEGATIVES_PER_POSITIVE, Judged, draw_sample, judge_image, sample_image
from calcspot.methods.texture.selection import select_and_train, svm_from, svms_to_arrays
from calcspot.methods.texture.settings import Settings
from calcspot.methods.texture.tables import selection_tables, stage_table
from calcspot.methods.texture.vote import (
    VOTERS,
    Committee,
    arbiter_inputs,
    arbiter_scores,
    score_of_votes,
    vote_scores,
)
from calcspot.methods.texture.vote_curve import choose_votes, measure_votes, vote_documents
from calcspot.storage.archive import Arrays

FOLDS = 5
REFINED_FALSE_PER_IMAGE = 0.35  # leaves room under 1 for images unlike those trained on

_ARBITER_POSITIVES = 1500
_ARBITER_LOG2_COSTS, _ARBITER_LOG2_GAMMAS = (0, 2), (-8,)


def fit(training: Training) -> Fitted:
    settings = Settings.from_options(training.options)
    folds = _checked_folds(training, settings)
    selections = _select(training, settings, folds)
    committees = [_committee(selections, fold) for fold in range(folds.max() + 1)]
    items = dict(enumerate(zip(training.images, folds.tolist(), strict=True)))
    judgements = _steps(training, "Voting on held-out patients", partial(judge_image, settings, committees), items)
    judged = [Judged.from_arrays(image, arrays) for image, arrays in zip(training.images, judgements, strict=True)]
    curve = measure_votes(judged, training.progress)

    arrays = _committee(selections).to_arrays()
    if settings.refined:
        arbiters = training.checkpoints.step("arbiter", lambda: _train_arbiter(judged, folds, training.seed))
        arrays |= svm_from(arbiters).to_arrays(ARBITER)
        scores = [
            arbiter_scores(svm_from(arbiters, fold), one.decisions, one.specks)
            for one, fold in zip(judged, folds, strict=True)
        ]
        threshold = choose_threshold(_validation(judged, weighed_findings, scores, 1), REFINED_FALSE_PER_IMAGE)
        validation = _validation(judged, weighed_findings, scores, threshold)
        passing = {"arbiter": [each >= MEMBER_SCORE for each in scores]}
        note = "Refined variant: a 19th SVM weighs the 18 SVMs' mean decision with measurements of each speck."
    else:
        votes = choose_votes(curve)
        threshold, scores = score_of_votes(votes), [vote_scores(one.decisions) for one in judged]
        validation = _validation(judged, voted_findings, scores, threshold)
        passing = {"isolation rule": [~one.specks.isolated for one in judged]}
        passing["vote"] = [~one.specks.isolated & (each >= threshold) for one, each in zip(judged, scores, strict=True)]
        note = f"The method as published: a candidate needs {votes} of {VOTERS} votes."

    files = selection_tables(selections) | vote_documents(curve)
    files |= stage_table(judged, passing, [findings for _, findings in validation])
    return Fitted(arrays, settings.model_dump(), threshold, validation, notes=[note], documents=files)


def _checked_folds(training: Training, settings: Settings) -> np.ndarray:
    """Each image's fold. What cannot work is refused before any image is examined."""
    images = training.images
    if training.start:
        raise InputError("the texture method cannot adapt a model; train without --from, on old and new data together")
    if len({image.patient for image in images if image.marking in ("normal", "complete")}) < 2:
        raise InputError(
            "the training set has one class: only 'normal' and 'complete' images show what is not a calcification; "
            "add such images of at least two patients"
        )
    if len({image.patient for image in images if image.calcifications or (settings.refined and image.clusters)}) < 2:
        raise InputError(
            "the training set has one class, or calcifications of only one patient; add images of at least two "
            "patients with points in calcifications.csv"
        )
    return patient_folds(images, min(FOLDS, len({image.patient for image in images})), training.seed)


def _select(training: Training, settings: Settings, folds: np.ndarray) -> list[Arrays]:
    """For each feature image, what `select_and_train` makes of one sample that they all share."""
    sources = sum(image.marking in ("normal", "complete") for image in training.images)
    negatives = math.ceil(2 * NEGATIVES_PER_POSITIVE * settings.positives / sources)
    work = partial(sample_image, settings, training.seed, negatives)
    parts = _steps(training, "Finding candidates", work, {item[0]: item for item in enumerate(training.images)})
    labels = np.concatenate([part["labels"] for part in parts])
    row_folds = np.repeat(folds, [len(part["labels"]) for part in parts])
    rows = draw_sample(labels, row_folds, settings.positives, training.seed)
    textures = np.concatenate([part["textures"] for part in parts])[rows]
    # The ripple images are mostly noise and take longest, so they start first.
    order = sorted(range(VOTERS), key=lambda index: "R" not in FEATURE_IMAGES[index])
    samples = {index: (textures[:, index], labels[rows] > 0, row_folds[rows]) for index in order}
    return _steps(training, "Selecting features", select_and_train, samples)


def _steps(training: Training, stage: str, work: Callable[[Any], Arrays], items: dict[int, Any]) -> list[Arrays]:
    """`work` on each item, unless an earlier run kept its result. The results are in the order of the items' keys."""
    name = stage.split()[0].lower()
    results = {key: arrays for key in items if (arrays := training.checkpoints.load(f"{name}-{key}")) is not None}
    waiting = {key: item for key, item in items.items() if key not in results}
    training.progress(stage, len(results), len(items))
    for key, arrays in zip(waiting, training.map(work, waiting.values()), strict=True):
        training.checkpoints.save(f"{name}-{key}", arrays)
        results[key] = arrays
        training.progress(stage, len(results), len(items))
    return [results[key] for key in sorted(items)]


def _committee(selections: Sequence[Arrays], held_out_fold: int | None = None) -> Committee:
    return Committee([one["subset"] for one in selections], [svm_from(one, held_out_fold) for one in selections])


def _train_arbiter(judged: Sequence[Judged], folds: np.ndarray, seed: int) -> Arrays:
    labels = np.concatenate([one.labels for one in judged])
    row_folds = np.repeat(folds, [len(one.labels) for one in judged])
    rows = draw_sample(labels, row_folds, _ARBITER_POSITIVES, seed)
    inputs = np.vstack([arbiter_inputs(one.decisions, one.specks) for one in judged])[rows]
    svm = FoldedSvm(inputs, labels[rows] > 0, row_folds[rows], range(inputs.shape[1]))
    return svms_to_arrays(svm, search_parameters(svm, _ARBITER_LOG2_COSTS, _ARBITER_LOG2_GAMMAS, refine=False))


def _validation(
    judged: Sequence[Judged], findings: Callable[..., Findings], scores: Sequence[np.ndarray], threshold: float
) -> list[tuple[LabelledImage, Findings]]:
    return [one.stored(findings(one.specks, each, threshold)) for one, each in zip(judged, scores, strict=True)]
