"""Which way a whole breast lies in its image, and whether its view is an oblique one."""

from collections.abc import Mapping
from dataclasses import replace

import cv2
import numpy as np

from calcspot.imaging.breast import Breast
from calcspot.studies.orientation import Turn

_GRID_MM = 2.0
_STRAIGHT_MM = 4  # rows that start within this of each other start at one straight edge
_BANDS = 8  # from top to bottom
_WALL_TURNS = (Turn(), Turn(flip_x=True), Turn(transpose=True), Turn(transpose=True, flip_x=True))

# Of a softmax over a CC, an upright MLO and an upside-down one, as `benchmarks/orientations.py fit` prints them.
WEIGHTS = {
    "bias": -0.59,
    "muscle_above": 1.68,
    "muscle_below": 0.16,
    "depth_0": 3.62,
    "depth_1": -2.1,
    "depth_2": -1.98,
    "depth_3": -1.15,
    "depth_4": 0.09,
    "depth_5": 1.48,
    "depth_6": -0.07,
    "depth_7": 0.11,
    "wall_grey_0": 1.26,
    "wall_grey_1": 0.25,
    "wall_grey_2": -0.01,
    "wall_grey_3": 0.69,
    "wall_grey_4": 1.41,
    "wall_grey_5": -0.04,
    "wall_grey_6": -0.98,
    "wall_grey_7": -1.75,
}


def turned(breast: Breast, turn: Turn) -> Breast:
    """The working image as the stored one would lie after this turn. Its frame no longer holds."""
    turn = from_working(breast, turn)
    return replace(breast, pixels=turn.apply(breast.pixels), mask=turn.apply(breast.mask))


def from_working(breast: Breast, turn: Turn) -> Turn:
    """A turn of the stored image, as one of the working image, which may have been turned already."""
    transpose = turn.transpose != breast.frame.transposed
    flipped_x, flipped_y = (step < 0 for step in breast.frame.step[:: -1 if transpose else 1])
    return Turn(transpose, turn.flip_x != flipped_x, turn.flip_y != flipped_y)


def find_wall(breast: Breast) -> Turn:
    """The turn that brings a breast's longest straight edge, which is its chest wall, to the left."""
    stride = max(1, round(_GRID_MM / 2 / breast.spacing_mm))
    small = np.ascontiguousarray(breast.mask[::stride, ::stride])
    window = np.ones(round(_STRAIGHT_MM / (stride * breast.spacing_mm)) + 1)

    def straight_rows(turn: Turn) -> float:
        rows = turn.apply(small)
        return np.convolve(np.bincount(rows.argmax(axis=1)[rows.any(axis=1)], minlength=1), window).max()

    return max(_WALL_TURNS, key=straight_rows)


def posture_features(breast: Breast, muscle_above: float, muscle_below: float) -> list[dict[str, float]]:
    """What a breast says for being an upright MLO, then what it says when turned over, named as in `WEIGHTS`.

    Args:
        breast: With its chest wall at the left.
        muscle_above: The evidence for a pectoral muscle in its upper corner.
        muscle_below: That for one in its lower corner.
    """
    stride = max(1, round(_GRID_MM / breast.spacing_mm))
    grid = np.s_[stride // 2 :: stride, stride // 2 :: stride]
    inside = breast.mask[grid].astype(np.uint8, order="C")
    x, y, width, height = cv2.boundingRect(inside)
    box = np.s_[y : y + height, x : x + width]
    inside, greys = inside[box].astype(np.float32), breast.pixels[grid][box]
    greys = (greys - np.mean(greys, where=inside > 0)) / (np.std(greys, where=inside > 0) + 1e-6) * inside

    def bands(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, (1, _BANDS), interpolation=cv2.INTER_AREA).ravel()

    behind = np.s_[:, : width // 4 + 1]
    profiles = {
        "depth": 4 * (bands(inside) - inside.mean()),
        "wall_grey": bands(greys[behind]) / (bands(inside[behind]) + 0.1),
    }

    def features(step: int) -> dict[str, float]:
        """The factors make them alike in size, for the penalty on the weights."""
        above, below = (2 * np.log1p([muscle_above, muscle_below][::step])).tolist()
        named = {
            f"{name}_{band}": value
            for name, profile in profiles.items()
            for band, value in enumerate(profile[::step].tolist())
        }
        return {"bias": 3.0, "muscle_above": above, "muscle_below": below, **named}

    return [features(1), features(-1)]


def log_odds(features: Mapping[str, float], weights: Mapping[str, float] = WEIGHTS) -> float:
    """That the breast is an upright MLO, against a CC."""
    return sum(weight * features[name] for name, weight in weights.items())
