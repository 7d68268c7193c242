"""The index of a results folder: the summary of each result, and how its file and its image stood.

With it a run resumes, and tables are made, without opening a result file or an image.
"""

import fcntl
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from calcspot.errors import InputError
from calcspot.storage.atomic import remove_partial_files
from calcspot.storage.results import ResultSummary
from calcspot.storage.versions import database_version

FORMAT = 3
PRESENT_RECORDS_SINCE = 2
"""The first format whose records can be read without a migration."""
INDEX_FOLDER = ".calcspot"

_DATABASE = "index.sqlite"
_COMMIT_EVERY_S = 0.2
# Names are stored as bytes, since a file's name need not be valid text.
_RESULTS_SCHEMA = (
    """CREATE TABLE results (
        name BLOB PRIMARY KEY, location BLOB, input_stamp TEXT, result_stamp TEXT, result_sha256 TEXT, summary TEXT,
        columns TEXT, study_id TEXT, patient_id BLOB, study_date BLOB, identified INTEGER, unread INTEGER,
        calcifications TEXT
    )""",
    "CREATE INDEX results_by_study ON results (study_id, name, patient_id, study_date)",
    "CREATE TABLE written_tables (stamp TEXT)",
    "CREATE TRIGGER result_added AFTER INSERT ON results BEGIN DELETE FROM written_tables; END",
    "CREATE TRIGGER result_removed AFTER DELETE ON results BEGIN DELETE FROM written_tables; END",
    "CREATE TRIGGER columns_changed AFTER UPDATE OF columns ON results BEGIN DELETE FROM written_tables; END",
)
_STUDIES_SCHEMA = (
    "CREATE TABLE report_files (study_id TEXT PRIMARY KEY, study_state TEXT, options TEXT, files TEXT)",
    "CREATE TABLE comparisons (study_id TEXT PRIMARY KEY, made_from TEXT, comparisons TEXT)",
    "CREATE TRIGGER study_compared AFTER INSERT ON comparisons BEGIN DELETE FROM written_tables; END",
    "DELETE FROM written_tables",
    f"PRAGMA user_version = {FORMAT}",
)
_RECORD = "name, location, input_stamp, result_stamp, result_sha256, summary, columns"


class CacheRecord(NamedTuple):
    """What the index knows of one file.

    Attributes:
        name: The image's name in the results.
        location: Where the file was.
        input_stamp: Its `stamp_of` then. It is empty if the file changed while it was read.
        result_stamp: The `stamp_of` its result file. For a skipped file, the release that skipped it.
        result_sha256: The hash of its result file.
        summary_json: Its `ResultSummary`, or None if it was skipped as no image.
        columns_json: Its dataset's row, or None.
    """

    name: str
    location: str
    input_stamp: str
    result_stamp: str
    result_sha256: str | None = None
    summary_json: str | None = None
    columns_json: str | None = None

    def summary(self, *, clusters: bool = True) -> ResultSummary:
        if self.summary_json is None:
            raise ValueError(f"{self.name} was skipped, so it has no result")
        return ResultSummary.from_json(self.summary_json, clusters=clusters)

    def columns(self) -> Mapping[str, str]:
        return json.loads(self.columns_json) if self.columns_json else {}


class StudyKey(NamedTuple):
    """Where a result belongs among the studies, as `studies` decides."""

    study_id: str
    patient_id: str | None
    study_date: str | None
    identified: bool
    unread: bool


class StudyReports(NamedTuple):
    """A study's reports.

    Attributes:
        study_state: A hash of what they say of it.
        options: For each format that was written whole, what else it depends on.
        files: Named from the results folder.
    """

    study_state: str = ""
    options: Mapping[str, str] = {}
    files: Sequence[str] = ()


