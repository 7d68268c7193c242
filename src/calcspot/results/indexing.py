"""How results enter a results folder's index, and come out of it as studies."""

import json
from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from calcspot.reports.tables import calcification_rows
from calcspot.results.comparisons import load_comparisons
from calcspot.storage.index import CacheRecord, Index, StudyKey
from calcspot.storage.results import Result, read_result, result_path
from calcspot.studies.study import Study, UnreadFiles, is_identified, is_unread, study_id


class IndexedStudy(NamedTuple):
    """A study of result summaries, with the index's record of each, and of each of its prior's, by name."""

    study: Study
    records: dict[str, CacheRecord]
    prior_records: Mapping[str, CacheRecord] = {}


def study_key(result: Result) -> StudyKey:
    header = result.header
    return StudyKey(
        study_id(result.image, header), header.patient_id, header.study_date, is_identified(header), is_unread(result)
    )


def calcifications_json(result: Result) -> str:
    """Its rows of calcifications.csv, which its summary lacks."""
    return json.dumps(calcification_rows(result.findings) if result.findings else [], separators=(",", ":"))


def indexed_studies(
    index: Index, *, clusters: bool = True, only: Collection[str] | None = None
) -> Iterator[IndexedStudy]:
    """The studies, or `only` those with these ids, in order of patient and date. Lesions need `clusters`.

    One is in memory at a time.
    """
    if only is not None and not only:
        return
    unread = UnreadFiles([record.summary() for record in index.unread()], index.identified())
    for key in (key for key in index.study_ids() if only is None or key in only):
        records = {record.name: record for record in index.study(key)}
        study = unread.add_to(Study.of(record.summary(clusters=clusters) for record in records.values()))
        if study.counts.clusters and (stored := load_comparisons(index, key, records.values())):
            prior = Study.of(record.summary(clusters=clusters) for record in stored.prior_records.values())
            yield IndexedStudy(
                replace(study, prior=prior, comparisons=stored.comparisons), records, stored.prior_records
            )
        else:
            yield IndexedStudy(study, records)


def read_study(folder: Path, records: Mapping[str, CacheRecord], *, whole: Container[str]) -> Study:
    """A study whose analysed images that are named in `whole` have their result files read. The rest are summaries."""
    summaries = {name: record.summary() for name, record in records.items()}
    return Study.of(
        read_result(result_path(folder, name)) if summary.findings and name in whole else summary
        for name, summary in summaries.items()
    )
