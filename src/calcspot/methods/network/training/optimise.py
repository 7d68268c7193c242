"""Gradient descent on one network, in epochs that are each kept as a checkpoint."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from calcspot.storage.archive import Arrays
from calcspot.storage.checkpoints import Checkpoints

EPOCHS = 8
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_WEIGHT_DECAY = 0.1
_WARM_UP = 0.05  # the share of the steps in which the rate rises; it then falls to zero


@dataclass(frozen=True)
class Objective:
    """What a network is trained on.

    Attributes:
        weights: How often each example is drawn, shape (n,).
        inputs: The network's inputs for some rows: augmented if it is given a generator, and else as they are.
        loss: The loss of the network's logits for those rows.
    """

    weights: np.ndarray
    inputs: Callable[[np.ndarray, np.random.Generator | None], tuple[np.ndarray, ...]]
    loss: Callable[[Tensor, np.ndarray], Tensor]


@dataclass(frozen=True)
class Schedule:
    """`presentations` is the number of examples shown in all."""

    presentations: float
    batch_size: int
    rate: float


def optimise(
    network: nn.Module,
    objective: Objective,
    allowed: np.ndarray,
    schedule: Schedule,
    seed: tuple[int, ...],
    checkpoints: Checkpoints,
    name: str,
) -> Iterator[int]:
    """Train on the `allowed` rows, yielding the number of finished epochs after every step.

    A run that was interrupted goes on from its last epoch to the same result.
    """
    network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    steps = max(1, round(schedule.presentations / schedule.batch_size / EPOCHS))
    weights = objective.weights * allowed
    for epoch in range(EPOCHS):
        if (saved := checkpoints.load(f"{name}-{epoch}")) is not None:
            _restore(network, optimiser, saved)
        elif weights.any():
            rng = np.random.default_rng((*seed, epoch))
            batches = rng.choice(len(weights), (steps, schedule.batch_size), p=weights / weights.sum())
            for step, rows in enumerate(batches):
                done = (epoch * steps + step + 0.5) / (EPOCHS * steps)
                optimiser.param_groups[0]["lr"] = schedule.rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
                optimiser.zero_grad()
                objective.loss(_forward(network.train(), objective.inputs(rows, rng)), rows).backward()
                optimiser.step()
                yield epoch
            checkpoints.save(f"{name}-{epoch}", _snapshot(network, optimiser))
        yield epoch + 1


def predict(network: nn.Module, objective: Objective, rows: np.ndarray) -> np.ndarray:
    network.eval()
    with torch.no_grad():
        parts = np.array_split(rows, len(rows) // 64 + 1)
        return torch.cat([_forward(network, objective.inputs(part, None)) for part in parts]).numpy()


def weights_of(network: nn.Module) -> Arrays:
    return {key: value.cpu().numpy().copy() for key, value in network.state_dict().items()}


def set_weights(network: nn.Module, arrays: Arrays, prefix: str = "") -> None:
    network.load_state_dict({key: torch.tensor(arrays[prefix + key]) for key in network.state_dict()})


def _forward(network: nn.Module, inputs: tuple[np.ndarray, ...]) -> Tensor:
    return network(*(torch.from_numpy(array).to(DEVICE) for array in inputs)).cpu()


def _snapshot(network: nn.Module, optimiser: torch.optim.Optimizer) -> Arrays:
    moments = optimiser.state_dict()["state"]
    return weights_of(network) | {
        f"adam/{index}/{key}": value.cpu().numpy() for index, state in moments.items() for key, value in state.items()
    }


def _restore(network: nn.Module, optimiser: torch.optim.Optimizer, saved: Arrays) -> None:
    set_weights(network, saved)
    for index, parameter in enumerate(network.parameters()):
        # The fused step needs each moment laid out in memory as its parameter is.
        optimiser.state[parameter] = {"step": torch.tensor(saved[f"adam/{index}/step"], device=DEVICE)} | {
            key: torch.empty_like(parameter).copy_(torch.tensor(saved[f"adam/{index}/{key}"]))
            for key in ("exp_avg", "exp_avg_sq")
        }
