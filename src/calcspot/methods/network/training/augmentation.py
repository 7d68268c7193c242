"""A training image with findings added, as some other scanner might have recorded it.

Findings are added on the image's own grid, before any resampling, so they carry no sign that real ones lack.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from calcspot.imaging.breast import Breast, prepare
from calcspot.imaging.filters import local_deviation, resize
from calcspot.imaging.frame import Frame
from calcspot.mammogram import Mammogram
from calcspot.methods.network.training.pasting import Cutout, paste
from calcspot.methods.network.training.planting import Planted, bright_rim, plant
from calcspot.methods.network.training.scanners import compressed, record

_FINEST_GRID_MM = 0.08  # finer pixels would only cost time
_NOISE_BAND_MM, _NOISE_WINDOW_MM = 0.15, 2.0
LARGE_PIXELS_MM, REDUCED_PIXELS_MM = (0.17, 0.21), (0.1, 0.16)
_ZOOM, _SHRINKING_ZOOM = (0.9, 1.1), (0.72, 0.95)


@dataclass(frozen=True)
class Chances:
    """The chance of each change to an image.

    Attributes:
        planted: Simulated findings are added.
        large_pixels: It is reduced to pixels of about 0.2 mm,
        reduced_pixels: or to a size between that and a digital scanner's.
        shrunk: Otherwise, it is shown smaller than it is, which stands for finer pixels.
        bright_rim: The skin and the image's border get a bright line.
        jpeg: It is compressed.
        dusty: With the simulated findings come specks all over the breast.
    """

    planted: float
    large_pixels: float
    reduced_pixels: float
    shrunk: float = 0.0
    bright_rim: float = 0.0
    jpeg: float = 0.0
    dusty: float = 0.0


@dataclass(frozen=True)
class AugmentedImage:
    """A working image, and what was added to it, in its pixels. `pasted_boxes` are as `pasting.paste` gives them."""

    breast: Breast
    planted: Planted = field(default_factory=Planted)
    pasted_boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))


def augment(
    image: Mammogram, working_mm: float, chances: Chances, rng: np.random.Generator, cutouts: Sequence[Cutout] = ()
) -> AugmentedImage:
    """The image with these cutouts and other changes, resampled to about `working_mm`."""
    breast = prepare(image, max(min(image.spacing_mm), _FINEST_GRID_MM))
    grid_mm, mask = breast.spacing_mm, breast.mask
    fine_detail = breast.pixels - cv2.GaussianBlur(breast.pixels, (0, 0), _NOISE_BAND_MM / grid_mm)
    noise = local_deviation(fine_detail, mask, _NOISE_WINDOW_MM / grid_mm)
    recorded_mm, draw = grid_mm, rng.random()
    if draw < chances.large_pixels + chances.reduced_pixels:
        pixels_mm = LARGE_PIXELS_MM if draw < chances.large_pixels else REDUCED_PIXELS_MM
        recorded_mm = max(grid_mm, rng.uniform(*pixels_mm))

    planted = Planted()
    pasted_boxes, added = paste(breast, noise, cutouts, rng)
    if rng.random() < chances.planted:
        dusty = rng.random() < chances.dusty
        planted, simulated = plant(breast, noise, rng, large_pixels=recorded_mm >= LARGE_PIXELS_MM[0], dusty=dusty)
        added += simulated
    if rng.random() < chances.bright_rim:
        added += bright_rim(breast, noise, rng)
    # Rounded at random, as the sum of tissue and speck would have been.
    step = _grey_step(breast.pixels[mask])
    pixels = breast.pixels + step * np.floor(added / step + rng.random(mask.shape, np.float32))
    pixels = record(pixels, float(np.median(noise[::8, ::8])), grid_mm, recorded_mm, rng)
    if rng.random() < chances.jpeg:
        pixels = compressed(pixels, rng)

    shrunk = recorded_mm == grid_mm and rng.random() < chances.shrunk
    zoom = rng.uniform(*(_SHRINKING_ZOOM if shrunk else _ZOOM))
    width, height = (max(1, round(side * grid_mm / working_mm * zoom)) for side in mask.shape[::-1])
    to_grid = Frame.of_resize(mask.shape[::-1], (width, height))
    origin, step_xy = breast.frame.to_stored(to_grid.origin)[0], np.multiply(to_grid.step, breast.frame.step)

    def resized(flags: np.ndarray) -> np.ndarray:
        return cv2.resize(flags.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST_EXACT) > 0

    frame = Frame(tuple(origin), tuple(step_xy))
    return AugmentedImage(
        Breast(resize(pixels, width, height), resized(mask), working_mm, frame, recorded_mm * zoom),
        replace(
            planted,
            specks=planted.specks.resized(to_grid),
            arteries=planted.arteries.resized(to_grid),
            artefacts=None if planted.artefacts is None else resized(planted.artefacts),
        ),
        to_grid.to_working(pasted_boxes).reshape(-1, 4),
    )


def _grey_step(values: np.ndarray) -> float:
    """The usual gap between two grey levels."""
    steps = np.diff(np.unique(values[:: max(1, len(values) // 20_000)]))
    return float(np.median(steps)) if len(steps) else 1.0
