"""Stored results, whoever wrote them."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from calcspot.errors import InputError, without_place
from calcspot.progress import Mapper, Progress, silent
from calcspot.results.comparisons import StoredComparisons, load_comparisons
from calcspot.results.settings import Settings, Staleness, is_unchanged, staleness
from calcspot.sources.inputs import Input
from calcspot.storage.index import PRESENT_RECORDS_SINCE, CacheRecord, Index, has_index, open_index_to_read
from calcspot.storage.results import Result, ResultSummary, read_result, result_name, write_result
from calcspot.storage.stamps import stamp_of

_BATCH = 500


class ResultStore:
    """A folder of results, from `detect`, the node, the workstation or another detector. Any thread may use it.

    The folder's index, where it has one, spares opening result files and images that have not changed.

    Args:
        folder: Where the results are.
        settings: How images would be analysed now. Without them, any result of an image's present bytes holds.
    """

    def __init__(self, folder: Path, settings: Settings | None = None) -> None:
        self.folder, self.settings = folder, settings
        self._root = os.path.join(folder, "")  # noqa: PTH118
        self._open, self._lock = ExitStack(), threading.Lock()
        self._index: Index | None = None
        if has_index(folder):
            with suppress(InputError, OSError):  # the result files say the same, more slowly
                index = self._open.enter_context(open_index_to_read(folder))
                self._index = index if index.version >= PRESENT_RECORDS_SINCE else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._index = None
            self._open.close()

    def path_of(self, name: str) -> Path:
        return Path(self._location_of(name))

    def has(self, name: str) -> bool:
        """Whether there is a result file for this name, fresh or not."""
        return bool(stamp_of(self._location_of(name)))

    def stamp(self, source: Input) -> str:
        """It changes whenever the answer of `summary` may, so a cache of that answer can be keyed by it."""
        settings = self.settings and (self.settings.model.sha256, self.settings.options_for(source))
        return ascii((self._root, source.stamp(), stamp_of(self._location_of(source.name)), settings))

    def result(self, source: Input, sha256: str | None = None) -> Result:
        """The whole result of an image as it is now. If there is none, InputError says why, and names no path.

        `sha256` is the hash of the image's file, if the caller has it at hand.
        """
        path = self.path_of(source.name)
        if not self.has(source.name):
            raise InputError(Staleness.MISSING.value)
        try:
            result = read_result(path)
        except InputError as error:
            raise InputError(without_place(error, path)) from None
        stale = staleness(result, source, self.settings, lambda: self._unchanged(result, source, sha256))
        if stale is Staleness.OTHER_THRESHOLD and self.settings:
            return self.settings.apply_threshold(result)
        if stale:
            raise InputError(stale.value)
        return result

    def summary(self, source: Input) -> ResultSummary:
        """The summary of `result`."""
        return self.indexed_summary(source) or ResultSummary.of(self.result(source))

    def indexed_summary(self, source: Input) -> ResultSummary | None:
        """The summary if the index shows that it holds. No file is opened."""
        return self.indexed_summaries([source], clusters=True)[0]

    def indexed_summaries(self, sources: Sequence[Input], *, clusters: bool = False) -> list[ResultSummary | None]:
        """`indexed_summary` of up to 999 images at once. Without `clusters` they have counts, but give no lesions."""
        records = self._records([source.name for source in sources])

        def if_fresh(source: Input) -> ResultSummary | None:
            record = records.get(source.name)
            if record is None or not record.input_stamp or record.input_stamp != source.stamp():
                return None
            summary = record.summary(clusters=clusters)
            return None if staleness(summary, source, self.settings, lambda: True) else summary

        return [if_fresh(source) for source in sources]

    def indexed_comparisons(self, study_id: str) -> StoredComparisons | None:
        """What `detect` found of a study's change since its prior, if the index has it. Format 2 has none."""
        with self._lock, suppress(sqlite3.Error):
            return load_comparisons(self._index, study_id, self._index.study(study_id)) if self._index else None
        return None

    def write(self, result: Result) -> None:
        """Keep a result, in a folder that `detect` does not write to."""
        write_result(self.path_of(result.image), result)

    def summaries(self, map: Mapper = map, progress: Progress = silent) -> dict[str, ResultSummary]:
        """Every result in the folder, by its file's path, whatever became of its image. A damaged one has failed."""
        summaries, unread = {}, []
        for file in result_files(self.folder):
            if record := self._record(file.path.removeprefix(self._root).removesuffix(".json")):
                summaries[file.path] = record.summary()
            else:
                unread.append(file.path)
        batches = [unread[start : start + _BATCH] for start in range(0, len(unread), _BATCH)]
        done = 0
        for batch in map(_read_batch, batches) if len(batches) > 2 else (_read_batch(paths) for paths in batches):
            summaries.update(batch)
            progress("Reading results", done := done + len(batch), len(unread))
        return summaries

    def _location_of(self, name: str) -> str:
        return f"{self._root}{result_name(name)}.json"

    def _record(self, name: str) -> CacheRecord | None:
        return self._records([name]).get(name)

    def _records(self, names: Sequence[str]) -> dict[str, CacheRecord]:
        """The index's records of those results whose files are as they were when it was made."""
        records = {}
        with self._lock, suppress(sqlite3.Error):
            records = self._index.records_named(names) if self._index else {}
        return {
            name: record
            for name, record in records.items()
            if record.summary_json and record.result_stamp == stamp_of(self._location_of(name)) != ""
        }

    def _unchanged(self, result: Result, source: Input, sha256: str | None) -> bool:
        """Results can be scored without their images, so a file that is not there contradicts nothing."""
        if sha256:
            return sha256 == result.input_sha256
        if not source.stamp():
            return self.settings is None
        return is_unchanged(source, result.input_sha256, self._record(source.name))


def result_files(folder: Path | str) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{folder}: cannot read the folder ({error.strerror}); check the path") from None
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from result_files(entry.path)
        elif entry.name.endswith(".json") and entry.name != "evaluation.json" and entry.is_file():
            yield entry


def read_or_fail(path: Path, name: str) -> Result:
    """The result in a file; a failed one if the file is missing or damaged."""
    try:
        return read_result(path) if stamp_of(str(path)) else Result(name, "failed", "it has no result")
    except InputError as error:
        return Result(name, "failed", str(error))


def _read_batch(paths: list[str]) -> dict[str, ResultSummary]:
    return {path: ResultSummary.of(read_or_fail(Path(path), path.removesuffix(".json"))) for path in paths}
