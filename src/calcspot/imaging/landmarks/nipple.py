"""The nipple: the point of the skin line with the best score for its shape, its brightness and its place."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calcspot.findings import Point
from calcspot.imaging.breast import Breast

STEP_MM = 0.8  # between the points of a skin line

# What tells a whole breast from a crop, from two breasts, and from a breast that lies on its side.
_MIN_HEIGHT_MM = 55
_MIN_RECESS_MM = 15  # from the front of the breast back to an end of its skin line
_TIP_MM, _MIN_CURVE_BACK_MM = 5, 4  # the last stretch of the skin line lies so far behind the front
_MIN_SOLID_SHARE = 0.8  # of what lies between the chest wall and the front
_MAX_FLAT_FRONT_MM = 40  # more than this at one depth is the image's edge
_WALL_SLACK_MM, _MIN_WALL_SHARE = 6, 0.6  # so many rows start this near to the chest wall

_MIN_SKIN_RADIUS_MM = 20  # what curves more tightly stands out from the skin line, as a nipple in profile does
_END_MM = 20  # of each end of the skin line, where film edges and folds are and the nipple is not

# Gaussian widths along the skin line.
_NIPPLE_MM, _AREOLA_MM, _OUTLINE_MM = 2.4, 6.0, 14.0
# Brightness is compared along the skin line in bands under it. The deeper ones hold the ducts.
_DEPTH_BANDS_MM = {"skin": (0, 2), "areola": (2, 5), "ducts": (5, 10), "gland": (10, 20)}
_FADING_RISE = 0.35  # from the skin to the gland, of the tissue's range

# Of a softmax over the skin line, as `benchmarks/landmarks.py fit` prints them.
WEIGHTS = {
    "protrusion": 0.46,
    "wide_bulge": 0.67,
    "roughness": 0.7,
    "setback": -1.93,
    "angle_squared": -0.65,
    "angle_if_oblique": -0.28,
    "skin_swell": -0.3,
    "skin_unevenness": -0.04,
    "skin_ratio": 0.38,
    "areola_swell": 0.16,
    "areola_unevenness": 0.18,
    "areola_ratio": 0.4,
    "ducts_swell": 0.25,
    "ducts_unevenness": 0.5,
    "ducts_ratio": 0.12,
    "gland_swell": 0.09,
    "gland_unevenness": 0.22,
    "gland_ratio": -0.12,
    "protrusion_if_fading": -0.18,
    "wide_bulge_if_fading": 0.07,
    "roughness_if_fading": -0.03,
    "setback_if_fading": -0.65,
    "angle_squared_if_fading": -0.32,
    "angle_if_oblique_if_fading": -0.14,
    "skin_swell_if_fading": 0.24,
    "skin_unevenness_if_fading": -0.11,
    "skin_ratio_if_fading": -0.08,
    "areola_swell_if_fading": 0.06,
    "areola_unevenness_if_fading": 0.28,
    "areola_ratio_if_fading": -0.27,
    "ducts_swell_if_fading": -0.25,
    "ducts_unevenness_if_fading": 0.21,
    "ducts_ratio_if_fading": -0.05,
    "gland_swell_if_fading": -0.09,
    "gland_unevenness_if_fading": 0.06,
    "gland_ratio_if_fading": 0.01,
}


@dataclass(frozen=True)
class SkinLine:
    """The front of a breast, from top to bottom.

    Attributes:
        points: (x, y) in working pixels, `STEP_MM` apart, shape (n, 2). They pass behind a nipple.
        protrusion_mm: How far the breast reaches beyond each point, shape (n,).
        chest_wall_x: The working column at which the breast starts.
        ends_cut: Whether its top, and its bottom, leave the image without having curved back from the front.
    """

    points: np.ndarray
    protrusion_mm: np.ndarray
    chest_wall_x: float
    ends_cut: tuple[bool, bool]


def trace_skin_line(breast: Breast) -> SkinLine | None:
    """The skin line, or None unless the image shows one whole breast with its chest wall at the left."""
    mm = breast.spacing_mm
    if len(breast.mask) * mm < _MIN_HEIGHT_MM:
        return None
    stride = max(1, round(STEP_MM / mm))
    rows = np.ascontiguousarray(breast.mask[::stride])
    filled = np.flatnonzero(rows.any(axis=1))
    if len(filled) * stride * mm < _MIN_HEIGHT_MM:
        return None
    back = rows.argmax(axis=1)[filled]
    front = rows.shape[1] - 1 - cv2.flip(rows.view(np.uint8), 1).view(bool).argmax(axis=1)[filled]
    wall_x = float(np.sort(back)[len(back) // 4])
    if (
        np.mean(np.abs(back - wall_x) * mm < _WALL_SLACK_MM) < _MIN_WALL_SHARE
        or np.count_nonzero(rows) < _MIN_SOLID_SHARE * np.sum(front - back)
        or (front.max() - min(front[0], front[-1])) * mm < _MIN_RECESS_MM
        or np.count_nonzero(front == front.max()) * stride * mm > _MAX_FLAT_FRONT_MM
    ):
        return None
    y = filled * stride
    base = _without_protrusions(front * mm, stride * mm) / mm
    along_mm = np.r_[0, np.hypot(np.diff(base), np.diff(y)).cumsum()] * mm
    even_mm = np.arange(0, along_mm[-1], STEP_MM)
    even_x, even_y, protrusion = (np.interp(even_mm, along_mm, values) for values in (base, y, front - base))
    ends = even_y < even_y[0] + _TIP_MM / mm, even_y > even_y[-1] - _TIP_MM / mm
    top_cut, bottom_cut = (bool((even_x.max() - even_x[end].mean()) * mm < _MIN_CURVE_BACK_MM) for end in ends)
    return SkinLine(np.c_[even_x, even_y], protrusion * mm, wall_x, (top_cut, bottom_cut))


def _without_protrusions(front_mm: np.ndarray, step_mm: float) -> np.ndarray:
    """The grey opening of a breast's profile by a circle: what a wheel that rolls inside it can touch."""
    reach = int(_MIN_SKIN_RADIUS_MM / step_mm - 0.5)
    wheel_mm = -np.sqrt(_MIN_SKIN_RADIUS_MM**2 - (np.arange(-reach, reach + 1) * step_mm) ** 2)
    padded = np.pad(front_mm, 2 * reach, mode="edge")
    eroded = (sliding_window_view(padded, len(wheel_mm)) + wheel_mm).min(axis=1)
    return (sliding_window_view(eroded, len(wheel_mm)) - wheel_mm).max(axis=1)


