"""Gradient descent on one network, in epochs that are each kept as a checkpoint."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from calcspot.methods.network.lessons import Lesson
from calcspot.storage.archive import Arrays
from calcspot.storage.checkpoints import Checkpoints

EPOCHS = 8
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# Half precision is quicker only where the processor has instructions for it.
_HALF_PRECISION = DEVICE.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


@dataclass(frozen=True)
class Schedule:
    """`presentations` is the number of examples shown in all."""

    presentations: float
    batch_size: int
    rate: float


def optimise(
    network: nn.Module,
    lesson: Lesson,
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
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    steps = max(1, round(schedule.presentations / schedule.batch_size / EPOCHS))
    weights = lesson.weights * allowed
    for epoch in range(EPOCHS):
        if (saved := checkpoints.load(f"{name}-{epoch}")) is not None:
            _restore(network, optimiser, saved)
        elif weights.any():
            rng = np.random.default_rng((*seed, epoch))
            batches = rng.choice(len(weights), (steps, schedule.batch_size), p=weights / weights.sum())
            for step, rows in enumerate(batches):
                done = (epoch * steps + step + 0.5) / (EPOCHS * steps)
                optimiser.param_groups[0]["lr"] = schedule.rate * min(done / 0.05, (1 - done) / 0.95)
                optimiser.zero_grad()
                lesson.loss(_forward(network.train(), lesson.inputs(rows, rng)), rows).backward()
                optimiser.step()
                yield epoch
            checkpoints.save(f"{name}-{epoch}", _snapshot(network, optimiser))
        yield epoch + 1


def predict(network: nn.Module, lesson: Lesson, rows: np.ndarray) -> np.ndarray:
    network.eval()
    with torch.no_grad():
        parts = np.array_split(rows, len(rows) // 256 + 1)
        return torch.cat([_forward(network, lesson.inputs(part, None)) for part in parts]).cpu().numpy()


def weights_of(network: nn.Module) -> Arrays:
    return {key: value.cpu().numpy().copy() for key, value in network.state_dict().items()}


def set_weights(network: nn.Module, arrays: Arrays, prefix: str = "") -> None:
    network.load_state_dict({key: torch.tensor(arrays[prefix + key]) for key in network.state_dict()})


def _forward(network: nn.Module, inputs: tuple[np.ndarray, ...]) -> Tensor:
    convolves = any(parameter.ndim == 4 for parameter in network.parameters())
    with torch.autocast("cpu", torch.bfloat16, enabled=_HALF_PRECISION and convolves):
        return network(*(torch.from_numpy(array).to(DEVICE) for array in inputs))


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
