"""CBIS-DDSM's calcification cases as downloaded: the two tables, and a folder of DICOM files for each image."""

import os
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calcspot.datasets.tables import Row, read_table
from calcspot.datasets.truth import LabelledImage, Pathology, TrueCluster, worst_pathology

SPACING_MM = 0.05  # the files have none; the films were scanned at 0.042 to 0.05 mm

_TABLES = "[cC]alc_case_description_*.[cC][sS][vV]"
_CASE = re.compile(r"calc-(test|training)_p_\d+_(left|right)_(cc|mlo)(_\d+)?")
_PATHOLOGIES: dict[str, Pathology] = {"benign": "benign", "benign_without_callback": "benign", "malignant": "malignant"}
_SEARCH_DEPTH = 3


@dataclass(frozen=True)
class _Picture:
    """A DICOM file's size and, if it is a mask, the box round what it marks."""

    path: Path
    width: int
    height: int
    box: tuple[float, float, float, float] | None = None


def find_table(folder: Path) -> Path | None:
    return min(folder.glob(_TABLES), default=None)


def read(table: Path) -> list[LabelledImage]:
    """Each whole image whose masks are here, with a box for each finding; else each finding's crop.

    Only the first folder of a table's paths is used, as the downloader gives the rest other names.
    """
    root = table.parent
    folders = _case_folders(root)
    findings = defaultdict(list)
    for path in sorted(root.glob(_TABLES)):
        for row in read_table(path, ("patient_id", "pathology", "image_file_path", "cropped_image_file_path")):
            findings[_case(row, "image_file_path")].append(row)
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:  # the masks add up to tens of gigabytes
        cases = pool.map(lambda case: _images(root, folders, *case), findings.items())
        return [image for images in cases for image in images]


def _case(row: Row, column: str) -> str:
    return re.split(r"[/\\]", row.text(column))[0].lower()


def _case_folders(folder: Path, depth: int = _SEARCH_DEPTH) -> dict[str, list[Path]]:
    """The folders of each case, by name. Images and masks often come in separate downloads."""
    found = defaultdict(list)
    for child in sorted(folder.glob("*/")):
        if _CASE.fullmatch(child.name.lower()):
            found[child.name.lower()].append(child)
        elif depth > 1:
            for name, folders in _case_folders(child, depth - 1).items():
                found[name] += folders
    return found


def _pictures(folders: list[Path]) -> list[_Picture]:
    return [_picture(path) for folder in folders for path in sorted(folder.rglob("*.[dD][cC][mM]"))]


def _picture(path: Path) -> _Picture:
    """A mask is told from a crop or a film by its content: it has two grey values."""
    import pydicom

    with suppress(Exception):  # a damaged file is listed all the same, and refused with its cause when it is read
        dataset = pydicom.dcmread(path, defer_size=4096)
        if dataset.BitsAllocated > 8 and "full mammogram" in dataset.get("SeriesDescription", ""):
            return _Picture(path, dataset.Columns, dataset.Rows)
        pixels = dataset.pixel_array
        if len(np.unique(pixels[::16, ::16])) > 2:
            return _Picture(path, dataset.Columns, dataset.Rows)
        columns, rows = (np.flatnonzero(pixels.max(axis=axis) > pixels.min()).tolist() for axis in (0, 1))
        return _Picture(path, dataset.Columns, dataset.Rows, (columns[0], rows[0], columns[-1], rows[-1]))
    return _Picture(path, 0, 0)


def _images(root: Path, folders: dict[str, list[Path]], case: str, rows: list[Row]) -> list[LabelledImage]:
    whole = next((picture for picture in _pictures(folders.get(case, [])) if not picture.box), None)
    boxed, crops = [], []
    for row in rows:
        pathology = row.choice("pathology", _PATHOLOGIES)
        pictures = _pictures(folders.get(_case(row, "cropped_image_file_path"), []))
        mask = next((picture for picture in pictures if picture.box), None)
        crop = max((picture for picture in pictures if not picture.box), key=lambda crop: crop.width, default=None)
        if whole and mask and mask.box and (mask.width, mask.height) == (whole.width, whole.height):
            boxed.append((row, TrueCluster(mask.box, pathology)))
        elif crop:
            cluster = TrueCluster((0, 0, max(crop.width - 1, 0), max(crop.height - 1, 0)), pathology)
            crops.append(_labelled(root, crop, [(row, cluster)], crop=True))
    return ([_labelled(root, whole, boxed, crop=False)] if whole and boxed else []) + crops


def _labelled(root: Path, picture: _Picture, findings: list[tuple[Row, TrueCluster]], *, crop: bool) -> LabelledImage:
    row, clusters = findings[0][0], tuple(cluster for _, cluster in findings)
    cells = row.cells
    return LabelledImage(
        name=picture.path.relative_to(root).as_posix(),
        path=picture.path,
        patient=row.text("patient_id").upper(),
        spacing_mm=SPACING_MM,
        pathology=worst_pathology(cluster.pathology for cluster in clusters),
        clusters=clusters,
        crop=crop,
        columns={
            "role": "test" if _case(row, "image_file_path").startswith("calc-test") else "train",
            "laterality": cells.get("left_or_right_breast", "")[:1].upper(),
            "view": cells.get("image_view", "").upper(),
            "birads": max(other.cells.get("assessment", "") for other, _ in findings),
            "density": cells.get("breast_density", ""),
            **{column: cells.get(column, "") for column in ("calc_type", "calc_distribution", "subtlety")},
        },
    )
