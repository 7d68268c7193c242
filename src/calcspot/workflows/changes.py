"""Each study of a results folder that has a marked cluster, compared with the same woman's last earlier one."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from calcspot import __version__
from calcspot.errors import InputError
from calcspot.lesions import Comparison
from calcspot.lesions.change import FAILED, UNREADABLE, not_compared
from calcspot.mammogram import Mammogram
from calcspot.parallel.pool import WorkerError, Workers
from calcspot.progress import Progress
from calcspot.results.comparisons import load_comparisons, save_comparisons
from calcspot.results.indexing import read_study
from calcspot.sources.inputs import Input
from calcspot.storage.index import CacheRecord, Index
from calcspot.storage.results import Result
from calcspot.studies.priors import last_prior
from calcspot.studies.study import Study

_ALL_COMPARED = f"compared by {__version__}"


class _Pair(NamedTuple):
    """The index's records of a study and of its prior, by name."""

    ids: tuple[str, str]
    records: Mapping[str, CacheRecord]
    prior_records: Mapping[str, CacheRecord]


def update_changes(
    index: Index, out: Path, urls: tuple[str, ...], workers: Workers, timeout_s: float, progress: Progress
) -> list[str]:
    """Make the comparisons that are lacking or out of date, and say which failed. Those are tried again next time."""
    if index.is_done(_ALL_COMPARED):
        return []
    lacking, problems, settled = list(_lacking(index)), [], True
    if lacking:
        pairs = (
            _Pair(ids, *({record.name: record for record in index.study(each)} for each in ids)) for ids in lacking
        )
        with workers(calls=len(lacking)) as pool:
            progress("Comparing", 0, len(lacking))
            attempts = pool.attempts(partial(_compare, out, urls), pairs, timeout_s=timeout_s)
            for done, (pair, made) in enumerate(attempts, 1):
                if isinstance(made, WorkerError | str):
                    problems.append(f"{min(pair.records)}: its study could not be compared with the last one ({made})")
                    study, prior = (read_study(out, records, whole=()) for records in pair[1:])
                    made = tuple(
                        each
                        for view in study.analysed
                        for each in not_compared(view.image, view.findings, prior.header.study_date, FAILED)
                    )
                save_comparisons(index, *pair.ids, made)
                settled &= _is_settled(made)
                progress("Comparing", done, len(lacking))
    if settled:
        index.set_done(_ALL_COMPARED)
    return sorted(problems)


def _lacking(index: Index) -> Iterator[tuple[str, str]]:
    """The ids of each study that needs comparing, and of its prior. One woman's studies are in memory at a time."""
    for study_ids in index.repeated_patients():
        records = {study_id: index.study(study_id) for study_id in sorted(study_ids)}
        studies = [Study.of(record.summary(clusters=False) for record in own) for own in records.values()]
        # Of two studies on one day, the screening one has more views than the work-up.
        exams = sorted((study for study in studies if study.views), key=lambda study: -len(study.analysed))
        for study in exams:
            if study.counts.clusters and (prior := last_prior(study.header, exams)):
                stored = load_comparisons(index, study.id, records[study.id])
                current = stored and (stored.prior_id, stored.release) == (prior.id, __version__)
                if not (stored and current and _is_settled(stored.comparisons)):
                    yield study.id, prior.id


def _is_settled(comparisons: tuple[Comparison, ...]) -> bool:
    return all(each.reason not in (FAILED, UNREADABLE) for each in comparisons)


def _compare(out: Path, urls: tuple[str, ...], pair: _Pair) -> tuple[Comparison, ...] | str:
    """In a worker. It gives the comparisons, or what went wrong."""
    from calcspot.priors.comparing import compare_studies, earlier_views, reopen

    records = {**pair.records, **pair.prior_records}

    def open_image(result: Result) -> Mammogram:
        with Input(result.image, records[result.image].location, urls=urls).on_disk() as path:
            return reopen(result, path)

    try:
        study, prior = (Study.of(record.summary(clusters=False) for record in own.values()) for own in pair[1:])
        marked = [view for view in study.analysed if view.counts.clusters]
        needed = {each.image for view in marked for each in (view, *earlier_views(view, study, prior))}
        study, prior = (read_study(out, own, whole=needed) for own in pair[1:])
        return compare_studies(study, prior, open_image).comparisons
    except InputError as error:
        return str(error)
    except Exception as error:  # one odd study must not end a batch
        return f"{type(error).__name__}: {error}"
