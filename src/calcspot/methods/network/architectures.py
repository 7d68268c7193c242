"""The three networks, in PyTorch, and their export to ONNX."""

import io
import warnings
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from calcspot.methods.network.candidates import GLANCE_SIDE, LOOK_SIDE, SETTING_SIZE

_FINE_SIDE = 25


def _perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def _convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1, padding: int = 0) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, side, stride, padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)]


class FirstPass(nn.Module):
    """A glance at 1.7 mm round a peak. Its one logit is for calcium of any kind."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = _perceptron(GLANCE_SIDE**2 + SETTING_SIZE, 128, 64, 1)

    def forward(self, patches: Tensor, settings: Tensor) -> Tensor:
        return self.layers(torch.cat((2 * patches.flatten(1), settings), 1))


class SecondLook(nn.Module):
    """The speck itself over 2.5 mm, and its context over 6.3 mm. Logits of calcification and artery against tissue."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            *_convolution(1, 16, 3),  # 23 pixels across
            *_convolution(16, 16),
            *_convolution(16, 32, stride=2, padding=1),  # 11
            *_convolution(32, 32),
            *_convolution(32, 48, stride=2),  # 4
            *_convolution(48, 48, 4),
            nn.Flatten(),
        )
        self.wide = nn.Sequential(
            *_convolution(1, 16, 6, stride=3),  # 20
            *_convolution(16, 32, stride=2, padding=1),  # 10
            *_convolution(32, 32),
            *_convolution(32, 32),
            *_convolution(32, 32, 4, stride=2),  # 2
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
        )
        self.head = _perceptron(48 + 32 + SETTING_SIZE, 48, 2)

    def forward(self, patches: Tensor, settings: Tensor) -> Tensor:
        middle = slice((LOOK_SIDE - _FINE_SIDE) // 2, (LOOK_SIDE + _FINE_SIDE) // 2)
        images = patches[:, None]
        seen = torch.cat((self.fine(images[:, :, middle, middle]).float(), self.wide(images).float(), settings), 1)
        with torch.autocast(seen.device.type, enabled=False):
            return self.head(seen)


class ClusterStage(nn.Module):
    """Logits of calcification and artery against tissue, and of cluster member, from a candidate and its company."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.layers = _perceptron(features, 48, 24, 3)

    def forward(self, company: Tensor) -> Tensor:
        # It corrects the second look's logits, the first two features, and need not learn them again.
        return self.layers(company) + 4 * torch.cat((company[:, :2], 0 * company[:, :1]), 1)


class Committee(nn.Module):
    """The mean logits of networks that were each trained without a different part of the patients."""

    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, *inputs: Tensor) -> Tensor:
        return torch.stack([member(*inputs) for member in self.members]).mean(0)


def export(network: nn.Module, *examples: np.ndarray) -> np.ndarray:
    """The bytes of the network's ONNX graph, for any number of rows shaped like those of `examples`."""
    names = [f"input{index}" for index in range(len(examples))]
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.cpu().eval(),
            tuple(torch.zeros(2, *example.shape[1:]) for example in examples),
            stream,  # type: ignore[arg-type]
            input_names=names,
            output_names=["logits"],
            dynamic_axes={name: {0: "rows"} for name in [*names, "logits"]},
            dynamo=False,
        )
    return np.frombuffer(stream.getvalue(), np.uint8)
