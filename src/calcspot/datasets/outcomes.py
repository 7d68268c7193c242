"""A table of outcomes, one for each study or breast."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from calcspot.datasets.columns import SPELLINGS
from calcspot.datasets.tables import Row, read_table, row_error
from calcspot.datasets.vocabulary import read_laterality
from calcspot.errors import InputError

# The columns that can name a study, best first, and the facts of an image that they are matched with.
_KEY_COLUMNS = {
    **dict.fromkeys(SPELLINGS["study_uid"], "study_uid"),
    **dict.fromkeys(SPELLINGS["accession_number"], "accession_number"),
    **dict.fromkeys(reversed(SPELLINGS["patient"]), "patient_id"),
}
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
    table = read_table(path, ("outcome",), one_of=("study_uid", "accession_number", "patient_id", "patient"))
    keys = (column for column in _KEY_COLUMNS if column in table.names)
    key = min(keys, key=lambda column: all(row.lacks(column) for row in table))  # the best that is not blank
    side = table.usual_names.get("laterality")
    rows = [
        OutcomeRow(row.position, row.cells[key], _side(row), row.choice("outcome", _OUTCOMES), row.cells)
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
    return Outcomes(_KEY_COLUMNS[key], by_breast, rows)


def _side(row: Row) -> str | None:
    side = read_laterality(row)
    if side not in ("L", "R") and not row.lacks("laterality"):
        raise row.error(f"the side is {row.cell('laterality')[:40]!r}; write L or R, in a row for each breast")
    return side
