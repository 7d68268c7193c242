"""A table's column of dates, as ISO 8601."""

import re
from collections.abc import Sequence
from datetime import date

from calcspot.datasets.tables import Row, plain_value

_TIME = r"(?:[ t]\d{1,2}:\d\d.{0,20})?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?|(\d\d)(\d\d)?)?{_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}){_TIME}")
_NAMED_MONTH = re.compile(r"(?:(\d\d?)[ -])?([a-z]{3})[a-z]*\.?[ -](?:(\d\d?), )?(\d{4})")
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_REMEDY = "write year-month-day, as in 2021-03-28"


def read_dates(rows: Sequence[Row], column: str) -> list[str]:
    """Each row's date, or "" for an empty cell. A year or a month alone stands for its first day.

    A date such as 01/02/2021 is read only where another row shows whether the day or the month comes first.
    """
    year_last = [match for row in rows if (match := _YEAR_LAST.fullmatch(row.cell(column).lower()))]
    day_places = {place for match in year_last for place in (1, 2) if int(match[place]) > len(_MONTH_NAMES)}
    day_place = day_places.pop() if len(day_places) == 1 else None
    return ["" if row.lacks(column) else _read_date(row, column, day_place) for row in rows]


def _read_date(row: Row, column: str, day_place: int | None) -> str:
    text = plain_value(row.cell(column))
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = int(match[1]), int(match[2] or match[4] or 1), int(match[3] or match[5] or 1)
    elif match := _YEAR_LAST.fullmatch(text):
        if day_place is None and int(match[1]) != int(match[2]):
            raise row.error(f"'{column}' is {text!r}, and the day could come first or second; {_REMEDY}")
        day_group, month_group = (2, 1) if day_place == 2 else (1, 2)
        year, month, day = int(match[3]), int(match[month_group]), int(match[day_group])
    elif (match := _NAMED_MONTH.fullmatch(text)) and match[2] in _MONTH_NAMES:
        year, month, day = int(match[4]), _MONTH_NAMES.index(match[2]) + 1, int(match[1] or match[3] or 1)
    else:
        raise row.error(f"'{column}' is {text[:40]!r}, which is not a date; {_REMEDY}")
    try:
        return date(year, month, day).isoformat()
    except ValueError as error:
        raise row.error(f"'{column}' is {text!r}, where the {error}; {_REMEDY}") from None
