"""CBIS-DDSM as downloaded: its tables, and a folder of DICOM files for each film and each finding."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from calcspot.datasets import vocabulary
from calcspot.datasets.selection import BOXED_ON
from calcspot.datasets.tables import Row, read_table
from calcspot.datasets.truth import LEFT_ALONE, MASS, WORKED_UP, LabelledImage, Pathology, TrueCluster, worst_pathology
from calcspot.errors import InputError
from calcspot.findings import Box
from calcspot.storage.index import INDEX_FOLDER

SPACING_MM = 0.05  # the files have none; the films were scanned at 0.042 to 0.05 mm

_CALCIFICATION_TABLES = "[cC]alc_case_description_*.[cC][sS][vV]"
_MASS_TABLES = "[mM]ass_case_description_*.[cC][sS][vV]"
_COLUMNS = ("patient_id", "pathology", "image_file_path", "cropped_image_file_path")
_PATH_COLUMNS = ("image_file_path", "cropped_image_file_path", "roi_mask_file_path")
_TABLE_FOLDER = "csv"  # in Kaggle's copy
_SUFFIXES = (".dcm", ".jpg", ".jpeg")
_PATHOLOGIES: dict[str, Pathology] = {"benign": "benign", "benign_without_callback": "benign", "malignant": "malignant"}
_SEARCH_DEPTH = 8
_SAMPLES_A_SIDE = 128  # enough to see whether a picture has more than two grey values
_MASK_CONTRAST, _MASK_SHARE = 100, 0.99  # nearly all of a JPEG mask is this far from mid-grey
# Some masks were saved at another scale than their film. One of another shape belongs to another film.
_MAX_ASPECT_MISMATCH = 0.05


@dataclass(frozen=True)
class _Picture:
    """A file's size and, if it is a mask, the box round what it marks."""

    path: Path
    width: int
    height: int
    is_mask: bool = False
    box: Box | None = None


def find_table(folder: Path) -> Path | None:
    tables = (table for place in (folder, folder / _TABLE_FOLDER) for table in place.glob(_CALCIFICATION_TABLES))
    return min(tables, default=None)


def read(table: Path) -> list[LabelledImage]:
    """Each film that is here, with a box for each calcification mask that is here; and each finding's crop."""
    root, rows = _root(table), _rows(table)
    files, _ = _find_files(root, rows)
    if not files:
        raise InputError(
            f"{table}: none of its images is in {root}; put them below that folder, as DICOM files, or as JPEG files "
            "in folders that are named by their series UIDs"
        )
    findings = defaultdict(list)
    for row in rows:
        findings[_case(row, "image_file_path")].append(row)
    calcified = {_patient(row) for row in rows if not _is_mass(row)}
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:  # the masks add up to tens of gigabytes
        cases = pool.map(lambda own: _film_and_crops(root, files, own, calcified), findings.values())
        return [image for images in cases for image in images]


def unmatched_files(table: Path) -> list[str]:
    """The DICOM files of the download that no row of its tables names, by their paths from its folder."""
    root = _root(table)
    return sorted(path.relative_to(root).as_posix() for path in _find_files(root, _rows(table))[1])


def _root(table: Path) -> Path:
    return table.parent.parent if table.parent.name == _TABLE_FOLDER else table.parent


def _rows(table: Path) -> list[Row]:
    tables = (path for names in (_CALCIFICATION_TABLES, _MASS_TABLES) for path in sorted(table.parent.glob(names)))
    return [row for path in tables for row in read_table(path, _COLUMNS)]


def _find_files(root: Path, rows: Sequence[Row]) -> tuple[dict[str, list[Path]], list[Path]]:
    """The files of each case, and the DICOM files of none.

    A table's path is CASE/STUDY/SERIES/FILE, but downloaders rename any of these. So a file is known by a folder with
    the name of its case or its series, or else by the series UID in its header.
    """
    cases: dict[str, str] = {}
    for row in rows:
        for column in _PATH_COLUMNS:
            case, *inner = re.split(r"[/\\]", row.cells.get(column, "").lower())
            cases |= dict.fromkeys((case, *inner[1:2]), case)
    files, unmatched = defaultdict(list), []
    for path in _image_files(root):
        case = next(
            (cases[name] for name in map(str.lower, path.relative_to(root).parent.parts) if name in cases), None
        )
        if _is_dicom(path) and not (case := case or cases.get(_series_uid(path))):
            unmatched.append(path)
        if case:
            files[case].append(path)
    # Where a download and a JPEG copy of it lie together, the originals count.
    return {case: [one for one in own if _is_dicom(one)] or own for case, own in files.items()}, unmatched


def _image_files(root: Path) -> Iterator[Path]:
    """Links are followed, as a download of this size often lies on another disk."""
    for parent, folders, names in os.walk(root, followlinks=True):
        folders.sort()
        if INDEX_FOLDER in folders or len(Path(parent).relative_to(root).parts) >= _SEARCH_DEPTH:
            folders.clear()
        yield from (Path(parent, name) for name in sorted(names) if name.lower().endswith(_SUFFIXES))


def _is_dicom(path: Path) -> bool:
    return path.suffix.lower() == ".dcm"


def _series_uid(path: Path) -> str:
    import pydicom

    with suppress(Exception):  # a damaged file is reported as one that no row names
        return str(pydicom.dcmread(path, specific_tags=["SeriesInstanceUID"]).SeriesInstanceUID)
    return ""


def _case(row: Row, column: str) -> str:
    return re.split(r"[/\\]", row.text(column))[0].lower()


def _patient(row: Row) -> str:
    return row.text("patient_id").upper()


