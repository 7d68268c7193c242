"""Simulated calcifications: drawn at random in millimetres, then exposed on a detector's own pixel grid."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import cv2
import numpy as np
from numpy.typing import ArrayLike

Morphology = Literal["punctate", "amorphous", "pleomorphic", "linear", "coarse"]
Distribution = Literal["grouped", "linear", "segmental"]
MORPHOLOGIES: tuple[Morphology, ...] = get_args(Morphology)
DISTRIBUTIONS: tuple[Distribution, ...] = get_args(Distribution)

# Median diameter in mm, its spread as a logarithm, and the range of calcium content.
_MAKE_UP: dict[Morphology, tuple[float, float, tuple[float, float]]] = {
    "punctate": (0.27, 0.28, (0.7, 1.3)),
    "amorphous": (0.28, 0.28, (0.4, 0.8)),
    "pleomorphic": (0.38, 0.38, (0.55, 1.2)),
    "linear": (0.65, 0.35, (0.6, 1.2)),
    "coarse": (1.3, 0.4, (0.5, 1.0)),
}


@dataclass(frozen=True)
class Speck:
    """A calcification, as overlapping ellipsoids.

    Each row of `lobes` is an offset (x, y) and two semi-axes, all in mm, and an angle. `density` is 1 for solid
    calcium, and `hollow` is the share of the radius that is empty, as in a rim calcification.
    """

    x_mm: float
    y_mm: float
    diameter_mm: float
    lobes: np.ndarray
    density: float = 1.0
    hollow: float = 0.0


class Exposure:
    """The thickness of calcium, in mm, that each pixel of a detector sees.

    An image gets it by `pixels + contrast_per_mm * exposure.thickness_mm`. A speck's contrast so follows from its
    size, and falls when the blur or the pixels are large beside it.

    Args:
        shape: Rows and columns.
        spacing_mm: The size of a pixel.
        blur_mm: The standard deviation of the blur from the focal spot and the detector.
    """

    def __init__(self, shape: tuple[int, ...], spacing_mm: float, blur_mm: float = 0.05) -> None:
        self.thickness_mm = np.zeros(shape, np.float32)
        self.spacing_mm = spacing_mm
        self.blur_mm = blur_mm

    def add_specks(self, specks: Iterable[Speck]) -> list[float]:
        """Expose calcifications, and give the peak thickness of each."""
        return [self._add_speck(speck) for speck in specks]

    def add_patch(self, patch: np.ndarray, left: int, top: int) -> None:
        """Add thicknesses, less the part that lies off the detector."""
        target = self.thickness_mm[
            max(top, 0) : max(top + patch.shape[0], 0), max(left, 0) : max(left + patch.shape[1], 0)
        ]
        target += patch[max(-top, 0) :, max(-left, 0) :][: target.shape[0], : target.shape[1]]

    def _add_speck(self, speck: Speck) -> float:
        reach_mm = (np.abs(speck.lobes[:, :2]).max(axis=1) + speck.lobes[:, 2]).max() + 3 * self.blur_mm
        half = int(reach_mm / self.spacing_mm) + 2
        side, fine = 2 * half + 1, int(np.ceil(self.spacing_mm / 0.04))
        left, top = round(speck.x_mm / self.spacing_mm) - half, round(speck.y_mm / self.spacing_mm) - half
        steps = (np.arange(side * fine, dtype=np.float32) + 0.5) / fine - 0.5
        x = ((left + steps) * self.spacing_mm - speck.x_mm)[None, :]
        y = ((top + steps) * self.spacing_mm - speck.y_mm)[:, None]
        depth = np.zeros((side * fine, side * fine), np.float32)
        for dx, dy, long_mm, short_mm, angle in speck.lobes.tolist():
            cos, sin = float(np.cos(angle)), float(np.sin(angle))
            inside = (((x - dx) * cos + (y - dy) * sin) / long_mm) ** 2
            inside += (((y - dy) * cos - (x - dx) * sin) / short_mm) ** 2
            chord = np.sqrt(np.maximum(1 - inside, 0)) - np.sqrt(np.maximum(speck.hollow**2 - inside, 0))
            np.maximum(depth, 2 * short_mm * speck.density * chord, out=depth)
        blurred = cv2.GaussianBlur(depth, (0, 0), self.blur_mm * fine / self.spacing_mm)
        patch = cv2.resize(blurred, (side, side), interpolation=cv2.INTER_AREA)
        self.add_patch(patch, left, top)
        return float(patch.max())


def draw_speck(
    rng: np.random.Generator,
    centre_mm: ArrayLike,
    morphology: Morphology = "punctate",
    *,
    size: float = 1.0,
    angle: float | None = None,
) -> Speck:
    """One calcification at (x, y). `size` scales its diameter, and `angle` is the direction of a linear one."""
    median_mm, spread, densities = _MAKE_UP[morphology]
    diameter_mm = size * median_mm * float(np.exp(spread * np.clip(rng.normal(), -2, 2.5)))
    radius_mm = diameter_mm / 2
    angle = rng.uniform(0, np.pi) if angle is None else angle + rng.normal(0, 0.35)
    if morphology == "linear":
        offsets = np.outer([-0.55, 0, 0.55], [np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.07, (3, 2))
        widths_mm = np.minimum(size * rng.uniform(0.08, 0.16, 3), radius_mm / 2)
        lobes = np.c_[offsets * radius_mm, np.full(3, radius_mm / 2), widths_mm, angle + rng.normal(0, 0.3, 3)]
    elif morphology == "punctate" or (morphology == "coarse" and rng.random() < 0.5):
        lobes = np.array([[0, 0, radius_mm, radius_mm * rng.uniform(0.7, 1), angle]])
    else:
        count = rng.integers(2, 5)
        long_mm = radius_mm * rng.uniform(0.55, 0.95, count)
        offsets = rng.normal(0, 0.35 * radius_mm, (count, 2))
        short_mm = long_mm * rng.uniform(0.55, 1, count)
        lobes = np.c_[offsets - offsets.mean(axis=0), long_mm, short_mm, rng.uniform(0, np.pi, count)]
    hollow = rng.uniform(0.5, 0.9) if diameter_mm > 0.6 and len(lobes) == 1 and rng.random() < 0.5 else 0.0
    x_mm, y_mm = np.asarray(centre_mm, float).tolist()
    return Speck(x_mm, y_mm, diameter_mm, lobes, rng.uniform(*densities), hollow)


def draw_cluster(
    rng: np.random.Generator,
    centre_mm: ArrayLike,
    morphology: Morphology = "pleomorphic",
    distribution: Distribution = "grouped",
    *,
    count: int = 12,
    extent_mm: float = 8.0,
    size: float = 1.0,
) -> list[Speck]:
    """A cluster about `extent_mm` long round (x, y). Like real ones, it mixes in specks of other kinds."""
    if distribution == "grouped":
        offsets = rng.normal(0, 0.25, (count, 2)).clip(-0.6, 0.6) * (1, rng.uniform(0.5, 1))
    elif distribution == "linear":
        along = rng.uniform(-0.5, 0.5, count)
        offsets = np.c_[along, rng.uniform(-0.5, 0.5) * along**2 + rng.normal(0, 0.06, count)]
    else:  # ducts that fan out from an apex
        along = rng.uniform(0.02, 1, count) ** 0.7
        slopes = rng.choice(rng.uniform(-0.4, 0.4, 5), count)
        offsets = np.c_[along - 0.6, slopes * along + rng.normal(0, 0.035, count)]
    angle = rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    companions: tuple[Morphology, ...] = ("punctate", "amorphous", "pleomorphic")
    return [
        draw_speck(
            rng,
            point,
            morphology if rng.random() < 0.65 else companions[rng.integers(3)],
            size=size,
            angle=None if distribution == "grouped" else angle,
        )
        for point in np.asarray(centre_mm) + extent_mm * offsets @ turn
    ]
