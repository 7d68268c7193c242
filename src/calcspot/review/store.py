"""Annotations in SQLite, as a log of edits that only grows. An item's present value is its last edit."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from calcspot.errors import InputError
from calcspot.review.annotations import CONSENSUS, ITEM, VERDICT, Change, Read, clean_name, true_marks, verdict_of
from calcspot.storage.versions import database_version

FORMAT = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS study (blind INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS readers (folded TEXT PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS images (
    image TEXT, sha256 TEXT, spacing_x_mm REAL NOT NULL, spacing_y_mm REAL NOT NULL, PRIMARY KEY (image, sha256)
);
CREATE TABLE IF NOT EXISTS edits (
    id INTEGER PRIMARY KEY,
    image TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    read TEXT NOT NULL,
    reader TEXT NOT NULL,
    time TEXT NOT NULL,
    blind INTEGER NOT NULL,
    from_model INTEGER NOT NULL,
    item TEXT NOT NULL,
    value TEXT
);
CREATE INDEX IF NOT EXISTS edits_by_image ON edits (image, sha256);
CREATE INDEX IF NOT EXISTS edits_by_read ON edits (read, image);
CREATE TABLE IF NOT EXISTS locks (
    reader TEXT, image TEXT, sha256 TEXT, stamp TEXT NOT NULL, time TEXT NOT NULL, PRIMARY KEY (reader, image, sha256)
);
INSERT INTO study SELECT 0 WHERE NOT EXISTS (SELECT * FROM study);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class ConflictError(Exception):
    """An item is no longer as the browser last saw it."""


@dataclass(frozen=True)
class ImageKey:
    """Annotations belong to a file's bytes: an image that is replaced starts afresh."""

    name: str
    sha256: str


class Lock(NamedTuple):
    """The file that a reader locked. While its `stamp` of size and times holds, it need not be hashed again."""

    image: str
    sha256: str
    stamp: str


class Store:
    """A method that returns has its work on the disk. Threads, and several servers, may share a store."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._turn = threading.RLock()
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            database_version(self._database, path, "annotation", FORMAT)
            self._database.executescript(f"PRAGMA synchronous = EXTRA; {_SCHEMA}")
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"{path}: cannot keep annotations here ({error}); choose a folder with --store") from None

    @property
    def blind(self) -> bool:
        """Whether the study is read blind. It is kept, so that a forgotten option unblinds nobody."""
        return bool(self._query("SELECT blind FROM study")[0][0])

    @blind.setter
    def blind(self, blind: bool) -> None:
        self._query("UPDATE study SET blind = ?", blind)

    def annotators(self, *, blind_only: bool = False) -> list[str]:
        """The readers who have made an edit to a read of their own."""
        query = "SELECT DISTINCT read FROM edits WHERE read != ? AND blind >= ? ORDER BY read"
        return [name for (name,) in self._query(query, CONSENSUS, blind_only)]

    def known_reader(self, typed: str) -> str | None:
        """The reader of this name, in whatever letter case it was first given."""
        rows = self._query("SELECT name FROM readers WHERE folded = ?", clean_name(typed).casefold())
        return rows[0][0] if rows else None

    def enrol(self, typed: str) -> str:
        name = clean_name(typed)
        self._query("INSERT OR IGNORE INTO readers VALUES (?, ?)", name.casefold(), name)
        return self.known_reader(name) or name

    def reads(self, image: ImageKey, *, blind_only: bool = False) -> dict[str, Read]:
        """Each read of the image that holds something, by its reader's name or `CONSENSUS`."""
        rows = self._query(
            "SELECT read, item, value, max(id) FROM edits WHERE image = ? AND sha256 = ? AND blind >= ? "
            "GROUP BY read, item ORDER BY read, max(id)",
            image.name,
            image.sha256,
            blind_only,
        )
        reads: dict[str, Read] = {}
        for read, item, value, _ in rows:
            if value is not None:
                reads.setdefault(read, {})[item] = ITEM.validate_json(value)
        return reads

    def spacing_mm(self, image: ImageKey) -> tuple[float, float] | None:
        """The spacing at which the image was last annotated."""
        query = "SELECT spacing_x_mm, spacing_y_mm FROM images WHERE image = ? AND sha256 = ?"
        return next(iter(self._query(query, image.name, image.sha256)), None)

    def edit(
        self,
        image: ImageKey,
        read: str,
        changes: Sequence[Change],
        *,
        reader: str,
        blind: bool,
        spacing_mm: tuple[float, float],
    ) -> None:
        """Make all the changes to `read` or none. Making a change twice is harmless."""
        with self._transaction():
            self._query("REPLACE INTO images VALUES (?, ?, ?, ?)", image.name, image.sha256, *spacing_mm)
            items = self.reads(image).get(read, {})
            for change in changes:
                present = items.get(change.id)
                if present == change.after:
                    continue
                if present != change.before:
                    raise ConflictError("it was changed in another tab or by another reader")
                from_model = getattr(change.after or present, "origin", None) is not None
                value = change.after and change.after.model_dump_json()
                row = (image.name, image.sha256, read, reader, _now(), blind, from_model, change.id, value)
                self._query("INSERT INTO edits VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *row)
                if change.after is None:
                    del items[change.id]
                else:
                    items[change.id] = change.after
            if verdict_of(items).marking == "normal" and true_marks(items):
                raise ConflictError("an image that is free of calcifications cannot hold marks")

    def lock(self, reader: str, locks: Sequence[Lock]) -> None:
        """End the reader's blind read of these images, for good."""
        with self._transaction():
            for lock in locks:
                self._query("INSERT OR IGNORE INTO locks VALUES (?, ?, ?, ?, ?)", reader, *lock, _now())

    def locks(self, reader: str, image: str) -> list[Lock]:
        rows = self._query("SELECT image, sha256, stamp FROM locks WHERE reader = ? AND image = ?", reader, image)
        return [Lock(*row) for row in rows]

    def locked_images(self, reader: str) -> list[str]:
        return [image for (image,) in self._query("SELECT image FROM locks WHERE reader = ?", reader)]

    def progress(self, reader: str) -> dict[str, bool]:
        """For each image that the reader has worked on, whether they declared it read."""
        rows = self._query(
            "SELECT image, item = ? AND json_extract(value, '$.marking') != 'partial', value, max(id) "
            "FROM edits WHERE read = ? GROUP BY image, item",
            VERDICT,
            reader,
        )
        declared: dict[str, bool] = {}
        for image, done, value, _ in rows:
            if value is not None:
                declared[image] = bool(done) or declared.get(image, False)
        return declared

    def versions(self, image: str, read: str) -> set[str]:
        """The hashes of the files of this name that `read` has edits for."""
        rows = self._query("SELECT DISTINCT sha256 FROM edits WHERE image = ? AND read = ?", image, read)
        return {sha256 for (sha256,) in rows}

    def edited_images(self, read: str) -> list[str]:
        """The images that `read` has edits for; for the consensus, those that anybody has."""
        rows = self._query("SELECT DISTINCT image FROM edits WHERE ? IN (read, ?) ORDER BY image", read, CONSENSUS)
        return [image for (image,) in rows]

    def _query(self, statement: str, *values: object) -> list[tuple]:
        with self._turn:
            return self._database.execute(statement, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._turn, self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
