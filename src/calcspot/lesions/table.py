"""Lesions as a pandas table."""

from collections.abc import Iterable

import pandas as pd

from calcspot.findings.tables import typed_frame
from calcspot.lesions.lesion import Lesion

_LESION_COLUMNS = {
    "laterality": "string",
    "lesion": "int64",
    "views": "string",
    **dict.fromkeys(("score", "malignancy", "nipple_distance_mm"), "float64"),
    "depth": "string",
    "quadrant": "string",
    "clock": "Int64",
    "extent_mm": "float64",
    "morphology": "string",
    "distribution": "string",
    "change": "string",
    "prior_date": "string",
    "prior_extent_mm": "float64",
    "prior_calcifications": "Int64",
    "change_reason": "string",
    "place_note": "string",
}


def lesion_frame(lesions: Iterable[Lesion]) -> pd.DataFrame:
    """A row for each lesion."""
    rows = [vars(lesion) | {"lesion": lesion.number, "views": " ".join(lesion.views) or None} for lesion in lesions]
    return typed_frame(rows, _LESION_COLUMNS)
