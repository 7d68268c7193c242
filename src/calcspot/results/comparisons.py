"""A study's comparisons with its prior, as a results folder's index keeps them."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from calcspot import __version__
from calcspot.lesions import Comparison
from calcspot.storage.index import CacheRecord, Index


class StoredComparisons(NamedTuple):
    """Those of one study, with the index's records of its prior, by name."""

    comparisons: tuple[Comparison, ...]
    prior_id: str
    prior_records: Mapping[str, CacheRecord]
    release: str


def load_comparisons(index: Index, study_id: str, records: Iterable[CacheRecord]) -> StoredComparisons | None:
    """None if the study has none, or if a result of either exam has changed since."""
    made_from, text = index.comparisons(study_id)
    if not made_from:
        return None
    release, prior_id, state = made_from.split()
    prior_records = index.study(prior_id)
    if state != _state(records, prior_records):
        return None
    comparisons = tuple(Comparison(**{key: _tupled(value) for key, value in each.items()}) for each in json.loads(text))
    return StoredComparisons(comparisons, prior_id, {record.name: record for record in prior_records}, release)


def save_comparisons(index: Index, study_id: str, prior_id: str, comparisons: Sequence[Comparison]) -> None:
    made_from = f"{__version__} {prior_id} {_state(index.study(study_id), index.study(prior_id))}"
    row = made_from, json.dumps([*map(asdict, comparisons)], separators=(",", ":"))
    if row != tuple(index.comparisons(study_id)):  # a change has the tables written again
        index.set_comparisons(study_id, *row)


def _state(*exams: Iterable[CacheRecord]) -> str:
    return hashlib.sha256(ascii([[record.result_sha256 for record in exam] for exam in exams]).encode()).hexdigest()


def _tupled(value: Any) -> Any:
    return tuple(map(_tupled, value)) if isinstance(value, list) else value
