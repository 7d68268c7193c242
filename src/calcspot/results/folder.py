"""The folder that `detect` writes: what in it is still good, and how a result is added."""

import errno
import hashlib
import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple, Self

from calcspot import __version__
from calcspot.datasets import is_dataset
from calcspot.errors import InputError
from calcspot.progress import Progress
from calcspot.reading.files import IMAGE_SUFFIXES
from calcspot.reports.formats import INSET_SUFFIX, PICTURE_FORMATS, picture_suffixes
from calcspot.reports.run_summary import RunSummary
from calcspot.reports.tables import TABLES, is_our_table, open_tables
from calcspot.results.indexing import calcifications_json, indexed_studies, study_key
from calcspot.results.migration import migrate
from calcspot.results.settings import Settings, Staleness, is_unchanged, staleness
from calcspot.sources.inputs import Input
from calcspot.sources.locations import is_local, is_zip, may_exist
from calcspot.storage.atomic import write_atomically
from calcspot.storage.index import (
    FORMAT,
    PRESENT_RECORDS_SINCE,
    CacheRecord,
    Index,
    StudyKey,
    has_index,
    open_index_to_read,
)
from calcspot.storage.results import Result, ResultSummary, is_result, result_name, result_to_json
from calcspot.storage.stamps import has_hash, stamp_of

_NAME_ERRORS = (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EEXIST)
_CHECKS_PER_REPORT = 5000


class Output(NamedTuple):
    """What a worker hands back, ready to store. A file that is no image has only its stamp.

    `files` holds the content of the result file, and of the image's other files, by suffix.
    """

    input_stamp: str
    summary_json: str | None = None
    study: StudyKey | None = None
    calcifications_json: str | None = None
    files: Mapping[str, bytes] = {}
    result_sha256: str | None = None

    @classmethod
    def of(cls, stamp: str, result: Result, pictures: Mapping[str, bytes] | None = None) -> Self:
        files = {".json": result_to_json(result).encode(), **(pictures or {})}
        sha256 = hashlib.sha256(files[".json"]).hexdigest()
        return cls(
            stamp, ResultSummary.of(result).to_json(), study_key(result), calcifications_json(result), files, sha256
        )


class Pending(NamedTuple):
    """The inputs that need work. Those `to_mark` need no analysis: only another threshold, or a picture or mask."""

    to_analyse: list[Input]
    to_mark: list[Input]


