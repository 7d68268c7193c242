"""Simulated findings for a real breast: clusters, lone benign specks, arteries and artefacts.

The ranges are wide on purpose. They cover what scanners and breasts may show, and are not fitted to any one data set.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from calcspot.imaging.breast import Breast
from calcspot.imaging.frame import Frame
from calcspot.simulation import distractors
from calcspot.simulation.calcifications import DISTRIBUTIONS, MORPHOLOGIES, Exposure, Speck, draw_cluster, draw_speck

NO_CLUSTER = -1

_VISIBLE_CONTRAST = 3.0  # a speck's peak, in deviations of the noise
_CONTRAST_PER_MM = 35, 95  # of solid calcium, likewise
_DETECTOR_BLUR_MM = 0.035, 0.08
_LARGE_PIXELS_SPECK_SIZE = 1.35  # clusters that show on large pixels are made of larger specks
_FEWEST_VISIBLE = 3
_PLACE_STEP = 4  # places are drawn from every fourth pixel
_SKIN_MM = 3

# Each with its mean number in a breast.
_DISTRACTORS = (
    (distractors.add_crossing_fibres, 3.0),
    (distractors.add_skin_edge, 0.7),
    (distractors.add_scratch, 0.4),
    (distractors.add_dust, 0.8),
    (distractors.add_dead_pixels, 0.5),
    (distractors.add_marker, 0.4),
)
_ARTERIES_A_BREAST, _FINGERPRINTS_A_BREAST = 0.8, 0.15
_DUST_PER_CM2 = 0.5, 4


@dataclass(frozen=True)
class Discs:
    """Round places in an image: `centres` are (x, y), shape (n, 2), and `radii` have shape (n,), in its pixels."""

    centres: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    radii: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def resized(self, frame: Frame) -> "Discs":
        return Discs(frame.to_working(self.centres), self.radii / frame.step[0])


@dataclass(frozen=True)
class Planted:
    """What was planted in an image.

    Attributes:
        specks: Every simulated calcification.
        visible: Whether each stands out from the noise.
        cluster: The number of the suspicious cluster that each belongs to, or NO_CLUSTER.
        arteries: Points along each artery's centre line, with its radius there.
        artefacts: In the image's shape: true where a distractor outshines the noise.
    """

    specks: Discs = field(default_factory=Discs)
    visible: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    cluster: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    arteries: Discs = field(default_factory=Discs)
    artefacts: np.ndarray | None = None


def plant(
    breast: Breast, noise: np.ndarray, rng: np.random.Generator, *, large_pixels: bool, dusty: bool
) -> tuple[Planted, np.ndarray]:
    """The truth, in the breast's own pixels, and the grey values to add to them."""
    spacing_mm, mask = breast.spacing_mm, breast.mask
    sparse_mask, step_mm = mask[::_PLACE_STEP, ::_PLACE_STEP], _PLACE_STEP * spacing_mm
    places_mm = np.argwhere(sparse_mask)[:, ::-1] * step_mm
    if not len(places_mm):
        return Planted(), np.zeros_like(noise)
    depths_mm = cv2.distanceTransform(sparse_mask.astype(np.uint8), cv2.DIST_L2, 3)[sparse_mask] * step_mm
    under_skin_mm = places_mm[depths_mm <= max(_SKIN_MM, depths_mm.min())]

    def place(chance_in_skin: float = 0.0) -> np.ndarray:
        choices_mm = under_skin_mm if rng.random() < chance_in_skin else places_mm
        return choices_mm[rng.integers(len(choices_mm))] + rng.uniform(0, step_mm, 2)

    exposure = Exposure(mask.shape, spacing_mm, rng.uniform(*_DETECTOR_BLUR_MM))
    for add, expected in _DISTRACTORS:
        for _ in range(rng.poisson(expected)):
            add(exposure, rng, place())
    for _ in range(rng.poisson(_FINGERPRINTS_A_BREAST)):
        _add_fingerprint(exposure, rng, place())
    gain = noise * log_uniform(rng, *_CONTRAST_PER_MM) * mask
    artefacts = exposure.thickness_mm * gain > 2 * _VISIBLE_CONTRAST * noise
    arteries = _add_arteries(exposure, rng, place)

    size = _LARGE_PIXELS_SPECK_SIZE if large_pixels else 1.0
    groups = {number: _draw_suspicious(rng, place(), size) for number in range(rng.integers(1, 4))}
    groups[NO_CLUSTER] = _draw_benign(rng, place, size)
    if dusty:
        count = round(breast.searched_area_cm2 * log_uniform(rng, *_DUST_PER_CM2))
        groups[NO_CLUSTER] += [draw_speck(rng, place(), size=size * rng.uniform(0.6, 1.1)) for _ in range(count)]
    specks = [speck for members in groups.values() for speck in members]
    centres = np.array([(speck.x_mm, speck.y_mm) for speck in specks]) / spacing_mm
    radii = np.array([speck.diameter_mm / 2 for speck in specks]) / spacing_mm
    x, y = np.rint(centres).astype(int).clip(0, np.subtract(mask.shape[::-1], 1)).T
    visible = exposure.add_specks(specks) * gain[y, x] > _VISIBLE_CONTRAST * noise[y, x]
    cluster = np.repeat(list(groups), [len(members) for members in groups.values()])
    for number in groups:
        if np.count_nonzero(visible[cluster == number]) < _FEWEST_VISIBLE:
            cluster[cluster == number] = NO_CLUSTER
    return Planted(Discs(centres, radii), visible, cluster, arteries, artefacts), exposure.thickness_mm * gain


