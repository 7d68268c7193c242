"""DICOM attributes as plain values. One that is malformed counts as absent."""

import math
from collections.abc import MutableSequence
from functools import cache, lru_cache
from typing import Any

from pydicom import Dataset, uid
from pydicom.errors import BytesLengthException
from pydicom.tag import Tag

_uid_of = lru_cache(64)(uid.UID)
_tag_of = cache(Tag)  # pydicom is slow to look up a keyword, and slower to find it absent


def values(dataset: Dataset, keyword: str) -> list[Any]:
    """An attribute's values or items; none if it is absent, empty or malformed."""
    if (tag := _tag_of(keyword)) not in dataset.keys():  # noqa: SIM118 - several times as quick
        return []
    try:
        value = dataset[tag].value
    except (ValueError, BytesLengthException):
        return []
    if isinstance(value, MutableSequence):
        return list(value)
    return [] if value is None or value == "" else [value]


def text(dataset: Dataset, keyword: str) -> str:
    """An attribute as text; empty if it is absent."""
    return "\\".join([str(value).strip() for value in values(dataset, keyword)])


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """An attribute's numbers; none unless all are finite."""
    try:
        found = [float(value) for value in values(dataset, keyword)]
    except (TypeError, ValueError):
        return []
    return found if all(map(math.isfinite, found)) else []


def number(dataset: Dataset, keyword: str, default: float = 0) -> float:
    """An attribute's first number."""
    return next(iter(numbers(dataset, keyword)), default)


def sop_class(dataset: Dataset) -> uid.UID:
    """The kind of object. A DICOMDIR states it only in the file's own header."""
    stated = text(dataset, "SOPClassUID") or text(getattr(dataset, "file_meta", Dataset()), "MediaStorageSOPClassUID")
    return _uid_of(stated)


def frame_attributes(dataset: Dataset, macro: str) -> Dataset:
    """The item of a functional group macro, for the first frame (PS3.3 C.7.6.16). It is empty in most classes."""
    groups = values(dataset, "SharedFunctionalGroupsSequence") + values(dataset, "PerFrameFunctionalGroupsSequence")[:1]
    return next((item for group in groups for item in values(group, macro)), Dataset())
