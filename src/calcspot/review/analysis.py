"""Detection in the background: what is on screen first, then the next case, then the whole worklist."""

import os
import threading
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from time import monotonic

from calcspot.errors import InputError
from calcspot.review.catalogue import Entry
from calcspot.review.scanning import outcome_of
from calcspot.review.sources import Source
from calcspot.storage.model_file import Model
from calcspot.storage.results import Result, write_result
from calcspot.workflows.detect import analyse
from calcspot.workflows.inputs import Input
from calcspot.workflows.workers import Pool

TIMEOUT_S = 300
_STILL_WANTED_S = 3  # a browser that waits for a result asks more often than this
_NICENESS = 5

Job = tuple[Entry, Source]


class Analysis:
    """Results are kept in their source's folder, so that a later run finds them."""

    def __init__(self, pool: Pool, first: Source, spacing_mm: float | None) -> None:
        self._pool, self._first, self._spacing_mm = pool, first, spacing_mm
        self._change = threading.Condition()
        self._wanted: dict[Job, float] = {}
        self._backlog: OrderedDict[Entry, None] = OrderedDict()
        self._unstored: dict[Job, tuple[str, Result]] = {}
        self._closed = False

    @property
    def waiting(self) -> int:
        return len(self._backlog)

    def result(self, entry: Entry, source: Source) -> Result | None:
        """The result of the image's present bytes, or None until it is made."""
        result = self._known(entry, source)
        if result is None:
            with self._change:
                self._wanted[entry, source] = monotonic()
                self._change.notify()
        return result

    def queue(self, entries: Iterable[Entry], *, ahead: bool = False) -> None:
        """Have the first source analyse those of these images that it has not."""
        if self._first.runs:
            unknown = [entry for entry in entries if entry.outcome is None and entry.refusal is None]
            with self._change:
                for entry in reversed(unknown) if ahead else unknown:
                    self._backlog[entry] = None
                    if ahead:
                        self._backlog.move_to_end(entry, last=False)
                self._change.notify()

    def run(self) -> None:
        """Work until closed."""
        while job := self._next():
            entry, source = job
            try:
                if self._known(entry, source) is None:
                    self._analyse(entry, source)
            except InputError as error:
                entry.refuse(error)

    def close(self) -> None:
        with self._change:
            self._closed = True
            self._change.notify()

    def _next(self) -> Job | None:
        with self._change:
            while not self._closed:
                while self._wanted:
                    job = next(iter(self._wanted))
                    if monotonic() - self._wanted.pop(job) < _STILL_WANTED_S:
                        return job
                while self._backlog:
                    if (entry := self._backlog.popitem(last=False)[0]).outcome is None:
                        return entry, self._first
                self._change.wait()
        return None

    def _known(self, entry: Entry, source: Source) -> Result | None:
        sha256, result = self._unstored.get((entry, source), ("", None))
        if sha256 != entry.key().sha256:
            try:
                result = source.stored(entry)
            except InputError as error:
                result = None if source.runs else Result(entry.name, "refused", str(error))
        if source is self._first and result:
            entry.outcome = outcome_of(result)
        return result

    def _analyse(self, entry: Entry, source: Source) -> None:
        sha256 = entry.key().sha256
        try:
            result = self._pool.call(
                partial(_analyse, source.model_at_hand(), self._spacing_mm), entry.source, timeout_s=TIMEOUT_S
            )
        except (RuntimeError, InputError) as error:  # the worker crashed or hung, or the pool has closed
            result = Result(entry.name, "failed", str(error))
        if source is self._first:
            entry.outcome = outcome_of(result)
        if result.status == "analysed":
            with suppress(OSError):
                write_result(source.path_of(entry.source), result)
                return
        self._unstored[entry, source] = sha256, result


def _analyse(model: Model, spacing_mm: float | None, source: Input) -> Result:
    os.nice(max(0, _NICENESS - os.nice(0)))  # the reader's next picture comes first
    return analyse(source, model, spacing_mm=spacing_mm)