class ResultsFolder:
    """Paths here are text: resuming looks at three for each image, and `Path` would take most of that time.

    Attributes:
        summary: Of the results that `pending` found good, and those kept since.
        reused: How many of them were not analysed again.
        removed: How many results were deleted, as their images are gone.
    """

    def __init__(self, folder: Path, index: Index, settings: Settings, formats: Collection[str] = ()) -> None:
        self._root, self._index, self._settings = f"{folder.resolve()}/", index, settings
        self._formats = formats
        self._users_pictures: set[str] = set()
        self.summary, self.reused, self.removed = RunSummary(), 0, 0
        if index.version < FORMAT:
            migrate(index, folder)

    def pending(self, inputs: Sequence[Input], progress: Progress) -> Pending:
        pending = Pending([], [])
        for checked, source in enumerate(inputs, 1):
            record = self._index.record(source.name)
            if record and record.summary_json:
                self._check_result(record, source, pending)
            elif not (record and _is_still_skipped(record, source)):
                self._check_nothing_is_lost(record, source)
                pending.to_analyse.append(source)
            if len(inputs) > _CHECKS_PER_REPORT and (checked % _CHECKS_PER_REPORT == 0 or checked == len(inputs)):
                progress("Checking", checked, len(inputs))
        own = self._users_pictures = {source.location for source in inputs if source.location.endswith(".png")}
        for source in (*pending.to_analyse, *pending.to_mark) if own else ():
            for suffix in picture_suffixes(self._formats, clusters=1):
                if (picture := self._stem(source.name) + suffix) in own:
                    raise InputError(f"{picture}: the picture of {source.name} would replace it; give another --out")
        return pending

    def stored_document(self, source: Input) -> bytes:
        return Path(f"{self._stem(source.name)}.json").read_bytes()

    def remove_vanished(self, inputs: Sequence[Input], searched: Iterable[str], *, listed_all: bool = True) -> None:
        """Remove all trace of each result that the user deleted, or whose image is gone from the places now searched.

        Args:
            inputs: What the search gave. What lay in a folder or zip that it refused is not known to be gone.
            searched: The locations of those places.
            listed_all: Whether a file of a zip or a server that is not among `inputs` is gone.
        """
        given, within = {source.name for source in inputs}, tuple(f"{location}/" for location in searched)
        listed = {source.location for source in inputs if source.listed_stamp}
        unsearched = tuple(f"{source.location}/" for source in inputs if source.refusal)

        def is_gone(location: str) -> bool:
            if not f"{location}/".startswith(within) or location.startswith(unsearched):
                return False
            if is_local(location):  # a zip or a folder that was refused has no result once it can be searched
                return is_zip(location) or not os.path.isfile(location)  # noqa: PTH113
            return listed_all and location not in listed

        for name, location in [entry for entry in self._index.locations() if entry[0] not in given]:
            stem = self._stem(name)
            if not is_gone(location) and stamp_of(f"{stem}.json"):
                continue
            if (record := self._index.record(name)) and record.summary_json:
                self.removed += 1
                self._delete_files(stem, record)
                with suppress(OSError):  # unless other files are in it
                    os.removedirs(Path(stem).parent)
            self._index.remove(name)

    def keep(self, source: Input, output: Output) -> None:
        """Write a result. One whose name the file system refuses is in the tables as failed."""
        try:
            self._write(source, output)
        except OSError as error:
            if error.errno not in _NAME_ERRORS:
                raise
            if output.summary_json:
                reason = f"its result cannot be written ({error.strerror}); rename the image"
                output = Output.of("", ResultSummary.from_json(output.summary_json).as_failed(reason))
        self._record(source, output)

    def update_tables(self) -> None:
        """Write the tables, unless they are up to date."""

        def stamp() -> str:
            return ascii([__version__, *(stamp_of(self._root + name) for name in TABLES)])

        index = self._index
        index.commit()
        if index.is_done(stamp()):
            return
        with open_tables(Path(self._root), index.dataset_columns()) as tables:
            for study, records, _ in indexed_studies(index):
                rows = {name: record.columns() for name, record in records.items()}
                tables.add(study, rows, index.calcification_rows)
        index.set_done(stamp())

    def _write(self, source: Input, output: Output) -> None:
        stem = self._stem(source.name)
        record = self._index.record(source.name)
        ours = (record and record.summary_json) or (output.summary_json and is_result(Path(f"{stem}.json")))
        if ours and not has_hash(f"{stem}.json", output.result_sha256):
            self._delete_files(stem, record)
        for suffix, content in output.files.items():
            write_atomically(Path(stem + suffix), content)

    def _delete_files(self, stem: str, record: CacheRecord | None) -> None:
        """The result goes last, so that a killed run leaves no picture without it."""
        clusters = record.summary(clusters=False).counts.clusters if record and record.summary_json else 0
        clusters = next(number for number in count(clusters) if not stamp_of(stem + INSET_SUFFIX.format(number + 1)))
        for suffix in (*picture_suffixes(PICTURE_FORMATS, clusters), ".json"):
            if os.path.isfile(stem + suffix) and stem + suffix not in self._users_pictures:  # noqa: PTH113
                Path(stem + suffix).unlink()

    def _record(self, source: Input, output: Output) -> None:
        # A file that changed while it was read, as during a copy, gets no stamp and is read again.
        stamp = output.input_stamp if output.input_stamp == source.stamp() else ""
        if output.summary_json is None:
            self._index.add(CacheRecord(source.name, source.location, stamp, __version__))
            return
        record = CacheRecord(
            source.name,
            source.location,
            stamp,
            stamp_of(f"{self._stem(source.name)}.json"),
            output.result_sha256,
            output.summary_json,
            _columns_json(source),
        )
        self._index.add(record, output.study, output.calcifications_json)
        self.summary.add(record.summary(clusters=False))

    def _check_result(self, record: CacheRecord, source: Input, pending: Pending) -> None:
        """Count a stored result as done, or add its image to `pending`."""
        stem, summary = self._stem(source.name), record.summary(clusters=False)
        now = record._replace(
            location=source.location, input_stamp=source.stamp(), result_stamp=stamp_of(f"{stem}.json")
        )

        def unchanged() -> bool:
            intact = now.result_stamp == record.result_stamp or has_hash(f"{stem}.json", record.result_sha256)
            return intact and is_unchanged(source, summary.input_sha256, record)

        stale = staleness(summary, source, self._settings, unchanged)
        if stale not in (None, Staleness.OTHER_THRESHOLD):
            self._check_nothing_is_lost(record, source)
            pending.to_analyse.append(source)
            return
        self.reused += 1
        if now != record:
            self._index.restamp(now)
        pictures = picture_suffixes(self._formats, summary.counts.clusters) if summary.findings else []
        if stale or not all(stamp_of(stem + suffix) for suffix in pictures):
            pending.to_mark.append(source)
            return
        if (columns_json := _columns_json(source)) != record.columns_json:
            self._index.set_columns(source.name, columns_json)
        self.summary.add(summary)

    def _check_nothing_is_lost(self, record: CacheRecord | None, source: Input) -> None:
        result = f"{self._stem(source.name)}.json"
        if not stamp_of(result):
            return
        if record is None:
            if Path(result).is_file() and not is_result(Path(result)):
                raise InputError(f"{result}: it is not ours, and would be replaced; move it, or give another --out")
            return
        other_file = record.summary_json and record.location != source.location and may_exist(record.location)
        if other_file and (sha256 := record.summary(clusters=False).input_sha256) and not source.has_hash(sha256):
            raise InputError(
                f"{source.location}: its result would replace {result}, which is that of {record.location}; "
                "give another --out, or give both paths in one call"
            )

    def _stem(self, name: str) -> str:
        return self._root + result_name(name)


