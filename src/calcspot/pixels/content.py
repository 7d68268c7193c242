"""Pixels that decode without a fault, and yet are no mammogram."""

import numpy as np

from calcspot.errors import InputError, RefusalCode

TEST_PATTERN = "the image holds only lettering and lines, like a test pattern"

_SAMPLE_SIDE = 64
_JPEG_RINGING = 12  # grey levels, beside the edge of a mask
_MIN_MASK_SHARE = 0.95
_MIN_LETTERING_SHARE, _MAX_SOLID_LETTERING = 0.01, 0.05
# Tissue is as smooth down its columns as along its rows. A film scanner's streaks bring the ratio to 7.3;
# a wrong width brings it to 20 or more.
_MAX_ROUGHNESS_RATIO = 10
_MIN_SCRAMBLED_ROUGHNESS = 0.03  # as a share of the range of greys


def check_content(pixels: np.ndarray) -> tuple[str, ...]:
    """Refuse a mask, and an image that was decoded with another width than it was saved with. Gives any warning."""
    stride = max(1, min(pixels.shape) // _SAMPLE_SIDE, max(pixels.shape) // (16 * _SAMPLE_SIDE))

    def sample(down: int, right: int) -> np.ndarray:
        rows, columns = pixels.shape
        return pixels[1 + down : rows - 1 + down : stride, 1 + right : columns - 1 + right : stride].astype(np.float32)

    centre = sample(0, 0)
    if _is_two_valued(centre):
        white = centre == centre.max()
        solid = white & (sample(-1, 0) == centre) & (sample(1, 0) == centre) & (sample(0, 1) == centre)
        if white.mean() > _MIN_LETTERING_SHARE and solid.sum() < _MAX_SOLID_LETTERING * white.sum():
            return (TEST_PATTERN,)  # sites send one to check spacing and display
        raise InputError("the image is only black and white, like a mask; give the grey mammogram", RefusalCode.MASK)
    # Second differences, which a slope does not raise
    between_rows = np.abs(sample(-1, 0) + sample(1, 0) - 2 * centre).mean()
    along_rows = np.abs(sample(0, -1) + sample(0, 1) - 2 * centre).mean()
    smoother, rougher = sorted((between_rows, along_rows))
    if rougher > max(_MAX_ROUGHNESS_RATIO * smoother, _MIN_SCRAMBLED_ROUGHNESS * np.ptp(centre)):
        raise InputError(
            "the rows of the image do not line up, as when a header swaps width and height; "
            "correct the header, or export it again",
            RefusalCode.DAMAGED,
        )
    return ()


def _is_two_valued(sample: np.ndarray) -> bool:
    above_black, span = sample - sample.min(), np.ptp(sample)
    tolerance = min(_JPEG_RINGING, 0.05 * span)
    black, white = np.count_nonzero(above_black <= tolerance), np.count_nonzero(above_black >= span - tolerance)
    grey = np.count_nonzero(np.abs(above_black - span / 2) < span / 4)
    return bool(span > 0 and black + white >= _MIN_MASK_SHARE * sample.size and grey <= 0.2 * min(black, white))
