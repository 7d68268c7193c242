"""A mammogram and its marks as pictures: RGB arrays with square pixels, in the stored orientation."""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from calcspot.findings import Box, Calcification, Cluster, Findings
from calcspot.imaging.breast import stored_breast_mask
from calcspot.mammogram import Mammogram
from calcspot.reading.display import Voi, Window, default_window
from calcspot.reports.pictures.lettering import TEXT_COLOUR, Colour, text_width, write

CLUSTER_COLOUR = (255, 190, 60)
SPECK_COLOUR = (90, 205, 235)
ARTERY_COLOUR = (240, 140, 160)

_MIN_INSET_MM = 14
_SPECK_MM = 0.3
_SUBPIXEL_BITS = 4
_FRAME_GAP_PX = 4
_WINDOW_SAMPLE_SIDE = 128
_NOISE_WINDOW_PX = 11


class Painter:
    """Draws one image. No mark is drawn over a calcification.

    Args:
        image: The mammogram.
        findings: Its findings. The marked ones and calcified arteries are drawn, and clusters are numbered from 1.
        blank: Show nothing outside the breast, where names are burned in. Padding is black either way.
        voi: How the overview shows grey values; by default, as for a file that brings no window.
        numbers: For each marked cluster, what to number it in place of its rank.

    Attributes:
        arterial: The calcifications that are drawn as part of an artery.
    """

    def __init__(
        self,
        image: Mammogram,
        findings: Findings,
        *,
        blank: bool = True,
        voi: Voi | None = None,
        numbers: Sequence[int] | None = None,
    ) -> None:
        self.numbers = range(1, len(findings.clusters) + 1) if numbers is None else numbers
        self.image, self.findings = image, findings
        self._shown = self._mask if blank else None if image.padding is None else ~image.padding
        self._voi = voi or default_window(image)
        members = {(speck.x, speck.y): speck for cluster in findings.clusters for speck in cluster.calcifications}
        self._lone = [speck for speck in findings.calcifications if (speck.x, speck.y) not in members]
        self.arterial = _artery_specks(findings)
        self._specks = [*members.values(), *self._lone, *self.arterial]

    def overview(
        self, long_side_px: int, *, marks: bool = True, frames: bool = True, box: Box | None = None
    ) -> np.ndarray:
        """The whole image, or a box of it, with a frame round each cluster and a ring round each other speck."""
        viewport = _Viewport(self.image, box or (0, 0, self.image.width - 1, self.image.height - 1), long_side_px)
        plain = self._render(viewport, self._voi)
        if not (marks and (self._specks or self.findings.clusters)):
            return plain
        drawn = plain.copy()
        viewport.ring(drawn, self.arterial, ARTERY_COLOUR)
        viewport.ring(drawn, self._lone, SPECK_COLOUR)
        if frames and self.findings.clusters:
            corners = viewport.place([cluster.box for cluster in self.findings.clusters]).round().astype(int)
            boxes = corners.reshape(-1, 4) + _FRAME_GAP_PX * np.array([-1, -1, 1, 1])
            for number, frame in zip(self.numbers, boxes.tolist(), strict=True):
                cv2.rectangle(drawn, frame[:2], frame[2:], CLUSTER_COLOUR, 1 + long_side_px // 1000)
                _number(drawn, number, frame, boxes, max(14, long_side_px // 60))
        return viewport.uncover(drawn, plain, self._specks)

    def insets(self, cluster: Cluster, side_px: int) -> tuple[np.ndarray, np.ndarray]:
        """A cluster magnified in a window of its own, with a scale bar: as it is, and with its members ringed."""
        viewport = _Viewport(self.image, self.inset_box(cluster), side_px)
        pixels, mask = self.image.pixels[viewport.area], self._mask[viewport.area]
        every = np.s_[:: max(1, min(pixels.shape) // _WINDOW_SAMPLE_SIDE)]  # whole rows, so few specks are missed
        tissue = pixels[every][mask[every]]
        plain = self._render(viewport, _close_window(tissue) if tissue.size else self._voi)
        viewport.scale_bar(plain)
        drawn = plain.copy()
        viewport.ring(drawn, self.arterial, ARTERY_COLOUR)
        viewport.ring(drawn, cluster.calcifications, CLUSTER_COLOUR)
        return plain, viewport.uncover(
            drawn, plain, [*self._specks, *(() if cluster.marked else cluster.calcifications)]
        )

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
        right, bottom = min(x + width + dx, self.image.width - 1), min(y + height + dy, self.image.height - 1)
        return max(x - dx, 0), max(y - dy, 0), right, bottom

    @cached_property
    def _mask(self) -> np.ndarray:
        return stored_breast_mask(self.image)

    def _render(self, viewport: "_Viewport", voi: Voi) -> np.ndarray:
        pixels = self.image.pixels[viewport.area]
        pixels = pixels if pixels.dtype in (np.uint8, np.uint16) else pixels.astype(np.float32)
        shown = None if self._shown is None else self._shown[viewport.area].view(np.uint8)
        if shown is None or shown.all():
            return cv2.cvtColor(_greys(reduce_keeping_specks(pixels, *viewport.size), voi), cv2.COLOR_GRAY2RGB)
        # What is hidden is darkened first, or resampling would smear bright padding or a label into the skin line.
        darkest = cv2.minMaxLoc(pixels, shown)[0]
        pixels = cv2.copyTo(pixels, shown, np.full(pixels.shape, darkest, pixels.dtype))
        grey = _greys(reduce_keeping_specks(pixels, *viewport.size), voi)
        grey *= cv2.resize(shown, viewport.size, interpolation=cv2.INTER_NEAREST_EXACT)
        return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def _artery_specks(findings: Findings) -> list[Calcification]:
    """None is shown where no length of artery was found, or inside a mark, which it would seem to explain away."""
    if findings.artery_length_mm == 0:
        return []
    boxes = [cluster.box for cluster in findings.clusters]
    arterial = (speck for speck in findings.all_calcifications if speck.type == "arterial" and not speck.marked)
    return [
        speck for speck in arterial if not any(x0 <= speck.x <= x1 and y0 <= speck.y <= y1 for x0, y0, x1, y1 in boxes)
    ]


def _greys(values: np.ndarray, voi: Voi) -> np.ndarray:
    """The values as uint8 greys. Whole numbers go through a table, which is quicker than the window's arithmetic."""
    if values.dtype.kind == "f":
        return cv2.convertScaleAbs(voi.brightness(values), alpha=255)
    levels = np.arange(256 if values.dtype == np.uint8 else int(values.max()) + 1)
    table = np.rint(255 * voi.brightness(levels)).astype(np.uint8)
    return cv2.LUT(values, table) if values.dtype == np.uint8 else table.take(values)


def _close_window(tissue: np.ndarray) -> Window:
    """Tissue in dark grey, with room above it for specks. Air in a corner does not widen it."""
    ranked = np.sort(tissue, kind="stable")  # a radix sort, for the whole numbers of most images
    darkest, middle, light, brightest = (float(ranked[int(share * len(ranked))]) for share in (0.01, 0.5, 0.84, 0.9997))
    if light > middle:  # a coarse calcification must not dim the specks
        brightest = min(brightest, middle + 10 * (light - middle))
    black = max(darkest, middle - 4 * (light - middle)) - 0.25 * (brightest - middle)
    white = brightest + 0.15 * (brightest - black)
    return Window("Cluster", (black + white) / 2, white - black or 1)


def reduce_keeping_specks(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resample uint8, uint16 or float pixels. Averaging would dim a speck, so what tops the noise keeps its height."""
    size, steps = (width, height), (pixels.shape[1] / width, pixels.shape[0] / height)
    if max(steps) <= 1:
        return cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)
    # Linear interpolation averages two pixels by itself, so only larger steps need smoothing first.
    blur = [2 * int(step / 2) + 1 for step in steps]
    mean = cv2.resize(cv2.blur(pixels, blur) if max(blur) > 1 else pixels, size, interpolation=cv2.INTER_LINEAR)
    block = np.ones([math.ceil(step) for step in reversed(steps)], np.uint8)
    peaks = cv2.resize(cv2.dilate(pixels, block), size, interpolation=cv2.INTER_NEAREST_EXACT)
    excess = cv2.subtract(cv2.max(peaks, mean), mean)
    noise = cv2.blur(excess, (_NOISE_WINDOW_PX, _NOISE_WINDOW_PX))
    return cv2.add(mean, cv2.subtract(excess, cv2.min(excess, cv2.add(noise, noise))))


def _number(picture: np.ndarray, number: int, frame: Sequence[int], frames: np.ndarray, size_px: int) -> None:
    """A cluster's number on a dark tab, on the side of its frame where it hides least of any frame's inside."""
    width, height = size = np.array([text_width(str(number), size_px) + 6, size_px + 6])
    left, top, right, bottom = frame
    beside = [(left, top - height - 1), (left, bottom + 2), (right + 2, top), (left - width - 1, top)]
    places = np.clip(beside, 0, (picture.shape[1::-1] - size).clip(0))[:, None]
    overlaps = (np.minimum(places + size, frames[:, 2:]) - np.maximum(places, frames[:, :2])).clip(0).prod(axis=2)
    x, y = places[overlaps.sum(axis=1).argmin(), 0].tolist()
    picture[y : y + height, x : x + width] //= 4
    write(picture, str(number), x + 5, y + 1, size_px, CLUSTER_COLOUR)


class _Viewport:
    """A box of the stored image, and where its pixels fall in a picture."""

    def __init__(self, image: Mammogram, box: Box, long_side_px: int) -> None:
        first, last = np.rint(np.reshape(box, (2, 2))).clip(0, (image.width - 1, image.height - 1)).astype(int)
        size_mm = (last + 1 - first) * image.spacing_mm
        self.px_per_mm = float(long_side_px / size_mm.max())
        width, height = np.rint(size_mm * self.px_per_mm).astype(int).clip(1).tolist()
        self.size = width, height
        self.area = np.s_[first[1] : last[1] + 1, first[0] : last[0] + 1]
        self._first, self._scale = first, self.size / (last + 1 - first)

    def place(self, points: ArrayLike) -> np.ndarray:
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
        end, size_px = 12 + round(length_mm * self.px_per_mm), max(14, width // 32)
        label = f"{length_mm} mm"
        picture[-2 * size_px :, : end + text_width(label, size_px) + 12] //= 3
        cv2.rectangle(picture, (12, height - size_px - 1), (end - 1, height - size_px + 1), TEXT_COLOUR, cv2.FILLED)
        write(picture, label, end + 8, max(height - round(1.65 * size_px), 0), size_px)

    def _circles(
        self, picture: np.ndarray, specks: Sequence[Calcification], colour: Colour, gap_px: float, thickness: int
    ) -> None:
        if not specks:
            return
        unit = 2**_SUBPIXEL_BITS
        centres = np.rint(unit * self.place([(speck.x, speck.y) for speck in specks])).astype(int).tolist()
        line = cv2.LINE_8 if thickness == cv2.FILLED else cv2.LINE_AA
        for speck, centre in zip(specks, centres, strict=True):
            radius = round(unit * ((speck.diameter_mm or _SPECK_MM) / 2 * self.px_per_mm + gap_px))
            cv2.circle(picture, centre, radius, colour, thickness, line, _SUBPIXEL_BITS)
