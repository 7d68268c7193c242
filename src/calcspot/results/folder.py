"""The folder that `detect` writes: what in it is still good, and how a result is added."""

import errno
import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from calcspot import __version__
from calcspot.datasets import is_dataset
from calcspot.errors import InputError
from calcspot.progress import Progress
from calcspot.reading.files import IMAGE_SUFFIXES
from calcspot.reports.formats import PICTURE_FORMATS, picture_suffixes
from calcspot.reports.run_summary import RunSummary
from calcspot.reports.tables import TABLES, is_our_table, open_tables
from calcspot.results.indexing import filing_of, indexed_studies, migrate_format_1
from calcspot.results.settings import Settings, Staleness, staleness
from calcspot.sources.inputs import Input, absolute
from calcspot.storage.atomic import write_atomically
from calcspot.storage.index import FORMAT, CacheRecord, Filing, Index, has_index, open_index_to_read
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
    filing: Filing | None = None
    files: Mapping[str, bytes] = {}
    result_sha256: str | None = None

    @classmethod
    def of(cls, stamp: str, result: Result, pictures: Mapping[str, bytes] | None = None) -> Self:
        files = {".json": result_to_json(result).encode(), **(pictures or {})}
        sha256 = hashlib.sha256(files[".json"]).hexdigest()
        return cls(stamp, ResultSummary.of(result).to_json(), filing_of(result), files, sha256)


class Pending(NamedTuple):
    """The inputs that need work. Those `to_mark` need no analysis: only another threshold, or a picture or mask."""

    to_analyse: list[Input]
    to_mark: list[Input]


