"""Results joined to the outcome of each study or breast."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from calcspot.datasets.outcomes import OutcomeRow, Outcomes, read_outcomes
from calcspot.datasets.tables import plain_value, row_error
from calcspot.errors import InputError, NotAnImageError, UnsupportedImageError
from calcspot.evaluation.assessment import Assessment, Comparison
from calcspot.evaluation.groups import checked_columns, split_by, with_header
from calcspot.evaluation.intervals import MISSED, RESAMPLES
from calcspot.evaluation.measurer import Measurer
from calcspot.evaluation.outcome_figures import ScoredOutcome, measure_outcomes, outcome_thresholds
from calcspot.evaluation.true_findings import TrueFinding, score_or_none
from calcspot.mammogram import Header, checked_image_kind
from calcspot.methods import ModelSource
from calcspot.parallel.pool import Pool, open_pool
from calcspot.progress import Progress, silent
from calcspot.reading import check_header
from calcspot.reports.evaluation import write_evaluation
from calcspot.results.store import ResultStore, read_or_fail, result_files
from calcspot.sources.inputs import Input, list_inputs
from calcspot.sources.locations import Place
from calcspot.storage.results import Result
from calcspot.studies.study import Study, studies_of, total_counts
from calcspot.workflows.detect import with_columns
from calcspot.workflows.evaluation.detector_runs import COPIES, plan_runs, subject_of

_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d[.,]\d+[eE]\+\d+")


@dataclass
class _JoinedRows:
    """One detector's results, joined to the table.

    Attributes:
        subject: The detector, in words.
        threshold: The one that all its results were marked at, if there is one.
        outcomes: The study or breast of each row that joined, by the row's number.
        headers: The header of an image of each of those.
        problems: By kind, the rows that did not join and the images that were not analysed, with their causes.
        counts: The numbers of images, and of those problems.
    """

    subject: str
    threshold: float | None
    outcomes: dict[int, ScoredOutcome] = field(default_factory=dict)
    headers: dict[int, Header] = field(default_factory=dict)
    problems: dict[str, dict[str, str]] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)


def evaluate_outcomes(
    archive: Place,
    table: Path,
    out: Path,
    *,
    results: Sequence[Place] = (),
    models: Sequence[ModelSource] = (),
    only: str | None = None,
    image_kind: str | None = None,
    by: Sequence[str] = (),
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Comparison:
    """ROC, sensitivity and specificity of an archive's best cluster scores and marks, against a table of outcomes.

    Without `results` or `models`, it scores the results that lie in `archive` itself, or else runs the default model.
    """
    outcomes = read_outcomes(table)
    columns = checked_columns(by, outcomes.rows[0].cells)
    if not (results or models) and Path(archive).is_dir() and _holds_results(Path(archive)):
        results = [archive]
    inputs, joined = list_inputs([archive], only=only, exclude=out, copies=out / COPIES), {}
    if kind := checked_image_kind(image_kind):
        inputs = [replace(source, image_kind=source.image_kind or kind) for source in inputs]
    with open_pool(jobs, scheduler) as pool:
        for run in plan_runs(results, models, out):
            run.analyse(archive, inputs, jobs, scheduler, progress)
            joined[run.name] = _join(table, outcomes, _results_of(inputs, run.results, bool(only), pool, progress))
    comparison = _assess(outcomes, joined, columns, seed)
    write_evaluation(comparison, out)
    return comparison


def _holds_results(folder: Path) -> bool:
    return any(read_or_fail(Path(file), "").findings for file in result_files(folder))


def _results_of(inputs: Sequence[Input], folder: Path, chosen: bool, pool: Pool, progress: Progress) -> list[Result]:
    """The folder's results, or if `chosen` only those of `inputs`; and a failed one for each mammogram without any."""
    with ResultStore(folder) as store:
        summaries = store.summaries(pool.map, progress)
    paths: dict[str, str] = {}
    for path, summary in summaries.items():
        if (first := paths.setdefault(summary.image, path)) != path:
            raise InputError(f"{first} and {path} are results of one image; give --results the folder of one run")
    names = [source.name for source in inputs if source.name in paths] if chosen else sorted(paths)
    if not names:
        raise InputError(f"{folder}: it holds no result of these images; give the folder that `calcspot detect` wrote")
    never_reached = _without_results([source for source in inputs if source.name not in paths])
    return [*(summaries[paths[name]] for name in names), *never_reached]


def _without_results(sources: Sequence[Input]) -> Iterator[Result]:
    """The mammograms among these files, which an interrupted run never reached."""
    for source in sources:
        if source.name.endswith(".json"):
            continue
        try:
            with source.on_disk() as path:
                header = check_header(path, source.spacing_mm)
        except (NotAnImageError, UnsupportedImageError):
            continue
        except InputError:
            header = Header()
        yield Result(source.name, "failed", "it has no result", header=with_columns(header, source))


