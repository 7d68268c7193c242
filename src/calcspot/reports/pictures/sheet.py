"""One image's result on one sheet: the breast with its marks, and each marked cluster magnified."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np

from calcspot.findings import NOTHING_MARKED, RESEARCH_NOTICE, Cluster, Findings
from calcspot.mammogram import Mammogram
from calcspot.reading.display import Voi
from calcspot.reports.pictures.lettering import Colour, filled, text_width, write
from calcspot.reports.pictures.picture import ARTERY_COLOUR, CLUSTER_COLOUR, Painter
from calcspot.reports.wording import view_label
from calcspot.storage.results import Result
from calcspot.wording import counted

OVERVIEW_PX = 1300
MAX_INSETS = 60

# A crop is not blown up to the size of a breast, which would show nothing more and cost more than its analysis.
_MIN_OVERVIEW_PX, _OVERVIEW_PX_PER_MM = 360, 11
_INSET_PX, _SMALL_INSET_PX = 360, 250
_MAX_LARGE_INSETS = 3
_BACKGROUND = (20, 22, 26)
_QUIET_COLOUR = (150, 156, 166)
_WARNING_COLOUR = (255, 128, 112)
_MARGIN_PX = 16
_TITLE_PX = 78
_CAPTION_PX = 50
_NOTE_PX, _LINE_PX = 15, 22
_MIN_WIDTH_PX = 640


def sheet(
    image: Mammogram,
    result: Result,
    voi: Voi | None = None,
    malignancy_meaning: str | None = None,
    *,
    lesion_numbers: Sequence[int] | None = None,
) -> np.ndarray:
    """The sheet of an analysed image, as RGB. It shows nothing outside the breast, and no name or id.

    Malignancy scores are shown only with `malignancy_meaning`, the text that says what they have been measured on.
    With `lesion_numbers`, one for each marked cluster, the clusters bear those.
    """
    if result.findings is None:
        raise ValueError(f"{result.image} was not analysed, so it has no sheet")
    painter = Painter(image, result.findings, voi=voi, numbers=lesion_numbers)
    x0, y0, x1, y1 = box = painter.breast_box()
    long_side_mm = max((x1 - x0) * image.spacing_mm[0], (y1 - y0) * image.spacing_mm[1])
    overview_px = min(OVERVIEW_PX, max(_MIN_OVERVIEW_PX, round(_OVERVIEW_PX_PER_MM * long_side_mm)))
    overview = painter.overview(overview_px, box=box)

    clusters = result.findings.clusters[:MAX_INSETS]
    side_px = _INSET_PX if len(clusters) <= _MAX_LARGE_INSETS else _SMALL_INSET_PX
    # A small crop's overview is as large as an inset, and shows the cluster without rings already.
    paired = overview_px > _MIN_OVERVIEW_PX
    if all(cluster.malignancy is None for cluster in clusters):
        malignancy_meaning = None
    noun = "Cluster" if lesion_numbers is None else "Lesion"
    cells = [
        _cell(painter, _caption(f"{noun} {number}", cluster, bool(malignancy_meaning)), cluster, side_px, paired)
        for number, cluster in zip(painter.numbers, clusters, strict=False)
    ]
    rows = max((overview_px + _MARGIN_PX) // (side_px + _CAPTION_PX + _MARGIN_PX), math.ceil(math.sqrt(len(cells))), 1)
    placed = [(overview, _MARGIN_PX, _TITLE_PX)]
    for index, cell in enumerate(cells):
        column, row = divmod(index, rows)
        left = overview.shape[1] + 2 * _MARGIN_PX + column * (cell.shape[1] + _MARGIN_PX)
        placed.append((cell, left, _TITLE_PX + row * (len(cell) + _MARGIN_PX)))

    width = max(_MIN_WIDTH_PX, *(x + part.shape[1] + _MARGIN_PX for part, x, _ in placed))
    bottom = max(y + len(part) for part, _, y in placed) + _MARGIN_PX // 2
    letters = (width - 2 * _MARGIN_PX) * 2 // _NOTE_PX
    notes = [
        (line, colour)
        for note, colour in _notes(result, painter, malignancy_meaning)
        for line in textwrap.wrap(note, letters)
    ]
    page = filled(width, bottom + _LINE_PX * len(notes) + _MARGIN_PX // 2, _BACKGROUND)
    for part, x, y in placed:
        page[y : y + len(part), x : x + part.shape[1]] = part
    title = view_label(result.header)[:40] or "Mammogram"
    write(page, title, _MARGIN_PX, 10, 26)
    if result.warnings:
        warned = f"{counted(len(result.warnings), 'warning')}: see below"
        write(page, warned, 2 * _MARGIN_PX + text_width(title, 26), 18, 17, _WARNING_COLOUR)
    write(page, _headline(result.findings), _MARGIN_PX, 46, 17)
    for index, (line, colour) in enumerate(notes):
        write(page, line, _MARGIN_PX, bottom + index * _LINE_PX, _NOTE_PX, colour)
    return page


def _caption(name: str, cluster: Cluster, with_malignancy: bool) -> str:
    malignancy = f", malignancy {cluster.malignancy:.2f}" if with_malignancy and cluster.malignancy is not None else ""
    return f"{name}, score {cluster.score:.2f}{malignancy}"


def _cell(painter: Painter, caption: str, cluster: Cluster, side_px: int, paired: bool) -> np.ndarray:
    insets = painter.insets(cluster, side_px)[0 if paired else 1 :]
    cell = filled(len(insets) * (side_px + 4) - 4, side_px + _CAPTION_PX, _BACKGROUND)
    for position, inset in enumerate(insets):
        left = position * (side_px + 4)
        cell[: len(inset), left : left + inset.shape[1]] = inset
    write(cell, caption, 0, side_px + 6, 17, CLUSTER_COLOUR)
    words = counted(len(cluster.calcifications), "calcification")
    if measured := cluster.measurements:
        words += f" over {measured.extent_mm:.0f} mm"
        described = ", ".join(filter(None, (words, measured.morphology, measured.distribution)))
        words = described if text_width(described, _NOTE_PX) <= cell.shape[1] else words
    write(cell, words, 0, side_px + 29, _NOTE_PX, _QUIET_COLOUR)
    return cell


def _headline(findings: Findings) -> str:
    if not (clusters := len(findings.clusters)):
        return NOTHING_MARKED
    shown = f"; the first {MAX_INSETS} clusters are magnified" if clusters > MAX_INSETS else ""
    return f"{counted(clusters, 'cluster')} and {counted(len(findings.calcifications), 'calcification')} marked{shown}"


def _notes(result: Result, painter: Painter, malignancy_meaning: str | None) -> list[tuple[str, Colour]]:
    findings = painter.findings
    notes = [(f"Warning: {warning}", _WARNING_COLOUR) for warning in result.warnings]
    if painter.arterial:
        length = f", {findings.artery_length_mm:.0f} mm in all" if findings.artery_length_mm else ""
        notes.append((f"Pink rings: calcified artery{length}", ARTERY_COLOUR))
    if malignancy_meaning:
        notes.append((malignancy_meaning, _QUIET_COLOUR))
    facts = [
        result.model and f"Model: {result.model.name} ({result.model.method} method).",
        findings.threshold is not None and f"Threshold: {findings.threshold:.3g}.",
        findings.searched_area_cm2 and f"Searched: {findings.searched_area_cm2:g} sq cm.",
    ]
    return [*notes, (" ".join(fact for fact in (*facts, RESEARCH_NOTICE) if fact), _QUIET_COLOUR)]
