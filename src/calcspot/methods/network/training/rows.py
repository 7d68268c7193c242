"""Dataclasses of arrays as tables: each field has one row for each of the same things, or is such a table itself."""

from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_type_hints

import numpy as np

from calcspot.storage.archive import Arrays

Table = TypeVar("Table")


def take(table: Table, rows: np.ndarray) -> Table:
    """The rows with these indices, or where this mask is true."""
    return _combine([table], lambda columns: columns[0][rows])


def concatenate(tables: Sequence[Table]) -> Table:
    return _combine(tables, np.concatenate)


def to_arrays(table: Any, prefix: str = "") -> Arrays:
    """Its columns by name, for a checkpoint."""
    if not is_dataclass(table):
        return {prefix: table}
    columns = (to_arrays(getattr(table, field.name), f"{prefix}.{field.name}") for field in fields(table))
    return {name: column for part in columns for name, column in part.items()}


def from_arrays(kind: type[Table], arrays: Arrays, prefix: str = "") -> Table:
    """The inverse of `to_arrays`."""
    if not is_dataclass(kind):
        return arrays[prefix]  # type: ignore[return-value]
    return kind(**{name: from_arrays(own, arrays, f"{prefix}.{name}") for name, own in get_type_hints(kind).items()})


def _combine(tables: Sequence[Any], combine: Callable[[Sequence[np.ndarray]], np.ndarray]) -> Any:
    if not is_dataclass(first := tables[0]):
        return combine(tables)
    names = [field.name for field in fields(first)]
    return type(first)(*(_combine([getattr(table, name) for table in tables], combine) for name in names))  # type: ignore[misc]
