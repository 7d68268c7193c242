"""Training the cluster network on the groups that the calcification networks propose."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from calcspot.methods.held_out import HeldOutImage
from calcspot.methods.network.calcifications import CandidateScores
from calcspot.methods.network.cluster_scoring import ClusterLogits, output_count
from calcspot.methods.network.cluster_views import row_shapes
from calcspot.methods.network.settings import CLUSTER_NET, ClusterInputs, NetworkInputs, graph_key
from calcspot.methods.network.training.architectures import ClusterNet, export
from calcspot.methods.network.training.cluster_examples import (
    ClusterExamples,
    ClusterRequest,
    Donor,
    GroupLabels,
    gather_groups,
)
from calcspot.methods.network.training.cluster_objective import cluster_objective, groups_found
from calcspot.methods.network.training.optimise import Schedule
from calcspot.methods.network.training.pasting import Cutout
from calcspot.methods.network.training.rows import concatenate, from_arrays, take
from calcspot.methods.network.training.sampler import UNCHANGED, ExampleSampler, Showing
from calcspot.methods.network.training.trainer import Trainer, named_weights, out_of_fold_logits
from calcspot.storage.archive import Arrays

_ROUNDS, _FIRST_ROUND = 3, 100  # of changed images; their numbers differ from those of the other networks' rounds
_PRESENTATIONS_AN_EXAMPLE, _FEWEST_PRESENTATIONS = 7, 4000
_PASTED_IN_A_BREAST = 5
_CHANCE_PASTED_IN_A_CROP = 0.3


@dataclass(frozen=True)
class ValidationImage:
    """An unchanged training image, with its groups' logits from the member that was trained without its patient.

    `proposed` is false if its one group is only a crop's heaviest candidates, which `detect` would not list.
    """

    held_out: HeldOutImage
    candidates: CandidateScores
    groups: list[np.ndarray]
    proposed: bool
    labels: GroupLabels
    logits: ClusterLogits


@dataclass(frozen=True)
class GatheredGroups:
    """All the examples. Those of the unchanged images come first, in the order of `unchanged`."""

    examples: ClusterExamples
    unchanged: list[tuple[Showing, Arrays]]


def train_cluster_net(
    sampler: ExampleSampler,
    trainer: Trainer,
    graphs: Arrays,
    inputs: NetworkInputs,
    clusters: ClusterInputs,
    effort: float,
) -> tuple[Arrays, list[ValidationImage]]:
    """Its arrays for the model file, and what it makes of patients that it has not seen."""
    gathered = gather_rounds(sampler, graphs, inputs, clusters, max(1, round(_ROUNDS * min(effort, 1))))
    examples = gathered.examples
    objective = cluster_objective(examples, clusters)
    presentations = max(_PRESENTATIONS_AN_EXAMPLE * len(examples.fold), _FEWEST_PRESENTATIONS) * effort
    ensemble = trainer.build(CLUSTER_NET, partial(ClusterNet, output_count(clusters)))
    schedule = Schedule(presentations, batch_size=32, rate=3e-3)
    monitor = partial(groups_found, objective=objective, labels=examples.labels)
    trainer.train(CLUSTER_NET, ensemble, objective, schedule, folds=examples.fold, monitor=monitor)

    counts = [arrays["group"].max(initial=-1) + 1 for _, arrays in gathered.unchanged]
    logits = out_of_fold_logits(ensemble, objective, examples.fold, np.arange(sum(counts)))
    validation = [
        ValidationImage(
            HeldOutImage.from_arrays(showing.labelled, arrays),
            from_arrays(CandidateScores, arrays, "candidates"),
            [np.flatnonzero(arrays["group"] == number) for number in range(len(rows))],
            bool(arrays["proposed"]),
            take(examples.labels, rows),
            ClusterLogits.split(logits[rows], clusters),
        )
        for (showing, arrays), rows in zip(
            gathered.unchanged, np.split(np.arange(len(logits)), np.cumsum(counts)[:-1]), strict=True
        )
    ]
    graph = export(ensemble, row_shapes(clusters.view_side))
    return {graph_key(CLUSTER_NET): graph} | named_weights(CLUSTER_NET, ensemble), validation


def gather_rounds(
    sampler: ExampleSampler, graphs: Arrays, inputs: NetworkInputs, clusters: ClusterInputs, rounds: int
) -> GatheredGroups:
    """The groups of the images as they are, and then of some rounds in which they are changed."""
    work = partial(gather_groups, graphs=graphs, inputs=inputs, clusters=clusters)
    parts: list[ClusterExamples] = []
    unchanged: list[tuple[Showing, Arrays]] = []
    donors: dict[int, list[Donor]] = defaultdict(list)
    for position, number in enumerate([UNCHANGED, *range(_FIRST_ROUND, _FIRST_ROUND + rounds)], 1):
        showings = sampler.showings(number, crops=False) + sampler.showings(number, crops=True)
        # A lesion is pasted only within its patient's fold, so that out-of-fold logits stay honest.
        requests = [ClusterRequest(showing, _draw_donors(showing, donors[showing.fold])) for showing in showings]
        caption = f"Groups, round {position} of {rounds + 1}"
        gathered = sampler.training.checkpointed_map(f"groups-{number}", caption, work, requests)
        for showing, arrays in zip(showings, gathered, strict=True):
            parts.append(from_arrays(ClusterExamples, arrays, "examples"))
            if number == UNCHANGED:
                unchanged.append((showing, {key: value for key, value in arrays.items() if "examples" not in key}))
            if "cutout" in arrays:
                donors[showing.fold].append(Donor(showing.labelled, Cutout(arrays["cutout"], inputs.spacing_mm)))
    return GatheredGroups(concatenate(parts), unchanged)


def _draw_donors(showing: Showing, donors: Sequence[Donor]) -> list[Donor]:
    if showing.seed is None or not donors:
        return []
    rng = np.random.default_rng((*showing.seed, len(donors)))
    count = _PASTED_IN_A_BREAST
    if showing.labelled.crop:
        count = int(showing.labelled.marking == "normal" and rng.random() < _CHANCE_PASTED_IN_A_CROP)
    return [donors[index] for index in rng.integers(len(donors), size=count)]