class Index:
    """An open index. Changes are committed several times a second; a lost one only means work done again.

    Attributes:
        version: The format that it is in. An older one must be migrated, between `begin_upgrade` and `end_upgrade`.
    """

    def __init__(self, database: sqlite3.Connection, version: int) -> None:
        self.database, self.version = database, version
        self._committed = 0.0

    def record(self, name: str) -> CacheRecord | None:
        row = self.database.execute(f"SELECT {_RECORD} FROM results WHERE name = ?", (os.fsencode(name),)).fetchone()
        return row and _record(row)

    def records_named(self, names: Sequence[str]) -> dict[str, CacheRecord]:
        """The records that there are of up to 999 names."""
        query = f"SELECT {_RECORD} FROM results WHERE name IN ({', '.join('?' * len(names))})"
        return {
            record.name: record for record in map(_record, self.database.execute(query, [*map(os.fsencode, names)]))
        }

    def locations(self) -> Iterator[tuple[str, str]]:
        """Each file's name, and where it was. This alone can be read from format 1 too."""
        rows = self.database.execute(f"SELECT name, location FROM {'files' if self.version == 1 else 'results'}")
        return ((os.fsdecode(name), os.fsdecode(location)) for name, location in rows)

    def add(self, record: CacheRecord, study: StudyKey | None = None, calcifications_json: str | None = None) -> None:
        name, location, *state = record
        study_id, patient_id, study_date, identified, unread = study or (None, None, None, None, None)
        keys = study_id, _bytes(patient_id), _bytes(study_date), identified, unread
        row = os.fsencode(name), os.fsencode(location), *state, *keys, calcifications_json
        self._change(f"REPLACE INTO results VALUES ({', '.join('?' * len(row))})", row)

    def restamp(self, record: CacheRecord) -> None:
        """Note that a file or its result was moved or touched, and is the same."""
        self._change(
            "UPDATE results SET location = ?, input_stamp = ?, result_stamp = ? WHERE name = ?",
            (os.fsencode(record.location), record.input_stamp, record.result_stamp, os.fsencode(record.name)),
        )

    def set_columns(self, name: str, columns_json: str | None) -> None:
        self._change("UPDATE results SET columns = ? WHERE name = ?", (columns_json, os.fsencode(name)))

    def remove(self, name: str) -> None:
        self._change("DELETE FROM results WHERE name = ?", (os.fsencode(name),))

    def study_ids(self) -> Iterator[str]:
        """In order of patient and date. Studies with no patient come last, in order of their files' names."""
        query = """SELECT study_id FROM results WHERE study_id NOT NULL GROUP BY study_id
                   ORDER BY patient_id IS NULL, patient_id, study_date, min(name)"""
        return (study_id for (study_id,) in self.database.execute(query))

    def study(self, study_id: str) -> list[CacheRecord]:
        """In order of name."""
        query = f"SELECT {_RECORD} FROM results WHERE study_id = ? ORDER BY name"
        return [_record(row) for row in self.database.execute(query, (study_id,))]

    def unread(self) -> list[CacheRecord]:
        return [_record(row) for row in self.database.execute(f"SELECT {_RECORD} FROM results WHERE unread")]

    def identified(self) -> Iterator[tuple[str, str]]:
        """The name and study of each file that has ids and is not unread."""
        for name, study_id in self.database.execute("SELECT name, study_id FROM results WHERE identified > unread"):
            yield os.fsdecode(name), study_id

    def calcification_rows(self, name: str) -> list[list[Any]]:
        query = "SELECT calcifications FROM results WHERE name = ?"
        return json.loads(self.database.execute(query, (os.fsencode(name),)).fetchone()[0])

    def dataset_columns(self) -> list[str]:
        """The names of the columns of all the datasets in the folder."""
        rows = self.database.execute("SELECT columns FROM results WHERE columns NOT NULL ORDER BY name")
        return list(dict.fromkeys(column for (text,) in rows for column in json.loads(text)))

    def reported_studies(self) -> set[str]:
        return {study_id for (study_id,) in self.database.execute("SELECT study_id FROM report_files")}

    def reports(self, study_id: str) -> StudyReports:
        query = "SELECT study_state, options, files FROM report_files WHERE study_id = ?"
        row = self.database.execute(query, (study_id,)).fetchone()
        return StudyReports(row[0], json.loads(row[1]), json.loads(row[2])) if row else StudyReports()

    def set_reports(self, study_id: str, reports: StudyReports) -> None:
        row = study_id, reports.study_state, json.dumps(reports.options), json.dumps(reports.files)
        self._change("REPLACE INTO report_files VALUES (?, ?, ?, ?)", row)

    def repeated_patients(self) -> Iterator[list[str]]:
        """The studies of each patient id that has more than one date."""
        query = """SELECT group_concat(DISTINCT study_id) FROM results WHERE patient_id NOT NULL
                   GROUP BY patient_id HAVING min(study_date) < max(study_date)"""
        return (study_ids.split(",") for (study_ids,) in self.database.execute(query))

    def comparisons(self, study_id: str) -> tuple[str, str]:
        """What a study's comparisons with its prior were made from, and their JSON."""
        query = "SELECT made_from, comparisons FROM comparisons WHERE study_id = ?"
        return self.database.execute(query, (study_id,)).fetchone() or ("", "[]")

    def set_comparisons(self, study_id: str, made_from: str, comparisons_json: str) -> None:
        self._change("REPLACE INTO comparisons VALUES (?, ?, ?)", (study_id, made_from, comparisons_json))

    def remove_orphans(self) -> None:
        """Forget the reports and comparisons of studies that have no results left."""
        for table in ("report_files", "comparisons"):
            gone = f"NOT EXISTS (SELECT 1 FROM results WHERE results.study_id = {table}.study_id)"
            self._change(f"DELETE FROM {table} WHERE {gone}", ())

    def is_done(self, work: str) -> bool:
        """Whether `set_done` was told this text, and no result or comparison has changed since."""
        return self.database.execute("SELECT 1 FROM written_tables WHERE stamp = ?", (work,)).fetchone() is not None

    def set_done(self, work: str) -> None:
        self._change("INSERT INTO written_tables VALUES (?)", (work,))

    def begin_upgrade(self) -> None:
        """Add the tables of this format. Nothing is committed before `end_upgrade`, so a killed run loses nothing."""
        self.database.execute("BEGIN")
        for statement in (*(_RESULTS_SCHEMA if self.version < PRESENT_RECORDS_SINCE else ()), *_STUDIES_SCHEMA):
            self.database.execute(statement)

    def end_upgrade(self) -> None:
        self.version = FORMAT
        self.commit()

    def commit(self) -> None:
        if self.version == FORMAT:
            self.database.commit()
            self._committed = monotonic()

    def _change(self, statement: str, values: tuple[Any, ...]) -> None:
        self.database.execute(statement, values)
        if monotonic() - self._committed > _COMMIT_EVERY_S:
            self.commit()


