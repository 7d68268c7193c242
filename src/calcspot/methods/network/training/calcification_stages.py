"""Training the three networks that find calcifications, each on what the one before lets through."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from calcspot.methods.network.candidates import CONTEXT_FEATURES
from calcspot.methods.network.neighbourhood import feature_count, neighbourhood_features
from calcspot.methods.network.settings import (
    CANDIDATE_NET,
    CONTEXT_NET,
    PATCH_CLASSIFIER,
    PATCH_SCREEN,
    NetworkInputs,
    graph_key,
)
from calcspot.methods.network.training.architectures import (
    CandidatePerceptron,
    ContextNet,
    Ensemble,
    PatchClassifier,
    export,
)
from calcspot.methods.network.training.candidate_examples import (
    PeakExamples,
    ShortlistExamples,
    gather_peaks,
    gather_shortlist,
)
from calcspot.methods.network.training.candidate_objectives import (
    candidate_objective,
    context_objective,
    patch_objective,
    specks_found,
)
from calcspot.methods.network.training.optimise import Schedule
from calcspot.methods.network.training.rows import concatenate, from_arrays, take
from calcspot.methods.network.training.sampler import UNCHANGED, ExampleSampler, Showing
from calcspot.methods.network.training.trainer import Trainer, named_weights, out_of_fold_logits
from calcspot.storage.archive import Arrays

# The numbers of the rounds. The candidate network's second attempt adds its first one's false positives.
_CANDIDATE_ROUNDS = ((1, 2), (3, 4, 5))
_PATCH_ROUNDS, _FIRST_PATCH_ROUND = 12, 10


@dataclass(frozen=True)
class CalcificationNetworks:
    inputs: NetworkInputs
    candidate_net: Ensemble
    patch_classifier: Ensemble
    context_net: Ensemble

    @classmethod
    def build(cls, trainer: Trainer, inputs: NetworkInputs) -> "CalcificationNetworks":
        """The networks with their starting weights."""
        return cls(
            inputs,
            trainer.build(CANDIDATE_NET, partial(CandidatePerceptron, inputs.candidate_side), members=1),
            trainer.build(PATCH_CLASSIFIER, PatchClassifier),
            trainer.build(CONTEXT_NET, partial(ContextNet, feature_count(inputs.reaches_mm))),
        )

    def candidate_graph(self) -> np.ndarray:
        return export(self.candidate_net, _patch_shapes(self.inputs.candidate_side))

    def graphs(self) -> Arrays:
        screen, *others = self.patch_classifier.members
        return {
            graph_key(CANDIDATE_NET): self.candidate_graph(),
            graph_key(PATCH_SCREEN): export(screen, _patch_shapes(self.inputs.patch_side)),
            graph_key(PATCH_CLASSIFIER): export(Ensemble(others), _patch_shapes(self.inputs.patch_side)),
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
    """Train them in place, on the whole images."""
    inputs = networks.inputs
    _train_candidate_net(networks, sampler, trainer, effort)

    rounds = max(2, round(_PATCH_ROUNDS * min(effort, 1)))
    showings = _showings(sampler, [UNCHANGED, *range(_FIRST_PATCH_ROUND, _FIRST_PATCH_ROUND + rounds)])
    work = partial(gather_shortlist, inputs=inputs, candidate_graph=networks.candidate_graph())
    gathered = sampler.training.checkpointed_map("shortlists", "Examples for the patch classifier", work, showings)
    examples = concatenate([from_arrays(ShortlistExamples, arrays) for arrays in gathered])
    folds, count = examples.peaks.fold, len(examples.member)

    objective = patch_objective(examples)
    schedule = Schedule(3 * count * max(effort, 1), batch_size=128, rate=3e-3)
    monitor = partial(specks_found, objective=objective, examples=examples)
    trainer.train(PATCH_CLASSIFIER, networks.patch_classifier, objective, schedule, folds=folds, monitor=monitor)
    patch_logits = out_of_fold_logits(networks.patch_classifier, objective, folds, np.arange(count))

    features = [
        neighbourhood_features(
            examples.points[rows] * inputs.spacing_mm,
            patch_logits[rows],
            take(examples.peaks.context, rows),
            take(examples.shapes, rows),
            inputs.reaches_mm,
        )
        for rows in np.split(np.arange(count), np.flatnonzero(examples.starts_image)[1:])
    ]
    objective = context_objective(examples, patch_logits, np.concatenate(features))
    schedule = Schedule(max(5 * count, 2e5), batch_size=512, rate=5e-3)
    monitor = partial(specks_found, objective=objective, examples=examples)
    trainer.train(CONTEXT_NET, networks.context_net, objective, schedule, folds=folds, monitor=monitor)


def _train_candidate_net(
    networks: CalcificationNetworks, sampler: ExampleSampler, trainer: Trainer, effort: float
) -> None:
    graph = networks.candidate_graph() if sampler.training.start else None
    parts: list[PeakExamples] = []
    for attempt, numbers in enumerate(_CANDIDATE_ROUNDS, 1):
        showings = _showings(sampler, numbers[: max(1, round(len(numbers) * effort))])
        work = partial(gather_peaks, inputs=networks.inputs, candidate_graph=graph)
        caption = f"Examples for the candidate net, {attempt} of {len(_CANDIDATE_ROUNDS)}"
        gathered = sampler.training.checkpointed_map(f"peaks-{attempt}", caption, work, showings)
        parts += [from_arrays(PeakExamples, arrays) for arrays in gathered]
        examples = concatenate(parts)
        # Each attempt starts from the same weights.
        fresh = CalcificationNetworks.build(trainer, networks.inputs).candidate_net
        networks.candidate_net.load_state_dict(fresh.state_dict())
        schedule = Schedule(max(12 * len(examples.kind), 5e4), batch_size=512, rate=3e-3)
        trainer.train(CANDIDATE_NET, networks.candidate_net, candidate_objective(examples), schedule, attempt=attempt)
        graph = networks.candidate_graph()


def _showings(sampler: ExampleSampler, numbers: Sequence[int]) -> list[Showing]:
    return [showing for number in numbers for showing in sampler.showings(number, crops=False)]


def _patch_shapes(side: int) -> list[tuple[int, ...]]:
    return [(side, side), (CONTEXT_FEATURES,)]
