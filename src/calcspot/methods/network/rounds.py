"""Rounds of scenes: each shows the training images once more, with new simulated findings."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from calcspot.datasets import patient_folds
from calcspot.methods.interface import Training
from calcspot.methods.network.examples import Request, gather
from calcspot.storage.archive import Arrays

UNTOUCHED = 0  # the round that shows the images as they are
MAX_SCENES_A_ROUND = 250  # a larger dataset gives each round a different sample, so memory has a bound


class Rounds:
    def __init__(self, training: Training, fold_count: int) -> None:
        self.training = training
        self.scenes_a_round = min(len(training.images), MAX_SCENES_A_ROUND)
        self._folds = patient_folds(training.images, fold_count, training.seed)

    def gather(
        self, stage: str, numbers: Sequence[int], first_pass: np.ndarray | None, *, for_second_look: bool
    ) -> Arrays:
        """The examples of these rounds, each with the number of its scene and the fold of its patient."""
        training = self.training

        def gather_round(position: int, number: int) -> Arrays:
            order = np.random.default_rng((training.seed, number)).permutation(len(training.images))
            indices = np.sort(order[: self.scenes_a_round]).tolist()
            requests = [Request(training.images[i], (training.seed, number, i) if number else None) for i in indices]
            work = partial(gather, first_pass=first_pass, for_second_look=for_second_look)
            scenes: list[Arrays] = []
            for index, scene in zip(indices, training.map(work, requests), strict=True):
                count, scene_number = len(scene["kinds"]), position * self.scenes_a_round + len(scenes)
                scene |= {"scenes": np.full(count, scene_number), "folds": np.full(count, self._folds[index])}
                scenes.append(scene | {"image": np.array([index])})
                training.progress(stage, scene_number + 1, len(numbers) * self.scenes_a_round)
            return joined(scenes)

        step = training.checkpoints.step
        return joined([step(f"round-{number}", partial(gather_round, i, number)) for i, number in enumerate(numbers)])


def joined(parts: Sequence[Arrays]) -> Arrays:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
