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
_MOMENTUM = 0.9
_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315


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


class _Optimiser:
    """Muon (Jordan et al., 2024) for the convolutions, which learn from fewer examples by it, and AdamW for the rest.

    PyTorch's own Muon takes no convolutions, and works in bfloat16, which most processors only emulate.
    """

    def __init__(self, network: nn.Module) -> None:
        self._kernels = [weights for weights in network.parameters() if weights.ndim == 4]
        self._others = [weights for weights in network.parameters() if weights.ndim != 4]
        self._adam = torch.optim.AdamW(self._others, weight_decay=_WEIGHT_DECAY, fused=True)
        self._momenta = [torch.zeros_like(kernel) for kernel in self._kernels]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        for kernel, momentum in zip(self._kernels, self._momenta, strict=True):
            assert kernel.grad is not None
            momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
            update = _orthogonalised(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1))
            # Scaled to the size of AdamW's steps, so that one rate serves both (Liu et al., 2025, equation 4).
            kernel.mul_(1 - rate * _WEIGHT_DECAY).sub_(
                update.view_as(kernel), alpha=0.2 * rate * max(update.shape) ** 0.5
            )

    def snapshot(self) -> Arrays:
        states = self._adam.state_dict()["state"].items()
        tensors = {f"adam/{index}/{key}": value for index, state in states for key, value in state.items()}
        tensors |= {f"muon/{index}": momentum for index, momentum in enumerate(self._momenta)}
        return {key: value.cpu().numpy() for key, value in tensors.items()}

    def restore(self, saved: Arrays) -> None:
        for index, weights in enumerate(self._others):
            self._adam.state[weights] = {
                key: torch.tensor(saved[f"adam/{index}/{key}"], device=DEVICE)
                for key in ("step", "exp_avg", "exp_avg_sq")
            }
        for index, momentum in enumerate(self._momenta):
            momentum.copy_(torch.tensor(saved[f"muon/{index}"]))


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with all its singular values near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


def optimise(
    network: nn.Module,
    objective: Objective,
    schedule: Schedule,
    seed: tuple[int, ...],
    checkpoints: Checkpoints,
    name: str,
) -> Iterator[int]:
    """Train, yielding the number of each finished epoch. An interrupted run goes on to the same result."""
    network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser, weights = _Optimiser(network), objective.weights
    steps = max(1, round(schedule.presentations / schedule.batch_size / EPOCHS))
    for epoch in range(EPOCHS):
        if (saved := checkpoints.load(f"{name}-{epoch}")) is not None:
            set_weights(network, saved)
            optimiser.restore(saved)
        elif weights.any():
            rng = np.random.default_rng((*seed, epoch))
            batches = rng.choice(len(weights), (steps, schedule.batch_size), p=weights / weights.sum())
            for step, rows in enumerate(batches):
                done = (epoch * steps + step + 0.5) / (EPOCHS * steps)
                network.zero_grad()
                objective.loss(_forward(network.train(), objective.inputs(rows, rng)), rows).backward()
                optimiser.step(schedule.rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)))
            checkpoints.save(f"{name}-{epoch}", weights_of(network) | optimiser.snapshot())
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
