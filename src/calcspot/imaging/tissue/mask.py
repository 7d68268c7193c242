"""Where the tissue is, found on a thumbnail. Labels, markers, banners and film edges beside it are left out.

Greys run from 0 at the thumbnail's darkest to 1 at its 99th percentile, and radii are in its pixels of 0.8 mm.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from calcspot.imaging.tissue import PIXELS_PER_CM2, THUMBNAIL_MM
from calcspot.imaging.tissue.graphics import blank_bands, edge_strips, flat_objects
from calcspot.pixels.air import LETTER_RADIUS, Air, find_air
from calcspot.pixels.morphology import closed, components, dilated, eroded, filled, largest, opened
from calcspot.pixels.percentiles import median, percentiles

# The grey of the air is measured beside the breast: a film's own air is brighter than its padding.
_MIN_AIR_SHARE = 0.01  # of the image; with less it is all tissue
_BESIDE_MM, _MIN_BESIDE_PIXELS = 45, 50
# Next to something far brighter, such as an implant, fat is dark and even too. True air is darker by this step.
_FAT_OVER_AIR, _MIN_DARKER_SHARE, _PADDING_SHARE = 0.05, 0.025, 0.8

_SKIN_SHARE = 0.04  # of the way from the air's grey to the tissue's
_BLANKED_SHARE = 0.8  # of the air has one value, if the vendor has blanked it
_LIGAMENT_GAP_RADIUS, _FAT_GAP_RADIUS, _BLACK_FAT_SHARE = 5, 2, 0.1
_NECK_RADIUS = 6  # a disk that does not pass where a label or a film's edge touches the skin
_NIPPLE_RADIUS = 4  # how far a nipple stands out from what that disk covers

# A label is a bright island with a halo that lies partly in air.
_MIN_LABEL_PIXELS, _HALO_RADIUS = 60, 5
_MIN_HALO_IN_AIR, _MIN_GLARING_SHARE = 0.2, 0.3

# A further body is tissue if it has the breast's texture, and is large or goes on from the breast across a gap.
_MIN_PART_PIXELS, _LARGE_PART_PIXELS = PIXELS_PER_CM2, 20 * PIXELS_PER_CM2
_MIN_TEXTURE_RATIO, _OWN_TEXTURE_RATIO = 0.1, 0.25  # a body that stands on its own needs more: film fog has some
_STROKE_CONTRAST, _MAX_STROKE_SHARE = 0.12, 0.04
_MAX_GAP_MM, _FACING_MM, _MIN_FACING_SHARE, _MAX_GREY_RATIO = 30, 3, 0.7, 1.5

_TISSUE_GREY = 0.25  # the air of a film is seldom brighter
_FILM_EDGE_RADIUS = 4  # a strip that is too thin for this disk hides nothing
_MIN_CONTACT_PIXELS = 20  # of an object's edge on the breast, for it to hide tissue
_MAX_HIDDEN_SHARE = 0.1  # of the tissue may be left out of a picture for being as dark as air


@dataclass(frozen=True)
class Region:
    """The tissue in a thumbnail.

    Attributes:
        tissue: 1 on what is to be searched, out to the skin. uint8, in the thumbnail's shape.
        shown: 1 on the part of it that a picture may show.
        skin_level: The grey that parts skin from air; minus infinity in an image without air.
        parts: How many separate bodies of tissue there are.
        covered: Whether a band, a banner or an opaque object lies on the breast.
        unexplained_cm2: The area that is as bright as tissue, and is neither searched nor known to be something else.
    """

    tissue: np.ndarray
    shown: np.ndarray
    skin_level: float = -np.inf
    parts: int = 1
    covered: bool = False
    unexplained_cm2: float = 0


def breast_region(greys: np.ndarray) -> Region:
    """Every body of tissue in a thumbnail, whose `greys` may go past 1."""
    thumbnail = np.minimum(greys, 1)
    air = find_air(thumbnail)
    if air.mask.mean() < _MIN_AIR_SHARE:
        objects = flat_objects(greys, 0)
        tissue = 1 - dilated(objects, 2)
        return Region(tissue, tissue, covered=bool(objects.any()))

    # Otsu's threshold cuts off the fatty rim, so the skin is sought just above the level of the air.
    air_greys, tissue_level = _air_and_tissue_greys(thumbnail, air)
    darker, air_level = percentiles(air_greys, 25, 75)
    skin_level = air_level + _SKIN_SHARE * (tissue_level - air_level)
    visible = (thumbnail > skin_level).view(np.uint8)
    without_lettering = dilated(eroded(visible, LETTER_RADIUS), LETTER_RADIUS)
    solid = without_lettering.copy()
    # With blanked air, a steep grey curve can leave fat nearly as black. Its ligaments still show where it is.
    if np.mean(air_greys == darker) > _BLANKED_SHARE:
        over_air = thumbnail > air_level + _BLACK_FAT_SHARE * (skin_level - air_level)
        solid |= closed(closed(visible, _LIGAMENT_GAP_RADIUS) & over_air, _FAT_GAP_RADIUS)

    objects = flat_objects(greys, skin_level)
    strips, strips_over_air = edge_strips(closed(visible, _FAT_GAP_RADIUS))
    graphics = objects | strips
    # One pixel astride the edge, and one by which the outline is widened later.
    allowed = 1 - dilated(objects | strips_over_air, 2)
    bands = blank_bands(visible)
    allowed &= 1 - bands
    solid &= allowed
    visible &= allowed

    unlabelled = solid > _labels(thumbnail, air, solid, tissue_level)
    body = largest(opened(unlabelled.view(np.uint8), _NECK_RADIUS))
    if not body.any():
        body = largest(unlabelled.view(np.uint8))
    tissue = filled(largest(dilated(body, _NIPPLE_RADIUS) & (unlabelled | visible)))
    for part in _further_tissue(thumbnail, tissue, solid):
        tissue = filled(tissue | dilated(part, _NIPPLE_RADIUS) & (solid | visible))
    tissue &= allowed
    parts = sum(1 for _ in components(tissue, _MIN_PART_PIXELS))
    covered = _lies_on(tissue, graphics) or (parts == 1 and bool((dilated(bands, 1) & tissue).any()))
    unexplained = eroded((thumbnail > _TISSUE_GREY).view(np.uint8) & 1 - (tissue | graphics), LETTER_RADIUS)
    shown = _shown(tissue, without_lettering, graphics)
    return Region(tissue, shown, skin_level, parts, covered, cv2.countNonZero(unexplained) / PIXELS_PER_CM2)


def _air_and_tissue_greys(thumbnail: np.ndarray, air: Air) -> tuple[np.ndarray, float]:
    """The greys of the air beside the breast, and the tissue's typical grey."""
    is_air = air.mask.view(bool)
    unpadded = (thumbnail.max(axis=0) > 0) & (thumbnail.max(axis=1, keepdims=True) > 0)
    beside = is_air & unpadded & (_distance_mm(air.core) < _BESIDE_MM)
    air_greys = thumbnail[beside if np.count_nonzero(beside) > _MIN_BESIDE_PIXELS else is_air]

    (level,) = percentiles(air_greys, 75)
    darker = thumbnail < min(level / 2, level - _FAT_OVER_AIR * air.tissue_level)
    # Padding fills whole rows or columns, and true air goes round the breast.
    columns = darker.mean(axis=0) < _PADDING_SHARE
    if darker.any() and columns.any():
        mixed = columns & (darker[:, columns].mean(axis=1, keepdims=True) < _PADDING_SHARE)
        darker &= is_air & mixed
        if np.count_nonzero(darker) > _MIN_DARKER_SHARE * np.count_nonzero(mixed):
            return thumbnail[darker & (thumbnail <= median(thumbnail[darker]))], level
    return air_greys, air.tissue_level


