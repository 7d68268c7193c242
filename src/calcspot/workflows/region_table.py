"""Diagnosis of a table of regions. A row that cannot be used gets its reason, and the others go on."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from calcspot.datasets.folder import find_entry
from calcspot.datasets.tables import Row, Table, csv_text, plain_value, read_table
from calcspot.errors import InputError, without_place
from calcspot.findings import Box, Point
from calcspot.mammogram import IMAGE_KINDS, ImageKind, Mammogram, check_spacing_options
from calcspot.methods import ModelSource
from calcspot.methods.diagnosis.answers import combine_views
from calcspot.parallel.pool import WorkerError, open_pool
from calcspot.progress import Progress, silent
from calcspot.reading import read
from calcspot.results.store import ResultStore
from calcspot.sources.inputs import Input
from calcspot.storage.index import has_index, open_index_to_read
from calcspot.storage.model_file import Model
from calcspot.workflows.diagnose import Diagnosis, ScoredPlace, diagnosing_model, diagnosis_of, score_crop, score_places

MAX_REGIONS = 500_000

_BOX = ("x0", "y0", "x1", "y1")
_COLUMNS = ("row", "image", "x", "y", "finding", "finding_score", "pathology", "pathology_score", "reason")
_OWNER_COLUMNS = ("patient", "patient_id", "study_uid", "accession_number")
_BREAST_COLUMNS = (*_OWNER_COLUMNS, "study_date", "laterality")


@dataclass(frozen=True)
class TableRegion:
    """One row of the table, with its diagnosis or else the reason for having none.

    Attributes:
        at: The (x, y) centre of the region; None if the region is all of the image.
        box: The row's box, if that is what it gave.
        lesion: What the rows that are views of one lesion share.
    """

    row: int
    image: str
    at: Point | None = None
    diagnosis: Diagnosis | None = None
    reason: str | None = None
    box: Box | None = None
    lesion: Hashable | None = None

    def to_dict(self) -> dict[str, Any]:
        x, y = self.at or (None, None)
        answers = self.diagnosis.to_dict() if self.diagnosis else {"finding": None, "pathology": None}
        return {"row": self.row, "image": self.image, "x": x, "y": y, **answers, "reason": self.reason}

    def to_cells(self) -> dict[str, Any]:
        """As `to_dict`, with each step's answer and score in cells of their own."""
        cells = self.to_dict()
        if diagnosis := self.diagnosis:
            cells["finding"], cells["finding_score"] = diagnosis.finding.answer, diagnosis.finding.score
            cells["pathology"] = diagnosis.pathology and diagnosis.pathology.answer
            cells["warnings"] = "; ".join(diagnosis.warnings)
        return cells


@dataclass(frozen=True)
class _ImageFile:
    """A file, and the spacing that overrides its own."""

    path: Path
    force_spacing_mm: float | None = None
    kind: ImageKind | None = None