def _join(table: Path, outcomes: Outcomes, results: Sequence[Result]) -> _JoinedRows:
    studies_by_key = defaultdict(list)
    views: list[Result] = []
    for study in studies_of(results):
        views += study.views
        if study.views and (key := getattr(study.header, outcomes.fact)):
            studies_by_key[_join_key(key)].append(study)
    thresholds = {view.findings.threshold for view in views if view.findings is not None}
    joined = _JoinedRows(subject_of({one.model for one in results}), thresholds.pop() if len(thresholds) == 1 else None)
    first_rows: dict[tuple[str, str | None], OutcomeRow] = {}
    not_joined, reached = {}, 0
    for row in outcomes.rows:
        key = _join_key(row.key)
        studies = studies_by_key.get(key, [])
        own = [view for study in studies for view in study.views if row.side in (None, view.header.laterality)]
        if cause := _obstacle(row, outcomes.fact, studies, own):
            not_joined[f"row {row.position}"] = cause
        elif (first := first_rows.setdefault((key, row.side), row)) is row:
            joined.outcomes[row.position], joined.headers[row.position] = _score(row, key, studies, own), own[0].header
            reached += len(own)
        elif first.positive == row.positive:
            not_joined[f"row {row.position}"] = f"it repeats row {first.position}"
        else:
            raise row_error(table, row.position, f"row {first.position} gives '{row.key}' the other outcome; keep one")
    if not joined.outcomes:
        place, cause = next(iter(not_joined.items()))
        raise InputError(f"{table}: no row joins a result ({place}: {cause}); use the ids that summary.csv shows")
    not_analysed = {view.image: view.reason or "" for view in views if view.findings is None}
    joined.problems = {"rows_not_joined": not_joined, "not_analysed": not_analysed}
    joined.counts = {
        "rows_not_joined": len(not_joined),
        "images": len(results),
        "not_analysed": len(not_analysed),
        "images_without_outcome": len(views) - reached,
    }
    return joined


def _join_key(text: str) -> str:
    """A spreadsheet drops the leading zeros of a number."""
    key = plain_value(text)
    return key.lstrip("0") or key if key.isdigit() else key


def _obstacle(row: OutcomeRow, fact: str, studies: Sequence[Study], own: Sequence[Result]) -> str | None:
    headers = [study.header for study in studies]
    if row.positive is None:
        return "its outcome is empty"
    if not studies:
        rounded = ", which a spreadsheet has rounded" * bool(_ROUNDED_BY_A_SPREADSHEET.fullmatch(row.key))
        return f"no result has the {fact} {row.key!r}{rounded}"
    if _differ(headers, "patient_id") or _differ(headers, "patient_check"):
        return f"several patients have the {fact} {row.key!r}"
    if fact == "patient_id" and any(_differ(headers, one) for one in ("study_uid", "study_date", "accession_number")):
        return f"patient {row.key!r} has several studies; name the study by its accession_number or study_uid"
    return None if own else f"{row.key!r} has no image of side {row.side}"


def _differ(headers: Sequence[Header], fact: str) -> bool:
    return len({getattr(header, fact) for header in headers} - {None}) > 1


def _score(row: OutcomeRow, key: str, studies: Sequence[Study], own: Sequence[Result]) -> ScoredOutcome:
    """An accession number may cover several of the archive's studies, such as one for each breast."""
    if len(studies) > 1:
        results = [result for study in studies for result in study.results]
        studies = [Study.of(results, (name for study in studies for name in study.unread_beside))]
    status, counts = studies[0].status_of(row.side) if row.side else studies[0].status, total_counts(own)
    return ScoredOutcome(
        name=f"{row.key} {row.side}" if row.side else row.key,
        patient=next(filter(None, (view.header.patient_id for view in own)), f"study {key}"),
        positive=bool(row.positive),
        score=MISSED if counts.best_score is None else counts.best_score,
        marked=counts.clusters > 0,
        whole=status == "analysed",
    )


def _assess(table: Outcomes, detectors: Mapping[str, _JoinedRows], by: Sequence[str], seed: int) -> Comparison:
    """Every detector is measured on the same resamples, of the patients that any of them joined."""
    noun, cells = "breasts" if table.by_breast else "studies", {row.position: row.cells for row in table.rows}
    patients_of: dict[int, set[str]] = defaultdict(set)
    for joined in detectors.values():
        for row, outcome in joined.outcomes.items():
            patients_of[row].add(outcome.patient)
            cells[row] = with_header(cells[row], joined.headers[row], by)
    groups = split_by(by, {row: cells[row] for row in patients_of})
    assessments = {}
    for name, joined in detectors.items():
        outcomes = list(joined.outcomes.values())
        measurer = Measurer(set().union(*patients_of.values()), RESAMPLES, seed)
        evaluation = measure_outcomes(outcomes, noun, measurer)
        evaluation.counts |= joined.counts
        by_group = {
            group: measure_outcomes(
                [outcome for row, outcome in joined.outcomes.items() if row in rows],
                noun,
                Measurer((patient for row in rows for patient in patients_of[row]), RESAMPLES, seed, curves=False),
            )
            for group, rows in groups.items()
        }
        assessments[name] = Assessment(
            joined.subject,
            evaluation,
            problems=joined.problems,
            thresholds=outcome_thresholds(outcomes, measurer.bootstrap, joined.threshold),
            groups=by_group,
            true_findings=[_true_finding(one, table.by_breast) for one in outcomes if one.positive],
        )
    return Comparison(assessments)


def _true_finding(outcome: ScoredOutcome, is_breast: bool) -> TrueFinding:
    return TrueFinding(
        kind="breast" if is_breast else "study",
        name=outcome.name,
        number=1,
        patient=outcome.patient,
        box=None,
        pathology=None,
        score=score_or_none(outcome.score),
        marked=outcome.marked,
        analysed=outcome.whole,
    )
