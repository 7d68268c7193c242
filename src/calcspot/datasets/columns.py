"""The names that a column may have, in a dataset, a table of regions and a table of outcomes alike."""

import re
from collections.abc import Collection

POINT = ("x", "y")
BOX = ("x0", "y0", "x1", "y1")

SPELLINGS = {
    "image": ("image", "image_path", "image_file", "image_name", "filename", "file_name", "file", "path"),
    "patient": ("patient", "patientid", "patient_id"),
    "study_uid": ("study_uid", "study_instance_uid", "studyinstanceuid", "study"),
    "accession_number": ("accession_number", "accessionnumber", "accession"),
    "study_date": ("study_date", "studydate"),
    "laterality": ("laterality", "side", "image_laterality", "imagelaterality", "left_or_right_breast"),
    "lesion": ("lesion", "lesion_id"),
}
"""By its usual name. Where a table has several, the first counts."""

_POINTS = (
    POINT,
    ("x_px", "y_px"),
    ("cx", "cy"),
    *((f"{word}_x", f"{word}_y") for word in ("centre", "center")),
    *((f"x_{word}", f"y_{word}") for word in ("centre", "center")),
    ("column", "row"),
    ("col", "row"),
)
_BOXES = (
    BOX,
    ("xmin", "ymin", "xmax", "ymax"),
    ("x_min", "y_min", "x_max", "y_max"),
    ("min_x", "min_y", "max_x", "max_y"),
    ("x1", "y1", "x2", "y2"),
    ("left", "top", "right", "bottom"),
)
_COORDINATE = re.compile(
    r"(?!.*(spacing|size|resolution))(.*_)?([xy](\d|min|max|pos)?|b?box|coord[a-z]*|left|top)(_.*)?"
)


def usual_names(names: Collection[str]) -> dict[str, str]:
    """For each usual name that this header has in some spelling, the column that holds it."""
    found = {usual: name for usual, spellings in SPELLINGS.items() for name in reversed(spellings) if name in names}
    for usual, spellings in ((POINT, _POINTS), (BOX, _BOXES)):
        if spelt := next((spelt for spelt in spellings if set(spelt) <= set(names)), None):
            found |= dict(zip(usual, spelt, strict=True))
    return found


def unread_coordinates(names: Collection[str]) -> list[str]:
    """The columns that seem to give a place, in a header that has neither a whole point nor a whole box."""
    usual = usual_names(names)
    if "x" in usual or "x0" in usual:
        return []
    return [name for name in names if _COORDINATE.fullmatch(name) and name not in usual.values()]
