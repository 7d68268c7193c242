"""The first step of registration: an affine map from the skin line, the nipple and the muscle.

It is fitted by iterative closest points, with distances along the normals (Chen and Medioni, Image and Vision
Computing 10(3), 1992). Lengths are in the pixels of an `Upright`.
"""

import cv2
import numpy as np

from calcspot.priors.upright import Upright, transformed

# How far each is expected to lie from where the map puts it.
_NIPPLE_ERROR, _SKIN_ERROR, _MUSCLE_ERROR = 8, 16, 20
_STRAIN = 0.08
_SKIN_REACH = 200  # so far from the nipple skin counts half, as how much of the armpit shows is up to the radiographer
_STRAY = 10
_BORDER = 12
_SMOOTHING, _SKIN_STEP = 25, 4
_ROUNDS = 5

Equations = tuple[np.ndarray, np.ndarray]


def fit_outline(now: Upright, then: Upright) -> np.ndarray:
    """The 2 x 3 matrix from the pixels of `now` to those of `then`."""
    (skin, _), (prior_skin, normals) = _skin_line(now.mask), _skin_line(then.mask)
    if not (len(skin) and len(prior_skin)):  # crops
        return np.column_stack([np.eye(2), np.subtract(then.mask.shape, now.mask.shape)[::-1] / 2])
    nipple, prior_nipple = skin[skin[:, 0].argmax()], prior_skin[prior_skin[:, 0].argmax()]
    constant = [(np.eye(6)[[0, 1, 3, 4]] / _STRAIN, np.eye(2).ravel() / _STRAIN)]
    if now.landmarks and then.landmarks:
        nipple, prior_nipple = np.array(now.landmarks.nipple), np.array(then.landmarks.nipple)
        if now.landmarks.pectoral_line and then.landmarks.pectoral_line:
            muscle, prior_muscle = np.array(now.landmarks.pectoral_line), np.array(then.landmarks.pectoral_line)
            normal = _normals(np.diff(prior_muscle, axis=0))
            constant.append(_along(normal / _MUSCLE_ERROR, muscle, prior_muscle))
    constant.append(_along(np.eye(2) / _NIPPLE_ERROR, nipple[None], prior_nipple[None]))

    skin, matrix = skin[::2], np.column_stack([np.eye(2), prior_nipple - nipple])
    errors = _SKIN_ERROR * (1 + np.linalg.norm(skin - nipple, axis=1) / _SKIN_REACH)
    for _ in range(_ROUNDS):
        gaps = np.abs((transformed(skin, matrix) @ (1, 1j))[:, None] - prior_skin @ (1, 1j))
        nearest, weights = gaps.argmin(axis=1), 1 / errors / np.hypot(1, gaps.min(axis=1) / _STRAY)
        rows, targets = zip(
            _along(normals[nearest] * weights[:, None], skin, prior_skin[nearest]), *constant, strict=True
        )
        matrix = np.linalg.lstsq(np.vstack(rows), np.concatenate(targets))[0].reshape(2, 3)
    return matrix


def _skin_line(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points of the outline that are not where the image cuts the breast off, and their normals."""
    if mask.all():
        return np.empty((0, 2)), np.empty((0, 2))
    contour = max(cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    points = cv2.blur(contour[:, 0].astype(float), (1, _SMOOTHING))
    x, y = points.T
    is_skin = np.flatnonzero((x > _BORDER) & (y > _BORDER) & (y < len(mask) - _BORDER))[::_SKIN_STEP]
    return points[is_skin], _normals(np.roll(points, 1, axis=0) - np.roll(points, -1, axis=0))[is_skin]


def _normals(directions: np.ndarray) -> np.ndarray:
    return directions[:, ::-1] * (1, -1) / np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-9)


def _along(directions: np.ndarray, points: np.ndarray, targets: np.ndarray) -> Equations:
    """Equations in the matrix's six numbers, which say that each point meets its target in one direction."""
    homogeneous = np.column_stack([points, np.ones(len(points))])
    return (directions[:, :, None] * homogeneous[:, None]).reshape(-1, 6), (directions * targets).sum(axis=1)
