"""Whether an image, and the tissue found in it, can be a mammogram at its spacing: refusals and warnings."""

import cv2
import numpy as np

from calcspot.errors import InputError, RefusalCode
from calcspot.imaging.tissue import PIXELS_PER_CM2, THUMBNAIL_MM
from calcspot.imaging.tissue.mask import Region
from calcspot.pixels.morphology import disk, largest, local_range
from calcspot.pixels.percentiles import percentiles

MAX_CROP_MM = 130  # the long side of the smallest detector is nearly twice this

_MIN_JUDGED_MM = 24  # a smaller crop of fat can be as featureless as noise
_MAX_NOISE_CORRELATION = 0.15  # of places 1.6 mm apart in the thumbnail.
_MAX_NOISE_PEAK = 6  # in deviations of the thumbnail; a higher one is a speck on an even ground

# The smallest of 299 real breasts covers 40 cm2 and the largest 331. The largest detector is 24 x 30 cm.
_IMPOSSIBLY_SMALL_CM2, _DOUBTFULLY_SMALL_CM2, _DOUBTFULLY_LARGE_CM2 = 8, 32, 720
_DOUBTFULLY_LONG_MM, _IMPOSSIBLY_LONG_MM = 330, 420
_MAX_AIRLESS_CM2 = 120  # the largest of 2,744 lesion crops without air has 105
# A breast has a straight chest wall, and its front bulges from the line between its ends by a share of their distance.
_MIN_WALL_SHARE, _WALL_SLACK, _SLIM_RATIO = 0.6, 0.06, 2
_MIN_WALL_LEAD = 0.15  # over the share of the front that is as straight; a round mass has none
_LEAST_BULGE, _LIKELY_BULGE, _CERTAIN_BULGE = 0.02, 0.08, 0.14
_OVER_FILM_AIR = (0, 0.15, 0.3)  # shares of the thumbnail's range, at which the shape is judged
_MIN_WHOLE_MM = 12  # 256 pixels of 0.05 mm; the thumbnail of less shows no shape
_LIKELY_AIR_SHARE, _CERTAIN_AIR_SHARE = 0.25, 0.5  # of an image that holds a whole breast

# Steps between neighbours in the thumbnail, as shares of its range. In 858 real images and crops, the 97th percentile
# is at most 9 times the median, and a tenth of the steps is hardly ever half of the range.
_EDGE_PERCENTILES, _FULL_EDGE, _MAX_EDGE_RATIO, _MIN_EDGE_AREA_CM2 = (50, 89, 97), 0.5, 10, 5

_MAX_UNEXPLAINED_SHARE = 0.25  # of the searched area; labels and folds of the belly stay under it

_SKIN_RADIUS = 4  # in thumbnail pixels
_CLIP_SLACK = 0.01  # of the range of greys, for the ringing of lossy compression
# Shares of the tissue, each with its area in cm2. Crops are often stretched until one coarse calcification is white.
_WHITE_LIMITS = ((0.008, 0.6), (0.04, 0.15))
_BLACK_LIMITS = ((0.05, 1),)  # many exports clip a little fat, in which a calcification still stands out

_CHECK_SPACING = "check the spacing, and that the image has not been resized"


def check_not_noise(thumbnail: np.ndarray) -> None:
    """Refuse an image that has no structure at the scale of millimetres."""
    if min(thumbnail.shape) * THUMBNAIL_MM < _MIN_JUDGED_MM:
        return
    centred = thumbnail - thumbnail.mean()
    variance = np.mean(centred * centred)
    covariance = max(np.mean(centred[2:] * centred[:-2]), np.mean(centred[:, 2:] * centred[:, :-2]))
    if covariance < _MAX_NOISE_CORRELATION * variance and centred.max() < _MAX_NOISE_PEAK * np.sqrt(variance):
        raise InputError("the image is noise, with none of a breast's structure; export it again", RefusalCode.NOISE)


def bulge(tissue: np.ndarray) -> float:
    """How much the largest body is shaped like a whole breast: about 0.3 in a CC view, and 0 without a chest wall."""
    body = largest(tissue)
    x, y, width, height = cv2.boundingRect(body)
    bulges = [0.0]
    for turns in range(4 if min(width, height) > 4 else 0):
        rows = np.rot90(body[y : y + height, x : x + width].view(bool), turns)
        wall, front = (np.mean(side.argmax(axis=1) <= 1 + _WALL_SLACK * len(rows)) for side in (rows, rows[:, ::-1]))
        if wall < _MIN_WALL_SHARE or wall < front + _MIN_WALL_LEAD:
            continue
        depths = np.count_nonzero(rows, axis=1)
        # The corner that a crop cuts from a breast is deepest at one end. So is many an MLO view, which is longer.
        margin = len(rows) // 8 + 1
        is_long = len(rows) > min(_SLIM_RATIO * depths.max(), MAX_CROP_MM / THUMBNAIL_MM)
        if is_long or depths[margin:-margin].max() > max(*depths[:margin], *depths[-margin:]):
            bulges.append(float(np.median(depths - np.linspace(depths[0], depths[-1], len(rows)))) / len(rows))
    return max(bulges)


