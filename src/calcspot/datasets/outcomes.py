"""A table of outcomes, one for each study or breast."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from calcspot.datasets.tables import read_table, row_error
from calcspot.datasets.vocabulary import SIDES
from calcspot.errors import InputError

# The columns that can name a study, best first, and the facts of an image that they are matched with.
KEY_COLUMNS = {
    "study_uid": "study_uid",
    "study_instance_uid": "study_uid",
    "studyinstanceuid": "study_uid",
    "study": "study_uid",
    "accession_number": "accession_number",
    "accessionnumber": "accession_number",
    "accession": "accession_number",
    "patient_id": "patient_id",
    "patientid": "patient_id",
    "patient": "patient_id",
}
_SIDE_COLUMNS = ("laterality", "side")
_OUTCOMES = {
    **dict.fromkeys(("1", "yes", "true", "positive", "malignant", "cancer"), True),
    **dict.fromkeys(("0", "no", "false", "negative", "benign", "normal"), False),
}


class OutcomeRow(NamedTuple):
    """`side` is None in a table of studies, and `positive` is None for an empty outcome."""

    position: int
    key: str
    side: str | None
    positive: bool | None
    cells: dict[str, str]


@dataclass(frozen=True)
class Outcomes:
    """`fact` is the field of an image's header that the rows' keys are matched with."""

    fact: str
    by_breast: bool
    rows: list[OutcomeRow]


def read_outcomes(path: Path) -> Outcomes:
    """Read a table with an `outcome`, a column that names the study and, for breasts, a `laterality`."""
    table = read_table(path, ("outcome",), one_of=tuple(KEY_COLUMNS))
    keys = (column for column in KEY_COLUMNS if column in table.names)
    key = min(keys, key=lambda column: all(row.lacks(column) for row in table))  # the best that is not blank
    side = next((column for column in _SIDE_COLUMNS if column in table.names), "")
    rows = [
        OutcomeRow(row.position, row.cells[key], row.choice(side, SIDES), row.choice("outcome", _OUTCOMES), row.cells)
        for row in table
    ]
    if not rows:
        raise InputError(f"{path}: the table has no rows; add one for each study or breast")
    by_breast = any(row.side for row in rows)
    if by_breast and (sideless := next((row for row in rows if not row.side and row.positive is not None), None)):
        raise row_error(
            path,
            sideless.position,
            f"'{side}' is empty, but other rows have one; give a row for each breast, or remove the column",
        )
    return Outcomes(KEY_COLUMNS[key], by_breast, rows)
