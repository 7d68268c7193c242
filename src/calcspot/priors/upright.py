"""A small copy of a breast, turned the same way whatever its file's."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from calcspot.findings import Landmarks
from calcspot.imaging.breast import prepare
from calcspot.imaging.frame import Frame
from calcspot.imaging.landmarks import find_landmarks, turned
from calcspot.imaging.landmarks.posture import find_wall
from calcspot.mammogram import Header, Mammogram
from calcspot.studies.orientation import Turn, stated_turn

PIXEL_MM = 0.5

_CROP_COVER = 0.97


@dataclass(frozen=True)
class Upright:
    """A breast in pixels of `PIXEL_MM`, with the chest wall at the left and the armpit's side up.

    Attributes:
        image: The stored image.
        turn: What makes that upright.
        pixels: As in a `Breast`, and so is `mask`.
        landmarks: In these pixels.
        to_stored: The 3 x 3 matrix from these pixels' (x, y, 1) to the stored image's.
    """

    image: Mammogram
    turn: Turn
    pixels: np.ndarray
    mask: np.ndarray
    landmarks: Landmarks | None
    to_stored: np.ndarray

    @classmethod
    def of(cls, image: Mammogram, turn: Turn | None = None) -> Self:
        """By default it is turned as its header says, or else as its outline suggests."""
        breast = prepare(image, PIXEL_MM)
        is_crop = breast.mask.mean() > _CROP_COVER
        turn = turn or stated_turn(image.header) or (Turn() if is_crop else find_wall(turned(breast, Turn())))
        upright = turned(breast, turn)
        pixels, mask = np.ascontiguousarray(upright.pixels), np.ascontiguousarray(upright.mask)
        landmarks, _ = find_landmarks(
            replace(breast, pixels=pixels, mask=mask, frame=Frame()), Header(view=image.header.view)
        )
        corners = turn.inverse().place([(1, 0), (0, 1), (0, 0)], *mask.shape[::-1])
        if breast.frame.step[0] < 0:  # the working image is the stored one's mirror
            corners[:, 0] = breast.mask.shape[1] - 1 - corners[:, 0]
        along_x, along_y, origin = breast.frame.to_stored(corners)
        to_stored = np.vstack([np.column_stack([along_x - origin, along_y - origin, origin]), (0, 0, 1)])
        return cls(image, turn, pixels, mask, landmarks, to_stored)

    def stored(self, points: np.ndarray) -> np.ndarray:
        """These pixels' (x, y) points, as stored ones."""
        return transformed(points, self.to_stored)

    def working(self, points: np.ndarray) -> np.ndarray:
        """Stored (x, y) points, as these pixels'."""
        return transformed(points, np.linalg.inv(self.to_stored))

    def shows(self, points: np.ndarray, margin_mm: float) -> np.ndarray:
        """Whether each stored point is on the breast, with this margin to where the image cuts the breast off."""
        margin = round(margin_mm / PIXEL_MM)
        near_breast = cv2.dilate(self.mask.view(np.uint8), np.ones((2 * margin + 1,) * 2, np.uint8))
        x, y = np.rint(self.working(points)).astype(int).T
        height, width = self.mask.shape
        inside = (x >= margin) & (x < width) & (y >= margin) & (y < height - margin)
        return inside & (near_breast[y.clip(0, height - 1), x.clip(0, width - 1)] > 0)


def transformed(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(x, y) points, shape (n, 2), through an affine matrix of two or three rows."""
    return np.reshape(points, (-1, 2)) @ matrix[:2, :2].T + matrix[:2, 2]
