"""The node's settings as variables: `port` of `[listen]` is CALCSPOT_LISTEN_PORT."""

import difflib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError

from calcspot.errors import InputError

PREFIX = "CALCSPOT_"


def override(document: dict[str, Any], environment: Mapping[str, str], schema: type[BaseModel]) -> bool:
    """Put the environment's settings into the document, and say whether it has any. An empty variable is not set."""
    known = {PREFIX + "_".join(keys).upper(): (keys, kind) for keys, kind in _keys(schema) if keys != ("format",)}
    ours = tuple({PREFIX + keys[0].upper() for keys, _ in known.values()})
    given = {name: text.strip() for name, text in environment.items() if name.startswith(ours) and text.strip()}
    for name, text in given.items():
        if name not in known:
            (nearest,) = difflib.get_close_matches(name, known, 1, cutoff=0)
            raise InputError(f"the environment's {name} is no setting; did you mean {nearest}?")
        (*tables, key), kind = known[name]
        table = document
        for each in tables:
            table = inner if isinstance(inner := table.setdefault(each, {}), dict) else {}
        table[key] = _value(text, kind)
    return bool(given)


def _keys(table: type[BaseModel]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each key's place, with its type."""
    for name, field in table.model_fields.items():
        kind: Any = field.annotation
        kind = get_args(kind)[0] if type(None) in get_args(kind) else kind
        if _is_table(kind):
            yield from (((name, *keys), inner) for keys, inner in _keys(kind))
        else:
            yield (name,), kind


def _value(text: str, kind: Any) -> Any:
    """A list is separated by commas, and a sender is TITLE@ADDRESS. pydantic names what cannot be read."""
    if get_origin(kind) is list:
        return [_value(part.strip(), get_args(kind)[0]) for part in text.split(",")]
    if _is_table(kind):
        return dict(zip(kind.model_fields, text.rsplit("@", 1), strict=False))
    with suppress(ValidationError):
        return TypeAdapter(kind).validate_python(text) if kind in (int, float, bool) else text
    return text


def _is_table(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)