def diagnose_table(
    path: str | PathLike[str],
    *,
    method: str | None = None,
    model: ModelSource | None = None,
    spacing_mm: float | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> list[TableRegion]:
    """Diagnose each row of a table, in its order. Each image is read and analysed once.

    Args:
        path: The table. `image` is a path from its folder, or a name in the results folder that it lies in. A region
            is centred on `x`, `y`, or is the box `x0`, `y0`, `x1`, `y1`; with neither it is all of the image.
            `spacing_mm`, there or in a dataset's images.csv beside it, overrides the file's. Rows with the same
            patient, study, `laterality` and `lesion` are views of one lesion, and share their scores.
        method: The bundled model to use: "network" or "wavelet".
        model: A model file, or a model from `load_model`, in place of a bundled one.
        spacing_mm: The pixel size of images for which nothing else states one.
        jobs: The cores to use; all by default.
        progress: Told of each finished image.
    """
    loaded = diagnosing_model(model, method)
    check_spacing_options(spacing_mm)
    by_file, finished = _read_regions(Path(path))
    scored: list[tuple[TableRegion, ScoredPlace]] = []
    with open_pool(jobs, calls=max(len(by_file), 1)) as pool:
        attempts = pool.attempts(partial(_score_file, loaded, spacing_mm), by_file.items())
        for done, ((_, regions), result) in enumerate(attempts, 1):
            outcomes = [str(result)] * len(regions) if isinstance(result, WorkerError) else result
            for region, outcome in zip(regions, outcomes, strict=True):
                if isinstance(outcome, ScoredPlace):
                    scored.append((region, outcome))
                else:
                    finished.append(replace(region, reason=outcome))
            progress("Diagnosing images", done, len(by_file))
    combined = combine_views([place.scores for _, place in scored], [region.lesion for region, _ in scored])
    for (region, place), (scores, views) in zip(scored, combined, strict=True):
        finished.append(replace(region, diagnosis=diagnosis_of(loaded, scores, place.kind, views, place.warnings)))
    return sorted(finished, key=lambda region: region.row)


def table_text(regions: Sequence[TableRegion]) -> str:
    """The answers as a CSV file."""
    return csv_text((*_COLUMNS, "views", "warnings"), (region.to_cells() for region in regions))


def _read_regions(path: Path) -> tuple[dict[_ImageFile, list[TableRegion]], list[TableRegion]]:
    """The usable rows by their file, and the others."""
    table = read_table(path, ["image"])
    listing = find_entry(path.parent, "images.csv")
    listed = {_path(row): row for row in (read_table(listing, ["image"]) if listing else ()) if row.cells["image"]}
    analysed = _analysed_files(path.parent, table)
    by_file, refused = defaultdict(list), []
    for count, row in enumerate(table, 1):
        if count > MAX_REGIONS:
            raise InputError(f"{path}: the table has more than {MAX_REGIONS:,} regions; split it")
        region = TableRegion(row.position, row.cells["image"])
        try:
            dataset_row = listed.get(_path(row))
            region = replace(_placed(region, row), lesion=_lesion(row, dataset_row))
            file = analysed.get(region.image) or _ImageFile(_path(row))
            if isinstance(file, str):
                raise InputError(f"{region.image}: {file}")
            for stating in (dataset_row, row):
                if stating and not stating.lacks("spacing_mm"):
                    file = replace(file, force_spacing_mm=stating.number("spacing_mm"))
                if stating and (kind := stating.choice("image_kind", {kind: kind for kind in IMAGE_KINDS})):
                    file = replace(file, kind=kind)
            by_file[file].append(region)
        except InputError as error:
            refused.append(replace(region, reason=without_place(error, f"{path}, row {row.position}")))
    if not by_file and not refused:
        raise InputError(f"{path}: the table has no rows; add one for each region")
    return by_file, refused


def _analysed_files(folder: Path, table: Table) -> dict[str, _ImageFile | str]:
    """If `detect` wrote this folder, each of the table's images as it was read then, or why its result is stale."""
    if not has_index(folder):
        return {}
    names = {row.cells["image"] for row in table}
    with open_index_to_read(folder) as index:
        sources = [Input(name, location) for name, location in index.locations() if name in names]
    files: dict[str, _ImageFile | str] = {}
    with ResultStore(folder) as store:
        for source in sources:
            try:
                width_mm, height_mm = store.summary(source).spacing_mm or (None, None)
                # Pixels that are not square can only have been stated by the file itself.
                files[source.name] = _ImageFile(source.path, width_mm if width_mm == height_mm else None)
            except InputError as error:
                files[source.name] = str(error)
    return files


def _path(row: Row) -> Path:
    return row.table.path.parent / row.text("image").replace("\\", "/")


def _placed(region: TableRegion, row: Row) -> TableRegion:
    if not (row.lacks("x") and row.lacks("y")):
        return replace(region, at=(row.number("x"), row.number("y")))
    if all(map(row.lacks, _BOX)):
        return region
    x0, y0, x1, y1 = map(row.number, _BOX)
    return replace(region, at=((x0 + x1) / 2, (y0 + y1) / 2), box=(x0, y0, x1, y1))


def _lesion(row: Row, dataset_row: Row | None) -> Hashable | None:
    """A lesion's id means something only within one breast of one study, so a row that names no owner stands alone."""
    stated = {
        column: plain_value(stating.cells[column])
        for stating in filter(None, (dataset_row, row))
        for column in _BREAST_COLUMNS
        if not stating.lacks(column)
    }
    if row.lacks("lesion") or not stated.keys() & _OWNER_COLUMNS:
        return None
    return plain_value(row.cells["lesion"]), *map(stated.get, _BREAST_COLUMNS)


def _score_file(
    model: Model, spacing_mm: float | None, task: tuple[_ImageFile, list[TableRegion]]
) -> list[ScoredPlace | str]:
    """Each region's scores, or the reason for having none."""
    file, regions = task
    try:
        image = read(file.path, spacing_mm, force_spacing_mm=file.force_spacing_mm)
    except InputError as error:
        return [str(error)] * len(regions)
    image.header = replace(image.header, image_kind=image.header.image_kind or file.kind)
    places = [region.box or region.at for region in regions]
    outcomes = _score_image(image, set(places), model)
    return [outcome if isinstance(outcome, ScoredPlace) else str(outcome) for outcome in map(outcomes.get, places)]


def _score_image(
    image: Mammogram, places: set[Point | Box | None], model: Model
) -> dict[Point | Box | None, ScoredPlace | InputError]:
    """By place. None stands for all of the image."""
    outcomes: dict[Point | Box | None, ScoredPlace | InputError] = {}
    if None in places:
        try:
            outcomes[None] = score_crop(image, model)
        except InputError as error:
            outcomes[None] = error
    if parts := sorted(place for place in places if place):
        try:
            outcomes.update(zip(parts, score_places(image, parts, model), strict=True))
        except InputError as error:
            outcomes.update(dict.fromkeys(parts, error))
    return outcomes
