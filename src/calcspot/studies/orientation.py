"""How an image is turned upright, by its header and its pixels, and where the two conflict.

Upright, the chest wall is at the left. The head is at the top, or in a CC view the breast's outer side.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from calcspot.findings import Edge
from calcspot.mammogram import Header, Mammogram

# Log odds from which the pixels overrule a header. An MLO with little muscle can pass for a CC, but not the reverse.
_PLAINLY_OBLIQUE, _PLAINLY_CC, _PLAINLY_TURNED_OVER = 3.0, -5.0, 3.0
_REVERSED = str.maketrans("APLRHF", "PARLFH")


@dataclass(frozen=True)
class Turn:
    """One of the eight ways to lay an image down: swap the axes if `transpose`, then mirror."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @property
    def left_edge(self) -> Edge:
        """The edge of the image that comes to the left."""
        edges: tuple[Edge, Edge] = ("top", "bottom") if self.transpose else ("left", "right")
        return edges[self.flip_x]

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """An array indexed [y, x], turned."""
        pixels = pixels.swapaxes(0, 1) if self.transpose else pixels
        return pixels[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]

    def place(self, points: ArrayLike, width: int, height: int) -> np.ndarray:
        """The (x, y) points of an image of this size, in the turned one."""
        axes = np.s_[:: -1 if self.transpose else 1]
        placed = np.reshape(points, (-1, 2))[:, axes]
        return np.where((self.flip_x, self.flip_y), np.array((width, height))[axes] - 1 - placed, placed)

    def inverse(self) -> "Turn":
        return Turn(True, self.flip_y, self.flip_x) if self.transpose else self


class Posture(NamedTuple):
    """What the pixels of a whole breast show.

    Attributes:
        wall: The turn that brings its chest wall to the left. It does not flip the rows.
        upright: The log odds that it is then an upright oblique view, against a CC.
        upside_down: The same for an oblique view that is upside down.
    """

    wall: Turn
    upright: float
    upside_down: float


def stated_turn(header: Header) -> Turn | None:
    """The turn that Patient Orientation calls for (PS3.3 C.7.6.1.1.1), or None without one."""
    if header.orientation is None:
        return None
    across, down = header.orientation
    transpose = down[:1] in ("A", "P")
    if transpose:
        across, down = down, across
    if across[:1] not in ("A", "P"):
        return None
    # Rows must not run towards the head, nor in a CC view towards the outer side.
    runs_up = "H" in down if header.view != "CC" and {"H", "F"} & {*down} else down[:1] == header.laterality
    return Turn(transpose, across[0] == "P", runs_up)


def turned_image(image: Mammogram, turn: Turn) -> Mammogram:
    """The image as it would be stored after this turn, with the Patient Orientation that is then true."""
    axes, header = np.s_[:: -1 if turn.transpose else 1], image.header
    if header.orientation:
        ways = zip(header.orientation[axes], (turn.flip_x, turn.flip_y), strict=True)
        across, down = (way.translate(_REVERSED) if flipped else way for way, flipped in ways)
        header = replace(header, orientation=(across, down))
    pixels, padding = (
        turn.apply(image.pixels).copy(),
        None if image.padding is None else turn.apply(image.padding).copy(),
    )
    return Mammogram(
        pixels, image.spacing_mm[axes], padding=padding, header=header, is_crop=image.is_crop, tissue_bright=True
    )


def upright_turn(header: Header, posture: Posture) -> Turn:
    """The header's turn, or else the one that the pixels show. A CC's top cannot be seen, and is left as it is."""
    oblique = header.view != "CC" if header.view else posture.upside_down > 0
    return stated_turn(header) or replace(posture.wall, flip_y=oblique and posture.upside_down > posture.upright)


def doubt_from_pixels(header: Header, posture: Posture, *, muscle_seen: bool) -> str | None:
    """Why the pixels rule out measuring a place, as a clause: they deny the header, or leave the top open."""
    turn, stated = upright_turn(header, posture), "Patient Orientation " + "\\".join(header.orientation or ())
    oblique = max(posture.upright, posture.upside_down)
    for_turn = (posture.upright - posture.upside_down) * (-1 if turn.flip_y else 1)
    if turn.left_edge != posture.wall.left_edge:
        return (
            f"the orientation is in conflict: {stated} puts the chest wall at the {turn.left_edge}, "
            f"and the image shows it at the {posture.wall.left_edge}"
        )
    if header.view == "CC" and oblique > _PLAINLY_OBLIQUE:
        return "the view is in conflict: it is labelled CC, and the image shows an MLO"
    if header.view == "MLO" and oblique < _PLAINLY_CC:
        return "the view is in conflict: it is labelled MLO, and the image shows a CC"
    if header.view in ("CC", None):
        return None
    if stated_turn(header):
        if -for_turn > _PLAINLY_TURNED_OVER and oblique > 0:
            return f"the orientation is in conflict: the image is upside down from what {stated} says"
    elif (turn.transpose or turn.flip_y) and not (muscle_seen and for_turn > _PLAINLY_TURNED_OVER):
        return "the image seems to be turned, and neither Patient Orientation nor the muscle tells its top"
    return None
