"""How a case's images hang: right breast at the left, chest walls meeting, axilla up."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from numpy.typing import ArrayLike

from calcspot.errors import InputError
from calcspot.imaging.breast import faces_left, stored_breast_mask
from calcspot.mammogram import MAX_SPACING_MM, MIN_SIDE_PIXELS, Header, Mammogram

_VIEW_ORDER = ("CC", "MLO")


@dataclass(frozen=True)
class Hanging:
    """From stored to hung: swap the axes if `transpose`, then mirror. `wall_right` is where the chest wall ends up."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False
    wall_right: bool = False

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """An array indexed [y, x], as it hangs."""
        pixels = pixels.swapaxes(0, 1) if self.transpose else pixels
        return pixels[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]

    def place(self, points: ArrayLike, width: int, height: int) -> np.ndarray:
        """Stored (x, y) points of an image of this stored size, as hung ones."""
        axes = np.s_[:: -1 if self.transpose else 1]
        placed = np.reshape(points, (-1, 2))[:, axes]
        return np.where((self.flip_x, self.flip_y), np.array((width, height))[axes] - 1 - placed, placed)


def breast_outline(image: Mammogram) -> np.ndarray:
    """The breast's mask, made quickly at a small size. It is all true where no breast can be told."""
    stride = max(1, min(int(MAX_SPACING_MM / max(image.spacing_mm)), min(image.pixels.shape) // MIN_SIDE_PIXELS))
    pixels, padding = image.pixels[::stride, ::stride], image.padding
    try:
        spacing_mm = image.spacing_mm[0] * stride, image.spacing_mm[1] * stride
        mask = stored_breast_mask(
            Mammogram(
                pixels, spacing_mm, padding=None if padding is None else padding[::stride, ::stride], tissue_bright=True
            )
        )
    except InputError:
        return np.ones(pixels.shape, bool)
    return mask | (not mask.any())


def hanging_of(header: Header, breast: np.ndarray) -> Hanging:
    """How to hang an image. `breast` is its outline, which decides only what the header leaves open."""
    across, down = (direction[:1] for direction in header.orientation or ("", ""))
    transpose = down in ("A", "P")
    if transpose:
        across, down = down, across
    stored_wall_right = across == "P" if across in ("A", "P") else faces_left(breast)
    wall_right = {"R": True, "L": False}.get(header.laterality or "", stored_wall_right)
    # The outer side of a breast goes up, so rows must not run towards it.
    return Hanging(transpose, wall_right != stored_wall_right, down in ("H", header.laterality), wall_right)


def pairs(headers: Sequence[Header]) -> list[tuple[int, ...]]:
    """The positions in `headers` of the images that hang together, right breast first: CC, MLO, then the rest."""
    sides: dict[tuple[bool, str], dict[str | None, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, header in enumerate(headers):
        side = header.laterality if header.laterality in ("R", "L") else None
        sides[header.raw, header.view or ""][side].append(position)
    ranked = []
    for (raw, view), of in sides.items():
        order = _VIEW_ORDER.index(view) if view in _VIEW_ORDER else len(_VIEW_ORDER)
        found = [*zip_longest(of["R"], of["L"]), *zip_longest(of[None][::2], of[None][1::2])]
        for repeat, pair in enumerate(found):
            ranked.append(((raw, repeat, order, view), tuple(position for position in pair if position is not None)))
    return [pair for _, pair in sorted(ranked)]
