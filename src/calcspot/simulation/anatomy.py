"""The soft tissue of a compressed breast, chest wall at the left, as a processed digital mammogram shows it.

It is drawn to look right, and is no model of X-ray physics. Brightness runs from 0 in air to about 1.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

GRID_MM = 0.2
FIELD_MM = (140, 220)

# The skin of a breast of size 1 as (x, y) in mm, from the top of the chest wall round to its foot.
# The middle knot is the nipple.
_OUTLINES_MM = {
    "CC": [(-30, 12), (2, 21), (36, 28), (72, 47), (97, 78), (106, 112),
           (95, 146), (69, 175), (32, 191), (2, 196), (-30, 206)],
    "MLO": [(56, -30), (52, 0), (54, 26), (68, 60), (100, 98), (115, 140),
            (102, 179), (62, 202), (20, 194), (2, 184), (5, 260)],
}  # fmt: skip
_SLABS = 7
_TILE = (640, 640)
_LOBULE_PIXELS = 30


@dataclass(frozen=True)
class Anatomy:
    """`brightness` has pixels of `GRID_MM`."""

    brightness: np.ndarray
    nipple_mm: np.ndarray
    axis: np.ndarray  # the unit vector from the nipple towards the chest wall
    size: float

    def place(self, behind_and_above_mm: ArrayLike) -> np.ndarray:
        """The (x, y), in mm, of the place that lies so far behind and above the nipple in a breast of size 1."""
        upwards = self.axis[::-1] * (-1, 1)
        return self.nipple_mm + self.size * (np.asarray(behind_and_above_mm) @ [self.axis, upwards])


def draw_anatomy(rng: np.random.Generator, view: str, size: float, density: float) -> Anatomy:
    """One view. `size` scales the outline but not the tissue's grain, and `density` runs from 0 (fatty) to 1."""
    width, height = (round(size * side_mm / GRID_MM) for side_mm in FIELD_MM)
    y_mm, x_mm = np.mgrid[:height, :width].astype(np.float32) * GRID_MM
    knots_mm = size * (_OUTLINES_MM[view] + rng.normal(0, 1.2, (len(_OUTLINES_MM[view]), 2)))
    skin_mm = _smooth_curve(knots_mm)
    nipple_mm = skin_mm[len(skin_mm) // 2]
    depth_mm = _depth_mm(skin_mm, (height, width))
    heading = np.pi + (0.25 if view == "MLO" else 0)
    axis = np.array([np.cos(heading), np.sin(heading)], np.float32)
    dx_mm, dy_mm = x_mm - float(nipple_mm[0]), y_mm - float(nipple_mm[1])
    behind_mm, aside_mm = dx_mm * axis[0] + dy_mm * axis[1], dy_mm * axis[0] - dx_mm * axis[1]

    thickness = np.sqrt(1 - (1 - (depth_mm / (22 * size)).clip(0, 1)) ** 2)
    gland = density * _gland_share(rng, behind_mm / size, aside_mm / size, depth_mm / size)
    tissue = _parenchyma(rng, behind_mm, aside_mm, gland) + _strands(rng, depth_mm, nipple_mm - 12 * axis, size)
    brightness = 0.06 + thickness * (0.16 + tissue + _vessels(rng, depth_mm.shape, nipple_mm, size))
    if view == "MLO":
        muscle = _pectoral_muscle(rng, x_mm / size, y_mm / size)
        brightness += muscle * (1.25 - 1.2 * brightness)
    brightness += (0.17 + 0.025 * _noise(rng, depth_mm.shape, 20)) * (
        np.exp(-((depth_mm / 1.3) ** 2)) + 0.3 * np.exp(-depth_mm / 3)
    )
    brightness *= (depth_mm / 0.6).clip(0, 1)
    nipple = 1 - ((behind_mm - 1) / 4.5) ** 2 - (aside_mm / 6) ** 2
    brightness += np.sqrt(nipple.clip(0)) * (0.27 - brightness).clip(0.05)
    return Anatomy(brightness.astype(np.float32), nipple_mm, axis, size)


def _smooth_curve(knots: np.ndarray) -> np.ndarray:
    """Chaikin's corner cutting, which tends to a quadratic spline."""
    for _ in range(6):
        start, step = knots[:-1], np.diff(knots, axis=0)
        knots = np.stack([start + step / 4, start + 3 * step / 4], axis=1).reshape(-1, 2)
    return knots


def _depth_mm(skin_mm: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    outline_mm = np.vstack([skin_mm, (-50, skin_mm[-1, 1]), (-50, skin_mm[0, 1])])
    inside = np.zeros(shape, np.uint8)
    cv2.fillPoly(inside, [np.rint(16 * outline_mm / GRID_MM).astype(np.int32)], (1,), shift=4)
    signed = cv2.distanceTransform(inside, cv2.DIST_L2, 5) - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 5)
    return cv2.GaussianBlur(signed * GRID_MM, (0, 0), 2.5).clip(0)


def _noise(rng: np.random.Generator, shape: tuple[int, ...], grain_mm: float) -> np.ndarray:
    """Smooth noise of about unit deviation."""
    coarse = rng.standard_normal([int(side * GRID_MM / grain_mm) + 2 for side in shape], np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _step(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values)


def _gland_share(
    rng: np.random.Generator, behind_mm: np.ndarray, aside_mm: np.ndarray, depth_mm: np.ndarray
) -> np.ndarray:
    """A ragged cone from the nipple, with its tail towards the armpit, and fat under the skin and behind it."""
    shape = depth_mm.shape
    ragged_mm = 4 * _noise(rng, shape, 16) + 2 * _noise(rng, shape, 6)
    under_skin = _step((depth_mm - (0.35 * np.hypot(behind_mm, aside_mm)).clip(0, 16) + 0.6 * ragged_mm) / 6)
    reach_mm = np.hypot(behind_mm, 0.75 * (aside_mm - 0.3 * behind_mm))
    return under_skin * _step((70 - reach_mm + 2 * ragged_mm) / 20)


def _lobule_walls(rng: np.random.Generator) -> np.ndarray:
    """A tile that is 0 in the walls between fat lobules and rises inside them. The lobules have round corners."""
    seeds = (rng.random(_TILE, np.float32) > 1 / _LOBULE_PIXELS**2).astype(np.uint8)
    cells = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5)[1].astype(np.float32)
    walls = cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 0
    nearness = cv2.GaussianBlur(walls.astype(np.float32), (0, 0), 3) / 0.14
    distance = cv2.distanceTransform((~walls).astype(np.uint8), cv2.DIST_L2, 5)
    return cv2.GaussianBlur((distance + 3 * (1 - nearness).clip(-1, 0.3)).clip(0), (0, 0), 0.8)


def _laid(rng: np.random.Generator, tile: np.ndarray, u: np.ndarray, v: np.ndarray, scale: float) -> np.ndarray:
    """A tile laid along curved coordinates, from a random place in it."""
    u0, v0 = rng.uniform(0, _TILE, 2).tolist()
    return cv2.remap(tile, u * scale + u0, v * scale + v0, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _parenchyma(rng: np.random.Generator, behind_mm: np.ndarray, aside_mm: np.ndarray, gland: np.ndarray) -> np.ndarray:
    """Slabs of fat lobules, seen through each other. Their walls are ligaments in fat, and swell into glands."""
    shape = gland.shape
    # In these coordinates tissue fans out from the nipple.
    radius_mm = np.hypot(behind_mm + 14, aside_mm)
    across_mm = np.arctan2(aside_mm, behind_mm + 14) * (28 + 0.45 * radius_mm)
    walls = _lobule_walls(rng)
    mottle = np.sum([grain_mm**0.55 * _noise(rng, _TILE, grain_mm) for grain_mm in (0.4, 0.8, 1.6, 3.2)], axis=0)
    bends_mm = [
        2 * _noise(rng, shape, 14) + 0.45 * _noise(rng, shape, 4) + 0.1 * _noise(rng, shape, 1.2) for _ in range(3)
    ]
    total = np.zeros(shape, np.float32)
    for slab in range(_SLABS):
        lobule_mm, shear = 3.5 * 1.23**slab, rng.uniform(-0.45, 0.45)
        along = (radius_mm + bends_mm[slab % 3]) / rng.uniform(1.3, 2.4)
        across = across_mm + shear * radius_mm + (-1) ** slab * bends_mm[(slab + 1) % 3]
        from_wall_mm = _laid(rng, walls, along, across, _LOBULE_PIXELS / lobule_mm) * (lobule_mm / _LOBULE_PIXELS)
        grain = _laid(rng, mottle, along, across, 6)
        patchy = _noise(rng, shape, 4 + lobule_mm)
        swelling = gland * _step(patchy + 0.25 * grain)
        ligaments = np.exp(-from_wall_mm / 0.22) * _step(patchy - 0.7 + 0.3 * grain)
        glands = _step((3.2 * swelling - 0.5 - from_wall_mm + 0.16 * grain) / 0.55) * swelling
        total += 0.06 * ligaments + 0.125 * glands + grain * (0.0018 + 0.003 * gland)
    return 0.08 * gland + 0.62 * np.tanh(total / 0.62)


def _strands(rng: np.random.Generator, depth_mm: np.ndarray, focus_mm: np.ndarray, size: float) -> np.ndarray:
    """Ducts and fibres: long, faint curves that run roughly towards the nipple."""
    total = np.zeros(depth_mm.shape, np.float32)
    for count, blur_mm, strength in ((420, 0.13, 0.05), (200, 0.25, 0.09), (50, 0.5, 0.15)):
        layer = np.zeros(depth_mm.shape, np.float32)
        for _ in range(round(count * size**2)):
            start_mm = rng.uniform(0, 1, 2) * FIELD_MM * size
            towards = np.arctan2(*(focus_mm - start_mm)[::-1]) + rng.normal(0, 0.4)
            headings = towards + np.cumsum(rng.normal(rng.normal(0, 0.03), 0.07, rng.integers(10, 40)))
            path_mm = start_mm + np.cumsum(np.c_[np.cos(headings), np.sin(headings)], axis=0)
            _add_curve(layer, path_mm, rng.uniform(0.3, 1))
        total += strength * cv2.GaussianBlur(layer, (0, 0), blur_mm / GRID_MM)
    return total


def _vessels(rng: np.random.Generator, shape: tuple[int, ...], nipple_mm: np.ndarray, size: float) -> np.ndarray:
    """Winding veins from the chest wall."""
    total = np.zeros(shape, np.float32)
    for radius_mm in (0.35, 0.55, 0.8):
        layer = np.zeros(shape, np.float32)
        for _ in range(2):
            start_mm = np.array([-5, nipple_mm[1] + size * rng.choice((-1, 1)) * rng.uniform(25, 90)])
            _add_curve(layer, vessel_path(rng, start_mm, nipple_mm + size * rng.normal((-12, 0), (5, 22))), 1)
        total += 0.9 * radius_mm**1.5 * cv2.GaussianBlur(layer, (0, 0), 0.7 * radius_mm / GRID_MM)
    return total


def vessel_path(rng: np.random.Generator, start_mm: np.ndarray, end_mm: np.ndarray, step_mm: float = 0.5) -> np.ndarray:
    """The (x, y) points of a meandering course between two places."""
    length_mm = float(np.hypot(*(end_mm - start_mm)))
    along_mm = np.arange(0, length_mm, step_mm)
    waves = np.sin(2 * np.pi * along_mm[:, None] / rng.uniform((9, 20, 70), (14, 36, 130)) + rng.uniform(0, 7, 3))
    direction = (end_mm - start_mm) / length_mm
    return start_mm + np.outer(along_mm, direction) + np.outer(waves @ (0.3, 1.2, 4), direction[::-1] * (1, -1))


def _add_curve(layer: np.ndarray, path_mm: np.ndarray, strength: float) -> None:
    """A line one pixel wide that fades at both ends."""
    count = int(np.hypot(*np.diff(path_mm, axis=0).T).sum() / GRID_MM * 4)
    position = np.linspace(0, 1, count)
    x, y = (np.interp(position, np.linspace(0, 1, len(path_mm)), mm / GRID_MM) for mm in path_mm.T)
    seen = (x >= 0) & (x < layer.shape[1]) & (y >= 0) & (y < layer.shape[0])
    weights = strength / 4 * np.sin(np.pi * position[seen]).clip(0) ** 0.7
    np.add.at(layer, (y[seen].astype(int), x[seen].astype(int)), weights.astype(np.float32))


def _pectoral_muscle(rng: np.random.Generator, x_mm: np.ndarray, y_mm: np.ndarray) -> np.ndarray:
    """A wedge in the upper corner, with fibres that run along its edge."""
    inside_mm = rng.uniform(39, 44) * (1 - (y_mm / rng.uniform(120, 135)) ** 1.35) - x_mm
    fibres = _noise(rng, _TILE, 2.5) + 0.6 * _noise(rng, _TILE, 0.8)
    streaks = _laid(rng, fibres, inside_mm, 0.07 * y_mm, 5)
    return _step(inside_mm / 1.2 + 0.2 * streaks) * (0.11 + 0.32 * np.tanh(inside_mm.clip(0) / 24) + 0.01 * streaks)
