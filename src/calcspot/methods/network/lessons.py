"""What each stage is taught: how often it meets each example, and what counts as a right answer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from calcspot.methods.network.examples import SIGNAL_SCALE, Kind
from calcspot.methods.network.runtime import against_the_rest, sigmoid
from calcspot.storage.archive import Arrays

# How well tissue, a calcification and an artery each fit a label. Readers overlook specks and never mark arteries,
# so a confident disagreement with them costs a bounded amount, and is not learnt by heart.
_FIT = {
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
_CROWD = 40
_LOG_FIT = torch.tensor([_FIT[kind] for kind in Kind]).log()


@dataclass(frozen=True)
class Lesson:
    """`inputs` gives a network's inputs for some rows, and `loss` judges its logits for them."""

    weights: np.ndarray
    inputs: Callable[[np.ndarray, np.random.Generator | None], tuple[np.ndarray, ...]]
    loss: Callable[[Tensor, np.ndarray], Tensor]


def first_pass_lesson(examples: Arrays) -> Lesson:
    """Calcium of any kind against the rest."""
    kinds = examples["kinds"]
    calcium = np.isin(kinds, (Kind.REAL, Kind.PLANTED, Kind.ARTERY))
    shares = {Kind.TISSUE: 0.45, Kind.UNMARKED: 0.3, Kind.ARTEFACT: 0.02, Kind.ARTERY: 0.01, Kind.REAL: 0.07}
    targets = torch.tensor(np.where(calcium, Kind.REAL, kinds))

    def loss(logits: Tensor, rows: np.ndarray) -> Tensor:
        return _misfit(torch.cat((logits, torch.full_like(logits, -20)), 1), targets[rows]).mean()

    return Lesson(_shared_out(np.ones(len(kinds)), kinds, shares | {Kind.PLANTED: 0.15}), _patch_inputs(examples), loss)


def second_look_lesson(examples: Arrays) -> Lesson:
    kinds, hardness = examples["kinds"], sigmoid(examples["glances"])
    weights = np.where(np.isin(kinds, (Kind.REAL, Kind.PLANTED)), 1, hardness + 0.05)
    # Self-training: a speck in a real cluster's box counts as real if the first pass is sure of it.
    weights[(kinds == Kind.BOXED) & (hardness < 0.8)] = 0
    weights *= np.where(np.isin(kinds, (Kind.REAL, Kind.BOXED)), _damped(examples["scenes"], kinds), 1)
    shares = {
        Kind.TISSUE: 0.33,
        Kind.UNMARKED: 0.25,
        Kind.ARTEFACT: 0.03,
        Kind.ARTERY: 0.07,
        Kind.REAL: 0.12,
        Kind.BOXED: 0.02,
        Kind.PLANTED: 0.18,
    }
    targets = torch.tensor(kinds)
    return Lesson(
        _shared_out(weights, kinds, shares),
        _patch_inputs(examples),
        lambda logits, rows: _misfit(logits, targets[rows]).mean(),
    )


def cluster_lesson(examples: Arrays, looks: np.ndarray, company: np.ndarray) -> Lesson:
    kinds, members = examples["kinds"], examples["members"].copy()
    likely = sigmoid(against_the_rest(looks)[:, 0])
    doubtful = (kinds == Kind.BOXED) & (likely < 0.5)
    members[doubtful] = -1
    kinds = np.where(doubtful, Kind.UNKNOWN, kinds)

    # Plain tissue is most of the rows and teaches least, so it is met less often and weighs more when it is.
    often = np.where(kinds >= Kind.ARTERY, 1, np.maximum(likely, 0.1))
    speck_weights = np.select([kinds == Kind.PLANTED, kinds == Kind.BOXED], [0.1, 0.3], 1) / often
    real_member = (members == 1) & (kinds != Kind.PLANTED)
    member_weights = np.where(members == 1, 2 * _damped(examples["scenes"], members), members == 0) / often
    member_weights[real_member] *= 4
    # One breast full of benign calcifications must not teach that a crowd of them is harmless.
    crowd = np.bincount(examples["scenes"], likely * (members == 0))[examples["scenes"]]
    member_weights[members == 0] *= (_CROWD / crowd.clip(_CROWD))[members == 0]
    speck_weight, member_weight = torch.tensor(speck_weights).float(), torch.tensor(member_weights).float()
    targets, is_member = torch.tensor(kinds), torch.tensor(members == 1).float()

    def loss(logits: Tensor, rows: np.ndarray) -> Tensor:
        logits = logits.cpu()
        as_member = torch.nn.functional.binary_cross_entropy_with_logits(
            logits[:, 2], is_member[rows], reduction="none"
        )
        return (speck_weight[rows] * _misfit(logits[:, :2], targets[rows]) + member_weight[rows] * as_member).mean()

    return Lesson(often, lambda rows, rng: (company[rows],), loss)


def _misfit(logits: Tensor, kinds: Tensor) -> Tensor:
    """The negative log likelihood of each label, from logits of calcification and artery against tissue."""
    log_shares = torch.log_softmax(torch.nn.functional.pad(logits.float(), (1, 0)), 1)
    return -torch.logsumexp(log_shares + _LOG_FIT[kinds.long()].to(logits.device), 1)


def _shared_out(weights: np.ndarray, kinds: np.ndarray, shares: dict[Kind, float]) -> np.ndarray:
    """The weights, scaled so that each kind has its share of the whole."""
    totals = np.bincount(kinds, weights, len(Kind))
    return weights * (np.array([shares.get(kind, 0) for kind in Kind]) / totals.clip(1e-9))[kinds]


def _damped(scenes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Less for each row of a label that its scene is full of, so that one crowded breast does not rule."""
    _, groups, counts = np.unique(scenes * 16 + labels, return_inverse=True, return_counts=True)
    return counts[groups] ** -0.5


def _patch_inputs(examples: Arrays) -> Callable[[np.ndarray, np.random.Generator | None], tuple[np.ndarray, ...]]:
    def inputs(rows: np.ndarray, rng: np.random.Generator | None) -> tuple[np.ndarray, ...]:
        patches = examples["patches"][rows]
        if rng is not None:  # the rows are in random order, so each eighth can take one turn or mirror
            parts = enumerate(np.array_split(patches, 8))
            patches = np.concatenate([np.rot90(part[:, :: 1 if i < 4 else -1], i, (1, 2)) for i, part in parts])
        return np.multiply(patches, 1 / SIGNAL_SCALE, dtype=np.float32), examples["settings"][rows]

    return inputs
