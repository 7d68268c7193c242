"""Which pages and DICOM reports a results folder holds, and the removal of those that no longer tell the truth."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from calcspot.reports.formats import DICOM_FORMATS
from calcspot.results.indexing import IndexedStudy, indexed_studies
from calcspot.storage.index import Index, StudyReports
from calcspot.storage.results import DICOM_FOLDER

LIST_OF_CASES = "index.html"

_CHECKED = "the reports are current"
_OUR_REPORT = re.compile(
    rf"cases/[0-9a-f]{{20}}\.html|{DICOM_FOLDER}/([0-9.]+-)?[0-9a-f]{{8,20}}/({'|'.join(DICOM_FORMATS)})(-\d+)?\.dcm"
)


def study_state(indexed: IndexedStudy) -> str:
    """A hash of all that a study's reports say of it."""
    study = indexed.study
    facts = [record.result_sha256 for record in indexed.records.values()], study.unread_beside, *study.comparisons
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def format_of(file: str) -> str:
    """`cases/1f.html` is html, and `STUDY/gsps-2.dcm` is gsps."""
    return "html" if file.endswith(".html") else Path(file).stem.partition("-")[0]


def remove_stale_reports(folder: Path, index: Index) -> dict[str, set[str]]:
    """Delete each report whose study has changed or gone, or that the index does not know.

    Returns:
        The formats that each changed study had.
    """
    if index.is_done(_CHECKED):
        return {}
    recorded = _recorded_files(index)
    index.remove_orphans()
    removed = {}
    for indexed in indexed_studies(index, clusters=False, only=index.reported_studies()):
        reports = index.reports(indexed.study.id)
        if reports.study_state != study_state(indexed):
            removed[indexed.study.id] = set(map(format_of, reports.files))
            index.set_reports(indexed.study.id, StudyReports())
    present = (*folder.glob("cases/*.html"), *folder.glob(f"{DICOM_FOLDER}/*/*.dcm"))
    delete_reports(
        folder, recorded.union(path.relative_to(folder).as_posix() for path in present) - _recorded_files(index)
    )
    index.set_done(_CHECKED)
    return removed


def _recorded_files(index: Index) -> set[str]:
    return {file for study in index.reported_studies() for file in index.reports(study).files}


def delete_reports(folder: Path, files: Iterable[str]) -> None:
    """Only files named as ours go. With a page goes the list of cases, which repeats what the page said."""
    for file in filter(_OUR_REPORT.fullmatch, files):
        if format_of(file) == "html":
            (folder / LIST_OF_CASES).unlink(missing_ok=True)
        (folder / file).unlink(missing_ok=True)
        with suppress(OSError):  # unless other files are in it
            (folder / file).parent.rmdir()
