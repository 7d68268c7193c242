"""What the cluster network is trained on: how often it meets each group, how it sees it, and the right answers."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from calcspot.methods.network.cluster_scoring import ClusterLogits
from calcspot.methods.network.cluster_views import EVIDENCE_CELL
from calcspot.methods.network.settings import ClusterInputs
from calcspot.methods.network.training.cluster_examples import (
    BEYOND_CROP,
    EVIDENCE_STEPS,
    JITTER_PX,
    UNKNOWN_PATHOLOGY,
    ClusterExamples,
    GroupKind,
    GroupLabels,
)
from calcspot.methods.network.training.optimise import Objective, predict
from calcspot.methods.network.training.rows import take
from calcspot.methods.network.training.sampler import SIGNAL_STEPS, shared_out, turned_and_mirrored

_SHARES: dict[int, float] = {
    GroupKind.TISSUE: 0.26,
    GroupKind.NORMAL_CROP: 0.15,
    GroupKind.LEFT_ALONE: 0.11,
    GroupKind.PASTED_LEFT_ALONE: 0.02,
    GroupKind.WORKED_UP: 0.32,
    GroupKind.BOXED: 0.005,
    GroupKind.PASTED: 0.1,
    GroupKind.SIMULATED: 0.035,
}
_MOST_AN_EXAMPLE = 30  # times the mean weight, so that a kind with a handful of examples is not learnt by heart

_MALIGNANCY_WEIGHT, _WORD_WEIGHT = 1.0, 0.3
_WEAK_GROUP = 0.3  # the weight of a group that holds no calcification
_HARDNESS_RANGE = 0.15, 3.5
# The calcification networks overlook tight groups of fine specks. Half the time the picture must do without them.
_HIDDEN_EVIDENCE_CHANCE = 0.5
_CONTRAST_RANGE = 0.85, 1.15
_CUT_CHANCE = 0.35
_MONITORED_EVERY, _NEGATIVE_QUANTILE = 3, 0.95
_CUT_MARGINS_PX = 30, 100  # from the middle of a view to each side of a cut


def cluster_objective(examples: ClusterExamples, inputs: ClusterInputs) -> Objective:
    labels = examples.labels
    to_mark = labels.kind >= GroupKind.WORKED_UP
    # Heavy negatives teach most, above all in whole images, where nearly all groups are plain tissue.
    hardness = labels.weight.clip(*_HARDNESS_RANGE)
    weights = np.select([to_mark, labels.kind == GroupKind.TISSUE], [labels.share, hardness], np.sqrt(hardness))
    weights = shared_out(weights, labels.kind, _SHARES)
    weights = weights.clip(max=_MOST_AN_EXAMPLE * weights.sum() / max(len(weights), 1))

    def loss(answers: Tensor, rows: np.ndarray) -> Tensor:
        own = take(labels, rows)
        branches = [ClusterLogits.split(branch, inputs) for branch in answers.unbind(1)]  # type: ignore[arg-type]
        return torch.stack([_loss(branch, own) for branch in branches]).sum()

    return Objective(weights, _Viewer(examples, inputs.view_side), loss)


def groups_found(
    network: nn.Module, rows: np.ndarray, *, objective: Objective, labels: GroupLabels
) -> list[tuple[str, int, float]]:
    """For each kind of group to mark, the share among these rows that scores above 95% of the other groups."""
    rows = rows[(rows % _MONITORED_EVERY == 0) & (labels.share[rows] > 0.5) & (labels.kind[rows] != GroupKind.UNKNOWN)]
    kinds, logits = labels.kind[rows], predict(network, objective, rows)[:, 0]
    if (to_mark := kinds >= GroupKind.WORKED_UP).all():
        return []
    found = logits > np.quantile(logits[~to_mark], _NEGATIVE_QUANTILE)
    return [
        (GroupKind(kind).name.lower(), int(count), round(float(found[kinds == kind].mean()), 3))
        for kind, count in zip(*np.unique(kinds[to_mark], return_counts=True), strict=True)
    ]


def _loss(logits: ClusterLogits, labels: GroupLabels) -> Tensor:
    to_mark = labels.kind >= GroupKind.WORKED_UP
    detection = _binary_nll(logits.detection, to_mark)
    # A group to mark has been drawn by its share already.
    share = torch.tensor(np.where(to_mark, 1, labels.share))
    malignancy = _binary_nll(logits.malignancy, labels.malignant == 1) * torch.tensor(
        labels.malignant != UNKNOWN_PATHOLOGY
    )
    words = _any_word_nll(logits.morphology, labels.morphology) + _any_word_nll(
        logits.distribution, labels.distribution
    )
    return (detection + share * (_MALIGNANCY_WEIGHT * malignancy + _WORD_WEIGHT * words)).mean()


def _binary_nll(logits: np.ndarray | Tensor, truth: np.ndarray) -> Tensor:
    return functional.softplus(torch.as_tensor(logits) * torch.tensor(np.where(truth, -1.0, 1.0)))


def _any_word_nll(logits: np.ndarray | Tensor, flags: np.ndarray) -> Tensor:
    """The negative log probability of giving any one of the radiologist's words; 0 where she gave none."""
    allowed = torch.tensor(flags | ~flags.any(axis=1, keepdims=True))
    return -torch.as_tensor(logits).log_softmax(1).masked_fill(~allowed, -torch.inf).logsumexp(1)


