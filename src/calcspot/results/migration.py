"""The indexes of earlier releases, brought to the present format in one transaction."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from itertools import combinations, product
from pathlib import Path

from calcspot.errors import InputError
from calcspot.mammogram import Header
from calcspot.results.indexing import calcifications_json, indexed_studies, study_key
from calcspot.results.reports import format_of, study_state
from calcspot.storage.index import CacheRecord, Index, StudyReports
from calcspot.storage.results import Result, ResultSummary, read_result, result_path

_RELEASED_FORMATS = sorted(("html", "sr", "gsps", "tid1500", "sc", "seg"))


def migrate(index: Index, folder: Path) -> None:
    """Those releases left reports that their results had overtaken. Only the others are taken over."""
    database, version = index.database, index.version
    index.begin_upgrade()
    reports_of = _rebuild_format_1(index, folder) if version == 1 else {}
    for indexed in indexed_studies(index, clusters=False):
        hashes = [record.result_sha256 for record in indexed.records.values()]
        if version == 1:
            files: Sequence[str] = sorted({file for name in indexed.records for file in reports_of.get(name, ())})
        else:
            query = "SELECT made_from, files FROM study_reports WHERE study_id = ?"
            made_from, listed = database.execute(query, (indexed.study.id,)).fetchone() or ("", "[]")
            facts = hashes, indexed.study.unread_beside
            files = _current(listed, made_from, lambda *asked, facts=facts: ascii(("0.2.0", *asked, *facts)))
        if files:
            index.set_reports(indexed.study.id, StudyReports(study_state(indexed), {}, files))
    for table in ("files", "reports", "tables") if version == 1 else ("study_reports",):
        database.execute(f"DROP TABLE {table}")
    index.end_upgrade()


def _current(files_json: str | None, made_from: str | None, state: Callable[..., str]) -> Sequence[str]:
    """`made_from` is the hash of `state(formats, names)` when the study's reports were last written."""
    files = json.loads(files_json or "[]")
    choices = (list(formats) for count in range(1, 7) for formats in combinations(_RELEASED_FORMATS, count))
    for formats, names in product(choices, (False, True)) if files else ():
        if hashlib.sha256(state(formats, names).encode()).hexdigest() == made_from:
            return [file for file in files if format_of(file) in formats]
    return []


def _rebuild_format_1(index: Index, folder: Path) -> dict[str, Sequence[str]]:
    """Its entries lack what the tables now hold, so the result files are read. Gives each image's current reports."""
    reports_of, database = {}, index.database
    query = """SELECT case_id, group_concat(result_sha256), made_from, reports.files
               FROM files JOIN reports USING (case_id) GROUP BY case_id"""
    current = {}
    for case_id, hashes, made_from, files in database.execute(query):
        joined = "".join(sorted((hashes or "").split(",")))
        current[case_id] = _current(files, made_from, lambda formats, names, at=joined: f"{formats} {names} {at}")
    query = "SELECT name, location, input_stamp, result_stamp, result_sha256, entry, case_id FROM files"
    for name, location, *stamps, entry, case_id in database.execute(f"{query} WHERE entry NOT NULL"):
        name = os.fsdecode(name)
        result = _released_result(folder, name, entry)
        record = CacheRecord(name, os.fsdecode(location), *stamps)._replace(
            summary_json=ResultSummary.of(result).to_json()
        )
        index.add(record, study_key(result), calcifications_json(result))
        reports_of[name] = current.get(case_id, ())
    return reports_of


def _released_result(folder: Path, name: str, entry: str) -> Result:
    try:
        return read_result(result_path(folder, name))
    except InputError:
        stored, _ = json.loads(entry)
        reason = stored["reason"] or "its result file is missing or damaged; run detect on the image again"
        keys = "patient_id", "accession_number", "study_uid", "image_uid", "study_date", "laterality", "view", "vendor"
        return Result(name, "failed", reason, header=Header(**{key: stored["header"][key] for key in keys}))
