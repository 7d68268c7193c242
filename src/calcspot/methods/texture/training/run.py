"""The training run. Every choice is made on held-out patients, and each finished step is kept."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from calcspot.datasets import LabelledImage, patient_folds
from calcspot.errors import InputError
from calcspot.evaluation import choose_threshold
from calcspot.findings import Findings
from calcspot.learning.folded import FoldedSvm
from calcspot.learning.parameters import search_parameters
from calcspot.methods.interface import Fitted, Training
from calcspot.methods.settings import parse_options
from calcspot.methods.texture.detector import STACKING_SVM
from calcspot.methods.texture.filters import FEATURE_IMAGES
from calcspot.methods.texture.listing import published_findings, refined_findings
from calcspot.methods.texture.settings import TextureInputs, TextureOptions, new_inputs
from calcspot.methods.texture.training.samples import (
    NEGATIVES_PER_POSITIVE,
    VotedImage,
    draw_sample,
    sample_image,
    vote_on_image,
)
from calcspot.methods.texture.training.selection import select_and_train, svm_from, svms_to_arrays
from calcspot.methods.texture.training.tables import selection_tables, stage_table
from calcspot.methods.texture.training.vote_curve import choose_votes, measure_votes, vote_documents
from calcspot.methods.texture.vote import (
    VOTERS,
    SvmEnsemble,
    score_of_votes,
    stacked_scores,
    stacking_inputs,
    vote_scores,
)
from calcspot.storage.archive import Arrays

FOLDS = 5
REFINED_FALSE_PER_IMAGE = 0.35  # leaves room under 1 for images unlike those trained on

_STACKING_POSITIVES = 1500
_STACKING_LOG2_COSTS, _STACKING_LOG2_GAMMAS = (0, 2), (-8,)


@dataclass(frozen=True)
class _LastStages:
    """What a variant makes of the votes.

    Attributes:
        validation: The held-out findings, at `threshold`.
        passing: For each of its stages, by name, which of each image's candidates are left.
    """

    arrays: Arrays
    threshold: float
    validation: list[tuple[LabelledImage, Findings]]
    passing: dict[str, list[np.ndarray]]
    note: str


def fit(training: Training) -> Fitted:
    options = parse_options(TextureOptions, "texture", training.options)
    inputs = new_inputs(options)
    training = replace(training, images=[image for image in training.images if not image.crop])
    folds = _checked_folds(training, inputs)
    selections = _select(training, inputs, options.positives, folds)
    ensembles = [_ensemble(selections, fold) for fold in range(folds.max() + 1)]
    work, items = partial(vote_on_image, inputs, ensembles), list(zip(training.images, folds.tolist(), strict=True))
    parts = training.checkpointed_map("votes", "Voting on held-out patients", work, items)
    voted = [VotedImage.from_arrays(image, part) for image, part in zip(training.images, parts, strict=True)]
    curve = measure_votes(voted, inputs, training.progress)
    last = (
        _refined(training, voted, folds, inputs) if inputs.refined else _published(voted, choose_votes(curve), inputs)
    )

    documents = selection_tables(selections) | vote_documents(curve)
    documents |= stage_table(voted, last.passing, [findings for _, findings in last.validation])
    return Fitted(
        _ensemble(selections).to_arrays() | last.arrays,
        options.model_dump(),
        last.threshold,
        last.validation,
        notes=[last.note],
        documents=documents,
        inputs=inputs,
    )


def _refined(training: Training, voted: Sequence[VotedImage], folds: np.ndarray, inputs: TextureInputs) -> _LastStages:
    svms = training.checkpoints.step("stacking", lambda: _train_stacking_svm(voted, folds, training.seed))
    pairs, passing = [], []
    for one, fold in zip(voted, folds, strict=True):
        scores = stacked_scores(svm_from(svms, fold), one.decisions, one.candidates)
        pairs.append(one.image.paired(refined_findings(one.candidates, scores, 1, inputs)))
        passing.append(scores >= inputs.member_score)
    threshold = choose_threshold(pairs, REFINED_FALSE_PER_IMAGE)
    return _LastStages(
        svm_from(svms).to_arrays(STACKING_SVM),
        threshold,
        [(image, findings.at_threshold(threshold)) for image, findings in pairs],
        {"19th SVM": passing},
        "Refined variant: a 19th SVM weighs the 18 SVMs' mean decision with measurements of each candidate.",
    )


def _published(voted: Sequence[VotedImage], votes: int, inputs: TextureInputs) -> _LastStages:
    threshold, validation, passing = score_of_votes(votes), [], []
    for one in voted:
        scores = vote_scores(one.decisions)
        validation.append(one.image.paired(published_findings(one.candidates, scores, threshold, inputs)))
        passing.append(~one.candidates.isolated & (scores >= threshold))
    stages = {"isolation rule": [~one.candidates.isolated for one in voted], "vote": passing}
    note = f"The method as published: a candidate needs {votes} of {VOTERS} votes."
    return _LastStages({}, threshold, validation, stages, note)


def _checked_folds(training: Training, inputs: TextureInputs) -> np.ndarray:
    """Each image's fold. What cannot work is refused before any image is read."""
    images = training.images
    if not images:
        raise InputError("the images are all crops, and the texture method learns from whole ones; add some")
    if training.start:
        raise InputError("the texture method cannot adapt a model; train without --from, on old and new data together")
    if len({image.patient for image in images if image.marking in ("normal", "complete")}) < 2:
        raise InputError(
            "the training set has one class: only 'normal' and 'complete' images show what is not a calcification; "
            "add such images of at least two patients"
        )
    if len({image.patient for image in images if image.calcifications or (inputs.refined and image.clusters)}) < 2:
        raise InputError(
            "the training set has one class, or calcifications of only one patient; add images of at least two "
            "patients with points in calcifications.csv"
        )
    return patient_folds(images, min(FOLDS, len({image.patient for image in images})), training.seed)


