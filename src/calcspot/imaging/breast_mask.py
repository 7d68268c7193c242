"""Where the breast is, found on a thumbnail. Labels, markers and film edges beside it are left out."""

import cv2
import numpy as np

from calcspot.imaging.filters import disk

THUMBNAIL_MM = 0.8


def breast_region(thumbnail: np.ndarray) -> tuple[np.ndarray, float]:
    """The breast's mask, out to the skin, and the grey level that parts skin from air.

    `thumbnail` runs from 0 to 1, with pixels of about `THUMBNAIL_MM`. An image without air is all breast.
    """
    bright = cv2.threshold((thumbnail * 255).astype(np.uint8), 0, 1, cv2.THRESH_OTSU)[1]
    core = _largest(_opened(bright, 3))
    if not core.any():
        core = bright
    tissue_level = float(np.median(thumbnail[core > 0]))
    air = _air(thumbnail, bright, core, tissue_level)
    if not len(air):
        return np.ones(thumbnail.shape, bool), -np.inf

    # Otsu's threshold cuts off the fatty rim, so the skin is sought just above the level of the air.
    darker, air_level = np.percentile(air, (25, 75)).tolist()
    skin_level = air_level + 0.04 * (tissue_level - air_level)
    without_lettering = cv2.morphologyEx(thumbnail, cv2.MORPH_OPEN, disk(3))
    solid = (without_lettering > skin_level).astype(np.uint8)
    # With blanked air, a steep grey curve can leave fat nearly as black. Its ligaments still show where it is.
    if np.mean(air == darker) > 0.8:
        webbed = _closed((thumbnail > skin_level).astype(np.uint8), 5)
        solid |= _closed(webbed & (thumbnail > air_level + 0.1 * (skin_level - air_level)), 2)
    solid[_labels(thumbnail, bright, core, solid, tissue_level)] = 0
    body = _largest(_opened(solid, 6))
    if not body.any():
        body = _largest(solid)
    # This gives back the nipple, which the opening took.
    mask = _largest(cv2.dilate(body, disk(4)) & (solid | (thumbnail > skin_level)))
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(mask, contours, -1, (1,), cv2.FILLED) > 0, skin_level


def _air(thumbnail: np.ndarray, bright: np.ndarray, core: np.ndarray, tissue_level: float) -> np.ndarray:
    """The greys of the even, dark area beside the breast, if any. A film's own air is brighter than its padding."""
    relief = cv2.morphologyEx(cv2.blur(thumbnail, (3, 3)), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    air = (bright == 0) & (relief < 0.03 * (tissue_level - thumbnail)) & (thumbnail < 0.7 * tissue_level)
    if air.mean() < 0.01:
        return np.empty(0)
    distance_mm = cv2.distanceTransform(1 - core, cv2.DIST_L2, 3) * THUMBNAIL_MM
    beside = air & (distance_mm < 45) & thumbnail.any(axis=0) & thumbnail.any(axis=1, keepdims=True)
    return thumbnail[beside if beside.sum() > 50 else air]


def _labels(
    thumbnail: np.ndarray, bright: np.ndarray, core: np.ndarray, solid: np.ndarray, tissue_level: float
) -> np.ndarray:
    """Bright islands that stand largely in air, with their halos."""
    count, islands, stats, _ = cv2.connectedComponentsWithStats(bright)
    halos = cv2.dilate(islands.astype(np.float32), disk(5)).astype(np.int32)
    in_air = np.bincount(halos[solid == 0], minlength=count) / np.bincount(halos[bright == 0], minlength=count).clip(1)
    glaring = np.bincount(islands[thumbnail > tissue_level], minlength=count) / stats[:, cv2.CC_STAT_AREA].clip(1)
    is_label = (in_air > 0.2) & (glaring > 0.3) & (stats[:, cv2.CC_STAT_AREA] > 60)
    is_label[0] = False
    is_label[islands[core > 0]] = False
    return is_label[halos] & (core == 0)


def _opened(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, disk(radius), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))


def _closed(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, disk(radius))


def _largest(mask: np.ndarray) -> np.ndarray:
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    if count < 2:
        return mask
    return (labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()).astype(np.uint8)
