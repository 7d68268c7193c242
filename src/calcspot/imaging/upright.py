"""The working image of a breast that is stored upside down or on its side."""

from dataclasses import replace

import numpy as np

from calcspot.imaging.breast import Breast, prepare
from calcspot.imaging.frame import Frame
from calcspot.imaging.landmarks.posture import find_wall, turned
from calcspot.mammogram import Mammogram
from calcspot.studies.orientation import Turn, stated_turn, turned_image


def prepare_upright(image: Mammogram, spacing_mm: float, *, anchored: bool = False) -> Breast:
    """As `prepare`, but turned as Patient Orientation says, so that all eight ways to store it get the same marks.

    An orientation that puts the chest wall where the image does not show it is not followed.
    """
    breast = prepare(image, spacing_mm, anchored=anchored)
    turn = stated_turn(image.header)
    if turn is None or not (turn.transpose or turn.flip_y):  # `prepare` undoes a mirror itself
        return breast
    if find_wall(turned(breast, Turn())).left_edge != turn.left_edge:
        return breast
    upright = turned_image(image, turn)
    breast = prepare(upright, spacing_mm, anchored=anchored)
    flips, last = (turn.flip_x, turn.flip_y), (upright.width - 1, upright.height - 1)
    origin, step = breast.frame.to_array()
    unflipped = Frame.from_array(np.where(flips, [last - origin, -step], [origin, step]))
    return replace(breast, frame=replace(unflipped, transposed=turn.transpose))
