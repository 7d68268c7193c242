"""One image's result on one sheet: the breast with its marks, and each marked cluster magnified."""

import math
import textwrap

import cv2
import numpy as np

from calcspot.findings import NOTHING_MARKED, RESEARCH_NOTICE, Cluster
from calcspot.mammogram import Mammogram
from calcspot.reading.display import Voi
from calcspot.reports.picture import CLUSTER_COLOUR, Painter, write
from calcspot.reports.wording import counted, view_label
from calcspot.storage.results import Result

OVERVIEW_PX = 1300
MAX_INSETS = 60

_BACKGROUND = (20, 22, 26)
_QUIET_COLOUR = (150, 156, 166)
_MARGIN_PX = 22
_TITLE_PX = 88
_CAPTION_PX = 52
_LINE_PX = 24
_MIN_WIDTH_PX = 760


def sheet_png(image: Mammogram, result: Result, voi: Voi | None = None) -> bytes:
    """The sheet as a PNG file."""
    return cv2.imencode(".png", cv2.cvtColor(sheet(image, result, voi), cv2.COLOR_RGB2BGR))[1].tobytes()


def sheet(image: Mammogram, result: Result, voi: Voi | None = None) -> np.ndarray:
    """The sheet of an analysed image, as RGB. It shows nothing outside the breast, and no name or id."""
    if result.findings is None:
        raise ValueError(f"{result.image} was not analysed, so it has no sheet")
    painter = Painter(image, result.findings, voi=voi)
    overview = painter.overview(OVERVIEW_PX, box=painter.breast_box())
    clusters = result.findings.clusters[:MAX_INSETS]

    rows = 2 if len(clusters) <= 2 else 3 if len(clusters) <= 9 else 4
    side = (OVERVIEW_PX + _MARGIN_PX) // rows - _MARGIN_PX - _CAPTION_PX
    cells = [_cell(painter, number, cluster, side) for number, cluster in enumerate(clusters, 1)]
    rows = max(rows, math.ceil(math.sqrt(len(cells))))
    left = overview.shape[1] + 2 * _MARGIN_PX
    placed = [(overview, _MARGIN_PX, _TITLE_PX)]
    for index, cell in enumerate(cells):
        column, row = divmod(index, rows)
        placed.append((cell, left + column * (side + _MARGIN_PX), _TITLE_PX + row * (len(cell) + _MARGIN_PX)))

    width = max(_MIN_WIDTH_PX, *(x + part.shape[1] + _MARGIN_PX for part, x, _ in placed))
    bottom = max(y + len(part) for part, _, y in placed) + _MARGIN_PX // 2
    notes = [line for note in _notes(result) for line in textwrap.wrap(note, width // 9)]
    page = _blank(width, bottom + _LINE_PX * len(notes) + _MARGIN_PX // 2)
    for part, x, y in placed:
        page[y : y + len(part), x : x + part.shape[1]] = part
    write(page, view_label(result.header)[:40] or "Mammogram", _MARGIN_PX, 14, 28)
    write(page, _headline(len(result.findings.clusters), len(result.findings.calcifications)), _MARGIN_PX, 52, 18)
    for index, line in enumerate(notes):
        write(page, line, _MARGIN_PX, bottom + index * _LINE_PX, 16, _QUIET_COLOUR)
    return page


def _cell(painter: Painter, number: int, cluster: Cluster, side_px: int) -> np.ndarray:
    cell = _blank(side_px, side_px + _CAPTION_PX)
    inset = painter.inset(cluster, side_px)
    cell[: len(inset), : inset.shape[1]] = inset
    write(cell, f"Cluster {number}, score {cluster.score:.2f}", 0, side_px + 6, 18, CLUSTER_COLOUR)
    words = counted(len(cluster.calcifications), "calcification")
    if measured := cluster.measurements:
        words += f" over {measured.extent_mm:.0f} mm"
        if side_px > 500:
            words += f"; {measured.morphology}, {measured.distribution}"
    write(cell, words, 0, side_px + 30, 16, _QUIET_COLOUR)
    return cell


def _headline(clusters: int, calcifications: int) -> str:
    if not clusters:
        return NOTHING_MARKED
    shown = f"; the first {MAX_INSETS} clusters are magnified" if clusters > MAX_INSETS else ""
    return f"{counted(clusters, 'cluster')} and {counted(calcifications, 'calcification')} marked{shown}"


def _notes(result: Result) -> list[str]:
    model = f"Model: {result.model.name} ({result.model.method} method). " if result.model else ""
    return [*(f"Warning: {warning}" for warning in result.warnings), model + RESEARCH_NOTICE]


def _blank(width: int, height: int) -> np.ndarray:
    return np.tile(np.full((1, width, 3), _BACKGROUND, np.uint8), (height, 1, 1))
