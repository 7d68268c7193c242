"""Diagnosis of a table of regions. A row that cannot be used gets its reason, and the others go on."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from calcspot.datasets import vocabulary
from calcspot.datasets.columns import BOX, POINT, SPELLINGS, unread_coordinates
from calcspot.datasets.folder import TABLES, find_entry, relative_path
from calcspot.datasets.places import read_box, read_point
from calcspot.datasets.tables import Row, Table, csv_text, plain_value, read_table
from calcspot.errors import InputError, without_place
from calcspot.findings import Box, Point
from calcspot.mammogram import ImageKind, Mammogram, check_spacing_options, checked_image_kind
from calcspot.methods import ModelSource
from calcspot.methods.diagnosis.answers import combine_views
from calcspot.parallel.pool import WorkerError, open_pool
from calcspot.progress import Progress, silent
from calcspot.reading import read
from calcspot.results.store import ResultStore
from calcspot.sources.inputs import Input
from calcspot.storage.atomic import check_writable
from calcspot.storage.index import has_index, open_index_to_read
from calcspot.storage.model_file import Model
from calcspot.studies.study import study_id
from calcspot.workflows.archive import TIMEOUT_S
from calcspot.workflows.diagnose import Diagnosis, ScoredPlace, diagnosing_model, diagnosis_of, score_crop, score_places

MAX_REGIONS = 500_000

_COLUMNS = ("row", "image", "x", "y", "finding", "finding_score", "pathology", "pathology_score", "reason")
_OWNER_COLUMNS = (*SPELLINGS["patient"], *SPELLINGS["study_uid"], *SPELLINGS["accession_number"])
_EXAM_COLUMNS = (*_OWNER_COLUMNS, *SPELLINGS["study_date"])
_SIZES = (("width", "height"), ("w", "h"))


@dataclass(frozen=True)
class TableRegion:
    """One row of the table, with its diagnosis or else the reason for having none.

    Attributes:
        at: The (x, y) centre of the region; None if the region is all of the image.
        box: The row's box, if that is what it gave.
        lesion: What the rows that are views of one lesion share.
        size: The width and height that stand beside its point. Any but the image's own make the row ambiguous.
    """

    row: int
    image: str
    at: Point | None = None
    diagnosis: Diagnosis | None = None
    reason: str | None = None
    box: Box | None = None
    lesion: Hashable | None = None
    size: tuple[float, float] | None = None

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
    """A file, and what tables or its stored result say of it. `study` is that result's."""

    source: Input
    force_spacing_mm: float | None = None
    kind: ImageKind | None = None
    crop: bool = False
    study: str | None = None