@contextmanager
def open_index(folder: Path) -> Iterator[Index]:
    """The folder's index, to change. One run at a time may hold it."""
    with ExitStack() as stack:
        try:
            (folder / INDEX_FOLDER).mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((folder / INDEX_FOLDER / "lock").open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder}: another run is writing there; wait for it, or give another --out") from None
        except OSError as error:
            raise InputError(f"{folder}: cannot write there ({error.strerror}); give another --out") from None
        if os.fstat(lock.fileno()).st_size:  # the last run was killed, perhaps in the middle of a file
            remove_partial_files(folder)
        lock.truncate(1)
        stack.callback(lock.truncate, 0)
        index = stack.enter_context(open_index_to_read(folder))
        if not index.version:
            index.begin_upgrade()
            index.end_upgrade()
        stack.callback(index.commit)
        yield index


@contextmanager
def open_index_to_read(folder: Path) -> Iterator[Index]:
    """The index of a folder that has one, to read while a run may write. Any one thread at a time may use it."""
    path = folder / INDEX_FOLDER / _DATABASE
    try:
        with closing(sqlite3.connect(path, timeout=60, check_same_thread=False)) as database:
            yield Index(database, database_version(database, path, "index", FORMAT))
    except sqlite3.OperationalError as error:  # as on a full disk
        raise OSError(None, str(error), str(path)) from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: the index is damaged ({error}); delete it, and `detect` starts afresh") from None


def has_index(folder: Path) -> bool:
    return (folder / INDEX_FOLDER / _DATABASE).is_file()


def _record(row: tuple[Any, ...]) -> CacheRecord:
    return CacheRecord(os.fsdecode(row[0]), os.fsdecode(row[1]), *row[2:])


def _bytes(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="backslashreplace")
