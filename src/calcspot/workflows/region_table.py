"""Diagnosis of a table of regions. A row that cannot be used gets its reason, and the others go on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from calcspot.datasets.folder import find_entry
from calcspot.datasets.tables import Row, csv_text, read_table
from calcspot.errors import InputError, without_place
from calcspot.mammogram import check_spacing_options
from calcspot.methods import ModelSource
from calcspot.progress import Progress, silent
from calcspot.reading import read
from calcspot.storage.model_file import Model
from calcspot.workflows.diagnose import Diagnosis, Point, diagnose, diagnose_points, diagnosing_model
from calcspot.workflows.workers import WorkerError, open_pool

MAX_REGIONS = 500_000

_BOX = ("x0", "y0", "x1", "y1")
_ANSWERS = ("finding", "finding_score", "pathology", "pathology_score")

_Source = tuple[Path, float | None]  # a file, and the spacing that overrides its own


@dataclass(frozen=True)
class TableRegion:
    """One row of the table, with its diagnosis or else the reason for having none. `at` is None for a ready crop."""

    row: int
    image: str
    at: Point | None = None
    diagnosis: Diagnosis | None = None
    reason: str | None = None

    def to_dict(self) -> dict[str, Any]:
        x, y = self.at or (None, None)
        answers = self.diagnosis.to_dict() if self.diagnosis else {"finding": None, "pathology": None}
        return {"row": self.row, "image": self.image, "x": x, "y": y, **answers, "reason": self.reason}

    def to_cells(self) -> dict[str, Any]:
        """As `to_dict`, with each step's answer and score in cells of their own."""
        cells = self.to_dict()
        for step in ("finding", "pathology"):
            verdict = cells[step] or {}
            cells |= {step: verdict.get("answer"), f"{step}_score": verdict.get("score")}
        return cells


def diagnose_table(
    path: Path,
    *,
    model: ModelSource | None = None,
    spacing_mm: float | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> list[TableRegion]:
    """Diagnose each row of a table, in its order. Each image is read and segmented once.

    Args:
        path: The table. `image` is a path from its folder. A region is centred on `x`, `y`, or on the box `x0`, `y0`,
            `x1`, `y1`; a row with neither is a ready crop. `spacing_mm`, there or in a dataset's images.csv beside it,
            overrides the file's.
        model: A wavelet model, or its file, in place of the bundled one.
        spacing_mm: The pixel size of images for which nothing else states one.
        jobs: The cores to use; all by default.
        progress: Told of each finished image.
    """
    model = diagnosing_model(model)
    check_spacing_options(spacing_mm)
    by_source, finished = _read_regions(path)
    with open_pool(jobs, calls=max(len(by_source), 1)) as pool:
        attempts = pool.attempts(partial(_diagnose_image, model, spacing_mm), by_source.items())
        for done, ((_, regions), outcome) in enumerate(attempts, 1):
            finished += _refused(regions, outcome) if isinstance(outcome, WorkerError) else outcome
            progress("Diagnosing images", done, len(by_source))
    return sorted(finished, key=lambda region: region.row)


def table_text(regions: Sequence[TableRegion]) -> str:
    """The answers as a CSV file."""
    return csv_text(("row", "image", "x", "y", *_ANSWERS, "reason"), (region.to_cells() for region in regions))


def _read_regions(path: Path) -> tuple[dict[_Source, list[TableRegion]], list[TableRegion]]:
    """The usable rows by their image, and the others."""
    table = read_table(path, ["image"])
    listing = find_entry(path.parent, "images.csv")
    listed = read_table(listing, ["image"]) if listing else ()
    beside = {_file(row): row.optional_number("spacing_mm") for row in listed if row.cells["image"]}
    by_source, refused = defaultdict(list), []
    for count, row in enumerate(table, 1):
        if count > MAX_REGIONS:
            raise InputError(f"{path}: the table has more than {MAX_REGIONS:,} regions; split it")
        region = TableRegion(row.position, row.cells["image"])
        try:
            file = _file(row)
            region, spacing_mm = replace(region, at=_centre(row)), row.optional_number("spacing_mm")
            by_source[file, beside.get(file) if spacing_mm is None else spacing_mm].append(region)
        except InputError as error:
            refused.append(replace(region, reason=without_place(error, f"{path}, row {row.position}")))
    if not by_source and not refused:
        raise InputError(f"{path}: the table has no rows; add one for each region")
    return by_source, refused


def _file(row: Row) -> Path:
    return row.table.path.parent / row.text("image").replace("\\", "/")


def _centre(row: Row) -> Point | None:
    if not (row.lacks("x") and row.lacks("y")):
        return row.number("x"), row.number("y")
    if all(map(row.lacks, _BOX)):
        return None
    x0, y0, x1, y1 = map(row.number, _BOX)
    return (x0 + x1) / 2, (y0 + y1) / 2


def _diagnose_image(
    model: Model, spacing_mm: float | None, task: tuple[_Source, list[TableRegion]]
) -> list[TableRegion]:
    (path, forced_mm), regions = task
    try:
        image = read(path, spacing_mm, force_spacing_mm=forced_mm)
    except InputError as error:
        return _refused(regions, error)
    finished = []
    if crops := [region for region in regions if region.at is None]:
        try:
            diagnosis = diagnose(image, model=model)
            finished += [replace(region, diagnosis=diagnosis) for region in crops]
        except InputError as error:
            finished += _refused(crops, error)
    if placed := [region for region in regions if region.at]:
        try:
            outcomes = diagnose_points(image, [region.at for region in placed if region.at], model)
        except InputError as error:
            outcomes = [error] * len(placed)
        for region, outcome in zip(placed, outcomes, strict=True):
            finished += (
                _refused([region], outcome) if isinstance(outcome, InputError) else [replace(region, diagnosis=outcome)]
            )
    return finished


def _refused(regions: Sequence[TableRegion], error: Exception) -> list[TableRegion]:
    return [replace(region, reason=str(error)) for region in regions]
