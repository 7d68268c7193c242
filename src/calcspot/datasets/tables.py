"""Tables as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from calcspot.datasets.columns import usual_names
from calcspot.errors import InputError

MAX_BYTES = 500_000_000
MAX_WORKBOOK_BYTES = 20_000_000
MAX_ROWS = 2_000_000
MAX_ROW_CHARACTERS = 100_000
MAX_TITLE_ROWS = 30

_SEPARATORS = ",;\t|"
_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "-"}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?([0-9]{1,20}([.,][0-9]{0,30})?|[.,][0-9]{1,30})([eE][+-]?[0-9]{1,2})?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,' ])[0-9]{3}(\1[0-9]{3}){0,3}((?!\1)[.,][0-9]{1,30})?")

Meaning = TypeVar("Meaning")


def read_table(path: Path, required: Collection[str] = (), *, one_of: Collection[str] = ()) -> "Table":
    """Open a CSV or .xls table. Its header is the first row that has all of `required`, and any of `one_of`.

    Column names are matched in lower case, with underscores for spaces and punctuation, and in any of the
    spellings of `datasets.columns`.
    """
    nearest: set[str] = set()
    for separator, number, names in _top_rows(path):
        known = {*names, *usual_names(names)}
        if set(required) <= known and (not one_of or set(one_of) & known):
            if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
                raise row_error(path, number, f"two columns are named '{repeated[0]}'; rename or remove one")
            return Table(path, separator, number, tuple(names))
        nearest = max(nearest, known, key=lambda known: len({*required, *one_of} & known))
    missing = [f"'{name}'" for name in required if name not in nearest] or [" or ".join(map(repr, one_of))]
    raise InputError(f"{path}: no header row has the column {' and '.join(missing)}; name the columns in the first row")


@dataclass(frozen=True)
class Table:
    """Iterating gives the rows below the header, without empty ones, straight from the file."""

    path: Path
    separator: str
    header_row: int
    names: tuple[str, ...]

    def __iter__(self) -> Iterator["Row"]:
        width = len(self.names)
        named_width = max((index for index, name in enumerate(self.names, 1) if name), default=0)
        for number, raw_cells in _records(self.path, self.separator, skip=self.header_row):
            cells = [_cleaned(cell) for cell in raw_cells]
            if not any(cells):
                continue
            if any(cells[named_width:]) and not _is_workbook(self.path):
                raise row_error(
                    self.path,
                    number,
                    f"it has more cells than the header's {named_width}; "
                    f"name every column, and quote values that hold {self.separator!r}",
                )
            if cells[0].lower() == self.names[0] and tuple(map(column_name, cells)) == self.names:
                continue  # tables pasted one below another
            named = dict(zip(self.names, cells + [""] * (width - len(cells)), strict=False))
            named.pop("", None)
            yield Row(self, number, named)

    @cached_property
    def usual_names(self) -> dict[str, str]:
        return usual_names(self.names)

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that this table's unambiguous numbers use, or else the one that its separator implies."""
        plain = (cell for row in self for cell in row.cells.values() if _NUMBER.fullmatch(cell))
        marks = {mark for cell in plain for mark in ".," if mark in cell and not _GROUPED.fullmatch(cell)}
        return marks or ({"."} if self.separator == "," else set())


@dataclass(frozen=True)
class Row:
    """One row's cells as text, by column name. Its errors name the file and the row."""

    table: Table
    position: int
    cells: dict[str, str]

    def error(self, problem: str) -> InputError:
        return row_error(self.table.path, self.position, problem)

    def cell(self, column: str) -> str:
        """A cell by its usual name, however the table spells that; empty if there is no such column."""
        return self.cells.get(self.table.usual_names.get(column, column), "")

    def text(self, column: str) -> str:
        """A cell that must be filled."""
        if not self.cell(column):
            raise self.error(f"'{column}' is empty; fill it in or remove the row")
        return self.cell(column)

    def number(self, column: str) -> float:
        text = unicodedata.normalize("NFKC", self.text(column)).replace("−", "-").replace("’", "'")
        if grouped := _GROUPED.fullmatch(text):
            if _NUMBER.fullmatch(text):  # 1,234 or 1.234
                marks = self.table.decimal_marks
                if marks != {grouped[1]}:
                    raise self.error(
                        f"'{column}' is '{text}', where '{grouped[1]}' could mark decimals or thousands; "
                        "save the table without thousands separators"
                    )
            else:
                text = text.replace(grouped[1], "")
        if not _NUMBER.fullmatch(text):
            raise self.error(f"'{column}' is {text[:40]!r}, which is not a number; write digits alone, as in 12.5")
        return float(text.replace(",", "."))

    def optional_number(self, column: str) -> float | None:
        return None if self.lacks(column) else self.number(column)

    def choice(self, column: str, meanings: Mapping[str, Meaning]) -> Meaning | None:
        """What a cell's word means, whatever its letter case, or None for an empty cell."""
        if self.lacks(column):
            return None
        if (word := plain_value(self.cell(column)).removesuffix(".")) not in meanings:
            raise self.error(f"'{column}' is {word[:40]!r}; write one of {', '.join(meanings)}, or leave it empty")
        return meanings[word]

    def lacks(self, column: str) -> bool:
        return self.cell(column).lower() in _NO_VALUE


