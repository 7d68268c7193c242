"""INbreast as downloaded: AllDICOMs, AllXML, and INbreast.csv or .xls."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from calcspot.datasets import vocabulary
from calcspot.datasets.folder import MAX_CALCIFICATIONS_PER_IMAGE, find_entry
from calcspot.datasets.tables import Row, plain_value, read_small_file, read_table
from calcspot.datasets.truth import LabelledImage, Marking, TrueCalcification, TrueCluster
from calcspot.errors import InputError

SPACING_MM = 0.07
MAX_XML_BYTES = 20_000_000
MAX_UNNAMED_MM = 5.0

_FILE = re.compile(r"(\d+)_([0-9a-z]+)_MG_([LR])_([A-Z]+)_ANON\.dcm", re.IGNORECASE)
_HALF_YEAR = re.compile(r"(?P<year>\d{4})0(?P<half>[12])")
_NUMBER = r"\s*(-?[0-9]{1,5}(?:\.[0-9]{0,20})?)\s*"
_POINT = re.compile(rf"\s*\({_NUMBER},{_NUMBER}\)\s*")
_NOT_CALCIFICATIONS = re.compile("mass|as+ym+etry|distortion|e?spiculated region")


def find_table(folder: Path) -> Path | None:
    table = find_entry(folder, "INbreast.csv") or find_entry(folder, "INbreast.xls")
    return table if table and find_entry(folder, "AllDICOMs") else None


def read(table: Path) -> list[LabelledImage]:
    """Every image in AllDICOMs, with the marks of its XML file."""
    dicoms, outlines = (find_entry(table.parent, name) for name in ("AllDICOMs", "AllXML"))
    if dicoms is None or outlines is None:
        raise InputError(f"{table.parent}: AllXML is missing, so every image would seem normal; put it by AllDICOMs")
    rows = {plain_value(row.cells["file_name"]): row for row in read_table(table, ("file_name", "bi_rads"))}
    marks = {file.stem: file for file in outlines.glob("*.[xX][mM][lL]")}
    images = []
    for path in sorted(dicoms.glob("*")):
        if match := _FILE.fullmatch(path.name):
            if match[1] not in rows:
                raise InputError(f"{table}: no row has the file name {match[1]}; restore the data set's own table")
            images.append(_image(path, match, rows[match[1]], marks.get(match[1])))
    return images


def parse_outlines(path: Path) -> list[tuple[str, np.ndarray]]:
    """Each region's name in lower case, and its (x, y) points in our coordinates."""
    import plistlib

    content = read_small_file(path, MAX_XML_BYTES)
    try:
        # plistlib refuses entity declarations, so the file cannot expand.
        regions = plistlib.loads(content, fmt=plistlib.FMT_XML)["Images"][0]["ROIs"]
        if len(regions) > MAX_CALCIFICATIONS_PER_IMAGE:
            raise ValueError(f"it has more than {MAX_CALCIFICATIONS_PER_IMAGE:,} regions")
        return [(region.get("Name", "").strip().lower(), _points(region["Point_px"])) for region in regions]
    except Exception as error:  # expat, plistlib and a wrong nesting each raise their own kinds
        raise InputError(
            f"{path}: not an INbreast annotation, with Point_px in each of Images[0].ROIs "
            f"({type(error).__name__}: {str(error)[:100]}); download it again"
        ) from None


def _points(texts: Any) -> np.ndarray:
    matches = [_POINT.fullmatch(text) for text in texts]
    if None in matches:
        raise ValueError(f"the point {texts[matches.index(None)]!r} is not (x, y)")
    # The file counts from the image's corner, and we from the first pixel's centre.
    return (np.array([match.groups() for match in matches if match], float).reshape(-1, 2) - 0.5).clip(0)


def _image(path: Path, match: re.Match[str], row: Row, outlines: Path | None) -> LabelledImage:
    birads = vocabulary.read_birads(row, "bi_rads")
    calcifications, clusters = [], []
    # An image that was read as abnormal has an XML file; if that is lost, nothing is known of it.
    unsure = outlines is None and birads != "1"
    for name, points in parse_outlines(outlines) if outlines else ():
        if not len(points) or _NOT_CALCIFICATIONS.fullmatch(name):
            continue
        (x0, y0), (x1, y1) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        extent_mm = max(x1 - x0, y1 - y0) * SPACING_MM
        if name == "cluster":
            clusters.append(TrueCluster((x0, y0, x1, y1)))
        elif name.startswith("calcification") or (name == "unnamed" and extent_mm <= MAX_UNNAMED_MM):
            calcifications.append(TrueCalcification((x0 + x1) / 2, (y0 + y1) / 2, round(extent_mm, 2) or None))
        else:
            unsure = True
    marking: Marking = "partial" if unsure else "complete" if calcifications or clusters else "normal"
    view = match[4].upper()
    return LabelledImage(
        name=f"{path.parent.name}/{path.name}",
        path=path,
        patient=match[2].lower(),
        spacing_mm=SPACING_MM,
        image_kind="digital",
        marking=marking,
        calcifications=tuple(calcifications),
        clusters=tuple(clusters),
        laterality=match[3].upper(),
        birads=vocabulary.birads_category(birads),
        columns={
            "laterality": match[3].upper(),
            "view": "MLO" if view == "ML" else view,
            "birads": birads,
            "density": row.cells.get("acr", ""),
            "study_date": _study_date(row),
        },
    )


def _study_date(row: Row) -> str:
    """The first day of the half-year, which is all that the table gives. It tells a woman's two exams apart."""
    match = _HALF_YEAR.fullmatch(plain_value(row.cells.get("acquisition_date", "")))
    return f"{match['year']}-{'01' if match['half'] == '1' else '07'}-01" if match else ""
