"""Splitting images or studies by the value of a column."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from calcspot.datasets.selection import value_in
from calcspot.datasets.tables import column_name
from calcspot.errors import InputError
from calcspot.mammogram import Header

MAX_GROUPS = 50
HEADER_COLUMNS = (
    "image_kind",
    "vendor",
    "scanner_model",
    "laterality",
    "view",
    "raw",
    "age_years",
    "thickness_mm",
    "kvp",
)
"""The facts of an image's own header that figures can be split by."""

_NO_VALUE = "(none)"

Item = TypeVar("Item")


def checked_columns(names: Iterable[str], table_columns: Collection[str]) -> list[str]:
    """The columns that `--by` names, as tables name them."""
    columns = list(dict.fromkeys(map(column_name, names)))
    known = sorted({*table_columns, *HEADER_COLUMNS})
    if unknown := [column for column in columns if column not in known]:
        raise InputError(f"--by names the column '{unknown[0]}', which is not there; choose among {', '.join(known)}")
    return columns


def with_header(row: Mapping[str, str], header: Header, columns: Iterable[str]) -> dict[str, str]:
    """These cells of a row. The image's header fills those that the row leaves empty."""
    facts = {column: getattr(header, column) for column in columns if column in HEADER_COLUMNS}
    stated = {column: str(fact) for column, fact in facts.items() if fact is not None}
    return {column: row.get(column) or stated.get(column, "") for column in columns}


def split_by(columns: Iterable[str], rows: Mapping[Item, Mapping[str, str]]) -> dict[str, set[Item]]:
    """The items with each value of each column, in the values' order, under names such as "density=3"."""
    groups: dict[str, set[Item]] = {}
    for column in columns:
        members: dict[str, set[Item]] = {}
        spellings: dict[str, str] = {}
        for item, row in rows.items():
            value = value_in(row, column)
            members.setdefault(value, set()).add(item)
            spellings.setdefault(value, row.get(column) or _NO_VALUE)
        if len(members) > MAX_GROUPS:
            raise InputError(
                f"--by {column} would give {len(members):,} groups, and the limit is {MAX_GROUPS}; "
                "add a column that puts its values in ranges"
            )
        groups |= {f"{column}={spellings[value]}": members[value] for value in sorted(members, key=_natural_order)}
    return groups


def _natural_order(value: str) -> tuple[bool, str]:
    """9 comes before 10, and the empty value last."""
    return not value, re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(20), value)
