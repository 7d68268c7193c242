"""The middle of the node: images to results, and quiet studies to reports. Pixels are touched only in workers."""

import logging
import sqlite3
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from calcspot.errors import InputError, RefusalCode
from calcspot.methods import detector_for, load_model, marking_threshold
from calcspot.node.config import Analysis, Config, SettingError
from calcspot.node.queue import Queue
from calcspot.node.records import Job, QuietStudy, StudyOutput, fingerprint
from calcspot.node.spool import Spool
from calcspot.parallel.pool import Pool, WorkerError
from calcspot.reports.dicom import make_reports
from calcspot.sources.inputs import Input
from calcspot.storage.atomic import write_atomically
from calcspot.storage.model_file import Model
from calcspot.storage.results import Result, read_result, result_to_json
from calcspot.studies.study import Study
from calcspot.workflows.detect import analyse, unanalysed

Value = TypeVar("Value")

_FIRST_RETRY_S, _MAX_RETRY_S = 5, 600
_TASK_TIMEOUT_S = 600  # for all but the analysis of an image

_SPACING_REMEDY = "give a pixel's size in mm as analysis.spacing_mm, and send the image again"

log = logging.getLogger(__name__)


class StudyProcessor:
    """`step` may run in several threads at once."""

    def __init__(self, config: Config, spool: Spool, queue: Queue, pool: Pool, stopping: Callable[[], bool]) -> None:
        settings = self._settings = config.analysis
        self._trial = config.destination is None
        self._spool, self._queue, self._pool, self._stopping = spool, queue, pool, stopping
        try:
            self.model = load_model(settings.model, method=settings.method)
            self._in_worker(_check_model)
        except (InputError, WorkerError) as error:
            raise SettingError("analysis.model" if settings.model else "analysis.method", error) from None
        try:
            marking_threshold(self.model, threshold=settings.threshold, false_marks=settings.false_marks)
        except InputError as error:
            key = "analysis.threshold" if settings.false_marks is None else "analysis.false_marks"
            raise SettingError(key, error) from None

    def step(self) -> bool:
        """Do the next job. Returns False if there is none."""
        with self._queue.next_job() as job:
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
                    self._queue.postpone_study(job.study, safe_cause(error), _FIRST_RETRY_S, _MAX_RETRY_S)
        return True

    def _analyse(self, job: Job, image: str) -> None:
        settings = self._settings
        source = Input(f"{job.study}/{image}.dcm", str(self._spool.image(job.study, image)))
        options = {name: getattr(settings, name) for name in ("spacing_mm", "threshold", "false_marks")}
        try:
            result = _with_own_remedy(self._in_worker(partial(analyse, source, **options), settings.timeout_seconds))
        except WorkerError as error:
            if self._stopping():  # no fault of the image: it is analysed after the next start
                return
            result = unanalysed(source, self.model, "failed", str(error))
        write_atomically(self._spool.result(job.study, image), result_to_json(result), durable=True)
        set_aside = result.unsupported or result.code == RefusalCode.NOT_AN_IMAGE
        self._queue.record_result(job, result.status, result.input_sha256, set_aside=set_aside)
        cause = f": {RefusalCode(result.code).cause}" if result.code else ""
        log.info("study %s: %s %s%s", job.study, "set aside" if set_aside else result.status, image, cause)

    def _close(self, name: str) -> None:
        study = self._queue.quiet_study(name)
        if study is None:
            return
        task = partial(_study_output, study, self._spool, self._settings)
        output = self._in_worker(task) if study.mammograms else StudyOutput()
        if self._queue.close_study(study, output, trial=self._trial):
            made = ", ".join(report.name for report in output.reports) or "no new mammogram to report"
            log.info("study %s: closed: %s (images: %d)", name, made, len(output.fingerprints))
            for problem in output.problems:
                log.error("study %s: %s", name, problem)

    def _in_worker(self, task: Callable[[Model], Value], timeout_s: float = _TASK_TIMEOUT_S) -> Value:
        # Every task goes through one function, which a worker keeps: so it loads the model once.
        return self._pool.call(partial(_with_model, self.model), task, timeout_s=timeout_s)


def safe_cause(error: Exception) -> str:
    """An error in words for the log. Most libraries' messages may quote a header, so only their kind is given."""
    has_safe_message = isinstance(error, InputError | OSError | WorkerError | sqlite3.Error)
    return str(error) if has_safe_message else f"an unexpected {type(error).__name__}"


def _with_model(model: Model, task: Callable[[Model], Any]) -> Any:
    return task(model)


def _check_model(model: Model) -> None:
    detector_for(model)


def _with_own_remedy(result: Result) -> Result:
    """The reader advises an option of `detect`, which the node does not have."""
    if result.code == RefusalCode.NO_SPACING:
        return replace(result, reason=f"{RefusalCode.NO_SPACING.cause}; {_SPACING_REMEDY}")
    return result


def _study_output(quiet: QuietStudy, spool: Spool, settings: Analysis, model: Model) -> StudyOutput:
    """The study's reports, unless its earlier ones have said all that they would."""
    results = {image: read_result(spool.result(quiet.name, image)) for image in quiet.images}
    images = {result.image: image for image, result in results.items() if result.code != RefusalCode.NOT_AN_IMAGE}
    study = Study.of(results[image] for image in reversed(images.values()))  # so that of two copies the later counts
    fingerprints = {images[view.image]: fingerprint(view) for view in study.views}
    if set(fingerprints.values()) <= quiet.reported_fingerprints:
        return StudyOutput()
    paths = {name: spool.image(quiet.name, image) for name, image in images.items()}
    in_arrival_order = replace(study, views=study.views[::-1])
    reports, problems = make_reports(in_arrival_order, paths, settings.formats, model, quiet.replaces)
    if not reports:
        raise InputError("; ".join(problems) or "no image was analysed, and none of analysis.formats can say so")
    return StudyOutput(reports, problems, fingerprints)
