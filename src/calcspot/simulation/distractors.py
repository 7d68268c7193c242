"""The things that fool detectors. Each is added to an `Exposure`, as the thickness of calcium that it resembles."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from calcspot.simulation.calcifications import Exposure

_STEP_MM = 0.05


def draw_path(rng: np.random.Generator, centre_mm: ArrayLike, length_mm: float, winding: float = 1.0) -> np.ndarray:
    """The (x, y) points, in mm, of a smooth curve through `centre_mm`. A `winding` of 0 is straight."""
    along = np.arange(0, length_mm, _STEP_MM)
    waves = np.sin(2 * np.pi * along[:, None] / rng.uniform((8, 18, 45), (16, 40, 120)) + rng.uniform(0, 7, 3))
    heading = rng.uniform(0, 2 * np.pi) + winding * waves @ (rng.uniform(0, 1, 3) * (0.35, 0.6, 0.8))
    path = np.cumsum(np.c_[np.cos(heading), np.sin(heading)], axis=0) * _STEP_MM
    return path - path[len(path) // 2] + centre_mm


def add_artery(
    exposure: Exposure, rng: np.random.Generator, path_mm: np.ndarray, *, radius_mm: float = 0.7, cover: float = 0.5
) -> None:
    """An artery with calcium in about `cover` of its wall. Seen edge on, the wall makes the typical tram lines."""
    _add_strand(exposure, path_mm, rng.uniform(0.03, 0.09) * radius_mm, 0.6 * radius_mm)
    around = int(2 * np.pi * radius_mm / _STEP_MM)

    def field(along_mm: float, around_mm: float) -> np.ndarray:
        coarse = rng.normal(size=(int(len(path_mm) * _STEP_MM / along_mm) + 2, int(around * _STEP_MM / around_mm) + 2))
        return cv2.resize(coarse, (around, len(path_mm)), interpolation=cv2.INTER_CUBIC)

    # Grains, rings round the vessel or streaks along it, in patches.
    grain_mm, stretch = rng.uniform(0.16, 0.35), np.exp(rng.uniform(-1, 0.8))
    plaques = field(grain_mm * max(stretch, 1), grain_mm / min(stretch, 1)) + 0.6 * field(2, 1) + 0.8 * field(6, 5)
    wall_mm = rng.uniform(0.07, 0.2) * (plaques - np.quantile(plaques, 1 - cover)).clip(0, 1.2)
    heading = np.gradient(path_mm, axis=0) / _STEP_MM
    across = radius_mm * np.cos(np.linspace(0, 2 * np.pi, around, endpoint=False))
    points_mm = path_mm[:, None] + across[None, :, None] * (heading[:, None, ::-1] * (1, -1))
    _deposit(exposure, points_mm.reshape(-1, 2), wall_mm.ravel() * _STEP_MM**2, exposure.blur_mm)


def add_crossing_fibres(exposure: Exposure, rng: np.random.Generator, centre_mm: ArrayLike) -> None:
    """Two or three thin strands, which make a bright point where they cross."""
    for _ in range(rng.integers(2, 4)):
        path_mm = draw_path(rng, centre_mm, rng.uniform(4, 16), winding=0.4)
        _add_strand(exposure, path_mm, rng.uniform(0.03, 0.09), rng.uniform(0.08, 0.2))


def add_skin_edge(exposure: Exposure, rng: np.random.Generator, centre_mm: ArrayLike) -> None:
    """A fold of skin: a long bright line with a dark one, the trapped air, beside it."""
    path_mm = draw_path(rng, centre_mm, rng.uniform(20, 60), winding=0.12)
    thickness_mm, width_mm = rng.uniform(0.08, 0.3), rng.uniform(0.12, 0.4)
    _add_strand(exposure, path_mm, thickness_mm, width_mm)
    _add_strand(exposure, path_mm + rng.normal(0, 2 * width_mm, 2), -thickness_mm, width_mm)


def add_scratch(exposure: Exposure, rng: np.random.Generator, centre_mm: ArrayLike) -> None:
    """A broken hairline in a film's emulsion. It lies on the film, so the detector's blur does not soften it."""
    path_mm = draw_path(rng, centre_mm, rng.uniform(5, 40), winding=0.05)
    depth = np.interp(np.linspace(0, 59, len(path_mm)), np.arange(60), rng.uniform(-0.3, 1, 60)).clip(0)
    _deposit(exposure, path_mm, depth * rng.uniform(0.02, 0.08) * _STEP_MM, 0.02)


def add_dust(exposure: Exposure, rng: np.random.Generator, centre_mm: ArrayLike) -> None:
    """A curl of lint on a screen: thin, sharp and very bright."""
    path_mm = draw_path(rng, (0, 0), 20, winding=2.5) * rng.uniform(0.05, 0.15) + centre_mm
    _deposit(exposure, path_mm, np.full(len(path_mm), rng.uniform(0.05, 0.25) / len(path_mm)), 0.02)


def add_dead_pixels(exposure: Exposure, rng: np.random.Generator, centre_mm: ArrayLike) -> None:
    """A stuck pixel, or a dotted stretch of one row or column, with no blur at all."""
    run = np.ones((1, 1)) if rng.random() < 0.6 else rng.random((1, rng.integers(20, 200))) < rng.uniform(0.2, 1)
    patch = (run if rng.random() < 0.5 else run.T) * rng.uniform(0.8, 3) * rng.choice((1, 1, -1))
    exposure.add_patch(patch.astype(np.float32), *np.rint(np.divide(centre_mm, exposure.spacing_mm)).astype(int))


def add_marker(exposure: Exposure, rng: np.random.Generator, centre_mm: ArrayLike) -> None:
    """Something far denser than calcium: a metal bead, a wire, a clip or burned-in lettering."""
    per_mm = 1 / exposure.spacing_mm
    half = int(20 * per_mm)
    stencil = np.zeros((2 * half + 1, 2 * half + 1), np.uint8)
    kind = rng.integers(4)
    if kind == 0:
        cv2.circle(stencil, (half, half), round(rng.uniform(0.75, 1.3) * per_mm), (255,), cv2.FILLED, cv2.LINE_AA)
    elif kind == 1:
        text = "".join(rng.choice(list("LRMOCXij.:-0123456789 "), rng.integers(2, 9)))
        scale = rng.uniform(1.5, 6) * per_mm / 22
        cv2.putText(stencil, text, (half // 3, half), int(rng.integers(4)), scale, (255,), int(scale) + 1, cv2.LINE_AA)
    else:
        path_mm = draw_path(rng, (0, 0), 35, winding=1 if kind == 2 else 5) * (1 if kind == 2 else 0.2)
        points = np.rint(path_mm * per_mm + half).astype(np.int32)
        cv2.polylines(stencil, [points], False, (255,), max(1, round(rng.uniform(0.2, 0.5) * per_mm)), cv2.LINE_AA)
    left, top = np.rint(np.multiply(centre_mm, per_mm)).astype(int) - half
    exposure.add_patch(stencil * np.float32(rng.uniform(1.5, 6) / 255), left, top)


def _add_strand(exposure: Exposure, path_mm: np.ndarray, thickness_mm: float, width_mm: float) -> None:
    """Soft tissue along a path, fading at both ends."""
    taper = np.sin(np.linspace(0, np.pi, len(path_mm))).clip(0) ** 0.5
    _deposit(exposure, path_mm, taper * thickness_mm * width_mm * np.sqrt(2 * np.pi) * _STEP_MM, width_mm)


def _deposit(exposure: Exposure, points_mm: np.ndarray, volumes_mm3: np.ndarray, blur_mm: float) -> None:
    """Spread small volumes over the pixels that they fall in, on a grid twice as fine, and blur them."""
    spacing_mm = exposure.spacing_mm
    margin = int(3 * blur_mm / spacing_mm) + 2
    corner = np.floor(points_mm.min(axis=0) / spacing_mm).astype(int) - margin
    width, height = (np.ceil(points_mm.max(axis=0) / spacing_mm).astype(int) + margin - corner).tolist()
    x, y = (2 * (points_mm / spacing_mm - corner + 0.5)).astype(int).T
    fine = np.zeros((2 * height, 2 * width), np.float32)
    np.add.at(fine, (y, x), (volumes_mm3 * 4 / spacing_mm**2).astype(np.float32))
    blurred = cv2.GaussianBlur(fine, (0, 0), 2 * blur_mm / spacing_mm)
    exposure.add_patch(cv2.resize(blurred, (width, height), interpolation=cv2.INTER_AREA), *corner)
