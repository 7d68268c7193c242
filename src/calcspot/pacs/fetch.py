"""Copying many exams from a PACS: patiently, one request at a time, and with an account of each."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, fields
from datetime import date
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from calcspot.datasets.tables import csv_text, read_small_file, read_table
from calcspot.errors import InputError
from calcspot.pacs.connection import Connection, Pacs, PacsAccessError, PacsError, PacsUnavailableError
from calcspot.pacs.download import download
from calcspot.pacs.protocols import open_pacs
from calcspot.pacs.search import WILDCARDS, DateSearch, Exam, earlier_exams, exams_with_accession, windows
from calcspot.progress import Progress, silent
from calcspot.storage.atomic import check_writable, write_atomically
from calcspot.wording import counted

ACCOUNT = "fetch.csv"

Value = TypeVar("Value")
Status = Literal["fetched", "no mammograms", "not found", "incomplete", "failed", "not tried"]

_FIRST_WAIT_S, _MAX_WAIT_S = 1, 15
_MAX_REFUSALS_IN_A_ROW = 5
_MAX_LIST_BYTES = 20_000_000
_ACCESSION_COLUMNS = ("accession_number", "accessionnumber", "accession", "accession_no")


@dataclass
class Entry:
    """A row of the account: a study, or a day, number or prior for which the PACS listed none."""

    study_uid: str = ""
    accession_number: str = ""
    study_date: str = ""
    prior_of: str = ""
    status: Status = "not tried"
    images: int = 0
    skipped: int = 0
    reason: str = ""

    @property
    def is_missing(self) -> bool:
        return self.status not in ("fetched", "no mammograms")


def fetch(
    connection: Connection,
    out: Path,
    *,
    dates: tuple[date, date] | None = None,
    accessions: Sequence[str] = (),
    priors: bool = False,
    pause_s: float = 0.2,
    wait_s: float = 120,
    progress: Progress = silent,
) -> list[Entry]:
    """Copy the 2-D mammograms of these exams to `out`/STUDY_UID, and write the account, even if interrupted.

    Args:
        dates: The first and the last day.
        accessions: Accession numbers, in place of dates.
        priors: Also each woman's last earlier exam that has mammograms.
        pause_s: The rest after each exam that was copied.
        wait_s: How long an outage may last before the run stops.

    Raises:
        InputError: The first request failed, so the address, the credentials or the certificates are wrong.
    """
    check_writable(out)
    with closing(open_pacs(connection)) as pacs:
        run = _Run(pacs, out, pause_s, wait_s, progress)
        try:
            run.list_dates(*dates) if dates else run.list_accessions(accessions)
            run.copy_all(priors)
        finally:
            if run.has_answered:
                write_atomically(out / ACCOUNT, csv_text([key.name for key in fields(Entry)], map(asdict, run.entries)))
    return run.entries


class _Run:
    def __init__(self, pacs: Pacs, out: Path, pause_s: float, wait_s: float, progress: Progress) -> None:
        self._pacs, self._out, self._pause_s, self._wait_s, self._progress = pacs, out, pause_s, wait_s, progress
        self.entries: list[Entry] = []
        self.has_answered = False
        self._exams: dict[str, tuple[Exam, Entry]] = {}
        self._refusals = 0
        self._stopped_by: PacsError | None = None

    def list_dates(self, first: date, last: date) -> None:
        search = DateSearch(self._pacs)
        self._list(
            [
                (Entry(study_date=f"{each.start.date()}:{each.last_day}"), partial(search.exams, each))
                for each in windows(first, last)
            ]
        )
        reason = "the PACS cut that day's list short, so studies may be missing; have its limit on results raised"
        self.entries += [Entry(study_date=str(day), status="incomplete", reason=reason) for day in search.doubtful_days]

    def list_accessions(self, numbers: Sequence[str]) -> None:
        self._list([(Entry(accession_number=one), partial(exams_with_accession, self._pacs, one)) for one in numbers])

    def _list(self, queries: Sequence[tuple[Entry, Callable[[], list[Exam]]]]) -> None:
        self._progress("Searching", 0, len(queries))
        for done, (entry, query) in enumerate(queries, 1):
            exams = self._attempt(query, entry)
            if exams == [] and entry.accession_number:
                entry.status, entry.reason = "not found", "the PACS has no study with this accession number"
            if exams is None or entry.status == "not found":
                self.entries.append(entry)
            for exam in exams or ():
                self._entry_of(exam)
            self._progress("Searching", done, len(queries))

    def copy_all(self, priors: bool) -> None:
        asked = sorted(self._exams.values(), key=lambda pair: pair[1].study_date)
        for done, (exam, entry) in enumerate(asked):
            self._progress("Fetching", done, len(asked))
            self._copy(exam, entry)
            if priors and entry.images:
                self._copy_prior(exam)
        if asked:
            self._progress("Fetching", len(asked), len(asked))

    def _copy_prior(self, exam: Exam) -> None:
        search = Entry(prior_of=exam.uid)
        earlier = self._attempt(lambda: list(earlier_exams(self._pacs, exam.header)), search)
        self.entries += [search] if earlier is None else []
        for prior in earlier or ():
            entry = self._entry_of(prior)
            entry.prior_of = entry.prior_of or exam.uid
            self._copy(prior, entry)
            if entry.status != "no mammograms":
                return

    def _entry_of(self, exam: Exam) -> Entry:
        if exam.uid not in self._exams:
            self.entries.append(Entry(exam.uid, exam.header.accession_number or "", exam.header.study_date or ""))
            self._exams[exam.uid] = exam, self.entries[-1]
        return self._exams[exam.uid][1]

    def _copy(self, exam: Exam, entry: Entry) -> None:
        if entry.status != "not tried":
            return
        if not (got := self._attempt(partial(download, self._pacs, exam, self._out), entry)):
            return
        entry.images, entry.skipped = len(got.files), got.skipped
        if got.failures:
            entry.status = "incomplete" if got.files else "failed"
            entry.reason = f"{counted(len(got.failures), 'image')} missing: {got.failures[0]}"
        else:
            entry.status = "fetched" if got.files else "no mammograms"
        if got.asked_pacs:
            time.sleep(self._pause_s)

    def _attempt(self, request: Callable[[], Value], entry: Entry) -> Value | None:
        """Its value; or None, with the cause in the entry. After a lasting outage nothing more is asked."""
        if self._stopped_by:
            entry.reason = f"the run had stopped: {self._stopped_by}"
            return None
        try:
            value = self._patiently(request)
        except PacsError as error:
            if not self.has_answered:
                raise InputError(f"cannot search the PACS: {error}. Check its address, and that it runs") from None
            entry.status, entry.reason = "failed", str(error)
            if isinstance(error, PacsAccessError | PacsUnavailableError):
                self._refusals += 1
                if self._refusals >= _MAX_REFUSALS_IN_A_ROW or not self._still_answers():
                    self._stopped_by = error
            return None
        self.has_answered, self._refusals = True, 0
        return value

    def _patiently(self, request: Callable[[], Value]) -> Value:
        deadline, wait_s = None, _FIRST_WAIT_S
        while True:
            try:
                return request()
            except PacsUnavailableError:
                deadline = deadline or time.monotonic() + self._wait_s
                if not self.has_answered or (left_s := deadline - time.monotonic()) <= 0:
                    raise
                self._progress("Waiting for the PACS (s)", round(self._wait_s - left_s), round(self._wait_s))
                time.sleep(min(wait_s, left_s))
                wait_s = min(2 * wait_s, _MAX_WAIT_S)

    def _still_answers(self) -> bool:
        """Tells an outage from one study that is forbidden or hangs, which must not keep back all those after it."""
        try:
            self._pacs.find("STUDY", {"StudyInstanceUID": next(iter(self._exams), "1.2")}, ())
        except PacsError:
            return False
        return True


def parse_dates(text: str) -> tuple[date, date]:
    """FIRST:LAST or one day, each as YYYY-MM-DD or YYYYMMDD."""
    first, colon, last = (part.strip() for part in text.partition(":"))
    try:
        days = date.fromisoformat(first), date.fromisoformat(last if colon else first)
    except ValueError:
        raise InputError(f"--dates is {text[:40]!r}; give FIRST:LAST, such as 2024-01-01:2024-12-31") from None
    if not date(1900, 1, 1) <= days[0] <= days[1] < date(2200, 1, 1):
        raise InputError(f"--dates is {text!r}; give the earlier day first, and years from 1900 to 2199")
    return days


def read_accessions(given: str) -> list[str]:
    """From a table with a column accession_number, a file with one on each line, or the text itself with commas."""
    path = Path(given)
    names_file = re.search(r"/|\.(csv|tsv|txt|xlsx?)$", given, re.IGNORECASE) or ("," not in given and path.is_file())
    numbers = _listed_in(path) if names_file else given.split(",")
    numbers = list(dict.fromkeys(filter(None, map(str.strip, numbers))))
    for number in numbers:
        if WILDCARDS & set(number) or not number.isprintable() or re.fullmatch(r"\d[.,]\d+E\+\d+", number):
            raise InputError(
                f"--accessions: {number[:40]!r} is no accession number; give each in full, without * ? or \\. "
                "In a spreadsheet, format the column as text"
            )
    if not numbers:
        raise InputError("--accessions holds no accession number; give one on each line")
    return numbers


def _listed_in(path: Path) -> list[str]:
    try:
        table = read_table(path, one_of=_ACCESSION_COLUMNS)
    except InputError:
        lines = read_small_file(path, _MAX_LIST_BYTES).decode("utf-8-sig", "replace").splitlines()
        numbers = [line.strip().strip(',;"') for line in lines]
        if any(re.search("[,;\t|\0]", number) for number in numbers):
            raise  # a table, then, and not a bare list
        return numbers
    column = next(name for name in _ACCESSION_COLUMNS if name in table.names)
    return [row.cells[column] for row in table if not row.lacks(column)]
