"""Results joined to the outcome of each study or breast."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calcspot.datasets.outcomes import OutcomeRow, Outcomes, read_outcomes
from calcspot.datasets.tables import plain_value, row_error
from calcspot.errors import InputError, NotAnImageError
from calcspot.evaluation import Evaluation
from calcspot.evaluation.intervals import MISSED, RESAMPLES, Sample
from calcspot.evaluation.measurer import Measurer
from calcspot.mammogram import Header
from calcspot.methods import load_model
from calcspot.progress import Progress, silent
from calcspot.reports.cases import entries_counted_once
from calcspot.reports.evaluation import Assessment, subject_of
from calcspot.storage.index import Entry
from calcspot.storage.model_file import Model
from calcspot.storage.results import Result
from calcspot.workflows.archive import detect_archive
from calcspot.workflows.detect import with_columns
from calcspot.workflows.inputs import Input, list_inputs
from calcspot.workflows.stored_results import read_entries, read_or_fail, result_files
from calcspot.workflows.workers import open_pool


@dataclass(frozen=True, slots=True)
class _Unit:
    """A study or a breast. It is `whole` if each of its mammograms was analysed."""

    patient: str
    positive: bool
    score: float
    marked: bool
    whole: bool


def evaluate_outcomes(
    archive: Path,
    table: Path,
    out: Path,
    *,
    results: Path | None = None,
    model: Model | None = None,
    only: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Assessment:
    """ROC, sensitivity and specificity of an archive's best cluster scores and marks, against a table of outcomes.

    The results are those in `results`; or, given no `model`, those in `archive` itself; or else new ones, which are
    written to `out`/results.
    """
    outcomes = read_outcomes(table)
    if results is None and model is None and archive.is_dir() and _holds_results(archive):
        results = archive
    if results is None:
        results, model = out / "results", model or load_model()
        detect_archive(
            [archive], results, model, formats=["json"], only=only, jobs=jobs, scheduler=scheduler, progress=progress
        )
    with open_pool(jobs, scheduler) as pool:
        entries = _by_image(read_entries(results, pool, progress))
    inputs = list_inputs([archive], only=only, exclude=out)
    if only:
        entries = {source.name: entries[source.name] for source in inputs if source.name in entries}
    if not entries:
        raise InputError(f"{results}: it holds no result of these images; give the folder that `calcspot detect` wrote")
    images = [*entries.values(), *_without_results([source for source in inputs if source.name not in entries])]

    units, not_joined, unused = _join(table, outcomes, images)
    noun = "breasts" if outcomes.by_breast else "studies"
    if not units:
        row, cause = next(iter(not_joined.items()))
        raise InputError(f"{table}: no row joins a result ({row}: {cause}); use the ids that summary.csv shows")
    not_analysed = {entry.result.image: entry.result.reason or "" for entry in images if _was_lost(entry.result)}
    evaluation = _measure(units, noun, seed)
    evaluation.counts |= {
        "rows_not_joined": len(not_joined),
        "images": len(images),
        "not_analysed": len(not_analysed),
        "images_without_outcome": unused,
    }
    subject = subject_of({entry.result.model for entry in entries.values()})
    return Assessment(subject, evaluation, problems={"rows_not_joined": not_joined, "not_analysed": not_analysed})


def _by_image(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    paths: dict[str, str] = {}
    for path, entry in entries.items():
        if (first := paths.setdefault(entry.result.image, path)) != path:
            raise InputError(f"{first} and {path} are results of one image; give --results the folder of one run")
    return {name: entries[path] for name, path in paths.items()}


def _holds_results(folder: Path) -> bool:
    return any(read_or_fail(Path(file), "").findings for file in result_files(folder))


def _without_results(sources: Sequence[Input]) -> Iterator[Entry]:
    """The images among these files, which an interrupted run never reached."""
    for source in sources:
        if not source.name.endswith(".json") and (header := _mammogram_header(source.path)):
            yield Entry.of(Result(source.name, "failed", "it has no result", header=with_columns(header, source)), "")


def _mammogram_header(path: Path) -> Header | None:
    """None for a file that is surely no mammogram, such as a report."""
    from calcspot.reading.dicom import read_attributes
    from calcspot.reading.files import opened, read_header
    from calcspot.reading.refusals import UnsupportedImageError, check_supported

    try:
        with opened(path) as kind:
            if kind == "DICOM":
                check_supported(read_attributes(path))
        return read_header(path)
    except (NotAnImageError, UnsupportedImageError):
        return None
    except InputError:
        return Header()


def _was_lost(result: Result) -> bool:
    """Tomosynthesis and the like are set aside, not lost."""
    return result.findings is None and not result.unsupported


def _join(table: Path, outcomes: Outcomes, images: Sequence[Entry]) -> tuple[list[_Unit], dict[str, str], int]:
    """The units, the cause for each row that gave none, and the number of images that no row reached."""
    studies = defaultdict(list)
    for entry in images:
        if (key := getattr(entry.result.header, outcomes.fact)) and not entry.result.unsupported:
            studies[_join_key(key)].append(entry)
    units, not_joined = [], {}
    reached: set[str] = set()
    first_rows: dict[tuple[str, str | None], OutcomeRow] = {}
    for row in outcomes.rows:
        key = _join_key(row.key)
        study = studies.get(key, [])
        # An image of unknown side may be this breast's: it adds no score, but its loss counts.
        own = [entry for entry in study if row.side is None or entry.result.header.laterality == row.side]
        unsided = [entry for entry in study if row.side and entry.result.header.laterality not in ("L", "R")]
        if cause := _obstacle(row, outcomes.fact, study, own):
            not_joined[f"row {row.position}"] = cause
        elif (first := first_rows.setdefault((key, row.side), row)) is row:
            units.append(_unit(row, key, own, unsided))
            reached.update(entry.result.image for entry in own)
        elif first.positive == row.positive:
            not_joined[f"row {row.position}"] = f"it repeats row {first.position}"
        else:
            raise row_error(table, row.position, f"row {first.position} gives '{row.key}' the other outcome; keep one")
    return units, not_joined, sum(not entry.result.unsupported for entry in images) - len(reached)


def _join_key(text: str) -> str:
    """A spreadsheet drops the leading zeros of a number."""
    key = plain_value(text)
    return key.lstrip("0") or key if key.isdigit() else key


def _obstacle(row: OutcomeRow, fact: str, study: Sequence[Entry], own: Sequence[Entry]) -> str | None:
    headers = [entry.result.header for entry in study]
    if row.positive is None:
        return "its outcome is empty"
    if not study:
        rounded = ", which a spreadsheet has rounded" * bool(re.fullmatch(r"\d[.,]\d+[eE]\+\d+", row.key))
        return f"no result has the {fact} {row.key!r}{rounded}"
    if len({header.patient_id for header in headers} - {None}) > 1:
        return f"several patients have the {fact} {row.key!r}"
    if fact == "patient_id" and len({header.study_uid for header in headers} - {None}) > 1:
        return f"patient {row.key!r} has several studies; name the study by its accession_number or study_uid"
    return None if own else f"{row.key!r} has no image of side {row.side}"


def _unit(row: OutcomeRow, key: str, own: Sequence[Entry], unsided: Sequence[Entry]) -> _Unit:
    counted = entries_counted_once(own)
    scores = [entry.tally.best_score for entry in counted if entry.tally.best_score is not None]
    return _Unit(
        patient=next(filter(None, (entry.result.header.patient_id for entry in own)), f"study {key}"),
        positive=bool(row.positive),
        score=max(scores, default=MISSED),
        marked=any(entry.tally.clusters for entry in counted),
        whole=not any(_was_lost(entry.result) for entry in (*counted, *unsided)),
    )


def _measure(units: Sequence[_Unit], noun: str, seed: int) -> Evaluation:
    patients = [unit.patient for unit in units]
    positive, marked, whole = np.array([(unit.positive, unit.marked, unit.whole) for unit in units]).T
    scores, right = Sample([unit.score for unit in units], patients), Sample(marked == positive, patients)
    nouns = f"positive {noun}", f"negative {noun}"
    measurer = Measurer(patients, RESAMPLES, seed)
    measurer.roc("outcome_auc", "AUC", scores.where(whole & positive), scores.where(whole & ~positive), nouns)
    measurer.share("sensitivity", "Sensitivity", right.where(whole & positive), nouns[0])
    measurer.share("specificity", "Specificity", right.where(whole & ~positive), nouns[1])
    evaluation = measurer.evaluation
    if lost := int(np.sum(~whole)):
        name = "Sensitivity, with those not wholly analysed"
        measurer.share("sensitivity_all", name, right.where(positive), nouns[0])
        evaluation.notes.append(
            f"The {noun} with an image that was not analysed ({lost:,}, of which {np.sum(~whole & positive):,} "
            "positive) are left out of the AUC, sensitivity and specificity."
        )
    evaluation.counts = {noun: len(units), "patients": len(set(patients)), f"{noun}_not_wholly_analysed": lost}
    evaluation.notes.append(
        "The score is that of the best cluster, and any marked cluster is a positive answer. Masses and distortion are "
        "not assessed. It was not checked whether the model was trained on these patients."
    )
    return evaluation
