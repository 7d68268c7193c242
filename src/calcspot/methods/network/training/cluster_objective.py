"""What the cluster networks are trained on: how often they meet each group, and the right answers."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from calcspot.methods.network.cluster_scoring import ClusterLogits
from calcspot.methods.network.runtime import sigmoid
from calcspot.methods.network.settings import ClusterInputs
from calcspot.methods.network.training.cluster_examples import UNKNOWN, GroupKind, GroupLabels
from calcspot.methods.network.training.rows import take
from calcspot.methods.network.training.sampler import shared_out

_SHARES: dict[int, float] = {
    GroupKind.TISSUE: 0.28,
    GroupKind.NORMAL_CROP: 0.13,
    GroupKind.LEFT_ALONE: 0.1,
    GroupKind.PASTED_LEFT_ALONE: 0.025,
    GroupKind.WORKED_UP: 0.3,
    GroupKind.BOXED: 0.01,
    GroupKind.PASTED: 0.13,
    GroupKind.SIMULATED: 0.025,
}
_MOST_AN_EXAMPLE = 30  # times the mean weight, so that a kind with a handful of examples is not learnt by heart
_CANCER_WEIGHT = 1.3  # a missed cancer costs most
_WEIGHT_RANGE = 0.15, 3.5
_EASY_NEGATIVE = 0.04
_MALIGNANCY_WEIGHT, _ARTERY_WEIGHT, _WORD_WEIGHT = 1.0, 0.4, 0.3


def drawing_weights(
    labels: GroupLabels, detection_logits: np.ndarray | None = None, emphasis: np.ndarray | float = 1
) -> np.ndarray:
    """How often each group is shown. Negatives that are heavy, or that fooled an earlier network, teach most."""
    to_mark, hardness = labels.kind >= GroupKind.WORKED_UP, labels.weight.clip(*_WEIGHT_RANGE)
    if detection_logits is not None:
        hardness = sigmoid(detection_logits) + _EASY_NEGATIVE * (1 + hardness)
    as_positive = labels.share * np.where(labels.malignant == 1, _CANCER_WEIGHT, 1)
    weights = np.select([to_mark, labels.kind == GroupKind.TISSUE], [as_positive, hardness], np.sqrt(hardness))
    weights = shared_out(weights * emphasis, labels.kind, _SHARES)
    return weights.clip(max=_MOST_AN_EXAMPLE * weights.sum() / max(len(weights), 1))


def cluster_loss(labels: GroupLabels, inputs: ClusterInputs) -> Callable[[Tensor, np.ndarray], Tensor]:
    def loss(answers: Tensor, rows: np.ndarray) -> Tensor:
        logits, own = ClusterLogits.split(answers, inputs), take(labels, rows)  # type: ignore[arg-type]
        to_mark = own.kind >= GroupKind.WORKED_UP
        words = _any_word_nll(logits.morphology, own.morphology) + _any_word_nll(logits.distribution, own.distribution)
        of_the_finding = (
            _MALIGNANCY_WEIGHT * _binary_nll(logits.malignancy, own.malignant)
            + _ARTERY_WEIGHT * _binary_nll(logits.artery, own.artery)
            + _WORD_WEIGHT * words
        )
        share = torch.tensor(np.where(to_mark, 1, own.share))  # a group to mark has been drawn by its share already
        return (_binary_nll(logits.detection, to_mark) + share * of_the_finding).mean()

    return loss


def _binary_nll(logits: np.ndarray | Tensor, truth: np.ndarray) -> Tensor:
    """0 where the truth is UNKNOWN."""
    signed = torch.as_tensor(logits) * torch.tensor(np.where(truth == 1, -1.0, 1.0))
    return functional.softplus(signed) * torch.tensor(truth != UNKNOWN)


def _any_word_nll(logits: np.ndarray | Tensor, flags: np.ndarray) -> Tensor:
    """The negative log probability of giving any one of the radiologist's words; 0 where she gave none."""
    allowed = torch.tensor(flags | ~flags.any(axis=1, keepdims=True))
    return -torch.as_tensor(logits).log_softmax(1).masked_fill(~allowed, -torch.inf).logsumexp(1)
