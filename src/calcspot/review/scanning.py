"""Filling the catalogue: first each file's header, then what its stored result says."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from calcspot.errors import InputError, NotAnImageError
from calcspot.mammogram import Header
from calcspot.progress import Progress
from calcspot.reading import read_header
from calcspot.reports.cases import short_id
from calcspot.review.catalogue import Catalogue, Entry, Outcome
from calcspot.review.memo import Memo
from calcspot.review.sources import Source
from calcspot.storage import index
from calcspot.storage.results import Result
from calcspot.storage.stamps import stamp_of
from calcspot.workflows.detect import with_columns
from calcspot.workflows.inputs import Input

_BATCH = 256


def outcome_of(result: Result) -> Outcome:
    return Outcome.of(index.Entry.of(result, "").tally, _problem(result))


def list_cases(
    catalogue: Catalogue, inputs: Sequence[Input], root: Path, source: Source, memo: Memo, progress: Progress
) -> None:
    """Add the images among `inputs`. They appear in batches, so a case in a small folder never shows in part."""
    progress("Listing", 0, len(inputs))
    indexed = {} if source.runs else _indexed(source.folder)
    for start in range(0, len(inputs), _BATCH):
        batch = [
            _entry(Entry(file, root), indexed.pop(file.name, None), memo) for file in inputs[start : start + _BATCH]
        ]
        for entry in filter(None, batch):
            catalogue.add(entry)
        progress("Listing", start + len(batch), len(inputs))
    memo.save()


def read_outcomes(catalogue: Catalogue, source: Source, memo: Memo, progress: Progress) -> None:
    """Give each image the outcome that `source` has stored for its present bytes."""
    unknown = [entry for entry in catalogue.entries.values() if entry.outcome is None and entry.refusal is None]
    folder = short_id(str(source.folder.resolve()))
    for done, entry in enumerate(unknown):
        progress("Checking results", done, len(unknown))
        result_stamp = stamp_of(str(source.path_of(entry.source)))
        if source.runs and not result_stamp:
            continue
        stamp = f"{folder} {stamp_of(entry.source.location)} {result_stamp} {entry.source.spacing_mm}"
        if known := memo.recall(f"outcome {entry.name}", stamp, partial(_stored_outcome, source, entry)):
            entry.outcome = entry.outcome or Outcome(*known)
    memo.save()


def _indexed(folder: Path) -> dict[str, index.Entry]:
    try:
        return {entry.result.image: entry for entry in index.read_index(folder)}
    except (InputError, OSError):  # the result files say the same, more slowly
        return {}


def _entry(entry: Entry, indexed: index.Entry | None, memo: Memo) -> Entry | None:
    stamp = stamp_of(entry.source.location)
    if indexed and stamp and indexed.input_stamp == stamp:
        header, entry.outcome = indexed.result.header, Outcome.of(indexed.tally, _problem(indexed.result))
    else:
        is_image, entry.refusal, fields = memo.recall(f"header {entry.name}", stamp, partial(_header_facts, entry))
        if not is_image and entry.source.found:
            return None
        header = Header.from_json(fields)
    entry.header = with_columns(header, entry.source) if entry.source.row else header
    return entry


def _header_facts(entry: Entry) -> tuple[bool, str | None, dict[str, Any]]:
    try:
        return True, None, vars(read_header(entry.checked_path()))
    except InputError as error:
        return not isinstance(error, NotAnImageError), entry.cause(error), {}


def _stored_outcome(source: Source, entry: Entry) -> Outcome | None:
    try:
        return outcome_of(source.stored(entry))
    except InputError as error:
        return None if source.runs else Outcome(problem=str(error))


def _problem(result: Result) -> str | None:
    return None if result.status == "analysed" else result.reason or result.status
