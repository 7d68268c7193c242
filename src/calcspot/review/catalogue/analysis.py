"""Detection in the background: what is on screen first, then the next case, then the whole worklist and its changes."""

import os
import threading
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import monotonic, sleep

from calcspot.errors import InputError
from calcspot.parallel.pool import Pool
from calcspot.results.settings import Settings
from calcspot.review.catalogue.cases import Case, Catalogue, ListedImage
from calcspot.review.catalogue.changes import TIMEOUT_S, CaseChanges
from calcspot.review.catalogue.mark_sources import MarkSource
from calcspot.review.catalogue.studies import CaseStudies
from calcspot.review.catalogue.thresholds import Thresholds
from calcspot.sources.inputs import Input
from calcspot.storage.results import Result
from calcspot.workflows.detect import read_and_analyse

_STILL_WANTED_S = 3  # a browser that waits for a result asks more often than this
_NICENESS = 5

Job = tuple[ListedImage | Case, MarkSource]
"""An image to analyse, or a case to compare with its earlier exam."""


class BackgroundAnalysis:
    """Results are kept in their source's folder, so that a later run finds them."""

    def __init__(
        self, pool: Pool, first: MarkSource, catalogue: Catalogue, studies: CaseStudies, changes: CaseChanges
    ) -> None:
        self._pool, self._first, self._changes = pool, first, changes
        self._catalogue, self._studies = catalogue, studies
        self._change = threading.Condition()
        self._wanted: dict[Job, float] = {}
        self._backlog: OrderedDict[ListedImage | Case, None] = OrderedDict()
        self._is_busy = False
        self._closed = False

    @property
    def waiting(self) -> int:
        return len(self._backlog) + self._is_busy

    def result(self, image: ListedImage, source: MarkSource) -> Result | None:
        """The result of the image's present bytes, or None until it is made."""
        result = source.result(image)
        if result is None:
            with self._change:
                self._wanted[image, source] = monotonic()
                self._change.notify()
        return result

    def wait_for(self, images: Sequence[ListedImage], source: MarkSource) -> None:
        """Return once each image has its result, or cannot have one."""
        for image in images:
            with suppress(InputError):
                while not (image.refusal or self._closed or self.result(image, source)):
                    sleep(0.1)

    def queue_changes(self, cases: Sequence[Case], *, ahead: bool = False) -> None:
        """Have the changes of those cases found that have clusters and an earlier exam."""
        self.queue(
            [case for case in cases if case.score is not None and self._catalogue.earlier_exam(case)], ahead=ahead
        )

    def queue(self, images: Sequence[ListedImage | Case], *, ahead: bool = False) -> None:
        """Have the first source's results for these images made known, and made if need be."""
        with self._change:
            for image in reversed(images) if ahead else images:
                self._backlog[image] = None
                if ahead:
                    self._backlog.move_to_end(image, last=False)
            self._change.notify()

    def run(self) -> None:
        """Work until closed."""
        while job := self._next():
            subject, source = job
            if isinstance(subject, Case):
                self._compare(subject)
            else:
                self._make_known(subject, source)

    def _make_known(self, image: ListedImage, source: MarkSource) -> None:
        try:
            result = source.result(image) or self._analyse(image, source.runner or source)
        except InputError as error:
            image.refuse(error)
            return
        if source is self._first:
            case = self._catalogue.cases[image.case_id]
            self._studies.note(image, result)
            if all(one.status != "pending" for one in self._studies.known(case).views):
                self.queue_changes([case], ahead=True)

    def _compare(self, case: Case) -> None:
        earlier, study = self._catalogue.earlier_exam(case), self._studies.known(case)
        if earlier is None or not study.counts.clusters:
            case.changes = ()
            return
        for image, result in zip(earlier.images, self._studies.known(earlier).results, strict=False):
            if result.status == "pending":
                self._make_known(image, self._first)
        stored = self._first.store.indexed_comparisons(case.id)
        indexed = self._studies.indexed([*case.images, *earlier.images], clusters=False)
        is_fresh = all(summary or image.refusal for image, summary in indexed.items())
        with suppress(InputError, RuntimeError):  # the case itself says why, when it is opened
            if stored and stored.prior_id == earlier.id and is_fresh:
                study = replace(study, comparisons=stored.comparisons)
            else:
                study = self._changes.compared(case, self._first, Thresholds())
            case.changes = tuple(lesion.change for lesion in study.lesions if lesion.change)

    def close(self) -> None:
        with self._change:
            self._closed = True
            self._change.notify()

    def _next(self) -> Job | None:
        with self._change:
            while not self._closed:
                self._is_busy = True
                while self._wanted:
                    job = next(iter(self._wanted))
                    if monotonic() - self._wanted.pop(job) < _STILL_WANTED_S:
                        return job
                if self._backlog:
                    return self._backlog.popitem(last=False)[0], self._first
                self._is_busy = False
                self._change.wait()
        return None

    def _analyse(self, image: ListedImage, source: MarkSource) -> Result:
        assert source.store.settings, "only a source that runs is asked to analyse"
        stamp, work = source.stamp(image), partial(_analyse, source.store.settings)
        try:
            result = self._pool.call(work, image.source, timeout_s=TIMEOUT_S)
        except (RuntimeError, InputError) as error:  # the worker crashed or hung, or the pool has closed
            result = Result(image.source.name, "failed", str(error))
        source.keep(image, result, stamp)
        return result


def _analyse(settings: Settings, source: Input) -> Result:
    os.nice(max(0, _NICENESS - os.nice(0)))  # the reader's next picture comes first
    return read_and_analyse(replace(source, found=False), settings)[0]
