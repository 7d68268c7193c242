"""Annotations in SQLite, as a log of edits that only grows. An item's present value is its last edit."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from calcspot.errors import InputError
from calcspot.review.annotations.items import CONSENSUS, DECLARATION_ID, ITEM, Change, Items, clean_name, ruled_fields
from calcspot.review.annotations.schema import upgrade
from calcspot.review.catalogue.cases import ImageKey

_LOGS = ("edits", "locks", "withdrawals")


class ConflictError(Exception):
    """The store is no longer as the browser last saw it."""


class Person(NamedTuple):
    """Somebody who has signed in. An adjudicator settles the consensus, and has no read."""

    name: str
    adjudicator: bool


class Signature(NamedTuple):
    """Who made a decision, and the number of that edit."""

    name: str = ""
    edit: int = 0


@dataclass
class StoredRead:
    """One reader's work on one image, or the decisions of the consensus.

    Attributes:
        withdrawn_after: If the read is withdrawn, the number of the image's last edit before that.
        signatures: By item id, and for each part of a ruling by (`DECLARATION_ID`, field).
    """

    items: Items = field(default_factory=dict)
    locked: bool = False
    withdrawn_after: int | None = None
    signatures: dict[str | tuple[str, str], Signature] = field(default_factory=dict)

    @property
    def withdrawn(self) -> bool:
        return self.withdrawn_after is not None

    def apply(self, item_id: str, value: str | None, signature: Signature) -> None:
        """Play one edit of the log."""
        before = self.items.get(item_id)
        if value is None:
            self.items.pop(item_id, None)
            return
        after = self.items[item_id] = ITEM.validate_json(value)
        self.signatures[item_id] = signature
        if item_id == DECLARATION_ID:
            for name, _ in ruled_fields(after).items() - ruled_fields(before).items():
                self.signatures[item_id, name] = signature


class Store:
    """A method that returns has its work on the disk. Threads, and several servers, may share a store."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._turn = threading.RLock()
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            self._database.execute("PRAGMA synchronous = EXTRA")
            with self.transaction():
                upgrade(self._database, path)
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"{path}: cannot keep annotations here ({error}); choose a folder with --store") from None
        self.id: str = self._query("SELECT id FROM study")[0][0]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that the block changes is kept, or none of it if the block raises an error."""
        with self._turn, self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    @property
    def blind(self) -> bool:
        """Whether the study is read blind. It is kept, so that a forgotten option unblinds nobody."""
        return bool(self._query("SELECT blind FROM study")[0][0])

    @blind.setter
    def blind(self, blind: bool) -> None:
        self._query("UPDATE study SET blind = ?", blind)

    @property
    def port(self) -> int | None:
        """The port of the last server. A browser keeps unsaved edits under its address."""
        return self._query("SELECT port FROM study")[0][0]

    @port.setter
    def port(self, port: int) -> None:
        self._query("UPDATE study SET port = ?", port)

    def person(self, typed: str) -> Person | None:
        """Whoever has this name, in whatever letter case it was first given."""
        rows = self._query("SELECT name, adjudicator FROM readers WHERE folded = ?", clean_name(typed).casefold())
        return Person(rows[0][0], bool(rows[0][1])) if rows else None

    def enrol(self, typed: str, *, adjudicator: bool = False) -> Person:
        """Add a name if it is new. An adjudicator has seen all reads, and so never becomes a reader."""
        with self.transaction():
            person = self.person(typed) or Person(clean_name(typed), False)
            if adjudicator and not person.adjudicator:
                if self._has_standing_read(person.name):
                    raise InputError(f"{person.name} is a reader here; adjudicate under another name")
                person = Person(person.name, True)
            self._query("REPLACE INTO readers VALUES (?, ?, ?)", person.name.casefold(), *person)
        return person

    def annotators(self, *, before_lock: bool = False) -> list[str]:
        """The readers who have made an edit to a read of their own, or have a blind read."""
        query = """SELECT read FROM edits WHERE read != ? AND blind >= ?
                   UNION SELECT reader FROM locks WHERE last_edit > 0 ORDER BY 1"""
        return [name for (name,) in self._query(query, CONSENSUS, before_lock)]

    def reads(self, image: ImageKey, *, before_lock: bool = False) -> dict[str, StoredRead]:
        """The image's reads, by their reader's name or `CONSENSUS`.

        With `before_lock`, each is as it stood at its lock, or at its last blind edit if it has no lock.
        """
        of_image = "WHERE image = ? AND sha256 = ?"
        with self._turn:
            edits = self._query(
                f"SELECT id, read, reader, blind, item, value FROM edits {of_image} ORDER BY id", *image
            )
            locks = dict(self._query(f"SELECT reader, last_edit FROM locks {of_image}", *image))
            changes = self._query(
                f"SELECT reader, withdrawn, last_edit FROM withdrawals {of_image} ORDER BY id", *image
            )
            adjudicators = {name for (name,) in self._query("SELECT name FROM readers WHERE adjudicator")}
        withdrawn: dict[str, int] = {}
        for reader, is_withdrawn, last_edit in changes:
            since = withdrawn.pop(reader, last_edit)
            if is_withdrawn:
                withdrawn[reader] = since
        if before_lock:
            last_blind_edit = {read: number for number, read, _, blind, _, _ in edits if blind} | locks
            edits = [edit for edit in edits if edit[0] <= last_blind_edit.get(edit[1], 0)]
        names = ({read for _, read, *_ in edits} | locks.keys()) - adjudicators | withdrawn.keys()
        reads = {name: StoredRead({}, name in locks, withdrawn.get(name)) for name in sorted(names)}
        for number, read, reader, _, item_id, value in edits:
            if read in reads:
                reads[read].apply(item_id, value, Signature(reader, number))
        return reads

    def revision(self, image: ImageKey) -> tuple[int, ...]:
        """It changes whenever the image's reads do."""
        counts = (f"(SELECT count(*) FROM {table} WHERE image = ?1 AND sha256 = ?2)" for table in _LOGS)
        return self._query(f"SELECT {', '.join(counts)}", *image)[0]

    def is_new_save(self, save_id: str) -> bool:
        """Note a browser's save. One that comes again, as when its answer was lost, is not new."""
        with self._turn:
            return self._database.execute("INSERT OR IGNORE INTO saves VALUES (?)", (save_id,)).rowcount == 1

    def edit(self, image: ImageKey, read: str, changes: Sequence[Change], *, reader: str) -> None:
        """Log changes to a reader's read or `CONSENSUS`. Call it in a transaction, which a conflict then undoes."""
        stored = self.reads(image).get(read, StoredRead())
        if stored.withdrawn:
            raise ConflictError("this read is withdrawn; restore it first")
        blind = self.blind and read != CONSENSUS and not stored.locked
        items: dict[str, object] = dict(stored.items)
        for change in changes:
            present = items.get(change.id)
            if present == change.after:
                continue
            if present != change.before:
                raise ConflictError("it was changed in another tab or by another reader")
            from_model = getattr(change.after or present, "origin", None) is not None
            value = change.after and change.after.model_dump_json()
            row = (*image, read, reader, _now(), blind, from_model, change.id, value)
            self._query("INSERT INTO edits VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *row)
            items[change.id] = change.after

    def lock(self, reader: str, image: ImageKey) -> None:
        """End the reader's blind read of the image, for good."""
        query = """INSERT OR IGNORE INTO locks SELECT ?1, ?2, ?3, ?4, coalesce(max(id), 0)
                   FROM edits WHERE read = ?1 AND image = ?2 AND sha256 = ?3"""
        self._query(query, reader, *image, _now())

    def withdraw(self, reader: str, image: ImageKey, *, withdrawn: bool) -> None:
        """Take a read out of the consensus and the exports, or put it back. Its edits stay."""
        query = """INSERT INTO withdrawals SELECT NULL, ?1, ?2, ?3, ?4, ?5, coalesce(max(id), 0)
                   FROM edits WHERE image = ?2 AND sha256 = ?3"""
        self._query(query, reader, *image, _now(), withdrawn)

    def locked_hashes(self, reader: str, image: str) -> set[str]:
        """The hashes of the files of this name that the reader has locked."""
        rows = self._query("SELECT sha256 FROM locks WHERE reader = ? AND image = ?", reader, image)
        return {sha256 for (sha256,) in rows}

    def locked_images(self, reader: str) -> list[str]:
        return [image for (image,) in self._query("SELECT image FROM locks WHERE reader = ?", reader)]

    def edited_hashes(self, read: str, image: str) -> set[str]:
        """The hashes of the files of this name that `read` has edits for; for the consensus, that anybody has."""
        query = "SELECT DISTINCT sha256 FROM edits WHERE image = ? AND ? IN (read, ?)"
        return {sha256 for (sha256,) in self._query(query, image, read, CONSENSUS)}

    def edited_images(self, read: str) -> list[str]:
        """The images that `read` has edits for; for the consensus, those that anybody has."""
        rows = self._query("SELECT DISTINCT image FROM edits WHERE ? IN (read, ?) ORDER BY image", read, CONSENSUS)
        return [image for (image,) in rows]

    def spacing_mm(self, image: ImageKey) -> tuple[float, float] | None:
        """The spacing at which the image was last annotated."""
        rows = self._query("SELECT spacing_x_mm, spacing_y_mm FROM images WHERE image = ? AND sha256 = ?", *image)
        return rows[0] if rows else None

    def note_spacing(self, image: ImageKey, spacing_mm: tuple[float, float]) -> None:
        self._query("REPLACE INTO images VALUES (?, ?, ?, ?)", *image, *spacing_mm)

    def known_hash(self, image: str, stamp: str) -> str | None:
        """The hash of a file whose size and times are still those that `note_hash` was given."""
        rows = self._query("SELECT sha256 FROM hashes WHERE image = ? AND stamp = ?", image, stamp)
        return rows[0][0] if rows else None

    def note_hash(self, image: ImageKey, stamp: str) -> None:
        self._query("REPLACE INTO hashes VALUES (?, ?, ?)", image.name, stamp, image.sha256)

    def _has_standing_read(self, reader: str) -> bool:
        query = """SELECT image, sha256 FROM edits WHERE read = ?1
                   UNION SELECT image, sha256 FROM locks WHERE reader = ?1"""
        return not all(self.reads(ImageKey(*row))[reader].withdrawn for row in self._query(query, reader))

    def _query(self, statement: str, *values: object) -> list[tuple]:
        with self._turn:
            return self._database.execute(statement, values).fetchall()


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