def _select(training: Training, inputs: TextureInputs, positives: int, folds: np.ndarray) -> list[Arrays]:
    """For each feature image, what `select_and_train` makes of one sample that they all share."""
    sources = sum(image.marking in ("normal", "complete") for image in training.images)
    negatives = math.ceil(2 * NEGATIVES_PER_POSITIVE * positives / sources)
    work = partial(sample_image, inputs, training.seed, negatives)
    parts = list(training.checkpointed_map("candidates", "Finding candidates", work, list(enumerate(training.images))))
    labels = np.concatenate([part["labels"] for part in parts])
    row_folds = np.repeat(folds, [len(part["labels"]) for part in parts])
    rows = draw_sample(labels, row_folds, positives, training.seed)
    textures = np.concatenate([part["textures"] for part in parts])[rows]
    # The ripple images are mostly noise and take longest, so they start first.
    order = sorted(range(VOTERS), key=lambda index: "R" not in FEATURE_IMAGES[index])
    samples = [(textures[:, index], labels[rows] > 0, row_folds[rows]) for index in order]
    selections = list(training.checkpointed_map("selection", "Selecting features", select_and_train, samples))
    return [selections[position] for position in np.argsort(order)]


def _ensemble(selections: Sequence[Arrays], held_out_fold: int | None = None) -> SvmEnsemble:
    return SvmEnsemble([one["subset"] for one in selections], [svm_from(one, held_out_fold) for one in selections])


def _train_stacking_svm(voted: Sequence[VotedImage], folds: np.ndarray, seed: int) -> Arrays:
    labels = np.concatenate([one.labels for one in voted])
    row_folds = np.repeat(folds, [len(one.labels) for one in voted])
    rows = draw_sample(labels, row_folds, _STACKING_POSITIVES, seed)
    inputs = np.vstack([stacking_inputs(one.decisions, one.candidates) for one in voted])[rows]
    svm = FoldedSvm(inputs, labels[rows] > 0, row_folds[rows], range(inputs.shape[1]))
    return svms_to_arrays(svm, search_parameters(svm, _STACKING_LOG2_COSTS, _STACKING_LOG2_GAMMAS, refine=False))
