"""Training the two cluster networks on the groups that the calcification networks propose.

Each is first trained on each half of the patients, which gives every group logits from networks that never saw its
patient. Those set the thresholds, and tell which negatives are hard. The halves are then merged and trained on all.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from calcspot.errors import InputError
from calcspot.methods.held_out import HeldOutImage
from calcspot.methods.network.calcifications import CandidateScores
from calcspot.methods.network.cluster_scoring import ClusterLogits, both_opinions, output_count, worth_a_picture
from calcspot.methods.network.group_features import GROUP_FEATURES
from calcspot.methods.network.settings import FEATURE_NET, PICTURE_NET, NetworkInputs, graph_key
from calcspot.methods.network.training.architectures import FeatureNet, PictureNet
from calcspot.methods.network.training.cluster_examples import (
    ClusterExamples,
    ClusterRequest,
    Donor,
    GroupLabels,
    gather_groups,
)
from calcspot.methods.network.training.cluster_objective import cluster_loss, drawing_weights
from calcspot.methods.network.training.export import export, in_8_bits
from calcspot.methods.network.training.optimise import Objective, Schedule
from calcspot.methods.network.training.pasting import Cutout
from calcspot.methods.network.training.picture_examples import PictureExamples
from calcspot.methods.network.training.pretrained import start_from_resnet
from calcspot.methods.network.training.rows import concatenate, from_arrays, take
from calcspot.methods.network.training.sampler import UNCHANGED, ExampleSampler, RoundImage
from calcspot.methods.network.training.trainer import Trainer, named_weights
from calcspot.storage.archive import Arrays

_ROUNDS, _CROP_ROUNDS = 5, 1  # of changed images
_FIRST_ROUND = 100  # their numbers differ from those of the other networks' rounds
_PASTED_IN_A_BREAST = 5
_CHANCE_PASTED_IN_A_CROP = 0.3
_FEATURE_NOISE = 0.1
# For each gathered group: on each half, and then on all.
_FEATURE_PRESENTATIONS, _PICTURE_PRESENTATIONS = (12, 24), (1.5, 2.7)
_FEWEST_FEATURE_PRESENTATIONS, _FEWEST_PICTURES = 20_000, 1500
_RANGE_PICTURES = 256  # from which the 8-bit network's ranges are taken


@dataclass(frozen=True)
class ValidationImage:
    """An unchanged training image, with its groups' logits from networks that were trained without its patient.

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
    unchanged: list[tuple[RoundImage, Arrays]]
    donors_by_fold: dict[int, list[Donor]]


@dataclass(frozen=True)
class ClusterNetworks:
    inputs: NetworkInputs
    feature_net: FeatureNet
    picture_net: PictureNet

    @classmethod
    def build(cls, trainer: Trainer, inputs: NetworkInputs, pretrained: str) -> Self:
        """The networks with their starting weights."""
        outputs = output_count(inputs.clusters)
        picture_net = trainer.build(PICTURE_NET, partial(PictureNet, inputs.clusters.view_side, outputs))
        if pretrained:
            start_from_resnet(picture_net, pretrained)
        return cls(inputs, trainer.build(FEATURE_NET, partial(FeatureNet, outputs)), picture_net)


def train_cluster_networks(
    networks: ClusterNetworks, graphs: Arrays, sampler: ExampleSampler, trainer: Trainer, effort: float
) -> tuple[Arrays, list[ValidationImage]]:
    """Their arrays for the model file, and what they make of patients that they have not seen."""
    inputs, feature_net, picture_net = networks.inputs, networks.feature_net, networks.picture_net
    gathered = gather_rounds(sampler, graphs, inputs, effort)
    examples, rng = gathered.examples, np.random.default_rng(sampler.training.seed)
    if not len(examples.fold):
        raise InputError("no group of specks was found in any image; train on whole mammograms, or on larger crops")
    by_features = train_feature_net(feature_net, examples, trainer, inputs, effort)
    host_weights = drawing_weights(examples.labels, by_features[:, 0])
    pictures = PictureExamples.of(examples, host_weights, gathered.donors_by_fold, inputs, rng)
    by_picture = train_picture_net(picture_net, pictures, by_features, trainer, effort)

    samples = [pictures.pictures(row[None], None)[0] for row in rng.permutation(len(by_picture))[:_RANGE_PICTURES]]
    arrays = {
        graph_key(FEATURE_NET): export(feature_net, [(GROUP_FEATURES,)]),
        graph_key(PICTURE_NET): in_8_bits(export(picture_net, [samples[0].shape[1:]]), samples),
    }
    arrays |= named_weights(FEATURE_NET, feature_net) | named_weights(PICTURE_NET, picture_net)
    return arrays, _validation_images(gathered, by_features, by_picture, inputs)


