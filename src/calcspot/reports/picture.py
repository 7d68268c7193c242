"""A mammogram and its marks as pictures: RGB arrays with square pixels, in the stored orientation."""

import math
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from calcspot.findings import Box, Calcification, Cluster, Findings
from calcspot.imaging.breast import stored_breast_mask
from calcspot.imaging.filters import resize
from calcspot.mammogram import Mammogram
from calcspot.reading.display import Voi, Window, default_window

Colour = tuple[int, int, int]

CLUSTER_COLOUR = (255, 190, 60)
SPECK_COLOUR = (90, 205, 235)
TEXT_COLOUR = (232, 234, 238)

_MIN_INSET_MM = 14
_SPECK_MM = 0.3
_SUBPIXEL_BITS = 4


class Painter:
    """Draws one image. No mark is drawn over a calcification.

    Args:
        image: The mammogram.
        findings: Its findings. The marked ones are drawn, and clusters are numbered from 1.
        blank: Show nothing outside the breast, where names are burned in. Padding is black either way.
        voi: How the overview shows grey values; by default, as for a file that brings no window.
    """

    def __init__(self, image: Mammogram, findings: Findings, *, blank: bool = True, voi: Voi | None = None) -> None:
        self.image, self.findings = image, findings
        self._mask = stored_breast_mask(image)
        if image.padding is not None:
            self._mask &= ~image.padding
        self._hidden = ~self._mask if blank else image.padding
        self._voi = voi or default_window(image)
        self._members = {speck for cluster in findings.clusters for speck in cluster.calcifications}
        self._specks = [*findings.calcifications, *(speck for speck in self._members if not speck.marked)]

    def overview(
        self, long_side_px: int, *, marks: bool = True, frames: bool = True, box: Box | None = None
    ) -> np.ndarray:
        """The whole image, or a box of it, with a frame round each cluster and a ring round each other speck."""
        view = _View(self.image, box or (0, 0, self.image.width - 1, self.image.height - 1), long_side_px)
        plain = self._render(view, self._voi)
        if not marks:
            return plain
        drawn = plain.copy()
        view.ring(drawn, [speck for speck in self._specks if speck not in self._members], SPECK_COLOUR)
        for number, cluster in enumerate(self.findings.clusters if frames else (), 1):
            (left, top), (right, bottom) = view.place(cluster.box).round().astype(int) + np.array([[-4], [4]])
            cv2.rectangle(drawn, (left, top), (right, bottom), CLUSTER_COLOUR, 1 + long_side_px // 1000)
            _number(drawn, number, left, top, bottom, max(14, long_side_px // 70))
        return view.uncover(drawn, plain, self._specks)

    def inset(self, cluster: Cluster, side_px: int, *, marks: bool = True) -> np.ndarray:
        """A cluster magnified, in a window of its own, with rings round its members and a scale bar."""
        view = _View(self.image, self.inset_box(cluster), side_px)
        tissue = self.image.pixels[view.area][self._mask[view.area]]
        plain = self._render(view, _close_window(tissue) if tissue.size else self._voi)
        if not marks:
            return plain
        drawn = plain.copy()
        view.ring(drawn, cluster.calcifications, CLUSTER_COLOUR)
        view.scale_bar(drawn)
        return view.uncover(drawn, plain, self._specks)

    def inset_box(self, cluster: Cluster) -> Box:
        """The stored area that a cluster's inset shows: a square, moved to lie within the image."""
        corners, last = np.reshape(cluster.box, (2, 2)), np.array([self.image.width, self.image.height]) - 1
        side_mm = max(_MIN_INSET_MM, 1.15 * float((np.ptp(corners, axis=0) * self.image.spacing_mm).max()))
        size = np.minimum(side_mm / np.array(self.image.spacing_mm), last)
        x0, y0 = (corners.mean(axis=0) - size / 2).clip(0, last - size).tolist()
        return x0, y0, x0 + float(size[0]), y0 + float(size[1])

    def breast_box(self, margin_mm: float = 4) -> Box:
        """The stored area that holds the breast."""
        x, y, width, height = cv2.boundingRect(self._mask.view(np.uint8))
        dx, dy = (margin_mm / spacing for spacing in self.image.spacing_mm)
        return x - dx, y - dy, x + width + dx, y + height + dy

    def _render(self, view: "_View", voi: Voi) -> np.ndarray:
        values = reduce_keeping_specks(self.image.pixels[view.area], *view.size)
        grey = cv2.convertScaleAbs(voi.brightness(values), alpha=255)
        if self._hidden is not None:
            hidden = cv2.resize(self._hidden[view.area].astype(np.uint8), view.size, interpolation=cv2.INTER_NEAREST)
            grey[hidden > 0] = 0
        return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def _close_window(tissue: np.ndarray) -> Window:
    """Tissue in dark grey, with room above it for specks. Air in a corner does not widen it."""
    darkest, middle, light, brightest = np.percentile(tissue, (1, 50, 84, 99.97)).tolist()
    black = max(darkest, middle - 4 * (light - middle)) - 0.25 * (brightest - middle)
    white = brightest + 0.15 * (brightest - black)
    return Window("Cluster", (black + white) / 2, white - black or 1)


def reduce_keeping_specks(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resample to float32. Averaging would dim a speck, so what stands clear of the noise keeps its height."""
    pixels = pixels.astype(np.float32)
    block = math.ceil(pixels.shape[0] / height), math.ceil(pixels.shape[1] / width)
    mean = resize(pixels, width, height)
    if max(block) == 1:
        return mean
    peaks = cv2.dilate(pixels, np.ones(block, np.uint8))
    excess = cv2.resize(peaks, (width, height), interpolation=cv2.INTER_NEAREST_EXACT) - mean
    return mean + np.maximum(excess - 2 * cv2.blur(np.abs(excess), (11, 11)), 0)


def write(picture: np.ndarray, text: str, x: int, y: int, size_px: int, colour: Colour = TEXT_COLOUR) -> None:
    """Draw a line of text, its top left at (x, y). What runs past the edge is cut."""
    area = picture[y : y + math.ceil(1.35 * size_px), x : x + text_width(text, size_px) + 1]
    if area.size:
        patch = Image.fromarray(area)
        ImageDraw.Draw(patch).text((0, 0), text, colour, _font(size_px))
        area[:] = np.asarray(patch)


def _number(picture: np.ndarray, number: int, left: int, top: int, bottom: int, size_px: int) -> None:
    """A cluster's number on a dark tab, above its frame or else below it."""
    width, height = text_width(str(number), size_px) + 10, size_px + 6
    x, y = max(left, 0), top - height - 1 if top > height else bottom + 2
    picture[y : y + height, x : x + width] //= 4
    write(picture, str(number), x + 5, y + 1, size_px, CLUSTER_COLOUR)


def text_width(text: str, size_px: int) -> int:
    return math.ceil(_font(size_px).getlength(text))


@cache
def _font(size_px: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size_px)


class _View:
    """A box of the stored image, and where its pixels fall in a picture."""

    def __init__(self, image: Mammogram, box: Box, long_side_px: int) -> None:
        first, last = np.rint(np.reshape(box, (2, 2))).clip(0, (image.width - 1, image.height - 1)).astype(int)
        size_mm = (last + 1 - first) * image.spacing_mm
        self.px_per_mm = long_side_px / size_mm.max()
        width, height = np.rint(size_mm * self.px_per_mm).astype(int).clip(1).tolist()
        self.size = width, height
        self.area = np.s_[first[1] : last[1] + 1, first[0] : last[0] + 1]
        self._first, self._scale = first, self.size / (last + 1 - first)

    def place(self, points: Sequence[float] | Sequence[tuple[float, float]]) -> np.ndarray:
        return (np.reshape(points, (-1, 2)) - self._first + 0.5) * self._scale - 0.5

    def ring(self, picture: np.ndarray, specks: Sequence[Calcification], colour: Colour) -> None:
        self._circles(picture, specks, colour, gap_px=max(4, 0.3 * self.px_per_mm), thickness=1)

    def uncover(self, drawn: np.ndarray, plain: np.ndarray, specks: Sequence[Calcification]) -> np.ndarray:
        """Take the marks off every speck, as the ring of one may cross another."""
        covered = np.zeros(drawn.shape[:2], np.uint8)
        self._circles(covered, specks, (1, 1, 1), gap_px=1.5, thickness=cv2.FILLED)
        return cv2.copyTo(plain, covered, drawn)

    def scale_bar(self, picture: np.ndarray) -> None:
        width, height = self.size
        length_mm = max((mm for mm in (2, 5, 10, 20) if mm * self.px_per_mm < 0.3 * width), default=1)
        end = 12 + round(length_mm * self.px_per_mm)
        label = f"{length_mm} mm"
        picture[-28:, : end + text_width(label, 14) + 16] //= 3
        cv2.rectangle(picture, (12, height - 15), (end - 1, height - 13), TEXT_COLOUR, cv2.FILLED)
        write(picture, label, end + 8, height - 23, 14)

    def _circles(
        self, picture: np.ndarray, specks: Sequence[Calcification], colour: Colour, gap_px: float, thickness: int
    ) -> None:
        unit = 2**_SUBPIXEL_BITS
        centres = np.rint(unit * self.place([(speck.x, speck.y) for speck in specks])).astype(int).tolist()
        line = cv2.LINE_8 if thickness == cv2.FILLED else cv2.LINE_AA
        for speck, centre in zip(specks, centres, strict=True):
            radius = round(unit * ((speck.diameter_mm or _SPECK_MM) / 2 * self.px_per_mm + gap_px))
            cv2.circle(picture, centre, radius, colour, thickness, line, _SUBPIXEL_BITS)
