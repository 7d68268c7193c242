"""A small diagram of a breast from the front, with its lesions."""

import math
from collections.abc import Sequence
from statistics import fmean

from calcspot.lesions.lesion import Lesion

_RADIUS = 44  # of the breast, in the drawing's units
_DOT_RADIUS = 7
_COLOUR = "#f0a828"
_USUAL_RADIUS_MM = 90  # half the width of a compressed breast


def diagram_svg(lesions: Sequence[Lesion], laterality: str, highlight: int | None = None) -> str:
    """One breast as seen when facing the woman, as an `<svg>` element of class `breast-diagram` to put in a page.

    A lesion that two views place is a numbered dot. One seen in a single view is a dashed line, as it may lie anywhere
    along that view's beam. The outline takes the page's text colour. It holds no text from an image's file.

    Args:
        lesions: A study's lesions. Those of the other breast, and those with no known place, are left out.
        laterality: L or R. For any other, the result is empty.
        highlight: The number of a lesion. The others are then drawn faint.
    """
    if laterality not in ("L", "R"):
        return ""
    outer = 1 if laterality == "L" else -1  # the direction of x that is the outer side
    own = [lesion for lesion in lesions if lesion.laterality == laterality]
    own.sort(key=lambda lesion: (lesion.number == highlight, -lesion.number))  # the most important on top
    marks = "".join(
        f'<g data-lesion="{lesion.number:d}" opacity="{1 if highlight in (None, lesion.number) else 0.35}">{mark}</g>'
        for lesion in own
        if (mark := _mark(lesion, outer))
    )
    name = "Left" if laterality == "L" else "Right"
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" class="breast-diagram" viewBox="-60 -60 120 120" width="120" '
        f'height="120" role="img" aria-label="{name} breast from the front" font-family="sans-serif" font-size="9" '
        'text-anchor="middle">'
        f'<g fill="none" stroke="currentColor"><circle r="{_RADIUS}"/><circle r="3"/>'
        f'<path d="M{-_RADIUS} 0H{_RADIUS}M0 {-_RADIUS}V{_RADIUS}" opacity="0.3"/></g>'
        '<g fill="currentColor"><text y="-48">12</text><text x="52" y="3">3</text><text y="55">6</text>'
        f'<text x="-52" y="3">9</text><text x="{46 * outer}" y="-42" font-size="14">{laterality}</text>'
        f'<text x="{45 * outer}" y="52">outer</text><text x="{-45 * outer}" y="52">inner</text></g>{marks}</svg>'
    )


def _mark(lesion: Lesion, outer: int) -> str:
    if lesion.offset_mm:
        outer_mm, upper_mm = lesion.offset_mm
        scale = _scale(lesion, math.hypot(outer_mm, upper_mm))
        return _dot(lesion.number, outer * outer_mm * scale, -upper_mm * scale)
    sighting = lesion.sightings[0]
    if sighting.angle_degrees is None or sighting.outwards_mm is None:
        return ""
    angle = math.radians(sighting.angle_degrees)
    across = complex(outer * math.cos(angle), -math.sin(angle))
    middle = across * sighting.outwards_mm * _scale(lesion, abs(sighting.outwards_mm))
    half = 1j * across * math.sqrt(_RADIUS**2 - abs(middle) ** 2)
    start, end = sorted((middle - half, middle + half), key=lambda point: point.imag)
    line = (
        f'<path d="M{start.real:.1f} {start.imag:.1f}L{end.real:.1f} {end.imag:.1f}" stroke="{_COLOUR}" '
        'stroke-width="2" stroke-dasharray="4 3"/>'
    )
    # The number is at the line's end, where it is not taken for the lesion's place.
    return line + _dot(lesion.number, start.real, start.imag, fill="#fff")


def _scale(lesion: Lesion, offset_mm: float) -> float:
    """Drawing units for each mm. A breast is about as deep as its radius, and every mark stays inside the outline."""
    depths_mm = [sighting.breast_depth_mm for sighting in lesion.sightings if sighting.breast_depth_mm]
    radius_mm = (fmean(depths_mm or [_USUAL_RADIUS_MM]) + _USUAL_RADIUS_MM) / 2
    return _RADIUS / max(radius_mm, offset_mm * _RADIUS / (_RADIUS - _DOT_RADIUS))


def _dot(number: int, x: float, y: float, fill: str = _COLOUR) -> str:
    return (
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{_DOT_RADIUS}" fill="{fill}" stroke="{_COLOUR}"/>'
        f'<text x="{x:.1f}" y="{y + 3.2:.1f}" fill="#000" font-weight="bold">{number:d}</text>'
    )