def _labels(thumbnail: np.ndarray, air: Air, solid: np.ndarray, tissue_level: float) -> np.ndarray:
    """1 on bright islands that stand largely in air, and on their halos."""
    bright, core, labels = air.bright, air.core, np.zeros_like(solid)
    for island in components(bright, _MIN_LABEL_PIXELS + 1, connectivity=8):
        if (island & core).any():
            continue
        halo = dilated(island, _HALO_RADIUS)
        in_air = np.count_nonzero(halo > solid) / (np.count_nonzero(halo > bright) or 1)
        if in_air > _MIN_HALO_IN_AIR and np.mean(thumbnail[island.view(bool)] > tissue_level) > _MIN_GLARING_SHARE:
            labels |= halo > core
    return labels


def _further_tissue(thumbnail: np.ndarray, breast: np.ndarray, solid: np.ndarray) -> list[np.ndarray]:
    """The bodies outside `breast` that are tissue too: what a band cuts off, or a second breast."""
    rest = (solid > breast).view(np.uint8)
    if cv2.countNonZero(rest) < _MIN_PART_PIXELS or not breast.any():
        return []
    parts = []
    for body in components(opened(rest, LETTER_RADIUS), _MIN_PART_PIXELS):
        goes_on = _goes_on_from(thumbnail, body, breast)
        if not goes_on and cv2.countNonZero(body) < _LARGE_PART_PIXELS:
            continue
        detail = np.abs(thumbnail - cv2.medianBlur(thumbnail, 5))
        (texture, strokes), (breast_texture, breast_strokes) = (_texture_and_strokes(detail, b) for b in (body, breast))
        least_texture = breast_texture * (_MIN_TEXTURE_RATIO if goes_on else _OWN_TEXTURE_RATIO)
        if texture >= least_texture and strokes <= _MAX_STROKE_SHARE + 2 * breast_strokes:
            parts.append(body)
            breast = breast | body
    return parts


