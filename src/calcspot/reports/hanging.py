"""How a case's images hang: right breast at the left, chest walls meeting, axilla up."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from calcspot.errors import InputError
from calcspot.imaging.breast import faces_left, stored_breast_mask
from calcspot.mammogram import MAX_SPACING_MM, MIN_SIDE_PIXELS, Header, Mammogram
from calcspot.studies.orientation import Turn, stated_turn

_VIEW_ORDER = ("CC", "MLO")


@dataclass(frozen=True)
class Hanging(Turn):
    """From stored to hung. `wall_right` is where the chest wall ends up."""

    wall_right: bool = False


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
    upright = stated_turn(header) or Turn(flip_x=faces_left(breast))
    wall_right = {"R": True, "L": False}.get(header.laterality or "", upright.flip_x)
    return Hanging(upright.transpose, wall_right != upright.flip_x, upright.flip_y, wall_right)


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