class ResultsFolder:
    """Paths here are text: resuming looks at three for each image, and `Path` would take most of that time.

    Attributes:
        summary: Of the results that `pending` found good, and those kept since.
        reused: How many of them were not analysed again.
    """

    def __init__(self, folder: Path, index: Index, settings: Settings, formats: Collection[str] = ()) -> None:
        self._root, self._index, self._settings = f"{folder.resolve()}/", index, settings
        self._formats = formats
        self.summary, self.reused = RunSummary(), 0
        if index.version == 1:
            migrate_format_1(index, folder)

    def pending(self, inputs: Sequence[Input], progress: Progress) -> Pending:
        pending = Pending([], [])
        for checked, source in enumerate(inputs, 1):
            record = self._index.record(source.name)
            stale = self._staleness(record, source) if record else Staleness.MISSING
            if stale is Staleness.OTHER_THRESHOLD:
                pending.to_mark.append(source)
                self.reused += 1
            elif stale:
                self._check_nothing_is_lost(record, source)
                pending.to_analyse.append(source)
            if len(inputs) > _CHECKS_PER_REPORT and (checked % _CHECKS_PER_REPORT == 0 or checked == len(inputs)):
                progress("Checking", checked, len(inputs))
        own = {source.location for source in inputs if source.location.endswith(".png")}
        for source in (*pending.to_analyse, *pending.to_mark) if own else ():
            for suffix in picture_suffixes(self._formats, clusters=1):
                if (picture := self._stem(source.name) + suffix) in own:
                    raise InputError(f"{picture}: the picture of {source.name} would replace it; give another --out")
        return pending

    def stored_document(self, source: Input) -> bytes:
        return Path(f"{self._stem(source.name)}.json").read_bytes()

    def forget_vanished(self, given: set[str], paths: Sequence[Path]) -> None:
        """Drop from the tables what was deleted: an earlier run's result, or a file in the folders now searched."""
        searched = tuple(f"{absolute(path)}/" for path in paths)
        vanished = [
            name
            for name, location in self._index.locations()
            if name not in given
            and not (stamp_of(f"{self._stem(name)}.json") and (not location.startswith(searched) or stamp_of(location)))
        ]
        for name in vanished:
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
        self._note(source, output)

    def update_tables(self) -> None:
        """Write the tables, unless they are up to date."""

        def stamp() -> str:
            return ascii([__version__, *(stamp_of(self._root + name) for name in TABLES)])

        index = self._index
        index.commit()
        if index.has_tables(stamp()):
            return
        with open_tables(Path(self._root), index.dataset_columns()) as tables:
            for study, records in indexed_studies(index):
                rows = {name: record.columns() for name, record in records.items()}
                tables.add(study, rows, index.calcification_rows)
        index.add_tables(stamp())

    def _write(self, source: Input, output: Output) -> None:
        stem = self._stem(source.name)
        record = self._index.record(source.name)
        if record and record.summary_json and record.result_sha256 != output.result_sha256:
            for suffix in (".json", *picture_suffixes(PICTURE_FORMATS, record.summary(clusters=False).counts.clusters)):
                if stamp_of(stem + suffix):  # so that no old picture stays beside a new result
                    Path(stem + suffix).unlink()
        for suffix, content in output.files.items():
            write_atomically(Path(stem + suffix), content)

    def _note(self, source: Input, output: Output) -> None:
        # A file that changed while it was read, as during a copy, gets no stamp and is read again.
        stamp = output.input_stamp if output.input_stamp == stamp_of(source.location) else ""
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
        self._index.add(record, output.filing)
        self.summary.add(record.summary(clusters=False))

    def _staleness(self, record: CacheRecord, source: Input) -> Staleness | None:
        stamp = stamp_of(source.location)
        if record.summary_json is None:
            still_skipped = source.found and (record.result_stamp, record.input_stamp) == (__version__, stamp)
            return None if still_skipped else Staleness.FILE_CHANGED
        stem, summary = self._stem(source.name), record.summary(clusters=False)

        def unchanged() -> bool:
            now = record._replace(location=source.location, input_stamp=stamp, result_stamp=stamp_of(f"{stem}.json"))
            if not record.input_stamp or now == record:
                return bool(record.input_stamp)
            # Copied, moved or touched files may still be the same.
            same = has_hash(f"{stem}.json", record.result_sha256) and has_hash(source.location, summary.input_sha256)
            if same:
                self._index.restamp(now)
            return same

        if stale := staleness(summary, source, self._settings, unchanged):
            return stale
        pictures = picture_suffixes(self._formats, summary.counts.clusters) if summary.findings else []
        if not all(stamp_of(stem + suffix) for suffix in pictures):
            return Staleness.OTHER_THRESHOLD  # which draws it
        if (columns_json := _columns_json(source)) != record.columns_json:
            self._index.set_columns(source.name, columns_json)
        self.summary.add(summary)
        self.reused += 1
        return None

    def _check_nothing_is_lost(self, record: CacheRecord | None, source: Input) -> None:
        result = f"{self._stem(source.name)}.json"
        if not stamp_of(result):
            return
        if record is None:
            if Path(result).is_file() and not is_result(Path(result)):
                raise InputError(f"{result}: it is not ours, and would be replaced; move it, or give another --out")
            return
        other_file = record.summary_json and record.location != source.location and stamp_of(record.location)
        if (
            other_file
            and (sha256 := record.summary(clusters=False).input_sha256)
            and not has_hash(source.location, sha256)
        ):
            raise InputError(
                f"{source.location}: its result would replace {result}, which is that of {record.location}; "
                "give another --out, or give both paths in one call"
            )

    def _stem(self, name: str) -> str:
        return self._root + result_name(name)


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
            if index.version >= FORMAT:
                return
        tables = [table for table in tables if table.name in ("lesions.csv", "calcifications.csv")]  # new since then
    if foreign := next((table for table in tables if not is_our_table(table)), None):
        raise InputError(f"{foreign}: it is not ours, and would be replaced; {remedy}")
    left_out_of_search = not (tables or has_index(out)) and any(map(out.resolve().is_relative_to, searched))
    if left_out_of_search and any(file.suffix.lower() in IMAGE_SUFFIXES for file in out.rglob("*")):
        raise InputError(f"{out}: it holds images, which would not be analysed; {remedy}")