def _texture_and_strokes(detail: np.ndarray, body: np.ndarray) -> tuple[float, float]:
    """The usual size of the detail in a body, and the share of it that is as stark as writing."""
    inside = detail[eroded(body, 2).view(bool)]
    return (percentiles(inside, 75)[0], float(np.mean(inside > _STROKE_CONTRAST))) if len(inside) else (0, 0)


def _goes_on_from(thumbnail: np.ndarray, body: np.ndarray, breast: np.ndarray) -> bool:
    """Whether a body faces the breast along its whole width, as a fold of the belly does not, and is no brighter."""

    def facing(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        distance_mm = _distance_mm(other)
        gap_mm = min(distance_mm[one.view(bool)].min(), _MAX_GAP_MM)
        return one & (distance_mm < gap_mm + _FACING_MM)

    near_side = facing(body, breast)
    if max(cv2.boundingRect(near_side)[2:]) < _MIN_FACING_SHARE * max(cv2.boundingRect(body)[2:]):
        return False
    far_side = facing(breast, body)
    if not far_side.any():
        return False
    body_grey, breast_grey = (median(thumbnail[side.view(bool)]) for side in (near_side, far_side))
    return body_grey < _MAX_GREY_RATIO * breast_grey


def _distance_mm(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(1 - mask, cv2.DIST_L2, 3) * THUMBNAIL_MM


def _lies_on(tissue: np.ndarray, graphics: np.ndarray) -> bool:
    if not graphics.any():
        return False
    return cv2.countNonZero(dilated(opened(graphics, _FILM_EDGE_RADIUS), 3) & tissue) > _MIN_CONTACT_PIXELS


def _shown(tissue: np.ndarray, without_lettering: np.ndarray, graphics: np.ndarray) -> np.ndarray:
    """The tissue, less wherever a name could be: on a banner, or beside the skin."""
    shown = tissue & filled(dilated(without_lettering & tissue, 1))
    if cv2.countNonZero(shown) < (1 - _MAX_HIDDEN_SHARE) * cv2.countNonZero(tissue):
        shown = tissue.copy()
    if graphics.any():
        shown &= 1 - dilated(graphics, 3)
    return shown