class _Viewer:
    """Gives the network's inputs for some rows.

    A reader chose each crop's size, and it tells of the finding. So in training a crop is set into plain tissue, and
    views of every kind are then cut at random: an edge says nothing.
    """

    def __init__(self, examples: ClusterExamples, side: int) -> None:
        self._examples, self._side = examples, side
        labels = examples.labels
        plain = (labels.weight < _WEAK_GROUP) & (labels.kind < GroupKind.WORKED_UP) & (labels.kind != GroupKind.UNKNOWN)
        whole = [row for row in np.flatnonzero(plain) if (examples.signal[row] != BEYOND_CROP).all()]
        # Tissue of other crops has the same film and compression, so the seam does not show.
        from_crops = [row for row in whole if labels.kind[row] != GroupKind.TISSUE]
        self._hosts = np.array(from_crops or whole, int)

    def __call__(self, rows: np.ndarray, rng: np.random.Generator | None) -> tuple[np.ndarray, ...]:
        examples = self._examples
        signal, evidence = examples.signal[rows], examples.evidence[rows]
        left = top = JITTER_PX
        contrast = np.ones((len(rows), 1, 1))
        if rng is not None:
            if len(self._hosts):
                signal = np.where(signal == BEYOND_CROP, examples.signal[rng.choice(self._hosts, len(rows))], signal)
            for row in np.flatnonzero(rng.random(len(rows)) < _CUT_CHANCE):
                _cut(signal[row], evidence[row], rng)
            evidence[rng.random(len(rows)) < _HIDDEN_EVIDENCE_CHANCE, :-1] = 0
            contrast = rng.uniform(*_CONTRAST_RANGE, contrast.shape)
            signal, evidence = turned_and_mirrored(signal), turned_and_mirrored(evidence)
            left, top = EVIDENCE_CELL * rng.integers(0, 2 * JITTER_PX // EVIDENCE_CELL + 1, 2)
        signal = signal[:, top : top + self._side, left : left + self._side]
        left, top, cells = (length // EVIDENCE_CELL for length in (left, top, self._side))
        return (
            np.multiply(signal * (signal != BEYOND_CROP), contrast / SIGNAL_STEPS, dtype=np.float32),
            np.multiply(evidence[..., top : top + cells, left : left + cells], 1 / EVIDENCE_STEPS, dtype=np.float32),
            examples.features[rows],
        )


def _cut(signal: np.ndarray, evidence: np.ndarray, rng: np.random.Generator) -> None:
    """Blank all but a random rectangle round the middle, in place. The group's own members stay in the evidence."""
    middle = len(signal) // 2
    before = (middle - rng.integers(*_CUT_MARGINS_PX, 2)).clip(0)
    after = middle + rng.integers(*_CUT_MARGINS_PX, 2)
    for image, cell in ((signal, 1), (evidence[:-1], EVIDENCE_CELL)):
        (top, left), (bottom, right) = before // cell, after // cell
        image[..., :top, :] = image[..., bottom:, :] = image[..., :left] = image[..., right:] = 0
