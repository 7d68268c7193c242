"""How results enter a results folder's index, and come out of it as studies."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from calcspot.errors import InputError
from calcspot.mammogram import Header
from calcspot.reports.tables import calcification_rows
from calcspot.storage.index import CacheRecord, Filing, Index, StudyReports
from calcspot.storage.results import Result, ResultSummary, read_result, result_path
from calcspot.studies.study import Study, UnreadFiles, is_identified, is_unread, study_id


class IndexedStudy(NamedTuple):
    """A study of result summaries, with the index's record of each, by name."""

    study: Study
    records: dict[str, CacheRecord]


def filing_of(result: Result) -> Filing:
    header = result.header
    rows = json.dumps(calcification_rows(result.findings) if result.findings else [], separators=(",", ":"))
    identity = study_id(result.image, header), header.patient_id, header.study_date
    return Filing(*identity, is_identified(header), is_unread(result), rows)


def indexed_studies(index: Index, *, clusters: bool = True) -> Iterator[IndexedStudy]:
    """Every study, in order of patient and date. One is in memory at a time. Lesions need `clusters`."""
    unread = UnreadFiles([record.summary() for record in index.unread()], index.identified())
    for key in index.study_ids():
        records = {record.name: record for record in index.study(key)}
        yield IndexedStudy(
            unread.noted_in(Study.of(record.summary(clusters=clusters) for record in records.values())), records
        )


def migrate_format_1(index: Index, folder: Path) -> None:
    """Rebuild the first release's index. Its entries lack what the tables now hold, so the result files are read."""
    database = index.database
    index.begin_upgrade()
    query = """SELECT name, location, input_stamp, result_stamp, result_sha256, entry, reports.files
               FROM files LEFT JOIN reports USING (case_id) WHERE entry NOT NULL"""
    for name, location, input_stamp, result_stamp, result_sha256, entry, files in database.execute(query):
        result = _released_result(folder, os.fsdecode(name), entry)
        summary, filing = ResultSummary.of(result).to_json(), filing_of(result)
        stamps = input_stamp, result_stamp, result_sha256
        index.add(CacheRecord(os.fsdecode(name), os.fsdecode(location), *stamps, summary), filing)
        if files:
            index.add_reports(filing.study_id, StudyReports("", tuple(json.loads(files))))
    for table in ("files", "reports", "tables"):
        database.execute(f"DROP TABLE {table}")
    index.end_upgrade()


def _released_result(folder: Path, name: str, entry: str) -> Result:
    try:
        return read_result(result_path(folder, name))
    except InputError:
        stored, _ = json.loads(entry)
        reason = stored["reason"] or "its result file is missing or damaged; run detect on the image again"
        keys = "patient_id", "accession_number", "study_uid", "image_uid", "study_date", "laterality", "view", "vendor"
        return Result(name, "failed", reason, header=Header(**{key: stored["header"][key] for key in keys}))
