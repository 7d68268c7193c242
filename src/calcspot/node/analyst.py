"""The middle of the node: images to results, and quiet studies to reports. Pixels are touched only in workers."""

import logging
import sqlite3
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from calcspot.errors import InputError
from calcspot.methods import detector_for, load_model
from calcspot.node.config import Analysis, Config, SettingError
from calcspot.node.queue import Closing, Job, Queue
from calcspot.node.spool import Spool
from calcspot.reports.dicom import Reference, study_reports
from calcspot.storage.atomic import write_atomically
from calcspot.storage.model_file import Model
from calcspot.storage.results import read_result, result_to_json
from calcspot.workflows.detect import analyse, unanalysed
from calcspot.workflows.inputs import Input
from calcspot.workflows.workers import Pool, WorkerError

Value = TypeVar("Value")

_RETRY_S = 5, 600
_TASK_TIMEOUT_S = 600  # for all but the analysis of an image

log = logging.getLogger(__name__)


class Analyst:
    """`step` may run in several threads at once."""

    def __init__(self, config: Config, spool: Spool, queue: Queue, pool: Pool, stopping: Callable[[], bool]) -> None:
        self._settings, self._trial = config.analysis, config.destination is None
        self._spool, self._queue, self._pool, self._stopping = spool, queue, pool, stopping
        try:
            self.model = load_model(self._settings.model, method=self._settings.method)
            self._in_worker(_check_model)
        except (InputError, WorkerError) as error:
            raise SettingError("analysis.model" if self._settings.model else "analysis.method", error) from None

    def step(self) -> bool:
        """Do the next job. Returns False if there is none."""
        with self._queue.next_job(self._settings.quiet_seconds) as job:
            if job is None:
                return False
            try:
                if job.image:
                    self._analyse(job, job.image)
                else:
                    self._close(job.study)
            except Exception as error:  # a full disk, say: this study waits, and the others go on
                if not self._stopping():
                    log.error("study %s: will be tried again: %s", job.study, safe_cause(error))
                    self._queue.postpone("studies", [job.study], safe_cause(error), *_RETRY_S)
        return True

    def _analyse(self, job: Job, image: str) -> None:
        source = Input(f"{job.study}/{image}.dcm", str(self._spool.image(job.study, image)))
        try:
            task = partial(analyse, source, spacing_mm=self._settings.spacing_mm)
            result = self._in_worker(task, self._settings.timeout_seconds)
        except WorkerError as error:
            if self._stopping():  # no fault of the image: it is analysed after the next start
                return
            result = unanalysed(source, self.model, "failed", str(error))
        write_atomically(self._spool.result(job.study, image), result_to_json(result), durable=True)
        self._queue.record_result(job, result.status)
        log.info("study %s: %s %s", job.study, result.status, image)

    def _close(self, study: str) -> None:
        closing = self._queue.closing(study, self._settings.quiet_seconds)
        if closing is None:
            return
        reports = self._in_worker(partial(_reports, closing, self._spool, self._settings)) if closing.images else {}
        if self._queue.close_study(closing, reports, trial=self._trial):
            made = ", ".join(reports) or "no new mammogram to report"
            log.info("study %s: closed: %s (images: %d)", study, made, len(closing.images))

    def _in_worker(self, task: Callable[[Model], Value], timeout_s: float = _TASK_TIMEOUT_S) -> Value:
        # Every task goes through one function, which a worker keeps: so it loads the model once.
        return self._pool.call(partial(_with_model, self.model), task, timeout_s=timeout_s)


def safe_cause(error: Exception) -> str:
    """An error in words for the log. Most libraries' messages may quote a header, so only their kind is given."""
    return str(error) if isinstance(error, OSError | WorkerError | sqlite3.Error) else type(error).__name__


def _with_model(model: Model, task: Callable[[Model], Any]) -> Any:
    return task(model)


def _check_model(model: Model) -> None:
    detector_for(model)


def _reports(closing: Closing, spool: Spool, settings: Analysis, model: Model) -> dict[str, tuple[Reference, bytes]]:
    study = closing.study
    images = [(spool.image(study, image), read_result(spool.result(study, image))) for image in closing.images]
    return study_reports(images, settings.formats, model, closing.replaces)