def is_whole_breast(thumbnail: np.ndarray, tissue: np.ndarray) -> bool:
    """Whether the tissue has air round it and a breast's shape, or its brighter part has.

    In a much reduced film the air is too narrow to be measured, and is taken for tissue.
    """
    if max(tissue.shape) * THUMBNAIL_MM < _MIN_WHOLE_MM or 1 - tissue.mean() <= _LIKELY_AIR_SHARE:
        return False
    levels = thumbnail.min() + np.multiply(_OVER_FILM_AIR, np.ptp(thumbnail))
    return any(bulge(tissue & (thumbnail >= level)) >= _LIKELY_BULGE for level in levels)


def size_warnings(thumbnail: np.ndarray, region: Region, *, is_crop: bool) -> list[str]:
    """Refuse a breast of impossible size, and warn of a doubtful size or shape. A crop may be small, and any shape."""
    area_cm2 = cv2.countNonZero(region.tissue) / PIXELS_PER_CM2
    sides_mm = np.multiply(cv2.boundingRect(region.tissue)[2:], THUMBNAIL_MM)
    size = f"at this spacing the breast is {sides_mm[0]:.0f} x {sides_mm[1]:.0f} mm"
    if area_cm2 < _DOUBTFULLY_SMALL_CM2:
        if is_crop or not is_whole_breast(thumbnail, region.tissue):
            return []
        certain = bulge(region.tissue) >= _CERTAIN_BULGE and 1 - region.tissue.mean() > _CERTAIN_AIR_SHARE
        is_reduced = max(region.tissue.shape) * THUMBNAIL_MM < MAX_CROP_MM
        if certain and is_reduced and area_cm2 < _IMPOSSIBLY_SMALL_CM2:
            raise InputError(f"{size}, which is impossibly small; {_CHECK_SPACING}", RefusalCode.IMPOSSIBLE_SIZE)
        return [f"{size}, which is very small for a whole one; {_CHECK_SPACING}"]
    if sides_mm[1] > _IMPOSSIBLY_LONG_MM and region.parts == 1:
        raise InputError(f"{size}, which is impossibly large; {_CHECK_SPACING}", RefusalCode.IMPOSSIBLE_SIZE)
    if area_cm2 > _DOUBTFULLY_LARGE_CM2 * region.parts or sides_mm[1] > _DOUBTFULLY_LONG_MM:
        return [f"{size}, which is larger than a detector; {_CHECK_SPACING}"]
    shows_outline = not is_crop and region.parts == 1 and not region.covered
    if shows_outline and area_cm2 > _MAX_AIRLESS_CM2 and bulge(region.tissue) < _LEAST_BULGE:
        return ["the image does not show the outline of one breast; check that it is a mammogram, with tissue bright"]
    return []


def edge_warnings(thumbnail: np.ndarray, tissue: np.ndarray) -> list[str]:
    """Warn of the sharp edges that a photograph or a document has, and soft tissue has not."""
    inside = _interior(tissue)
    if np.count_nonzero(inside) < _MIN_EDGE_AREA_CM2 * PIXELS_PER_CM2:
        return []
    steps = local_range(thumbnail, 3)[inside]
    steps /= percentiles(thumbnail[::2, ::2], 99)[0] - thumbnail.min() or np.ptp(thumbnail)
    usual, high, highest = percentiles(steps[::2], *_EDGE_PERCENTILES)
    if high > _FULL_EDGE or highest > max(_MAX_EDGE_RATIO * usual, _FULL_EDGE / 4):
        return ["the image has sharper edges than breast tissue does; check that it is a mammogram"]
    return []


def _interior(tissue: np.ndarray) -> np.ndarray:
    """True on the tissue without its skin, or a film's white edge."""
    return cv2.erode(tissue, disk(_SKIN_RADIUS), borderValue=(0,)).view(bool)


def coverage_warnings(region: Region) -> list[str]:
    """Warn of tissue that something hides."""
    warnings = []
    if region.parts > 1:
        warnings.append(
            f"the tissue is in {region.parts} separate parts, as when a band crosses a breast or a picture holds two; "
            "each was searched, but not what lies between them"
        )
    if region.unexplained_cm2 > _MAX_UNEXPLAINED_SHARE * cv2.countNonZero(region.tissue) / PIXELS_PER_CM2:
        warnings.append(
            f"{region.unexplained_cm2:.0f} cm2 of the image is as bright as tissue but was not taken for the breast, "
            "and was not searched"
        )
    if region.covered:
        warnings.append("an area of one even grey, such as a band, a banner or an implant, hides part of the breast")
    return warnings


def clipping_warnings(pixels: np.ndarray, region: Region) -> list[str]:
    """Warn if a window has made much of the tissue plain white or black, where no calcification can show."""
    inside = _interior(region.tissue)
    rows, columns = (
        ((np.arange(count) + 0.5) * stored / count).astype(int)
        for count, stored in zip(inside.shape, pixels.shape, strict=True)
    )
    sample = pixels[rows].take(columns, axis=1)
    greys = sample[inside].astype(np.float32)
    if not len(greys):
        return []
    slack = _CLIP_SLACK * np.ptp(greys)
    white = float(np.mean(greys > greys.max() - slack))
    black = float(np.mean(greys <= sample.min())) if np.isfinite(region.skin_level) else 0
    area_cm2 = len(greys) / PIXELS_PER_CM2
    if not any(
        share >= least_share and share * area_cm2 >= least_cm2
        for share, limits in ((white, _WHITE_LIMITS), (black, _BLACK_LIMITS))
        for least_share, least_cm2 in limits
    ):
        return []
    return [
        f"{max(white + black, 0.01):.0%} of the tissue is clipped to white or black, "
        "where calcifications cannot be seen; export the image without a window"
    ]