def _is_mass(row: Row) -> bool:
    return _case(row, "image_file_path").startswith("mass")


def _finding(row: Row) -> str:
    if _is_mass(row):
        return MASS
    return LEFT_ALONE if vocabulary.read_finding(row, "pathology") == LEFT_ALONE else WORKED_UP


def _pathology(row: Row) -> Pathology | None:
    """That of the calcifications: a mass's is not theirs."""
    return None if _is_mass(row) else row.choice("pathology", _PATHOLOGIES)


def _picture(path: Path) -> _Picture:
    """A mask is told from a crop or a film by its content: it has two grey values, but for JPEG's ringing."""
    import pydicom
    from PIL import Image

    with suppress(Exception):  # a damaged file is listed all the same, and refused with its cause when it is read
        if _is_dicom(path):
            dataset = pydicom.dcmread(path, defer_size=4096)
            if dataset.BitsAllocated > 8 and "full mammogram" in dataset.get("SeriesDescription", ""):
                return _Picture(path, dataset.Columns, dataset.Rows)
            pixels = dataset.pixel_array
        else:
            with Image.open(path) as file:
                pixels = np.asarray(file.convert("L"))
        picture, step = _Picture(path, pixels.shape[1], pixels.shape[0]), max(1, min(pixels.shape) // _SAMPLES_A_SIDE)
        if not _is_dicom(path) and np.mean(np.abs(pixels[::step, ::step] - 127.5) > _MASK_CONTRAST) > _MASK_SHARE:
            pixels = pixels > 127
        if len(np.unique(pixels[::step, ::step])) > 2:
            return picture
        columns, rows = (np.flatnonzero(pixels.max(axis=axis) > pixels.min()).tolist() for axis in (0, 1))
        return replace(picture, is_mask=True, box=(columns[0], rows[0], columns[-1], rows[-1]) if rows else None)
    return _Picture(path, 0, 0)


def _box_on_film(mask: _Picture | None, film: _Picture | None) -> Box | None:
    """The mask's box in the film's pixels."""
    if not (mask and mask.box and film and film.width):
        return None
    x_scale, y_scale = film.width / mask.width, film.height / mask.height
    if abs(x_scale / y_scale - 1) > _MAX_ASPECT_MISMATCH:
        return None
    x0, y0, x1, y1 = (np.add(mask.box, 0.5) * [x_scale, y_scale, x_scale, y_scale] - 0.5).clip(0).round(1).tolist()
    return x0, y0, x1, y1


def _film_and_crops(
    root: Path, files: Mapping[str, list[Path]], rows: Sequence[Row], calcified_patients: Collection[str]
) -> list[LabelledImage]:
    """The images of one view, whose findings are `rows`."""
    film_pictures = map(_picture, files.get(_case(rows[0], "image_file_path"), []))
    film = min(film_pictures, key=lambda picture: picture.is_mask, default=None)  # a blank one is refused by name later
    clusters, crops = [], []
    for row in rows:
        if _is_mass(row) and _patient(row) in calcified_patients:
            continue  # it may hold her calcifications, so it is no negative
        pictures = [_picture(path) for path in files.get(_case(row, "cropped_image_file_path"), [])]
        box = _box_on_film(next((picture for picture in pictures if picture.is_mask), None), film)
        boxed_on = ""
        if film and box and not _is_mass(row):
            clusters.append(TrueCluster(box, _pathology(row), left_alone=_finding(row) == LEFT_ALONE))
            boxed_on = film.path.relative_to(root).as_posix()
        if crop := max((one for one in pictures if not one.is_mask), key=lambda one: one.width, default=None):
            crops.append(_crop(root, crop, row, boxed_on))
    return ([replace(_image(root, film, rows), clusters=tuple(clusters))] if film else []) + crops


def _crop(root: Path, picture: _Picture, row: Row, boxed_on: str) -> LabelledImage:
    image = _image(root, picture, [row])
    return replace(
        image,
        crop=True,
        marking="normal" if _is_mass(row) else "partial",
        finding=_finding(row),
        lesion=None if _is_mass(row) else vocabulary.read_id(row, "abnormality_id"),
        columns={**image.columns, "crop": "yes", "finding": _finding(row), BOXED_ON: boxed_on},
    )


def _image(root: Path, picture: _Picture, rows: Sequence[Row]) -> LabelledImage:
    """An image that shows these findings. It takes the descriptors of the one with the highest assessment."""
    row = max(rows, key=lambda row: vocabulary.read_birads(row, "assessment"))
    birads, laterality = (
        vocabulary.read_birads(row, "assessment"),
        vocabulary.read_laterality(row, "left_or_right_breast"),
    )
    return LabelledImage(
        name=picture.path.relative_to(root).as_posix(),
        path=picture.path,
        patient=_patient(row),
        spacing_mm=SPACING_MM,
        image_kind="film",
        pathology=worst_pathology(map(_pathology, rows)),
        laterality=laterality,
        birads=vocabulary.birads_category(birads),
        calc_type=vocabulary.read_terms(row, "calc_type"),
        calc_distribution=vocabulary.read_terms(row, "calc_distribution"),
        columns={
            "role": vocabulary.TEST if "-test_" in _case(row, "image_file_path") else vocabulary.TRAIN,
            "crop": "no",
            "exam_key": _patient(row),  # each film has a study UID of its own
            "laterality": laterality or "",
            "view": row.cells.get("image_view", "").upper(),
            "birads": birads,
            "density": row.cells.get("breast_density", ""),
            **{column: row.cells.get(column, "") for column in ("calc_type", "calc_distribution", "subtlety")},
        },
    )
