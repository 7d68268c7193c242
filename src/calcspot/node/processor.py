"""The middle of the node: images to results, and quiet studies to reports. Pixels are touched only in workers."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from calcspot.errors import InputError, RefusalCode
from calcspot.mammogram import Header
from calcspot.methods import detector_for, load_model, marking_threshold
from calcspot.node.audit import keep_rows
from calcspot.node.config import Analysis, Config
from calcspot.node.log import safe_cause
from calcspot.node.prior_exams import NONE_FOUND, PriorExams
from calcspot.node.queue import Queue
from calcspot.node.records import Job, QuietStudy, StudyOutput, fingerprint
from calcspot.node.spool import Spool
from calcspot.pacs.connection import SettingError
from calcspot.parallel.pool import Pool, WorkerError
from calcspot.reading import read_header
from calcspot.reports.dicom import ReportOptions, make_reports
from calcspot.reports.dicom.study import reported_results
from calcspot.sources.inputs import Input
from calcspot.storage.atomic import write_atomically
from calcspot.storage.model_file import Model
from calcspot.storage.results import Result, read_result, result_to_json
from calcspot.studies.priors import is_prior
from calcspot.studies.study import Study
from calcspot.workflows.detect import analyse, unanalysed

Value = TypeVar("Value")

_FIRST_RETRY_S, _MAX_RETRY_S = 5, 600
_TASK_TIMEOUT_S = 600  # for all but the analysis of an image
_COMPARISON_TIMEOUT_S = 90
_PRIOR_POLL_S = 0.2

_NOT_COMPARED = "The earlier exam could not be compared."
_REJECTED = "the image was withdrawn by a rejection note, so its earlier marks no longer hold"
_SPACING_REMEDY = "give a pixel's size in mm as analysis.spacing_mm, and send the image again"

log = logging.getLogger(__name__)


class StudyProcessor:
    """`step` may run in several threads at once."""

    def __init__(
        self,
        config: Config,
        spool: Spool,
        queue: Queue,
        pool: Pool,
        priors: PriorExams | None,
        stopping: Callable[[], bool],
    ) -> None:
        settings = self._settings = config.analysis
        self._trial, self._keeps_tables, self._priors = config.destination is None, config.storage.tables, priors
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
        try:
            result = _with_own_remedy(self._in_worker(partial(_analysed, source, settings), settings.timeout_seconds))
        except WorkerError as error:
            if self._stopping():  # no fault of the image: it is analysed after the next start
                return
            result = unanalysed(source, self.model, "failed", str(error))
        write_atomically(self._spool.result(job.study, image), result_to_json(result), durable=True)
        set_aside = result.unsupported or result.code == RefusalCode.NOT_AN_IMAGE
        self._queue.record_result(job, result.status, result.input_sha256, set_aside=set_aside)
        cause = f": {RefusalCode(result.code).cause}" if result.code else ""
        log.info("study %s: %s %s%s", job.study, "set aside" if set_aside else result.status, image, cause)
        if self._priors and result.findings and result.findings.clusters:  # only a mark is compared
            self._priors.ask(job.study, result.header)

    def _close(self, name: str) -> None:
        quiet = self._queue.quiet_study(name)
        if quiet is None:
            return
        study, fingerprints = _study_to_report(quiet, self._spool)
        output = StudyOutput()
        if study:
            paths = {result.image: self._spool.studies / result.image for result in study.results}
            note = None
            if self._priors and study.lesions:
                header = read_header(paths[study.analysed[0].image])
                if (answer := self._priors.answer(name, header)) is None:
                    self._queue.defer_study(name, _PRIOR_POLL_S)
                    return
                prior_files, note = answer
                paths |= {path.relative_to(self._spool.studies).as_posix(): path for path in prior_files}
                if prior_files:
                    study, note = self._with_prior(name, study, header, paths)
            output = self._in_worker(partial(_reports, study, paths, self._settings, quiet, note))
            output = replace(output, fingerprints=fingerprints)
            if self._keeps_tables:
                keep_rows(self._spool, quiet, study)
        if self._queue.close_study(quiet, output, trial=self._trial):
            if self._priors:
                self._priors.forget(name)
            made = ", ".join(report.name for report in output.reports) or "no new mammogram to report"
            log.info("study %s: closed: %s (images: %d)", name, made, len(output.fingerprints))
            for problem in output.problems:
                log.error("study %s: %s", name, problem)

    def _with_prior(
        self, name: str, study: Study, header: Header, paths: Mapping[str, Path]
    ) -> tuple[Study, str | None]:
        """The study with its changes; or as it was, with a sentence on why."""
        try:
            compared = self._in_worker(partial(_compared, study, header, paths, self._settings), _COMPARISON_TIMEOUT_S)
        except Exception as error:  # the marks matter more
            if self._stopping():
                raise
            log.warning("study %s: not compared with its prior: %s", name, safe_cause(error))
            return study, _NOT_COMPARED
        return compared, None if compared.prior else NONE_FOUND

    def _in_worker(self, task: Callable[[Model], Value], timeout_s: float = _TASK_TIMEOUT_S) -> Value:
        # Every task goes through one function, which a worker keeps: so it loads the model once.
        return self._pool.call(partial(_with_model, self.model), task, timeout_s=timeout_s)


def _with_model(model: Model, task: Callable[[Model], Any]) -> Any:
    return task(model)


def _check_model(model: Model) -> None:
    detector_for(model)


def _with_own_remedy(result: Result) -> Result:
    """The reader advises an option of `detect`, which the node does not have."""
    if result.code == RefusalCode.NO_SPACING:
        return replace(result, reason=f"{RefusalCode.NO_SPACING.cause}; {_SPACING_REMEDY}")
    return result


def _analysed(source: Input, settings: Analysis, model: Model) -> Result:
    options = {name: getattr(settings, name) for name in ("spacing_mm", "threshold", "false_marks", "image_kind")}
    return analyse(source, model, **options)


def _study_to_report(quiet: QuietStudy, spool: Spool) -> tuple[Study | None, dict[str, str]]:
    """The study, unless its earlier reports have said all that new ones would; and its images' fingerprints."""

    def study_of(images: Sequence[str]) -> Study:
        results = (read_result(spool.result(quiet.name, image)) for image in reversed(images))
        study = Study.of((result for result in results if result.code != RefusalCode.NOT_AN_IMAGE), newest_first=True)
        return replace(study, views=study.views[::-1])

    study = study_of(quiet.images)
    counted = study.views or reported_results(study)
    fingerprints = {Path(result.image).stem: fingerprint(result) for result in counted}
    if quiet.withdrawn and not counted:  # the marks must be taken back, and no image is left to report
        return Study.of(result.as_failed(_REJECTED) for result in study_of(quiet.withdrawn).results), {}
    has_news = bool(set(fingerprints.values()) - quiet.reported_fingerprints) and (study.views or quiet.revision == 1)
    return (study, fingerprints) if has_news or quiet.withdrawn else (None, {})


