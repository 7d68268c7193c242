"""A calcification's outline, from where its brightness falls to half along eight rays."""

from functools import cache

import numpy as np

from calcspot.findings import Point

PATCH = 32  # the side of the square that is read round a calcification, in pixels

_RAYS = np.exp(2j * np.pi * np.arange(8) / 8)
_RAY_STEPS = 9
_RAY_BLUR = 0.6


def half_height_radii(patches: np.ndarray) -> np.ndarray:
    """The reach along each ray, in pixels: shape (n, 8), from patches of shape (n, 32, 32) in units of the noise."""
    profiles = (patches.reshape(-1, PATCH * PATCH) @ _ray_samplers()).reshape(-1, len(_RAYS), _RAY_STEPS)
    raised = profiles - np.median(profiles[..., -1], axis=1)[:, None, None]
    shares = raised[..., 1:] / raised[..., :1].clip(1e-3)
    # A step counts in full from 3/4 of the height up, and not at all under 1/4 or beyond a dip.
    return 0.5 + np.minimum.accumulate((2 * shares - 0.5).clip(0, 1), axis=2).sum(axis=2)


def ray_outlines(points: np.ndarray, radii: np.ndarray) -> list[tuple[Point, ...]]:
    """The polygon round each (x, y) point. It ends half-way to any other point, so it encloses none of them."""
    places = points @ (1, 1j)
    steps = places - places[:, None]
    own, other = np.nonzero((np.abs(steps) < 2 * radii.max(axis=1)[:, None]) & (steps != 0))
    step = steps[own, other, None]
    towards = (_RAYS * step.conj()).real
    radii = radii.astype(float)
    np.minimum.at(radii, own, np.abs(step) ** 2 / 2 / towards.clip(1e-9))
    corners = places[:, None] + radii * _RAYS
    return [tuple(zip(x, y, strict=True)) for x, y in zip(corners.real.tolist(), corners.imag.tolist(), strict=True)]


def gaussian_sampler(offset: complex, blur: float) -> np.ndarray:
    """The weights, for a flattened patch, of a Gaussian mean at x + iy from its centre."""
    along = np.arange(PATCH) - PATCH // 2
    weights = np.exp(-(np.abs(along + 1j * along[:, None] - offset) ** 2) / (2 * blur**2)).ravel()
    weights[weights < 1e-6] = 0  # denormal numbers are very slow
    return (weights / weights.sum()).astype(np.float32)


@cache
def _ray_samplers() -> np.ndarray:
    return np.column_stack([gaussian_sampler(step * ray, _RAY_BLUR) for ray in _RAYS for step in range(_RAY_STEPS)])
