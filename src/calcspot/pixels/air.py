"""Air is dark and even. That one rule gives the breast mask its skin line, and tells a negative by its white air.

Greys run from 0 to 1, in an image that is reduced to a hundred or two pixels a side.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from calcspot.pixels.morphology import largest, local_range, opened
from calcspot.pixels.percentiles import median

LETTER_RADIUS = 3  # a disk that fits in no stroke of a label
_MAX_GREY = 0.7  # of the tissue's
_MAX_RELIEF = 0.03  # of the step from the air up to the tissue


@dataclass(frozen=True)
class Air:
    """The air in an image, and the bright tissue that it was judged against. Masks are uint8.

    Attributes:
        mask: 1 on air. It stops three pixels short of an edge.
        bright: 1 above Otsu's threshold.
        core: 1 on the largest bright body.
        tissue_level: The median grey of that body.
    """

    mask: np.ndarray
    bright: np.ndarray
    core: np.ndarray
    tissue_level: float


def find_air(greys: np.ndarray) -> Air:
    """What is even, and darker than the threshold of Otsu (1979, eq. 18-19; doi:10.1109/TSMC.1979.4310076)."""
    bright = cv2.threshold((greys * 255).astype(np.uint8), 0, 1, cv2.THRESH_OTSU)[1]
    core = largest(opened(bright, LETTER_RADIUS))
    if not core.any():
        core = bright
    tissue_level = median(greys[core.view(bool)]) if core.any() else 0
    even = local_range(cv2.blur(greys, (3, 3)), 5) < _MAX_RELIEF * (tissue_level - greys)
    mask = (bright == 0) & even & (greys < _MAX_GREY * tissue_level)
    return Air(mask.view(np.uint8), bright, core, tissue_level)
