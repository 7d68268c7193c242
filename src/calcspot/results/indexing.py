"""How results enter a results folder's index, and come out of it as studies."""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from calcspot.reports.tables import calcification_rows
from calcspot.storage.index import CacheRecord, Index, StudyKey
from calcspot.storage.results import Result
from calcspot.studies.study import Study, UnreadFiles, is_identified, is_unread, study_id


class IndexedStudy(NamedTuple):
    """A study of result summaries, with the index's record of each, by name."""

    study: Study
    records: dict[str, CacheRecord]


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
        yield IndexedStudy(
            unread.noted_in(Study.of(record.summary(clusters=clusters) for record in records.values())), records
        )
