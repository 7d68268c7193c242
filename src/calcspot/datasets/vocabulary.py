"""The one reading of each word that a dataset's table may hold, whichever layout the table has."""

import re
from functools import lru_cache

from calcspot.datasets.tables import Row, column_name, plain_value
from calcspot.datasets.truth import LEFT_ALONE
from calcspot.errors import InputError
from calcspot.mammogram import IMAGE_KINDS, ImageKind, checked_spacing

TRAIN, VALIDATION, TEST = "train", "validation", "test"
YES_OR_NO = {
    **dict.fromkeys(("yes", "y", "true", "1"), True),
    **dict.fromkeys(("no", "n", "false", "0"), False),
}
SIDES = {"l": "L", "left": "L", "r": "R", "right": "R"}

_KINDS: dict[str, ImageKind] = {kind: kind for kind in IMAGE_KINDS}
_checked_spacing = lru_cache(maxsize=64)(checked_spacing)
_ROLES = {
    TRAIN: re.compile(r"(train|training)(_?set)?"),
    VALIDATION: re.compile(r"(val|valid|validate|validation|dev|tune|tuning)(_?set)?"),
    TEST: re.compile(r"(tests?|testing|h[eo]ld_?out)(_?set)?"),
}
_BIRADS = re.compile(r"(?:bi[ _-]?rads)?[ :_-]*(?P<category>[0-6])(?:[.,]0+)? ?(?P<letter>[abc])?")
_LEFT_ALONE_SPELLINGS = (LEFT_ALONE, "leftalone", "benign without callback")
# Terms are joined by "-" in CBIS-DDSM, so a term that has a hyphen of its own is closed up first.
_HYPHENATED_TERM = re.compile(r"(?<=lucent)-(?=cent)|(?<=fine)-(?=linear|pleomorphic)|(?<=linear)-(?=branching)")
_TERM_SEPARATOR = re.compile(r"[-+;,/|]")
_LUCENT_CENTRED = re.compile(r"lucent cent\w+")


def role_of(text: str) -> str:
    """`train`, `validation` or `test`; or the word as it is compared, if it is none of them."""
    name = column_name(text)
    return next((role for role, pattern in _ROLES.items() if pattern.fullmatch(name)), plain_value(text))


def read_birads(row: Row, column: str) -> str:
    """The assessment as `2` or `4a`; empty if there is none."""
    if row.lacks(column):
        return ""
    if not (match := _BIRADS.fullmatch(plain_value(row.cell(column)))):
        raise row.error(f"'{column}' is {row.cell(column)[:40]!r}; write a category from 0 to 6, such as 2 or 4A")
    return match["category"] + (match["letter"] or "")


def birads_category(assessment: str) -> int | None:
    """The number of an assessment from `read_birads`."""
    return int(assessment[0]) if assessment else None


def read_laterality(row: Row, column: str = "laterality") -> str | None:
    """`L`, `R` or `B` (both), by the first letter, as in `Left` or `Rt`. A word such as `unknown` states no side."""
    initial = plain_value(row.cell(column))[:1].upper()
    return initial if initial in ("L", "R", "B") else None


def read_kind(row: Row) -> ImageKind | None:
    return row.choice("image_kind", _KINDS)


def read_spacing(row: Row) -> float | None:
    spacing_mm = row.optional_number("spacing_mm")
    try:
        return spacing_mm if spacing_mm is None else _checked_spacing(spacing_mm)[0]
    except InputError as error:
        raise row.error(str(error)) from None


def read_id(row: Row, column: str) -> str | None:
    """An id as it is compared, so that a spreadsheet's `2.0` is `2`."""
    return None if row.lacks(column) else plain_value(row.cell(column))


def read_finding(row: Row, column: str = "finding") -> str | None:
    if row.lacks(column):
        return None
    words = _as_words(row.cell(column))
    return LEFT_ALONE if words in _LEFT_ALONE_SPELLINGS else words


def read_terms(row: Row, column: str) -> tuple[str, ...]:
    """BI-RADS terms, each once: `PLEOMORPHIC-FINE_LINEAR_BRANCHING` is ("pleomorphic", "fine linear branching")."""
    return () if row.lacks(column) else _terms(row.cell(column))


@lru_cache(maxsize=1024)
def _terms(text: str) -> tuple[str, ...]:
    terms = (_as_words(part) for part in _TERM_SEPARATOR.split(_HYPHENATED_TERM.sub(" ", text.lower())))
    return tuple(dict.fromkeys(_LUCENT_CENTRED.sub("lucent centred", term) for term in terms if term))


def _as_words(text: str) -> str:
    return column_name(text).replace("_", " ")