def row_error(path: Path, number: int, problem: str) -> InputError:
    return InputError(f"{path}, row {number}: {problem}")


def read_small_file(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the file ({error.strerror}); check the path") from None
    if len(content) > max_bytes:
        raise InputError(f"{path}: the file is larger than {max_bytes // 10**6} MB; check that it is the right one")
    return content


def column_name(text: str) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", text).lower()).strip("_")


@lru_cache(maxsize=1024)
def plain_value(text: str) -> str:
    """A value as it is compared: `Test` is `test`, and a spreadsheet's `2.0` is `2`."""
    return re.sub(r"^([0-9]+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", text).strip().lower())


def as_text(value: Any) -> Any:
    """Guard text that a spreadsheet would run as a formula. `read_table` takes the guard off again."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" '").startswith(_FORMULA_STARTS) else value


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    """A CSV file's text. A missing value, or None, is an empty cell."""
    stream = io.StringIO()
    writer = csv.writer(stream)
    writer.writerow(map(as_text, columns))
    writer.writerows([as_text(row.get(column)) for column in columns] for row in rows)
    return stream.getvalue()


def _cleaned(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and as_text(cell) != cell else cell


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xls"


def _top_rows(path: Path) -> Iterator[tuple[str, int, list[str]]]:
    """Each possible header: its separator, row number and names. A fault counts only if no separator avoids it."""
    faults = []
    for separator in _SEPARATORS:
        try:
            for number, cells in islice(_records(path, separator), MAX_TITLE_ROWS):
                yield separator, number, [column_name(cell) for cell in cells]
        except InputError as fault:
            faults.append(fault)
    if len(faults) == len(_SEPARATORS):
        raise faults[0]


def _records(path: Path, separator: str, skip: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each row's number, counted as a spreadsheet counts, and its cells."""
    number = 0
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: the table is larger than {MAX_BYTES // 10**6} MB; split it")
        rows = _workbook_rows(path) if _is_workbook(path) else _text_rows(path, separator)
        for number, cells in enumerate(rows, 1):
            if number > MAX_ROWS:
                raise InputError(f"{path}: the table has more than {MAX_ROWS:,} rows; split it")
            if number > skip:
                yield number, cells
    except OSError as error:
        raise InputError(f"{path}: cannot read the table ({error.strerror}); check the path") from None
    except csv.Error as error:
        raise row_error(path, number + 1, f"{error}; mend that, or save the table as CSV UTF-8") from None


def _text_rows(path: Path, separator: str) -> Iterator[list[str]]:
    row_characters = 0

    def lines(file: io.TextIOBase) -> Iterator[str]:
        nonlocal row_characters
        while line := file.readline(MAX_ROW_CHARACTERS + 1):
            row_characters += len(line)
            if row_characters > MAX_ROW_CHARACTERS:
                raise csv.Error(f"it is longer than {MAX_ROW_CHARACTERS:,} characters, or a quote is left open")
            if "\0" in line:
                raise csv.Error("this is not UTF-8 text, but perhaps UTF-16 or a workbook")
            yield line
        if row_characters:  # the parser still waits for the end of a row
            raise csv.Error("a quotation mark is never closed")

    # Bytes that are not UTF-8, such as an accent in a comment, pass through unchanged.
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for cells in csv.reader(lines(file), delimiter=separator, skipinitialspace=True):
            row_characters = 0
            yield cells


def _workbook_rows(path: Path) -> Iterator[list[str]]:
    import xlrd

    content = read_small_file(path, MAX_WORKBOOK_BYTES)
    try:
        sheet = xlrd.open_workbook(file_contents=content, logfile=io.StringIO(), ragged_rows=True).sheet_by_index(0)
    except Exception as error:  # xlrd lets struct, index and assertion errors through
        raise InputError(f"{path}: cannot read the workbook ({error!r}); save it as CSV UTF-8") from None
    for index in range(sheet.nrows):
        yield [f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in sheet.row_values(index)]
