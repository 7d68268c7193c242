"""What the calcification networks are trained on: how often each meets an example, and the right answers."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from calcspot.methods.network.runtime import one_vs_rest_logits, sigmoid
from calcspot.methods.network.training.candidate_examples import (
    MEMBER,
    NO_MEMBER,
    UNKNOWN_MEMBER,
    Kind,
    PeakExamples,
    ShortlistExamples,
)
from calcspot.methods.network.training.optimise import Objective
from calcspot.methods.network.training.rows import concatenate
from calcspot.methods.network.training.sampler import SIGNAL_STEPS, shared_out, turned_and_mirrored

# The likelihood of each label given tissue, a calcification and an artery. Readers overlook specks and never mark
# arteries, so a confident disagreement with them costs a bounded amount, and is not learnt by heart.
_LABEL_LIKELIHOODS = {
    Kind.UNKNOWN: (1.0, 1.0, 1.0),
    Kind.TISSUE: (1.0, 0.01, 0.3),
    Kind.UNMARKED: (1.0, 0.15, 0.3),
    Kind.UNMARKED_FILM: (1.0, 0.8, 0.8),
    Kind.ARTEFACT: (1.0, 0.001, 0.1),
    Kind.ARTERY: (0.1, 0.001, 1.0),
    Kind.REAL: (0.01, 1.0, 0.01),
    Kind.BOXED: (0.1, 1.0, 0.01),
    Kind.PLANTED: (0.001, 1.0, 0.001),
}
_LOG_LIKELIHOODS = torch.tensor([_LABEL_LIKELIHOODS[kind] for kind in Kind]).log()

# The share of each kind among the examples drawn.
_CANDIDATE_SHARES: dict[int, float] = {
    Kind.TISSUE: 0.45,
    Kind.UNMARKED: 0.3,
    Kind.ARTEFACT: 0.02,
    Kind.ARTERY: 0.01,
    Kind.REAL: 0.07,
    Kind.PLANTED: 0.15,
}
_PATCH_SHARES: dict[int, float] = {
    Kind.TISSUE: 0.32,
    Kind.UNMARKED: 0.23,
    Kind.ARTEFACT: 0.03,
    Kind.ARTERY: 0.07,
    Kind.REAL: 0.12,
    Kind.BOXED: 0.06,
    Kind.PLANTED: 0.17,
}

_IMPOSSIBLE_LOGIT = -20
_EASY_NEGATIVE_WEIGHT = 0.05
_SURE_BOXED = 0.5  # a speck in a real cluster counts as real if the earlier network is this sure of it
_PLAIN_TISSUE_RATE = 0.1
_PLANTED_WEIGHT, _BOXED_WEIGHT = 0.1, 0.3  # beside 1 for a reader's mark
_MEMBER_WEIGHT, _REAL_MEMBER_WEIGHT = 2, 8
_CROWDED_BREAST = 40  # calcifications; more of them in one benign breast teach no more
_DISTILLING_LENIENCY = 1.5


def candidate_objective(examples: PeakExamples) -> Objective:
    """Calcium of any kind against the rest."""
    kinds = examples.kind
    targets = torch.tensor(np.where(np.isin(kinds, (Kind.REAL, Kind.PLANTED, Kind.ARTERY)), Kind.REAL, kinds))

    def loss(logits: Tensor, rows: np.ndarray) -> Tensor:
        return noisy_label_nll(functional.pad(logits, (0, 1), value=_IMPOSSIBLE_LOGIT), targets[rows]).mean()

    return Objective(shared_out(np.ones(len(kinds)), kinds, _CANDIDATE_SHARES), _patch_inputs(examples), loss)


def distilling_objective(
    peaks: PeakExamples, shortlist: ShortlistExamples, patch_logits: np.ndarray, side: int
) -> Objective:
    """The same, as the patch classifier sees it: what it would pass must reach it. Other peaks keep their labels."""
    examples = concatenate([peaks, shortlist.peaks.trimmed(side)])
    passed = sigmoid(np.logaddexp.reduce(patch_logits, axis=1) + _DISTILLING_LENIENCY)
    targets = np.maximum(np.r_[np.zeros(len(peaks.kind)), passed], np.isin(examples.kind, (Kind.REAL, Kind.PLANTED)))
    weights = np.select([examples.kind == Kind.REAL, examples.kind == Kind.PLANTED], [3, 0.7], 1.0)
    weights[: len(peaks.kind)][peaks.kind == Kind.ARTERY] = 0  # most peaks along a vessel are only tissue
    answers = torch.tensor(targets).float()
    return Objective(
        weights,
        _patch_inputs(examples),
        lambda logits, rows: functional.binary_cross_entropy_with_logits(logits[:, 0], answers[rows]),
    )


def patch_objective(examples: ShortlistExamples, calcium_logits: np.ndarray) -> Objective:
    """Tissue, calcification or artery. Negatives are drawn by how far they fooled an earlier network."""
    kinds, hardness = examples.peaks.kind, sigmoid(calcium_logits)
    weights = np.where(np.isin(kinds, (Kind.REAL, Kind.PLANTED)), 1, hardness + _EASY_NEGATIVE_WEIGHT)
    weights[(kinds == Kind.BOXED) & (hardness < _SURE_BOXED)] = 0
    weights *= np.where(np.isin(kinds, (Kind.REAL, Kind.BOXED)), _damped(examples.image, kinds), 1)
    targets = torch.tensor(kinds)
    return Objective(
        shared_out(weights, kinds, _PATCH_SHARES),
        _patch_inputs(examples.peaks),
        lambda logits, rows: noisy_label_nll(logits, targets[rows]).mean(),
    )


def context_objective(examples: ShortlistExamples, patch_logits: np.ndarray, features: np.ndarray) -> Objective:
    """The same three classes, and membership of a suspicious cluster, from each candidate's neighbourhood features."""
    image, likely = examples.image, sigmoid(one_vs_rest_logits(patch_logits)[0])
    doubtful = (examples.peaks.kind == Kind.BOXED) & (likely < 0.5)
    kinds = np.where(doubtful, Kind.UNKNOWN, examples.peaks.kind)
    members = np.where(doubtful, UNKNOWN_MEMBER, examples.member)

    # Plain tissue is most of the rows and teaches least, so it is drawn less often and weighs more when it is.
    rates = np.where(kinds >= Kind.ARTERY, 1, np.maximum(likely, _PLAIN_TISSUE_RATE))
    speck_weights = np.select([kinds == Kind.PLANTED, kinds == Kind.BOXED], [_PLANTED_WEIGHT, _BOXED_WEIGHT], 1)
    as_member = np.where(kinds == Kind.PLANTED, _MEMBER_WEIGHT, _REAL_MEMBER_WEIGHT) * _damped(image, members)
    crowd = np.bincount(image, likely * (members == NO_MEMBER))[image]
    as_other = _CROWDED_BREAST / crowd.clip(_CROWDED_BREAST)
    member_weights = np.select([members == MEMBER, members == NO_MEMBER], [as_member, as_other], 0)
    speck_weight, member_weight = (torch.tensor(weights / rates).float() for weights in (speck_weights, member_weights))
    targets, is_member = torch.tensor(kinds), torch.tensor(members == MEMBER).float()

    def loss(logits: Tensor, rows: np.ndarray) -> Tensor:
        class_logits, member_logit = logits[:, :2], logits[:, 2]
        speck_loss = noisy_label_nll(class_logits, targets[rows])
        member_loss = functional.binary_cross_entropy_with_logits(member_logit, is_member[rows], reduction="none")
        return (speck_weight[rows] * speck_loss + member_weight[rows] * member_loss).mean()

    return Objective(rates, lambda rows, rng: (features[rows],), loss)


def noisy_label_nll(logits: Tensor, kinds: Tensor) -> Tensor:
    """The negative log likelihood of each label, from logits of calcification and artery against tissue."""
    log_probabilities = torch.log_softmax(functional.pad(logits, (1, 0)), 1)
    return -torch.logsumexp(log_probabilities + _LOG_LIKELIHOODS[kinds.long()], 1)


def _damped(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Less for each row of a label that its image is full of, so that one crowded breast does not rule."""
    _, groups, counts = np.unique(image * (len(Kind) + 1) + labels, return_inverse=True, return_counts=True)
    return counts[groups] ** -0.5


def _patch_inputs(examples: PeakExamples) -> Callable[[np.ndarray, np.random.Generator | None], tuple[np.ndarray, ...]]:
    context = examples.context.as_input()

    def inputs(rows: np.ndarray, rng: np.random.Generator | None) -> tuple[np.ndarray, ...]:
        patches = examples.patches[rows] if rng is None else turned_and_mirrored(examples.patches[rows])
        return np.multiply(patches, 1 / SIGNAL_STEPS, dtype=np.float32), context[rows]

    return inputs
