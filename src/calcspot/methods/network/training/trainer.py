"""Training a network: afresh or from a model's weights, and on all patients or first on each fold of them."""

import zlib
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from calcspot.methods.interface import Training
from calcspot.methods.network.training.optimise import (
    EPOCHS,
    Objective,
    Schedule,
    optimise,
    predict,
    set_weights,
    weights_of,
)
from calcspot.methods.network.training.sampler import FOLDS
from calcspot.storage.archive import Arrays

# Adapting is slow and short, and ends halfway back, so that a site's few images do not undo what a network knew.
_ADAPTING_RATE, _ADAPTING_PRESENTATIONS = 1 / 10, 1 / 3

SomeNetwork = TypeVar("SomeNetwork", bound=nn.Module)


class Trainer:
    """Trains networks. One whose weights are in `start`, under its name, is adapted from them."""

    def __init__(self, training: Training, start: Arrays) -> None:
        self._training = training
        self._start = start

    def adapts(self, name: str) -> bool:
        return any(key.startswith(f"{name}/") for key in self._start)

    def build(self, name: str, architecture: Callable[[], SomeNetwork]) -> SomeNetwork:
        """A network with its starting weights."""
        with torch.random.fork_rng():
            torch.manual_seed(self._training.seed)
            network = architecture()
        if self.adapts(name):
            set_weights(network, self._start, f"{name}/")
        return network

    def train(self, name: str, step: str, network: nn.Module, objective: Objective, schedule: Schedule) -> None:
        """Train it in place. `step` keeps apart the checkpoints of a network that is trained more than once."""
        training, before = self._training, weights_of(network)
        if self.adapts(name):
            presentations = schedule.presentations * _ADAPTING_PRESENTATIONS
            schedule = replace(schedule, rate=schedule.rate * _ADAPTING_RATE, presentations=presentations)
        seed, caption = (training.seed, zlib.crc32(step.encode())), f"{name.replace('_', ' ').capitalize()}, {step}"
        training.progress(caption, 0, EPOCHS)
        for epoch in optimise(network, objective, schedule, seed, training.checkpoints, f"{name}-{step}"):
            training.progress(caption, epoch, EPOCHS)
        if self.adapts(name):
            set_weights(network, _mean_weights([before, weights_of(network)]))

    def cross_validate(
        self,
        name: str,
        network: nn.Module,
        objective: Objective,
        schedule: Schedule,
        folds: np.ndarray,
        scored: np.ndarray,
    ) -> np.ndarray:
        """Train a copy without each fold, and leave `network` at the mean of their weights, to go on from there.

        Returns:
            The logits of the `scored` rows, each from the copy that never saw its patient.
        """
        parts, answers, members = [np.flatnonzero(folds[scored] == fold) for fold in range(FOLDS)], [], []
        for fold, part in enumerate(parts):
            member, others = deepcopy(network), replace(objective, weights=objective.weights * (folds != fold))
            self.train(name, f"fold {fold + 1}", member, others, schedule)
            members.append(weights_of(member))
            answers.append(self.predict(f"{name}-fold {fold + 1}", member, objective, scored[part]))
        set_weights(network, _mean_weights(members))
        return np.concatenate(answers)[np.argsort(np.concatenate(parts))]

    def predict(self, key: str, network: nn.Module, objective: Objective, rows: np.ndarray) -> np.ndarray:
        """The logits of these rows, kept as a checkpoint."""
        return self._training.checkpoints.step(f"{key}-logits", lambda: {"": predict(network, objective, rows)})[""]


def named_weights(name: str, network: nn.Module) -> Arrays:
    """The network's weights, as a model file keeps them."""
    return {f"{name}/{key}": value for key, value in weights_of(network).items()}


def _mean_weights(members: Sequence[Arrays]) -> Arrays:
    return {key: np.mean([weights[key] for weights in members], axis=0) for key in members[0]}
