"""The four networks, in PyTorch, and their export to ONNX."""

import io
import warnings
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from calcspot.methods.network.candidates import CONTEXT_FEATURES
from calcspot.methods.network.cluster_views import EVIDENCE_CHANNELS, GROUP_FEATURES
from calcspot.methods.network.neighbourhood import PATCH_LOGIT_SCALE

_FINE_SIDE = 25  # the middle of a patch, which the patch classifier sees at full resolution
_PICTURE_SHARE = 0.65  # of the cluster network's answer; the picture's branch is the better of its two


def _perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def _convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1, padding: int = 0) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, side, stride, padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)]


class CandidatePerceptron(nn.Module):
    """The candidate network: 1.7 mm round a peak. Its one logit is for calcium of any kind."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.layers = _perceptron(side**2 + CONTEXT_FEATURES, 128, 64, 1)

    def forward(self, patches: Tensor, context: Tensor) -> Tensor:
        return self.layers(torch.cat((2 * patches.flatten(1), context), 1))


class PatchClassifier(nn.Module):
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
        self.head = _perceptron(48 + 32 + CONTEXT_FEATURES, 48, 2)

    def forward(self, patches: Tensor, context: Tensor) -> Tensor:
        margin = (int(patches.shape[1]) - _FINE_SIDE) // 2
        middle = slice(margin, margin + _FINE_SIDE)
        images = patches[:, None]
        seen = torch.cat((self.fine(images[:, :, middle, middle]), self.wide(images), context), 1)
        return self.head(seen)


class ContextNet(nn.Module):
    """Logits of calcification and artery against tissue, and of cluster member, from a candidate's neighbourhood."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.layers = _perceptron(features, 48, 24, 3)

    def forward(self, neighbourhood: Tensor) -> Tensor:
        # It corrects the patch classifier's logits, the first two features, and need not learn them again.
        patch_logits = PATCH_LOGIT_SCALE * neighbourhood[:, :2]
        return self.layers(neighbourhood) + nn.functional.pad(patch_logits, (0, 1))


class ClusterNet(nn.Module):
    """A group's logits, as `ClusterLogits` reads them, from its `ClusterViews`.

    One branch sees the picture and one the features alone. Each learns to answer by itself, and their answers are
    averaged, which does better than either.
    """

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(*_convolution(1, 16, 4, 2, 1), *_convolution(16, 24, stride=2, padding=1))
        self.trunk = nn.Sequential(
            *_convolution(24 + EVIDENCE_CHANNELS - 1, 24, padding=1),  # cells of 0.4 mm
            *_convolution(24, 32, stride=2, padding=1),
            *_convolution(32, 32, padding=1),
            *_convolution(32, 64, stride=2, padding=1),  # 1.6 mm
            *_convolution(64, 64, padding=1),
        )
        self.picture_head = nn.Linear(3 * 64, outputs)
        self.feature_head = _perceptron(GROUP_FEATURES, 64, 32, outputs)

    def forward(self, signal: Tensor, evidence: Tensor, features: Tensor) -> Tensor:
        """Shape (n, outputs); in training, (n, 2, outputs), with each branch's own answer."""
        maps = self.trunk(torch.cat((self.stem(signal[:, None]), evidence[:, :-1]), 1))
        # Pooling over the group's own members keeps a neighbour from answering for it.
        own = nn.functional.avg_pool2d(evidence[:, -1:], 4) + 1e-5
        own = own / own.sum((2, 3), keepdim=True)
        pooled = torch.cat(((maps * own).sum((2, 3)), maps.mean((2, 3)), maps.amax((2, 3)) / 2), 1)
        by_picture, by_features = self.picture_head(pooled), self.feature_head(features)
        if self.training:
            return torch.stack((by_picture, by_features), 1)
        return _PICTURE_SHARE * by_picture + (1 - _PICTURE_SHARE) * by_features


class Ensemble(nn.Module):
    """The mean logits of networks that were each trained without a different part of the patients."""

    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, *inputs: Tensor) -> Tensor:
        return torch.stack([member(*inputs) for member in self.members]).mean(0)


def export(network: nn.Module, row_shapes: Sequence[tuple[int, ...]]) -> np.ndarray:
    """The bytes of the network's ONNX graph, for any number of rows of these shapes, one shape an input."""
    names = [f"input{index}" for index in range(len(row_shapes))]
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.cpu().eval(),
            tuple(torch.zeros(2, *shape) for shape in row_shapes),
            stream,  # type: ignore[arg-type]
            input_names=names,
            output_names=["logits"],
            dynamic_axes={name: {0: "rows"} for name in [*names, "logits"]},
            dynamo=False,
        )
    return np.frombuffer(stream.getvalue(), np.uint8)
