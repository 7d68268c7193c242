"""Grey images that were saved with colour channels."""

import numpy as np

from calcspot.errors import InputError, RefusalCode

MAX_COLOURED_SHARE = 0.01
_TINT = 0.04  # of the brightest value: more than lossy compression adds to grey


def to_grey(pixels: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """One channel from grey, grey and alpha, RGB or RGBA, with any warning. A colour picture is refused."""
    if pixels.ndim == 2:
        return pixels, ()
    if pixels.shape[2] < 3:
        return np.ascontiguousarray(pixels[..., 0]), ()
    red, green, blue = (np.ascontiguousarray(pixels[..., channel]) for channel in range(3))
    darkest, brightest = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
    coloured_share = np.count_nonzero(brightest - darkest > _TINT * brightest.max()) / darkest.size
    if coloured_share > MAX_COLOURED_SHARE:
        raise InputError(
            f"this is a colour picture ({coloured_share:.0%} of its pixels); give the grey mammogram",
            RefusalCode.COLOUR,
        )
    # The darkest channel, so that a coloured line does not pass for something dense.
    return darkest, ("coloured marks are drawn on the image, and hide what lies under them",) if coloured_share else ()
