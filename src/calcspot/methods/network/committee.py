"""Teaching a stage to a committee.

Each member is trained without one part of the patients, so every example also gets an answer from a network that
never saw its patient. Those answers teach the next stage and set the operating point.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from calcspot.methods.interface import Training
from calcspot.methods.network.architectures import Committee, export
from calcspot.methods.network.examples import Kind
from calcspot.methods.network.lessons import Lesson
from calcspot.methods.network.normalise import COARSE_SPACING_MM
from calcspot.methods.network.optimise import EPOCHS, Schedule, optimise, predict, set_weights, weights_of
from calcspot.methods.network.runtime import against_the_rest
from calcspot.storage.archive import Arrays

MEMBERS = 4


class Teacher:
    """Trains stages, and keeps their graphs and weights in `arrays`."""

    def __init__(self, training: Training) -> None:
        self._training = training
        self._log: list[tuple[str, int, int, str, int, float]] = []
        self.arrays: Arrays = {}

    def teach_one(
        self, name: str, build: Callable[[], nn.Module], lesson: Lesson, schedule: Schedule, attempt: int
    ) -> None:
        """Train one network on every example."""
        self._teach(name, f"{name}-{attempt}", build, lesson, schedule, [np.zeros(len(lesson.weights), bool)], None)

    def teach_committee(
        self, name: str, build: Callable[[], nn.Module], lesson: Lesson, examples: Arrays, schedule: Schedule
    ) -> np.ndarray:
        """Train `MEMBERS` networks. Gives each example's logits from one that was trained without it."""
        folds = examples["folds"]
        held_out = [folds == member % (folds.max(initial=0) + 1) for member in range(MEMBERS)]
        answers = self._teach(name, name, build, lesson, schedule, held_out, examples)
        logits = np.zeros((len(folds), answers[0].shape[1]), np.float32)
        for rows, answer in zip(held_out, answers, strict=True):
            logits[rows] = answer
        return logits

    def log_as_csv(self) -> str:
        rows = [("stage", "member", "epoch", "specks", "count", "found"), *sorted(self._log)]
        return "".join(",".join(map(str, row)) + "\n" for row in rows)

    def _teach(
        self,
        name: str,
        checkpoint: str,
        build: Callable[[], nn.Module],
        lesson: Lesson,
        schedule: Schedule,
        held_out: list[np.ndarray],
        examples: Arrays | None,
    ) -> list[np.ndarray]:
        training, start = self._training, self._training.start
        with torch.random.fork_rng():
            torch.manual_seed(training.seed)
            committee = Committee([build() for _ in held_out])
        if start is not None:
            set_weights(committee, start.arrays, f"{name}/")
            schedule = replace(schedule, rate=schedule.rate / 10, presentations=schedule.presentations / 3)
        epochs_done, lock, stop = [0] * len(held_out), threading.Lock(), threading.Event()

        def teach_member(member: int) -> np.ndarray:
            network, rows = committee.members[member], np.flatnonzero(held_out[member])
            before = weights_of(network)
            seed, saved_as = (training.seed, member), f"{checkpoint}-{member}"
            for epoch in optimise(network, lesson, ~held_out[member], schedule, seed, training.checkpoints, saved_as):
                if stop.is_set():
                    raise InterruptedError
                if epochs_done[member] < epoch:
                    if examples is not None:
                        self._log += [(name, member, epoch, *row) for row in _follow(network, lesson, examples, rows)]
                    with lock:
                        epochs_done[member] = epoch
                        training.progress(name.replace("_", " ").capitalize(), sum(epochs_done), EPOCHS * len(held_out))
            if start is not None:  # halfway back, so that a site's few images do not undo what it knew
                set_weights(network, {key: (value + before[key]) / 2 for key, value in weights_of(network).items()})
            return predict(network, lesson, rows)

        # Members run side by side on one thread each: that is quicker, and the same on any number of cores.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        with ThreadPoolExecutor(threads) as pool:
            try:
                answers = list(pool.map(teach_member, range(len(held_out))))
            finally:
                stop.set()
                torch.set_num_threads(threads)
        self.arrays[f"{name}.onnx"] = export(committee, *lesson.inputs(np.arange(0), None))
        self.arrays |= {f"{name}/{key}": value for key, value in weights_of(committee).items()}
        return answers


def _follow(network: nn.Module, lesson: Lesson, examples: Arrays, rows: np.ndarray) -> list[tuple[str, int, float]]:
    """The share of real and of planted specks, on fine and on coarse pixels, that score above 99% of tissue."""
    kinds = examples["kinds"][rows]
    sampled = (kinds == Kind.REAL) | np.isin(kinds, (Kind.TISSUE, Kind.PLANTED)) & (rows % 8 == 0)
    rows, kinds = rows[sampled], kinds[sampled]
    scores = against_the_rest(predict(network, lesson, rows))[:, 0]
    coarse = examples["stored_spacing_mm"][examples["scenes"][rows]] >= COARSE_SPACING_MM
    found = []
    for pixels, chosen in (("fine", ~coarse), ("coarse", coarse)):
        tissue = scores[chosen & (kinds == Kind.TISSUE)]
        for kind in (Kind.REAL, Kind.PLANTED):
            specks = scores[chosen & (kinds == kind)]
            if len(tissue) and len(specks):
                share = round(float(np.mean(specks > np.quantile(tissue, 0.99))), 3)
                found.append((f"{kind.name.lower()} on {pixels} pixels", len(specks), share))
    return found
