"""The index of a results folder: what was done, from which file and settings, and a digest of each result.

With it a run resumes, and tables are made, without opening a result file.
"""

import fcntl
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from calcspot.errors import InputError
from calcspot.findings import Cluster, Findings, Measurements
from calcspot.mammogram import Header
from calcspot.storage.atomic import remove_partial_files
from calcspot.storage.results import ModelIdentity, Result
from calcspot.storage.versions import database_version

FORMAT = 1
INDEX_FOLDER = ".calcspot"

_DATABASE = "index.sqlite"
_COMMIT_EVERY_S = 0.2
# Names are stored as bytes, since a file's name need not be valid text.
_SCHEMA = f"""
BEGIN;
CREATE TABLE files (
    name BLOB PRIMARY KEY, location BLOB, settings TEXT, input_stamp TEXT, input_sha256 TEXT,
    result_stamp TEXT, result_sha256 TEXT, status TEXT, case_id TEXT, entry TEXT
);
CREATE INDEX files_by_case ON files (case_id, name);
CREATE TABLE reports (case_id TEXT PRIMARY KEY, made_from TEXT, files TEXT);
CREATE TABLE tables (stamp TEXT);
CREATE TRIGGER added AFTER INSERT ON files BEGIN DELETE FROM tables; END;
CREATE TRIGGER removed AFTER DELETE ON files BEGIN DELETE FROM tables; END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Tally(NamedTuple):
    """The counts of marks, and the best score of any cluster, marked or not."""

    calcifications: int = 0
    clusters: int = 0
    best_score: float | None = None


@dataclass(frozen=True)
class Entry:
    """A result in brief. Its findings are the marked clusters alone, without their members.

    `location` is where the image was, and `input_stamp` how it stood then.
    """

    result: Result
    location: str
    tally: Tally
    input_stamp: str = ""

    @classmethod
    def of(cls, result: Result, location: str) -> "Entry":
        if (found := result.findings) is None:
            return cls(result, location, Tally())
        best_score = max((cluster.score for cluster in found.all_clusters), default=None)
        brief = Findings((), tuple(replace(cluster, calcifications=()) for cluster in found.clusters))
        tally = Tally(len(found.calcifications), len(found.clusters), best_score)
        return cls(replace(result, findings=brief), location, tally)


class Receipt(NamedTuple):
    """What became of a file, and how to tell whether that still holds. A skipped file has no result."""

    name: str
    location: str
    settings: str
    input_stamp: str
    input_sha256: str | None
    result_stamp: str
    result_sha256: str | None
    status: str


class Index:
    """An open index. Changes are committed several times a second; a lost one only means work done again."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._committed = 0.0

    def receipt(self, name: str) -> Receipt | None:
        row = self._database.execute(f"{_RECEIPTS} WHERE name = ?", (os.fsencode(name),)).fetchone()
        return row and _receipt(row)

    def receipts(self) -> Iterator[Receipt]:
        return map(_receipt, self._database.execute(_RECEIPTS))

    def add(self, receipt: Receipt, entry: Entry | None = None, case_id: str | None = None) -> None:
        name, location, *rest = receipt
        row = (os.fsencode(name), os.fsencode(location), *rest, case_id, entry and _entry_to_json(entry))
        self._change("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def restamp(self, receipt: Receipt) -> None:
        """Note that a file or its result was moved or touched, and is the same."""
        self._change(
            "UPDATE files SET location = ?, input_stamp = ?, result_stamp = ? WHERE name = ?",
            (os.fsencode(receipt.location), receipt.input_stamp, receipt.result_stamp, os.fsencode(receipt.name)),
        )

    def remove(self, name: str) -> None:
        self._change("DELETE FROM files WHERE name = ?", (os.fsencode(name),))

    def entries(self) -> Iterator[Entry]:
        """In order of name."""
        rows = self._database.execute(f"SELECT {_ENTRY} FROM files WHERE entry NOT NULL ORDER BY name")
        return (_entry_from_json(*row) for row in rows)

    def cases(self) -> Iterator[tuple[str, list[Entry]]]:
        """Each case's id and entries."""
        query = f"SELECT case_id, {_ENTRY} FROM files WHERE case_id NOT NULL ORDER BY case_id, name"
        for case_id, rows in groupby(self._database.execute(query), key=lambda row: row[0]):
            yield case_id, [_entry_from_json(*row[1:]) for row in rows]

    def case(self, case_id: str) -> list[Entry]:
        rows = self._database.execute(f"SELECT {_ENTRY} FROM files WHERE case_id = ? ORDER BY name", (case_id,))
        return [_entry_from_json(*row) for row in rows]

    def case_states(self) -> Iterator[tuple[str, str, str | None, list[str]]]:
        """Each case's id, its results' hashes, and what its reports were made from and the files they are in."""
        query = """SELECT case_id, group_concat(result_sha256), made_from, reports.files
                   FROM files LEFT JOIN reports USING (case_id) WHERE case_id NOT NULL GROUP BY case_id"""
        for case_id, hashes, made_from, files in self._database.execute(query):
            yield case_id, "".join(sorted((hashes or "").split(","))), made_from, json.loads(files or "[]")

    def add_reports(self, case_id: str, made_from: str, files: list[str]) -> None:
        self._change("REPLACE INTO reports VALUES (?, ?, ?)", (case_id, made_from, json.dumps(files)))

    def has_tables(self, stamp: str) -> bool:
        """Whether tables with this stamp were made from the entries as they are now."""
        return self._database.execute("SELECT 1 FROM tables WHERE stamp = ?", (stamp,)).fetchone() is not None

    def add_tables(self, stamp: str) -> None:
        self._change("INSERT INTO tables VALUES (?)", (stamp,))

    def commit(self) -> None:
        self._database.commit()
        self._committed = monotonic()

    def _change(self, statement: str, values: tuple[Any, ...]) -> None:
        self._database.execute(statement, values)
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
        database, version = stack.enter_context(_connected(folder))
        if not version:
            database.executescript(_SCHEMA)
        stack.callback(database.commit)
        yield Index(database)


def has_index(folder: Path) -> bool:
    return (folder / INDEX_FOLDER / _DATABASE).is_file()


def read_index(folder: Path) -> list[Entry]:
    """The entries of a results folder in order of name, or none if it has no index."""
    if not has_index(folder):
        return []
    with _connected(folder) as (database, version):
        return list(Index(database).entries()) if version else []


@contextmanager
def _connected(folder: Path) -> Iterator[tuple[sqlite3.Connection, int]]:
    path = folder / INDEX_FOLDER / _DATABASE
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            yield database, database_version(database, path, "index", FORMAT)
    except sqlite3.OperationalError as error:  # as on a full disk
        raise OSError(None, str(error), str(path)) from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: the index is damaged ({error}); delete it, and `detect` starts afresh") from None


_ENTRY = "location, input_stamp, entry"
_RECEIPTS = f"SELECT {', '.join(Receipt._fields)} FROM files"


def _receipt(row: tuple[Any, ...]) -> Receipt:
    return Receipt(os.fsdecode(row[0]), os.fsdecode(row[1]), *row[2:])


def _entry_to_json(entry: Entry) -> str:
    return json.dumps([entry.result, entry.tally], default=vars, separators=(",", ":"))


def _entry_from_json(location: bytes, input_stamp: str, text: str) -> Entry:
    values, tally = json.loads(text)
    if found := values["findings"]:
        values["findings"] = Findings((), tuple(map(_cluster, found["all_clusters"])))
    values["spacing_mm"] = values["spacing_mm"] and tuple(values["spacing_mm"])
    values["header"], values["warnings"] = Header.from_json(values["header"]), tuple(values["warnings"])
    values["model"] = values["model"] and ModelIdentity(**values["model"])
    return Entry(Result(**values), os.fsdecode(location), Tally(*tally), input_stamp)


def _cluster(values: dict[str, Any]) -> Cluster:
    measurements = values["measurements"] and Measurements(**values["measurements"])
    return Cluster(tuple(values["box"]), values["score"], True, (), values["type"], measurements)
