"""Training an ensemble.

Each member is trained without one fold of the patients, so every example also gets logits from a network that never
saw its patient. Those out-of-fold logits train the next network and set the thresholds.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, fields, replace

import numpy as np
import torch
from torch import nn

from calcspot.methods.interface import Training
from calcspot.methods.network.settings import ENSEMBLE_SIZE
from calcspot.methods.network.training.architectures import Ensemble
from calcspot.methods.network.training.optimise import (
    EPOCHS,
    Objective,
    Schedule,
    optimise,
    predict,
    set_weights,
    weights_of,
)
from calcspot.storage.archive import Arrays

# Adapting is slow and short, and ends halfway back, so that a site's few images do not undo what a network knew.
_ADAPTING_RATE, _ADAPTING_PRESENTATIONS = 1 / 10, 1 / 3

Monitor = Callable[[nn.Module, np.ndarray], Iterable[tuple[str, int, float]]]
"""From a network and the rows that it is trained without: kinds of example, their numbers, and the shares found."""


@dataclass(frozen=True, order=True)
class _EpochRecord:
    network: str
    member: int
    epoch: int
    examples: str
    count: int
    found: float


class Trainer:
    """Trains networks. One whose weights are in `start`, under its name, is adapted from them."""

    def __init__(self, training: Training, start: Arrays) -> None:
        self._training = training
        self._start = start
        self._records: list[_EpochRecord] = []

    def build(self, name: str, architecture: Callable[[], nn.Module], members: int = ENSEMBLE_SIZE) -> Ensemble:
        """An ensemble with its starting weights."""
        with torch.random.fork_rng():
            torch.manual_seed(self._training.seed)
            ensemble = Ensemble([architecture() for _ in range(members)])
        if self._adapts(name):
            set_weights(ensemble, self._start, f"{name}/")
        return ensemble

    def train(
        self,
        name: str,
        ensemble: Ensemble,
        objective: Objective,
        schedule: Schedule,
        *,
        folds: np.ndarray | None = None,
        monitor: Monitor | None = None,
        attempt: int = 1,
    ) -> None:
        """Train each member without one of the examples' `folds`, or else on all. `attempt` keeps checkpoints apart."""
        training, count = self._training, len(ensemble.members)
        if self._adapts(name):
            presentations = schedule.presentations * _ADAPTING_PRESENTATIONS
            schedule = replace(schedule, rate=schedule.rate * _ADAPTING_RATE, presentations=presentations)
        epochs_done, lock, stop = [0] * count, threading.Lock(), threading.Event()

        def train_member(member: int) -> None:
            network = ensemble.members[member]
            held_out = np.zeros(len(objective.weights), bool) if folds is None else _held_out(folds, member)
            before, seed, key = weights_of(network), (training.seed, member), f"{name}-{attempt}-{member}"
            for epoch in optimise(network, objective, ~held_out, schedule, seed, training.checkpoints, key):
                if stop.is_set():
                    raise InterruptedError
                if epochs_done[member] < epoch:
                    found = monitor(network, np.flatnonzero(held_out)) if monitor else ()
                    with lock:
                        self._records += [_EpochRecord(name, member, epoch, *row) for row in found]
                        epochs_done[member] = epoch
                        training.progress(name.replace("_", " ").capitalize(), sum(epochs_done), EPOCHS * count)
            if self._adapts(name):
                set_weights(network, {key: (value + before[key]) / 2 for key, value in weights_of(network).items()})

        # Members run side by side on one thread each: that is quicker, and the same on any number of cores.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        with ThreadPoolExecutor(threads) as pool:
            try:
                list(pool.map(train_member, range(count)))
            finally:
                stop.set()
                torch.set_num_threads(threads)

    def records_as_csv(self) -> str:
        rows = [[field.name for field in fields(_EpochRecord)], *map(astuple, sorted(self._records))]
        return "".join(",".join(map(str, row)) + "\n" for row in rows)

    def _adapts(self, name: str) -> bool:
        return any(key.startswith(f"{name}/") for key in self._start)


def out_of_fold_logits(ensemble: Ensemble, objective: Objective, folds: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The logits of these rows, each from the member that was trained without its fold."""
    parts = [np.flatnonzero(folds[rows] == fold) for fold in range(folds.max(initial=0) + 1)]
    answers = [predict(member, objective, rows[part]) for member, part in zip(ensemble.members, parts, strict=False)]
    return np.concatenate(answers)[np.argsort(np.concatenate(parts))]


def named_weights(name: str, ensemble: Ensemble) -> Arrays:
    """The ensemble's weights, as a model file keeps them."""
    return {f"{name}/{key}": value for key, value in weights_of(ensemble).items()}


def _held_out(folds: np.ndarray, member: int) -> np.ndarray:
    """With fewer patients than members, two members leave out the same fold."""
    return folds == member % (folds.max(initial=0) + 1)
