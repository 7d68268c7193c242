"""Training the three networks that find calcifications, each on what the one before lets through."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from calcspot.methods.network.candidates import CONTEXT_FEATURES
from calcspot.methods.network.neighbourhood import feature_count, neighbourhood_features
from calcspot.methods.network.settings import CANDIDATE_NET, CONTEXT_NET, PATCH_CLASSIFIER, NetworkInputs, graph_key
from calcspot.methods.network.training.architectures import CandidatePerceptron, ContextNet, PatchClassifier
from calcspot.methods.network.training.candidate_examples import PeakExamples, ShortlistExamples, gather_candidates
from calcspot.methods.network.training.candidate_objectives import (
    candidate_objective,
    context_objective,
    distilling_objective,
    patch_objective,
)
from calcspot.methods.network.training.export import export
from calcspot.methods.network.training.optimise import Schedule
from calcspot.methods.network.training.rows import concatenate, from_arrays, take
from calcspot.methods.network.training.sampler import UNCHANGED, ExampleSampler, RoundImage
from calcspot.methods.network.training.trainer import Trainer, named_weights
from calcspot.storage.archive import Arrays

_ROUNDS, _CROPS_A_ROUND = 9, 150  # of changed images, for the patch classifier
_PEAKS_ROUND, _FIRST_PATCH_ROUND = 1, 10


@dataclass(frozen=True)
class CalcificationNetworks:
    inputs: NetworkInputs
    candidate_net: CandidatePerceptron
    patch_classifier: PatchClassifier
    context_net: ContextNet

    @classmethod
    def build(cls, trainer: Trainer, inputs: NetworkInputs) -> Self:
        """The networks with their starting weights."""
        return cls(
            inputs,
            trainer.build(CANDIDATE_NET, partial(CandidatePerceptron, inputs.candidate_side)),
            trainer.build(PATCH_CLASSIFIER, PatchClassifier),
            trainer.build(CONTEXT_NET, partial(ContextNet, feature_count(inputs.reaches_mm))),
        )

    def candidate_graph(self) -> np.ndarray:
        return export(self.candidate_net, _patch_shapes(self.inputs.candidate_side))

    def graphs(self) -> Arrays:
        return {
            graph_key(CANDIDATE_NET): self.candidate_graph(),
            graph_key(PATCH_CLASSIFIER): export(self.patch_classifier, _patch_shapes(self.inputs.patch_side)),
            graph_key(CONTEXT_NET): export(self.context_net, [(feature_count(self.inputs.reaches_mm),)]),
        }

    def weights(self) -> Arrays:
        return (
            named_weights(CANDIDATE_NET, self.candidate_net)
            | named_weights(PATCH_CLASSIFIER, self.patch_classifier)
            | named_weights(CONTEXT_NET, self.context_net)
        )


def train_calcification_networks(
    networks: CalcificationNetworks, sampler: ExampleSampler, trainer: Trainer, effort: float
) -> None:
    """Train them in place. The patch classifier is the teacher: the other two are fitted to its answers last."""
    peaks, shortlist = _gather(networks, sampler, trainer, effort)
    patch_logits = _train_patch_classifier(networks.patch_classifier, shortlist, trainer, effort)

    objective = distilling_objective(peaks, shortlist, patch_logits, networks.inputs.candidate_side)
    schedule = Schedule(max(8 * len(objective.weights), 5e4), batch_size=512, rate=3e-3)
    trainer.train(CANDIDATE_NET, "distilled", networks.candidate_net, objective, schedule)

    features = [
        neighbourhood_features(
            shortlist.points[rows] * networks.inputs.spacing_mm,
            patch_logits[rows],
            take(shortlist.peaks.context, rows),
            take(shortlist.shapes, rows),
            networks.inputs.reaches_mm,
        )
        for rows in np.split(np.arange(len(patch_logits)), np.flatnonzero(shortlist.starts_image)[1:])
    ]
    objective = context_objective(shortlist, patch_logits, np.concatenate(features))
    schedule = Schedule(max(6 * len(patch_logits), 2e5), batch_size=512, rate=5e-3)
    trainer.train(CONTEXT_NET, "all", networks.context_net, objective, schedule)


def _gather(
    networks: CalcificationNetworks, sampler: ExampleSampler, trainer: Trainer, effort: float
) -> tuple[PeakExamples, ShortlistExamples]:
    """Round after round of examples. The first ones also train the candidate network that picks the later ones."""
    peaks: list[PeakExamples] = []
    shortlists: list[ShortlistExamples] = []

    def gather(step: str, images: list[RoundImage], graph: np.ndarray | None) -> None:
        work = partial(gather_candidates, inputs=networks.inputs, candidate_graph=graph)
        for arrays in sampler.training.checkpointed_map(f"candidates-{step}", f"Candidates, {step}", work, images):
            peaks.append(from_arrays(PeakExamples, arrays, "peaks"))
            if graph is not None:
                shortlists.append(from_arrays(ShortlistExamples, arrays, "shortlist"))

    def train_candidate_net(step: str) -> None:
        if not trainer.adapts(CANDIDATE_NET):
            examples = concatenate(
                [*peaks, *(part.peaks.trimmed(networks.inputs.candidate_side) for part in shortlists)]
            )
            schedule = Schedule(max(12 * len(examples.kind), 5e4), batch_size=512, rate=3e-3)
            trainer.train(CANDIDATE_NET, step, networks.candidate_net, candidate_objective(examples), schedule)

    if not trainer.adapts(CANDIDATE_NET):
        gather("highest peaks", sampler.whole_images(_PEAKS_ROUND), None)
    train_candidate_net("first")
    for number in range(rounds := max(2, round(_ROUNDS * min(effort, 1)))):
        images = sampler.whole_images(_FIRST_PATCH_ROUND + number)
        if number:  # a crop's labels are the candidate network's, which is too raw at first
            images += sampler.crops(_FIRST_PATCH_ROUND + number, _CROPS_A_ROUND)
        gather(f"round {number + 1} of {rounds}", images, networks.candidate_graph())
        if not number:
            train_candidate_net("second")
    unchanged = sampler.whole_images(UNCHANGED) + sampler.crops(UNCHANGED, 4 * _CROPS_A_ROUND)
    gather("unchanged", unchanged, networks.candidate_graph())
    return concatenate(peaks), concatenate(shortlists)


def _train_patch_classifier(
    network: PatchClassifier, examples: ShortlistExamples, trainer: Trainer, effort: float
) -> np.ndarray:
    """First on what fooled the candidate network, then on what fooled itself. Gives its logits of all the examples."""
    rows, logits = np.arange(len(examples.member)), examples.candidate_logit[:, None]
    for step, presentations_an_example in (("first", 0.7), ("mined", 2.0)):
        objective = patch_objective(examples, np.logaddexp.reduce(logits, axis=1))
        schedule = Schedule(max(presentations_an_example * len(rows) * max(effort, 1), 1e4), batch_size=128, rate=4e-3)
        trainer.train(PATCH_CLASSIFIER, step, network, objective, schedule)
        logits = trainer.predict(f"{PATCH_CLASSIFIER}-{step}", network, objective, rows)
    return logits


def _patch_shapes(side: int) -> list[tuple[int, ...]]:
    return [(side, side), (CONTEXT_FEATURES,)]