def bright_rim(breast: Breast, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Grey values to add for a thin, beaded line along the skin and the image's border, as some vendors draw them."""
    height, width = breast.mask.shape
    inside = np.pad(breast.mask, 1).view(np.uint8)
    depth_mm = cv2.distanceTransform(inside, cv2.DIST_L2, 3)[1:-1, 1:-1] * breast.spacing_mm
    line = np.exp(-np.square(((depth_mm - rng.uniform(0, 1)) / rng.uniform(0.15, 0.6)).clip(max=5)))
    bead_px = rng.uniform(0.3, 1.5) / breast.spacing_mm
    beads = rng.standard_normal((int(height / bead_px) + 2, int(width / bead_px) + 2), np.float32)
    beads = 1 + rng.uniform(0.15, 0.6) * cv2.resize(beads, (width, height))
    return line * beads * noise * log_uniform(rng, 3, 20)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _add_arteries(exposure: Exposure, rng: np.random.Generator, place: Callable[[], np.ndarray]) -> Discs:
    centres_mm, radii_mm = [np.zeros((0, 2))], [np.zeros(0)]
    for _ in range(rng.poisson(_ARTERIES_A_BREAST)):
        path_mm = distractors.draw_path(rng, place(), length_mm=rng.uniform(6, 70))
        radius_mm = rng.uniform(0.25, 1.2)
        distractors.add_artery(exposure, rng, path_mm, radius_mm=radius_mm, cover=rng.uniform(0.08, 0.6))
        centres_mm.append(path_mm[::_PLACE_STEP])
        radii_mm.append(np.full(len(centres_mm[-1]), radius_mm))
    return Discs(np.concatenate(centres_mm) / exposure.spacing_mm, np.concatenate(radii_mm) / exposure.spacing_mm)


def _add_fingerprint(exposure: Exposure, rng: np.random.Generator, centre_mm: np.ndarray) -> None:
    """Broken rings half a millimetre apart, as a finger leaves on a film or a screen."""
    half = round(10 / exposure.spacing_mm)
    y_mm, x_mm = np.mgrid[-half : half + 1, -half : half + 1] * exposure.spacing_mm
    core_x, core_y = rng.normal(0, 4, 2)
    ridges = np.cos(2 * np.pi * np.hypot(x_mm - core_x, (y_mm - core_y) * rng.uniform(0.6, 1)) / rng.uniform(0.45, 0.7))
    grain = cv2.GaussianBlur(rng.standard_normal(ridges.shape), (0, 0), 0.2 / exposure.spacing_mm)
    pressure = np.exp(-np.square(np.hypot(x_mm, y_mm) / rng.uniform(3, 6)))
    patch = ridges.clip(0) * (grain / grain.std()).clip(0) * pressure * rng.uniform(0.03, 0.12)
    exposure.add_patch(patch.astype(np.float32), *np.rint(centre_mm / exposure.spacing_mm).astype(int) - half)


def _draw_suspicious(rng: np.random.Generator, centre_mm: np.ndarray, size: float) -> list[Speck]:
    """Mostly a small group, and now and then a very large one."""
    count = int(log_uniform(rng, 4, 45) if rng.random() < 0.93 else log_uniform(rng, 45, 300))
    distribution = DISTRIBUTIONS[rng.choice(3, p=(0.75, 0.1, 0.15)) if count > 7 else 0]
    extent_mm = np.sqrt(count) * log_uniform(rng, 1.1, 4) * (1 if distribution == "grouped" else 1.5)
    morphology = MORPHOLOGIES[rng.choice(4, p=(0.25, 0.25, 0.4, 0.1))]
    size *= rng.uniform(0.75, 1.25)
    return draw_cluster(rng, centre_mm, morphology, distribution, count=count, extent_mm=extent_mm, size=size)


def _draw_benign(rng: np.random.Generator, place: Callable[[float], np.ndarray], size: float) -> list[Speck]:
    """Lone specks all over the breast, small rings in the skin, and now and then a big lumpy or hollow body."""
    kinds = rng.choice(5, int(log_uniform(rng, 3, 50)), p=(0.68, 0.1, 0.12, 0.03, 0.07))
    lone = [draw_speck(rng, place(0.15), MORPHOLOGIES[kind], size=size * rng.uniform(0.7, 1.1)) for kind in kinds]
    rings = [draw_speck(rng, place(0.7), size=rng.uniform(2, 4)) for _ in range(rng.poisson(1.5))]
    large = [draw_speck(rng, place(0), "coarse", size=rng.uniform(1, 2)) for _ in range(rng.poisson(0.7))]
    return [
        *lone,
        *(replace(speck, hollow=rng.uniform(0.5, 0.85), density=rng.uniform(0.3, 0.9)) for speck in rings),
        *(replace(speck, density=speck.density * rng.uniform(0.3, 0.8)) for speck in large),
    ]