def diagnose_table(
    path: str | PathLike[str],
    *,
    method: str | None = None,
    model: ModelSource | None = None,
    spacing_mm: float | None = None,
    image_kind: str | None = None,
    jobs: int | None = None,
    timeout_s: float = TIMEOUT_S,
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
        image_kind: "digital", "synthetic" or "film", likewise.
        jobs: The cores to use; all by default.
        timeout_s: The rows of an image that takes longer get a reason in place of answers.
        progress: Told of each finished image.
    """
    loaded = diagnosing_model(model, method)
    check_spacing_options(spacing_mm)
    by_file, finished = _read_regions(Path(path), checked_image_kind(image_kind))
    scored: list[tuple[TableRegion, ScoredPlace]] = []
    with open_pool(jobs, calls=max(len(by_file), 1)) as pool:
        attempts = pool.attempts(partial(_score_file, loaded, spacing_mm), by_file.items(), timeout_s=timeout_s)
        for done, ((_, regions), result) in enumerate(attempts, 1):
            outcomes = [str(result)] * len(regions) if isinstance(result, WorkerError) else result
            for region, outcome in zip(regions, outcomes, strict=True):
                if isinstance(outcome, ScoredPlace):
                    scored.append((region, outcome))
                else:
                    finished.append(replace(region, reason=outcome))
            progress("Diagnosing images", done, len(by_file))
    lesions = [(region.lesion, place.kind) if region.lesion and not place.doubted else None for region, place in scored]
    combined = combine_views([place.scores for _, place in scored], lesions)
    for (region, place), (scores, views) in zip(scored, combined, strict=True):
        diagnosis = diagnosis_of(loaded, scores, place.kind, views, warnings=place.warnings, doubted=place.doubted)
        finished.append(replace(region, diagnosis=diagnosis))
    return sorted(finished, key=lambda region: region.row)


def table_text(regions: Sequence[TableRegion]) -> str:
    """The answers as a CSV file."""
    return csv_text((*_COLUMNS, "views", "warnings"), (region.to_cells() for region in regions))


def check_answers_file(out: Path, table: Path) -> None:
    """Refuse a place for the answers that holds anything but earlier answers, or would be read as a dataset's table."""
    if out.resolve() == table.resolve():
        raise InputError(f"{out}: --out is the table of regions itself; give another file")
    if out.name.lower() in TABLES and find_entry(out.parent, TABLES[0]):
        raise InputError(f"{out}: this is the name of one of its dataset's tables; give --out another")
    if out.is_file() and out.stat().st_size:
        try:
            read_table(out, ("image", "finding_score", "pathology_score"))
        except InputError:
            raise InputError(
                f"{out}: this file is no table of answers, and would be overwritten; give --out another, or remove it"
            ) from None
    check_writable(out.parent)


def _read_regions(path: Path, kind: ImageKind | None) -> tuple[dict[_ImageFile, list[TableRegion]], list[TableRegion]]:
    """The usable rows by their file, and the others."""
    table = read_table(path, ["image"])
    if unread := unread_coordinates(table.names):
        raise InputError(
            f"{path}: the column '{unread[0]}' seems to give a place, but is not read as one; name a point x and y, or "
            "a box's corners x0, y0, x1 and y1, or remove it to diagnose whole images"
        )
    listing = find_entry(path.parent, "images.csv")
    listed = {_path(row): row for row in (read_table(listing, ["image"]) if listing else ()) if row.cell("image")}
    analysed = _analysed_files(path.parent, table)
    by_file, refused = defaultdict(list), []
    for count, row in enumerate(table, 1):
        if count > MAX_REGIONS:
            raise InputError(f"{path}: the table has more than {MAX_REGIONS:,} regions; split it")
        region = TableRegion(row.position, row.cell("image"))
        try:
            region, file = (
                _placed(region, row),
                analysed.get(region.image) or _ImageFile(Input(region.image, str(_path(row)))),
            )
            if isinstance(file, str):
                raise InputError(f"{region.image}: {file}")
            rows = [one for one in (listed.get(_path(row)), row) if one]
            for stating in rows:
                file = _as_stated(file, stating)
            by_file[replace(file, kind=file.kind or kind)].append(replace(region, lesion=_lesion(rows, file.study)))
        except InputError as error:
            refused.append(replace(region, reason=without_place(error, f"{path}, row {row.position}")))
    if not by_file and not refused:
        raise InputError(f"{path}: the table has no rows; add one for each region")
    return by_file, refused


def _analysed_files(folder: Path, table: Table) -> dict[str, _ImageFile | str]:
    """If `detect` wrote this folder, each of the table's images as it was read then, or why its result is stale."""
    if not has_index(folder):
        return {}
    names = {row.cell("image") for row in table}
    with open_index_to_read(folder) as index:
        sources = [Input(name, location) for name, location in index.locations() if name in names]
    files: dict[str, _ImageFile | str] = {}
    with ResultStore(folder) as store:
        for source in sources:
            try:
                result = store.summary(source)
            except InputError as error:
                files[source.name] = str(error)
                continue
            width_mm, height_mm = result.spacing_mm or (None, None)
            files[source.name] = _ImageFile(
                source,
                width_mm if width_mm == height_mm else None,  # only the file itself can have stated other pixels
                result.header.image_kind,
                bool(result.options and result.options.crop),
                study_id(source.name, result.header),
            )
    return files


def _path(row: Row) -> Path:
    return row.table.path.parent / relative_path(row)


def _as_stated(file: _ImageFile, row: Row) -> _ImageFile:
    return replace(
        file,
        force_spacing_mm=vocabulary.read_spacing(row) or file.force_spacing_mm,
        kind=vocabulary.read_kind(row) or file.kind,
        crop=row.choice("crop", vocabulary.YES_OR_NO) or file.crop,
    )


def _placed(region: TableRegion, row: Row) -> TableRegion:
    if not all(map(row.lacks, POINT)):
        sizes = [(row.number(width), row.number(height)) for width, height in _SIZES if not row.lacks(width)]
        return replace(region, at=read_point(row), size=sizes[0] if sizes else None)
    if all(map(row.lacks, BOX)):
        return region
    x0, y0, x1, y1 = box = read_box(row)
    return replace(region, at=((x0 + x1) / 2, (y0 + y1) / 2), box=box)


def _lesion(rows: Sequence[Row], study: str | None) -> Hashable | None:
    """What the last of these rows shares with its other views. A lesion's id holds only in one breast of one exam."""
    exam = {name: plain_value(row.cells[name]) for row in rows for name in _EXAM_COLUMNS if _states(row, name)}
    side = next(filter(None, map(vocabulary.read_laterality, reversed(rows))), None)
    lesion = vocabulary.read_id(rows[-1], "lesion")
    if lesion is None or side not in ("L", "R") or not exam.keys() & _OWNER_COLUMNS:
        return None
    return lesion, side, study, frozenset(exam.items())


def _states(row: Row, name: str) -> bool:
    return name in row.cells and not row.lacks(name)


def _score_file(
    model: Model, spacing_mm: float | None, task: tuple[_ImageFile, list[TableRegion]]
) -> list[ScoredPlace | str]:
    """Each region's scores, or the reason for having none."""
    file, regions = task
    try:
        with file.source.on_disk() as path:
            image = read(path, spacing_mm, force_spacing_mm=file.force_spacing_mm, image_kind=file.kind)
    except InputError as error:
        return [str(error)] * len(regions)
    image.is_crop = file.crop
    by_place = _score_image(image, {region.box or region.at for region in regions}, model)
    outcomes: list[ScoredPlace | str] = []
    for region in regions:
        outcome = by_place[region.box or region.at]
        if region.size not in (None, (image.width, image.height)):
            outcome = InputError("x and y beside a size may be a centre or a corner; give the corners x0, y0, x1, y1")
        outcomes.append(outcome if isinstance(outcome, ScoredPlace) else str(outcome))
    return outcomes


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
