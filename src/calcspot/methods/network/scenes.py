"""Training scenes: a real breast with simulated findings, as some other detector might have recorded it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from calcspot.imaging.breast import Breast, prepare
from calcspot.imaging.filters import local_deviation, resize
from calcspot.imaging.frame import Frame
from calcspot.mammogram import Mammogram
from calcspot.methods.network.normalise import COARSE_SPACING_MM, SPACING_MM
from calcspot.simulation import distractors
from calcspot.simulation.calcifications import DISTRIBUTIONS, MORPHOLOGIES, Exposure, Speck, draw_cluster, draw_speck

_VISIBLE = 3.0  # a speck's peak, in deviations of the noise

_DISTRACTORS = (
    (distractors.add_crossing_fibres, 3.0),
    (distractors.add_skin_edge, 0.3),
    (distractors.add_scratch, 0.4),
    (distractors.add_dust, 0.4),
    (distractors.add_dead_pixels, 0.5),
    (distractors.add_marker, 0.4),
)


@dataclass(frozen=True)
class Scene:
    """A working image, and what was planted in it. Positions and sizes are in its pixels.

    A row of `specks` is x, y, radius, whether it is visible, and whether it belongs to a cluster. A row of `arteries`
    is a point of a centre line and the radius there. `artefacts` is True where a distractor outshines the noise.
    """

    breast: Breast
    specks: np.ndarray = field(default_factory=lambda: np.zeros((0, 5)))
    arteries: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    artefacts: np.ndarray | None = None


def draw_scene(image: Mammogram, rng: np.random.Generator) -> Scene:
    """Findings are planted on the image's own grid, before any resampling, as real ones were."""
    breast = prepare(image, max(min(image.spacing_mm), 0.07))
    spacing_mm, mask = breast.spacing_mm, breast.mask
    noise = local_deviation(
        breast.pixels - cv2.GaussianBlur(breast.pixels, (0, 0), 0.15 / spacing_mm), mask, 2 / spacing_mm
    )
    reduced_mm = spacing_mm
    if rng.random() < 0.3:
        reduced_mm = max(spacing_mm, rng.uniform(0.17, 0.21) if rng.random() < 0.8 else rng.uniform(0.1, 0.17))

    scene, pixels = Scene(breast), breast.pixels
    if rng.random() < 0.8:
        scene, planted = _plant(breast, noise, reduced_mm >= COARSE_SPACING_MM, rng)
        step = _grey_step(pixels[mask])
        # Rounded at random, as the sum of tissue and speck would have been.
        pixels = pixels + step * np.floor(planted / step + rng.random(pixels.shape, np.float32))
    pixels = _record(pixels, noise, spacing_mm, reduced_mm, rng)

    # A little zoom stands for other sizes of speck and, above all, for finer pixels.
    zoom = rng.uniform(0.9, 1.1) if reduced_mm > spacing_mm or rng.random() < 0.6 else rng.uniform(0.72, 0.95)
    width, height = (max(1, round(side * spacing_mm / SPACING_MM * zoom)) for side in mask.shape[::-1])
    to_own = Frame.of_resize(mask.shape[::-1], (width, height))
    frame = Frame(tuple(breast.frame.to_stored(to_own.origin)[0]), tuple(np.multiply(to_own.step, breast.frame.step)))

    def rescaled(flags: np.ndarray) -> np.ndarray:
        return cv2.resize(flags.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST_EXACT) > 0

    def moved(rows: np.ndarray) -> np.ndarray:
        return np.c_[to_own.to_working(rows[:, :2]), rows[:, 2] / to_own.step[0], rows[:, 3:]]

    return Scene(
        Breast(resize(pixels, width, height), rescaled(mask), SPACING_MM, frame, reduced_mm * zoom),
        moved(scene.specks),
        moved(scene.arteries),
        None if scene.artefacts is None else rescaled(scene.artefacts),
    )