def gather_rounds(sampler: ExampleSampler, graphs: Arrays, inputs: NetworkInputs, effort: float) -> GatheredGroups:
    """The groups of the images as they are, and then of some rounds in which they are changed."""
    work, rounds = partial(gather_groups, graphs=graphs, inputs=inputs), max(1, round(_ROUNDS * min(effort, 1)))
    parts: list[ClusterExamples] = []
    unchanged: list[tuple[RoundImage, Arrays]] = []
    donors: dict[int, list[Donor]] = defaultdict(list)
    for position, number in enumerate([UNCHANGED, *range(_FIRST_ROUND, _FIRST_ROUND + rounds)]):
        images = sampler.whole_images(number) + (sampler.crops(number) if position <= _CROP_ROUNDS else [])
        # A lesion is pasted only within its patient's fold, so that out-of-fold logits stay honest.
        requests = [ClusterRequest(image, _draw_donors(image, donors[image.fold])) for image in images]
        caption = f"Groups, round {position + 1} of {rounds + 1}"
        gathered = sampler.training.checkpointed_map(f"groups-{number}", caption, work, requests)
        for image, arrays in zip(images, gathered, strict=True):
            parts.append(from_arrays(ClusterExamples, arrays, "examples"))
            if number == UNCHANGED:
                unchanged.append((image, {key: value for key, value in arrays.items() if "examples" not in key}))
            if "cutout" in arrays:
                donors[image.fold].append(Donor(image.labelled, Cutout(arrays["cutout"], inputs.spacing_mm)))
    return GatheredGroups(concatenate(parts), unchanged, donors)


def _draw_donors(image: RoundImage, donors: Sequence[Donor]) -> list[Donor]:
    if image.seed is None or not donors:
        return []
    rng = np.random.default_rng((*image.seed, len(donors)))
    count = _PASTED_IN_A_BREAST
    if image.labelled.crop:
        count = int(image.labelled.marking == "normal" and rng.random() < _CHANCE_PASTED_IN_A_CROP)
    return [donors[index] for index in rng.integers(len(donors), size=count)]


def train_feature_net(
    network: FeatureNet, examples: ClusterExamples, trainer: Trainer, inputs: NetworkInputs, effort: float
) -> np.ndarray:
    """Train it in place, and give each example's out-of-fold logits."""

    def features(rows: np.ndarray, rng: np.random.Generator | None) -> tuple[np.ndarray]:
        own = examples.features[rows]
        return (own if rng is None else own + _FEATURE_NOISE * rng.standard_normal(own.shape, np.float32),)

    labels, count = examples.labels, len(examples.fold)
    objective = Objective(drawing_weights(labels), features, cluster_loss(labels, inputs.clusters))
    on_half, on_all = (
        Schedule(max(times * count * effort, _FEWEST_FEATURE_PRESENTATIONS), batch_size=128, rate=4e-3)
        for times in _FEATURE_PRESENTATIONS
    )
    logits = trainer.cross_validate(FEATURE_NET, network, objective, on_half, examples.fold, np.arange(count))
    trainer.train(FEATURE_NET, "all", network, objective, on_all)
    return logits


def train_picture_net(
    network: PictureNet, examples: PictureExamples, by_features: np.ndarray, trainer: Trainer, effort: float
) -> np.ndarray:
    """Train it in place, and give each gathered group's out-of-fold logits."""
    labels, count = examples.labels, len(by_features)
    on_half, on_all = (
        Schedule(max(times * count, _FEWEST_PICTURES) * effort, batch_size=32, rate=2e-3)
        for times in _PICTURE_PRESENTATIONS
    )

    def objective(detection: np.ndarray) -> Objective:
        weights = drawing_weights(labels, np.pad(detection, (0, len(examples.donors))), examples.emphasis)
        return Objective(weights, examples.pictures, cluster_loss(labels, examples.inputs.clusters))

    folds = examples.gathered.fold[examples.window]
    logits = trainer.cross_validate(
        PICTURE_NET, network, objective(by_features[:, 0]), on_half, folds, np.arange(count)
    )
    trainer.train(PICTURE_NET, "all", network, objective(np.maximum(logits, by_features)[:, 0]), on_all)
    return logits


def _validation_images(
    gathered: GatheredGroups, by_features: np.ndarray, by_picture: np.ndarray, inputs: NetworkInputs
) -> list[ValidationImage]:
    images, start = [], 0
    for image, arrays in gathered.unchanged:
        groups = [np.flatnonzero(arrays["group"] == number) for number in range(arrays["group"].max(initial=-1) + 1)]
        rows, start = start + np.arange(len(groups)), start + len(groups)
        asked = worth_a_picture(by_features[rows], inputs.clusters)
        images.append(
            ValidationImage(
                HeldOutImage.from_arrays(image.labelled, arrays),
                from_arrays(CandidateScores, arrays, "candidates"),
                groups,
                bool(arrays["proposed"]),
                take(gathered.examples.labels, rows),
                both_opinions(by_features[rows], asked, by_picture[rows[asked]], inputs.clusters),
            )
        )
    return images