def nipple_features(breast: Breast, skin_line: SkinLine, *, oblique: bool) -> dict[str, np.ndarray]:
    """What each point of the skin line says for being the nipple: arrays of shape (n,), named as in `WEIGHTS`.

    Each is divided by about its size away from the nipple, and a logarithm or arcsinh keeps an artefact from winning.
    """
    points_mm = (skin_line.points - (skin_line.chest_wall_x, 0)) * breast.spacing_mm
    dx, dy = np.gradient(_smoothed(points_mm, _AREOLA_MM), axis=0).T
    angle = np.arctan2(-dx, dy)  # of the outward normal: 0 is straight ahead, and positive is downwards
    outward = np.c_[np.cos(angle), np.sin(angle)]
    outline_mm = points_mm + skin_line.protrusion_mm[:, None] * (1, 0)

    def bulge_mm(narrow_mm: float, wide_mm: float) -> np.ndarray:
        """How far the line stands out from its smoother self, beyond what the curve of the whole breast explains."""
        standing = ((_smoothed(outline_mm, narrow_mm) - _smoothed(outline_mm, wide_mm)) * outward).sum(axis=1)
        return standing - _smoothed(standing, 2 * wide_mm)

    # In an oblique view the breast points away from the muscle, and so downwards.
    axis_angle = 0.35 if oblique else 0.0
    reach_mm = points_mm @ (np.cos(axis_angle), np.sin(axis_angle))
    small_bulge = bulge_mm(_NIPPLE_MM / 2, _NIPPLE_MM * 1.5)
    features = {
        "protrusion": np.log1p(_smoothed(skin_line.protrusion_mm, _NIPPLE_MM) / 0.3),
        "wide_bulge": np.arcsinh(bulge_mm(_NIPPLE_MM, _AREOLA_MM) / 0.1),
        "roughness": np.log(_smoothed(np.abs(small_bulge), _NIPPLE_MM * 1.5).clip(0.02, 0.2)),
        "setback": np.log1p((reach_mm.max() - reach_mm) / 10),
        "angle_squared": (angle - axis_angle) ** 2,
        "angle_if_oblique": (angle - axis_angle) * oblique,
    }
    depths_mm = np.arange(0.5, 20)
    inside = skin_line.points[:, None] - outward[:, None] * depths_mm[:, None] / breast.spacing_mm
    greys = cv2.remap(breast.pixels, inside.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    for name, (nearest_mm, deepest_mm) in _DEPTH_BANDS_MM.items():
        grey = greys[:, nearest_mm:deepest_mm].mean(axis=1)
        narrow, middle, wide = (_smoothed(grey, width_mm) for width_mm in (_NIPPLE_MM, _AREOLA_MM, _OUTLINE_MM))
        features[f"{name}_swell"] = np.arcsinh((middle - wide) / 0.01)
        features[f"{name}_unevenness"] = np.log(_smoothed(np.abs(grey - narrow), 1.5 * _NIPPLE_MM) + 0.002)
        log_grey = np.log(grey - min(grey.min(), 0) + 0.03)
        ratio = _smoothed(log_grey, _NIPPLE_MM) - _smoothed(log_grey, _OUTLINE_MM)
        features[f"{name}_ratio"] = np.arcsinh(ratio / 0.05)
    # Where the breast fades towards its skin, as on film, the outline says less and the greys more.
    fades = np.median(greys[:, 10:]) - np.median(greys[:, :2]) > _FADING_RISE
    return features | {f"{name}_if_fading": values * fades for name, values in features.items()}


def find_nipple(
    skin_line: SkinLine, features: Mapping[str, np.ndarray], weights: Mapping[str, float] = WEIGHTS
) -> Point:
    """The centre of the nipple's base, in working pixels."""
    logits = np.sum([weight * features[name] for name, weight in weights.items()], axis=0)
    end = round(_END_MM / STEP_MM)
    logits = logits[end:-end]
    best = end + _smoothed(np.exp(logits - logits.max()), 1.5 * _NIPPLE_MM).argmax()
    x, y = skin_line.points[best].tolist()
    return x, y


def _smoothed(values: np.ndarray, sigma_mm: float) -> np.ndarray:
    """A Gaussian mean along the skin line, which is the first axis."""
    rows = np.ascontiguousarray(values.reshape(len(values), -1).T)  # OpenCV is far quicker along a row
    blurred = cv2.GaussianBlur(rows, (0, 1), sigma_mm / STEP_MM, borderType=cv2.BORDER_REPLICATE)
    return blurred.T.reshape(values.shape)
