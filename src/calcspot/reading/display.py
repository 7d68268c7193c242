"""How grey values are shown: windows and look-up tables (VOIs, PS3.3 C.11.2).

Every VOI here applies to `Mammogram.pixels`, in which tissue is bright whatever the file's polarity. Detection uses
none of them.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from calcspot.mammogram import Mammogram


@dataclass(frozen=True)
class Window:
    """A ramp or a sigmoid about `centre`."""

    name: str
    centre: float
    width: float
    function: Literal["LINEAR", "LINEAR_EXACT", "SIGMOID"] = "LINEAR_EXACT"

    def brightness(self, values: np.ndarray) -> np.ndarray:
        """From 0 for black to 1 for white."""
        offsets = np.asarray(values, np.float32) - self.centre
        if self.function == "SIGMOID":
            return 0.5 + 0.5 * np.tanh(offsets * (2 / self.width))
        if self.function == "LINEAR":
            return ((offsets + 0.5) / max(self.width - 1, 1e-6) + 0.5).clip(0, 1)
        return (offsets / self.width + 0.5).clip(0, 1)


@dataclass(frozen=True, eq=False)
class Lut:
    """`table[i]` is the brightness of the value `first + i`. Values beyond its ends take the nearest entry."""

    name: str
    first: int
    table: np.ndarray

    def brightness(self, values: np.ndarray) -> np.ndarray:
        """From 0 for black to 1 for white."""
        return self.table.take(np.rint(np.asarray(values, np.float32) - self.first).astype(np.intp), mode="clip")


Voi = Window | Lut


def default_window(image: Mammogram) -> Window:
    """A window for an image that brings none. An 8-bit image is shown as it was saved."""
    if image.pixels.dtype == np.uint8:
        return Window("Full range", 128, 256, "LINEAR")
    every = slice(None, None, max(1, min(image.pixels.shape) // 256))
    sample = image.pixels[every, every].astype(np.float32)
    if image.padding is not None and not image.padding[every, every].all():
        sample = sample[~image.padding[every, every]]
    darkest, brightest = np.percentile(sample, (0.5, 99.5))
    tissue = sample[sample >= darkest + 0.15 * (brightest - darkest)]
    low, high = np.percentile(tissue, (5, 99.8))
    # Room below for the skin, and above for calcifications in the densest tissue.
    black, white = max(darkest, low - 0.25 * (high - low)), high + 0.1 * (high - low)
    return Window("Automatic", float(black + white) / 2, float(white - black) or float(np.ptp(image.pixels)))
