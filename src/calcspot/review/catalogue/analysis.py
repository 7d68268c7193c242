"""Detection in the background: what is on screen first, then the next case, then the whole worklist."""

import os
import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
from time import monotonic

from calcspot.errors import InputError
from calcspot.parallel.pool import Pool
from calcspot.review.catalogue.cases import Catalogue, ListedImage
from calcspot.review.catalogue.mark_sources import MarkSource
from calcspot.review.catalogue.studies import CaseStudies
from calcspot.sources.inputs import Input
from calcspot.storage.model_file import Model
from calcspot.storage.results import Result
from calcspot.workflows.detect import analyse

TIMEOUT_S = 300
_STILL_WANTED_S = 3  # a browser that waits for a result asks more often than this
_NICENESS = 5

Job = tuple[ListedImage, MarkSource]


class BackgroundAnalysis:
    """Results are kept in their source's folder, so that a later run finds them."""

    def __init__(
        self, pool: Pool, first: MarkSource, catalogue: Catalogue, studies: CaseStudies, spacing_mm: float | None
    ) -> None:
        self._pool, self._first, self._spacing_mm = pool, first, spacing_mm
        self._catalogue, self._studies = catalogue, studies
        self._change = threading.Condition()
        self._wanted: dict[Job, float] = {}
        self._backlog: OrderedDict[ListedImage, None] = OrderedDict()
        self._closed = False

    @property
    def waiting(self) -> int:
        return len(self._backlog)

    def result(self, image: ListedImage, source: MarkSource) -> Result | None:
        """The result of the image's present bytes, or None until it is made."""
        result = source.result(image)
        if result is None:
            with self._change:
                self._wanted[image, source] = monotonic()
                self._change.notify()
        return result

    def queue(self, images: Sequence[ListedImage], *, ahead: bool = False) -> None:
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
            image, source = job
            try:
                result = source.result(image) or self._analyse(image, source.runner or source)
            except InputError as error:
                image.refuse(error)
                continue
            if source is self._first:
                self._studies.note(image, result)
                self._studies.known(self._catalogue.cases[image.case_id])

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
                if self._backlog:
                    return self._backlog.popitem(last=False)[0], self._first
                self._change.wait()
        return None

    def _analyse(self, image: ListedImage, source: MarkSource) -> Result:
        stamp, work = source.stamp(image), partial(_analyse, source.model_at_hand(), self._spacing_mm)
        try:
            result = self._pool.call(work, image.source, timeout_s=TIMEOUT_S)
        except (RuntimeError, InputError) as error:  # the worker crashed or hung, or the pool has closed
            result = Result(image.source.name, "failed", str(error))
        source.keep(image, result, stamp)
        return result


def _analyse(model: Model, spacing_mm: float | None, source: Input) -> Result:
    os.nice(max(0, _NICENESS - os.nice(0)))  # the reader's next picture comes first
    return analyse(source, model, spacing_mm=spacing_mm)
