"""What archives do to a mammogram, drawn at random, and what becomes of a known cluster in it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from calcspot import InputError, Mammogram, detect

MATCH_MM = 2  # a mark whose box comes this near to the cluster's centre is on it


@dataclass(frozen=True)
class Sample:
    """An image with blanked or dark air, the spacing that it is said to have, and the (x, y) of a cluster in it."""

    pixels: np.ndarray
    spacing_mm: float
    centre: np.ndarray

    @property
    def white(self):
        return 255 if self.pixels.dtype == np.uint8 else 4095

    @property
    def tissue(self):
        return self.pixels > 0.08 * self.pixels.max()

    def length(self, millimetres):
        return round(millimetres / self.spacing_mm)

    def with_greys(self, greys):
        return replace(self, pixels=np.rint(greys).clip(0, self.white).astype(self.pixels.dtype))


def _padded(sample, widths_mm, grey):
    top, bottom, left, right = map(sample.length, widths_mm)
    pixels = np.pad(sample.pixels, ((top, bottom), (left, right)), constant_values=grey)
    return replace(sample, pixels=pixels, centre=np.add(sample.centre, (left, top)))


def black_margin(sample, rng):
    return _padded(sample, rng.uniform(0, 30, 4), 0)


def white_margin(sample, rng):
    sides = rng.permutation([True, *(rng.random(3) < 0.6)])
    return _padded(sample, rng.uniform(3, 30, 4) * sides, sample.white)


def band(sample, rng):
    """A black band of 1 to 10 mm: along a row, along a column, or aslant. It passes the cluster 12 mm away or more."""
    y, x = np.indices(sample.pixels.shape, np.float32)
    angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])
    across_mm = ((x - sample.centre[0]) * np.cos(angle) + (y - sample.centre[1]) * np.sin(angle)) * sample.spacing_mm
    half_width_mm = rng.uniform(0.5, 5)
    places_mm = across_mm[sample.tissue & (np.abs(across_mm) > 12 + half_width_mm)]
    return sample.with_greys(sample.pixels * (np.abs(across_mm - rng.choice(places_mm)) > half_width_mm))


def neighbour(sample, rng):
    """A larger, blurred copy of the breast beside it, facing either way."""
    height, width = sample.pixels.shape
    other = cv2.resize(cv2.medianBlur(sample.pixels, 5), (round(1.15 * width), height))[:, :: rng.choice([-1, 1])]
    if rng.random() < 0.5:
        return replace(sample, pixels=np.hstack([sample.pixels, other]))
    return replace(sample, pixels=np.hstack([other, sample.pixels]), centre=np.add(sample.centre, (other.shape[1], 0)))


def implant(sample, rng):
    """Dimmer tissue, and a bright oval at the chest wall, flat or noisy, that stops 8 mm or more from the cluster."""
    tissue = sample.tissue
    heights = tissue.sum(axis=0)
    columns = np.flatnonzero(heights > 0.1 * heights.max())
    left, right = np.array_split(heights[columns], 2)
    wall = columns[0] if left.sum() > right.sum() else columns[-1]
    rows = np.flatnonzero(tissue[:, (wall + int(columns.mean())) // 2])
    radii = rng.uniform(0.4, 0.7) * np.array([len(columns), len(rows) / 2])
    reach = np.hypot(*((sample.centre - (wall, rows.mean())) / radii)) - sample.length(8) / radii.min()
    y, x = np.indices(tissue.shape, np.float32)
    oval = np.hypot((x - wall) / radii[0], (y - rows.mean()) / radii[1]) < min(1, reach)
    grey = sample.white * (0.97 + rng.choice([0, 0.005]) * rng.standard_normal(tissue.shape, np.float32))
    return sample.with_greys(np.where(oval & tissue, grey, sample.pixels * rng.uniform(0.4, 0.7)))


def banner(sample, rng):
    """A name on a grey banner over the top or the bottom of the image, whichever is further from the cluster."""
    pixels, height = sample.pixels.copy(), sample.length(rng.uniform(6, 15))
    stencil = np.zeros((height, pixels.shape[1]), np.uint8)
    cv2.putText(stencil, "DOE, JANE 1961-02-03 " * 4, (height, 3 * height // 4), 0, height / 50, (1,), height // 20 + 1)
    rows = np.s_[:height] if sample.centre[1] > len(pixels) / 2 else np.s_[-height:]
    pixels[rows] = np.where(stencil, sample.white, round(rng.uniform(0.15, 0.7) * sample.white))
    return replace(sample, pixels=pixels)


def negative(sample, rng):
    return replace(sample, pixels=sample.white - sample.pixels)


def window(sample, rng):
    """A window that clips up to a tenth of the tissue at each end."""
    low, high = np.percentile(sample.pixels[sample.tissue], (rng.uniform(0, 10), rng.uniform(90, 99)))
    return sample.with_greys((sample.pixels - low) / (high - low) * sample.white)


def reduced(sample, rng):
    """Reduced 3 to 8 times, and still said to have its old spacing."""
    zoom = 1 / rng.uniform(3, 8)
    pixels = cv2.resize(sample.pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return replace(sample, pixels=pixels, centre=sample.centre * zoom)


def spacing_too_large(sample, rng):
    return replace(sample, spacing_mm=min(0.5, sample.spacing_mm * rng.uniform(2.2, 4)))


ALTERATIONS = (
    black_margin,
    white_margin,
    band,
    neighbour,
    implant,
    banner,
    negative,
    window,
    reduced,
    spacing_too_large,
)


def outcome(sample):
    """One of "marked", "refused", "warned" (not marked, but with a warning) and "lost"."""
    try:
        findings = detect(Mammogram(sample.pixels, sample.spacing_mm))
    except InputError:
        return "refused"
    reach = MATCH_MM / sample.spacing_mm
    for cluster in findings.clusters:
        corner, far_corner = np.reshape(cluster.box, (2, 2))
        if (corner - reach <= sample.centre).all() and (sample.centre <= far_corner + reach).all():
            return "marked"
    return "warned" if findings.warnings else "lost"
