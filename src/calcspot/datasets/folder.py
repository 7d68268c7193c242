"""The dataset folder: images.csv, calcifications.csv and clusters.csv beside the images."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from calcspot.datasets import vocabulary
from calcspot.datasets.columns import BOX, POINT
from calcspot.datasets.dates import read_dates
from calcspot.datasets.places import read_box, read_point
from calcspot.datasets.tables import Row, csv_text, plain_value, read_table
from calcspot.datasets.truth import LEFT_ALONE, LabelledImage, Marking, Pathology, TrueCalcification, TrueCluster
from calcspot.storage.atomic import write_atomically

MAX_CALCIFICATIONS_PER_IMAGE = 20_000
MAX_CLUSTERS_PER_IMAGE = 200

_MARKINGS: dict[str, Marking] = {word: word for word in get_args(Marking)}
_PATHOLOGIES: dict[str, Pathology] = {word: word for word in get_args(Pathology)}

TABLES = ("images.csv", "calcifications.csv", "clusters.csv")

Mark = TypeVar("Mark")


def find_entry(folder: Path, name: str) -> Path | None:
    """The file or folder of this name, in any letter case."""
    if (folder / name).exists():
        return folder / name
    return min(folder.glob("".join(f"[{letter.lower()}{letter.upper()}]" for letter in name)), default=None)


def read_folder(table: Path) -> list[LabelledImage]:
    """The dataset whose images.csv is `table`."""
    rows: dict[str, Row] = {}
    for row in read_table(table, ("image", "patient")):
        if (first := rows.setdefault(image_name(row), row)) is not row:
            raise row.error(f"image '{row.text('image')}' is already in row {first.position}; list each image once")
    calcifications = _marks(
        find_entry(table.parent, "calcifications.csv"), POINT, _calcification, rows, MAX_CALCIFICATIONS_PER_IMAGE
    )
    clusters = _marks(find_entry(table.parent, "clusters.csv"), BOX, _cluster, rows, MAX_CLUSTERS_PER_IMAGE)
    dates = read_dates(list(rows.values()), "study_date")
    spellings: dict[str, str] = {}
    images = []
    for (name, row), study_date in zip(rows.items(), dates, strict=True):
        marking = row.choice("marking", _MARKINGS) or "partial"
        if marking == "normal" and (name in calcifications or name in clusters):
            raise row.error(f"'{name}' is 'normal' but has marks in the other tables; change its marking or the marks")
        patient = spellings.setdefault(plain_value(row.text("patient")), row.text("patient"))
        birads, laterality = vocabulary.read_birads(row, "birads"), vocabulary.read_laterality(row, "laterality")
        one_spelling = {
            "patient": patient,
            "birads": birads,
            "laterality": laterality or "",
            "study_date": study_date,
            "accession_number": "" if row.lacks("accession_number") else row.cell("accession_number"),
            "role": "" if row.lacks("role") else vocabulary.role_of(row.cells["role"]),
        }
        spelt = {usual: row.cell(usual) for usual in one_spelling if usual in row.table.usual_names}
        images.append(
            LabelledImage(
                name=name,
                path=table.parent / relative_path(row),
                patient=patient,
                spacing_mm=vocabulary.read_spacing(row),
                marking=marking,
                pathology=row.choice("pathology", _PATHOLOGIES),
                calcifications=tuple(calcifications.get(name, ())),
                clusters=tuple(clusters.get(name, ())),
                columns={column: one_spelling.get(column, text) for column, text in (row.cells | spelt).items()},
                crop=bool(row.choice("crop", vocabulary.YES_OR_NO)),
                laterality=laterality,
                birads=vocabulary.birads_category(birads),
                finding=vocabulary.read_finding(row),
                lesion=vocabulary.read_id(row, "lesion"),
                calc_type=vocabulary.read_terms(row, "calc_type"),
                calc_distribution=vocabulary.read_terms(row, "calc_distribution"),
                image_kind=vocabulary.read_kind(row),
            )
        )
    return images


def write_dataset(folder: Path, images: Iterable[LabelledImage]) -> None:
    """Write the three tables. They name each image by its path from `folder`; no image is copied."""
    rows: list[dict[str, Any]] = []
    calcifications: list[dict[str, Any]] = []
    clusters: list[dict[str, Any]] = []
    for image in images:
        path = Path(os.path.relpath(image.path.parent.resolve() / image.path.name, folder.resolve())).as_posix()
        rows.append(image.as_row() | {"image": path})
        calcifications += [{"image": path, **vars(speck)} for speck in image.calcifications]
        clusters += [
            {"image": path, **dict(zip(BOX, cluster.box, strict=True)), "pathology": cluster.pathology}
            | ({"finding": LEFT_ALONE} if cluster.left_alone else {})
            for cluster in image.clusters
        ]
    columns = list(dict.fromkeys(["image", "patient", *(column for row in rows for column in row)]))
    write_atomically(folder / "calcifications.csv", csv_text(("image", "x", "y", "diameter_mm"), calcifications))
    cluster_columns = dict.fromkeys(["image", *BOX, "pathology", *(column for row in clusters for column in row)])
    write_atomically(folder / "clusters.csv", csv_text(list(cluster_columns), clusters))
    write_atomically(folder / "images.csv", csv_text(columns, rows))


def relative_path(row: Row) -> str:
    return row.text("image").replace("\\", "/")


def image_name(row: Row) -> str:
    """The image's path as a name that stays inside whatever folder it is put under."""
    parts = relative_path(row).split("/")
    return "/".join("__" if part == ".." else part for part in parts if part not in ("", "."))


def _marks(
    table: Path | None, required: tuple[str, ...], make: Callable[[Row], Mark], images: Mapping[str, Row], limit: int
) -> dict[str, list[Mark]]:
    if table is None:
        return {}
    marks = defaultdict(list)
    caseless = {name.lower(): name for name in images}
    for row in read_table(table, ("image", *required)):
        name = image_name(row)
        if name not in images and len(caseless) == len(images):
            name = caseless.get(name.lower(), name)
        if name not in images:
            raise row.error(f"image '{row.text('image')}' is not in images.csv; list it there or correct its path")
        marks[name].append(make(row))
        if len(marks[name]) > limit:
            raise row.error(f"'{name}' has more than {limit:,} marks; give one row a finding, not a pixel")
    return marks


def _calcification(row: Row) -> TrueCalcification:
    diameter_mm = row.optional_number("diameter_mm")
    if diameter_mm is not None and not 0 <= diameter_mm <= 100:
        raise row.error(f"'diameter_mm' is {diameter_mm:g}; give 0 to 100 millimetres, or leave it empty")
    return TrueCalcification(*read_point(row), diameter_mm)


def _cluster(row: Row) -> TrueCluster:
    return TrueCluster(read_box(row), row.choice("pathology", _PATHOLOGIES), vocabulary.read_finding(row) == LEFT_ALONE)