def _is_still_skipped(record: CacheRecord, source: Input) -> bool:
    return source.found and (record.result_stamp, record.input_stamp) == (__version__, source.stamp())


def _columns_json(source: Input) -> str | None:
    return json.dumps(dict(source.row)) if source.row else None


def check_out_folder(out: Path, paths: Sequence[Path]) -> None:
    """Refuse a folder in which results would replace a user's files, or be taken for images."""
    if not out.is_dir():
        return
    remedy = f"give --out a folder of its own, such as {out / 'results'}"
    searched = [path.resolve() for path in paths if path.is_dir()]
    if is_dataset(out) or out.resolve() in searched:
        raise InputError(f"{out}: it holds the images or their dataset; {remedy}")
    tables = [out / name for name in TABLES if (out / name).is_file()]
    if has_index(out):
        with open_index_to_read(out) as index:
            if index.version >= PRESENT_RECORDS_SINCE:
                return
        tables = [table for table in tables if table.name in ("lesions.csv", "calcifications.csv")]  # new since then
    if foreign := next((table for table in tables if not is_our_table(table)), None):
        raise InputError(f"{foreign}: it is not ours, and would be replaced; {remedy}")
    left_out_of_search = not (tables or has_index(out)) and any(map(out.resolve().is_relative_to, searched))
    if left_out_of_search and any(file.suffix.lower() in IMAGE_SUFFIXES for file in out.rglob("*")):
        raise InputError(f"{out}: it holds images, which would not be analysed; {remedy}")
