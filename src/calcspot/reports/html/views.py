"""One image as the report shows it: hung, with its marks and its clusters magnified."""

import base64
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from calcspot.errors import InputError, without_place
from calcspot.findings import Calcification, Cluster, Findings
from calcspot.mammogram import Mammogram
from calcspot.reading import read
from calcspot.reports.hanging import Hanging, breast_outline, hanging_of
from calcspot.reports.picture import Painter
from calcspot.storage.results import Result

OVERVIEW_PX = 950
INSET_PX = 440
MAX_INSETS = 20


@dataclass(frozen=True)
class Overview:
    source: str
    width_mm: float
    height_mm: float
    wall_right: bool


@dataclass(frozen=True)
class View:
    """`problem` says why there is no overview. `insets` are the first marked clusters, without and with rings."""

    result: Result
    problem: str | None = None
    overview: Overview | None = None
    insets: list[list[str]] = field(default_factory=list)


def view_of(result: Result, path: Path, *, blank: bool) -> View:
    """The pictures of an image. `blank` leaves out all that lies beside the breast."""
    if result.findings is None:
        return View(result, f"Not analysed: {result.reason}")
    try:
        image = read(path, force_spacing_mm=result.spacing_mm)
        if (image.width, image.height) != (result.width, result.height):
            raise InputError("the file has changed since it was analysed")
        hanging = hanging_of(result.header, breast_outline(image))
        painter = Painter(_hung_image(image, hanging), _hung_findings(result.findings, hanging, image), blank=blank)
    except InputError as error:
        return View(result, f"Not shown: {without_place(error, path)}")
    last = np.array([painter.image.width, painter.image.height]) - 1
    corners = np.reshape(painter.breast_box() if blank else (0, 0, *last), (2, 2)).clip(0, last)
    width_mm, height_mm = (corners[1] - corners[0] + 1) * painter.image.spacing_mm
    picture = painter.overview(OVERVIEW_PX, box=tuple(corners.ravel()))
    return View(
        result,
        overview=Overview(_address(picture), width_mm, height_mm, hanging.wall_right),
        insets=[
            [_address(painter.inset(cluster, INSET_PX, marks=marks)) for marks in (False, True)]
            for cluster in painter.findings.clusters[:MAX_INSETS]
        ],
    )


def _hung_image(image: Mammogram, hanging: Hanging) -> Mammogram:
    return Mammogram(
        np.ascontiguousarray(hanging.apply(image.pixels)),
        image.spacing_mm[::-1] if hanging.transpose else image.spacing_mm,
        padding=None if image.padding is None else hanging.apply(image.padding),
    )


def _hung_findings(findings: Findings, hanging: Hanging, image: Mammogram) -> Findings:
    def speck(stored: Calcification) -> Calcification:
        [(x, y)] = hanging.place((stored.x, stored.y), image.width, image.height).tolist()
        return replace(stored, x=x, y=y, outline=None)

    def cluster(stored: Cluster) -> Cluster:
        x0, y0, x1, y1 = np.sort(hanging.place(stored.box, image.width, image.height), axis=0).ravel().tolist()
        return replace(stored, box=(x0, y0, x1, y1), calcifications=tuple(map(speck, stored.calcifications)))

    return Findings(tuple(map(speck, findings.calcifications)), tuple(map(cluster, findings.clusters)))


def _address(rgb: np.ndarray) -> str:
    # Colour is kept at full resolution, or thin marks would smear.
    options = cv2.IMWRITE_JPEG_QUALITY, 88, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
    content = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)[1]
    return f"data:image/jpeg;base64,{base64.b64encode(content.tobytes()).decode()}"