def _plant(breast: Breast, noise: np.ndarray, coarse: bool, rng: np.random.Generator) -> tuple[Scene, np.ndarray]:
    """The scene's truth, in the breast's own pixels, and the grey values to add."""
    spacing_mm, mask = breast.spacing_mm, breast.mask
    places_mm = np.argwhere(mask[::4, ::4])[:, ::-1] * 4 * spacing_mm
    if not len(places_mm):
        return Scene(breast), np.zeros_like(noise)

    depths_mm = cv2.distanceTransform(mask[::4, ::4].astype(np.uint8), cv2.DIST_L2, 3)[mask[::4, ::4]] * 4 * spacing_mm
    under_skin_mm = places_mm[depths_mm <= max(3, depths_mm.min())]

    def place(near_skin: float = 0.0) -> np.ndarray:
        choices_mm = under_skin_mm if rng.random() < near_skin else places_mm
        return choices_mm[rng.integers(len(choices_mm))] + rng.uniform(0, 4 * spacing_mm, 2)

    exposure = Exposure(mask.shape, spacing_mm, rng.uniform(0.035, 0.08))
    for add, expected in _DISTRACTORS:
        for _ in range(rng.poisson(expected)):
            add(exposure, rng, place())
    gain = noise * float(np.exp(rng.uniform(np.log(35), np.log(95)))) * mask
    artefacts = exposure.thickness_mm * gain > 2 * _VISIBLE * noise

    arteries = [np.zeros((0, 3))]
    for _ in range(rng.poisson(0.8)):
        path_mm, radius_mm = distractors.draw_path(rng, place(), rng.uniform(6, 70)), rng.uniform(0.25, 1.2)
        distractors.add_artery(exposure, rng, path_mm, radius_mm=radius_mm, cover=rng.uniform(0.08, 0.6))
        arteries.append(np.c_[path_mm[::4], np.full(len(path_mm[::4]), radius_mm)] / spacing_mm)

    # Clusters that show on a coarse grid are made of larger specks.
    groups = [(_draw_suspicious(rng, place(), 1.35 if coarse else 1.0), True) for _ in range(rng.integers(1, 4))]
    groups.append((_draw_benign(rng, place, 1.35 if coarse else 1.0), False))
    rows = [np.zeros((0, 5))]
    for specks, suspicious in groups:
        peaks_mm = exposure.add_specks(specks)
        sizes = np.reshape([(speck.x_mm, speck.y_mm, speck.diameter_mm / 2) for speck in specks], (-1, 3)) / spacing_mm
        x, y = np.rint(sizes[:, :2]).astype(int).clip(0, np.subtract(mask.shape[::-1], 1)).T
        visible = peaks_mm * gain[y, x] > _VISIBLE * noise[y, x]
        rows.append(np.c_[sizes, visible, np.full(len(specks), suspicious and visible.sum() >= 3)])
    return Scene(breast, np.concatenate(rows), np.concatenate(arteries), artefacts), exposure.thickness_mm * gain


def _draw_suspicious(rng: np.random.Generator, centre_mm: np.ndarray, size: float) -> list[Speck]:
    fewest, most = (4, 45) if rng.random() < 0.93 else (45, 300)
    count = int(np.exp(rng.uniform(np.log(fewest), np.log(most))))
    distribution = DISTRIBUTIONS[rng.choice(3, p=(0.75, 0.1, 0.15)) if count > 7 else 0]
    extent_mm = np.sqrt(count) * np.exp(rng.uniform(np.log(1.1), np.log(4))) * (1 if distribution == "grouped" else 1.5)
    morphology = MORPHOLOGIES[rng.choice(4, p=(0.25, 0.25, 0.4, 0.1))]
    size *= rng.uniform(0.75, 1.25)
    return draw_cluster(rng, centre_mm, morphology, distribution, count=count, extent_mm=extent_mm, size=size)


def _draw_benign(rng: np.random.Generator, place: Callable[[float], np.ndarray], size: float) -> list[Speck]:
    """Lone specks all over the breast, small rings in the skin, and now and then a big lumpy or hollow body."""
    count = int(np.exp(rng.uniform(np.log(3), np.log(50))))
    kinds = rng.choice(5, count, p=(0.68, 0.1, 0.12, 0.03, 0.07))
    lone = [draw_speck(rng, place(0.15), MORPHOLOGIES[kind], size=size * rng.uniform(0.7, 1.1)) for kind in kinds]
    rings = [draw_speck(rng, place(0.7), size=rng.uniform(2, 4)) for _ in range(rng.poisson(1.5))]
    large = [draw_speck(rng, place(0), "coarse", size=rng.uniform(1, 2)) for _ in range(rng.poisson(0.7))]
    return [
        *lone,
        *(replace(speck, hollow=rng.uniform(0.5, 0.85), density=rng.uniform(0.3, 0.9)) for speck in rings),
        *(replace(speck, density=speck.density * rng.uniform(0.3, 0.8)) for speck in large),
    ]


def _record(
    pixels: np.ndarray, noise: np.ndarray, spacing_mm: float, reduced_mm: float, rng: np.random.Generator
) -> np.ndarray:
    """The image through another detector: its pixel size, noise, sharpening, grey curve and depth."""
    usual_noise = float(np.median(noise[::8, ::8]))
    if reduced_mm > spacing_mm:
        height, width = (max(1, round(side * spacing_mm / reduced_mm)) for side in pixels.shape)
        pixels = resize(pixels, width, height)
        usual_noise *= spacing_mm / reduced_mm
    if rng.random() < 0.4:
        pixels = pixels + rng.standard_normal(pixels.shape, np.float32) * (usual_noise * rng.uniform(0.2, 1.0))
    if rng.random() < 0.5:
        sigma_mm = float(np.exp(rng.uniform(np.log(0.08), np.log(0.8))))
        amount = rng.uniform(-0.6 if sigma_mm < 0.15 else -0.2, 1.3)
        pixels = pixels + amount * (pixels - cv2.GaussianBlur(pixels, (0, 0), sigma_mm / reduced_mm))
    if rng.random() < 0.5:
        steepness = rng.uniform(0.5, 2)
        pixels = np.tanh(steepness * (pixels - rng.uniform(0, 1))) / steepness
    if rng.random() < 0.25:
        step = usual_noise * rng.uniform(0.5, 2)
        pixels = np.rint(pixels / step) * step
    return pixels.astype(np.float32)


def _grey_step(values: np.ndarray) -> float:
    steps = np.diff(np.unique(values[:: max(1, len(values) // 20_000)]))
    return float(np.median(steps)) if len(steps) else 1.0