def _compared(study: Study, header: Header, paths: Mapping[str, Path], settings: Analysis, model: Model) -> Study:
    """Compare with the prior's images of the marked breasts. The files, not the PACS's list, say whose they are."""
    from calcspot.priors import compare_studies, reopen

    own = {result.image for result in study.results}
    headers = {name: read_header(path) for name, path in paths.items() if name not in own}
    hers = [name for name, earlier in headers.items() if is_prior(earlier, header)]
    if not hers:
        return study
    sides = {lesion.laterality for lesion in study.lesions}
    wanted = [name for name in hers if headers[name].laterality in sides] or hers[:1]
    prior = Study.of(_analysed(Input(name, str(paths[name])), settings, model) for name in wanted)
    return compare_studies(study, prior, lambda result: reopen(result, paths[result.image]))


def _reports(
    study: Study, paths: Mapping[str, Path], settings: Analysis, quiet: QuietStudy, note: str | None, model: Model
) -> StudyOutput:
    options, notes = ReportOptions(settings.codes, settings.optional_marks), [note] if note else []
    reports, problems = make_reports(
        study, paths, settings.formats, model, options, replaces=quiet.replaces, notes=notes
    )
    if not reports:
        raise InputError("; ".join(problems) or "none of analysis.formats could be made")
    return StudyOutput(reports, problems)
