"""The five networks, in PyTorch."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from calcspot.methods.network.candidates import CONTEXT_FEATURES
from calcspot.methods.network.group_features import GROUP_FEATURES
from calcspot.methods.network.group_pictures import PICTURE_CHANNELS
from calcspot.methods.network.neighbourhood import PATCH_LOGIT_SCALE

_FINE_SIDE = 25  # the middle of a patch, which the patch classifier sees at full resolution
_PICTURE_CELL = 16  # the pixels behind a cell of the picture network's last map
_MIDDLE_SIGMA = 0.2  # of the picture's side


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


class FeatureNet(nn.Module):
    """A group's logits, as `ClusterLogits` reads them, from its features."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.layers = _perceptron(GROUP_FEATURES, 96, 48, outputs)

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features)


class _ResidualBlock(nn.Module):
    """The basic block of He et al., 2016 (doi:10.1109/CVPR.2016.90, figure 2), with timm's names for its weights."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1, self.relu = _convolution(inputs, outputs, stride=stride, padding=1)
        self.conv2, self.bn2, _ = _convolution(outputs, outputs, padding=1)
        self.downsample = nn.Sequential(*_convolution(inputs, outputs, 1, stride)[:2] if stride > 1 else ())

    def forward(self, maps: Tensor) -> Tensor:
        return self.relu(self.bn2(self.conv2(self.relu(self.bn1(self.conv1(maps))))) + self.downsample(maps))


class PictureNet(nn.Module):
    """The same logits from a group's picture: ResNet-18's stem, and the first block of its first three stages."""

    middle: Tensor

    def __init__(self, side: int, outputs: int) -> None:
        super().__init__()
        self.conv1, self.bn1, self.relu = _convolution(PICTURE_CHANNELS, 64, 7, stride=2, padding=3)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(_ResidualBlock(*widths)) for widths in pairwise((64, 64, 128, 256))
        )
        self.head = nn.Linear(3 * 256, outputs)
        nn.init.zeros_(self.head.weight)
        # The group is in the middle, and a neighbour at the edge must not answer for it.
        cells = side // _PICTURE_CELL
        bell = torch.exp(-torch.square((torch.arange(cells) - (cells - 1) / 2) / (_MIDDLE_SIGMA * cells)) / 2)
        self.register_buffer("middle", torch.outer(bell, bell), persistent=False)

    def forward(self, pictures: Tensor) -> Tensor:
        maps = nn.functional.max_pool2d(self.relu(self.bn1(self.conv1(pictures))), 3, 2, 1)
        maps = self.layer3(self.layer2(self.layer1(maps)))
        central = maps * self.middle
        pooled = maps.mean((2, 3)), central.sum((2, 3)) / self.middle.sum(), central.amax((2, 3)) / 2
        return self.head(torch.cat(pooled, 1) / 2)
