"""What was learned about files, kept between runs so that a large folder opens at once. Losing it costs only time."""

import sqlite3
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from calcspot import __version__
from calcspot.mammogram import Header

FILE_NAME = f"scan-{__version__}-{len(fields(Header))}.sqlite"  # a header that gains fields is read again
_SAVE_EVERY = 1000


class ScanCache:
    """Texts by key. A text holds for as long as its stamp stays the same. Any thread may use it."""

    def __init__(self, folder: Path) -> None:
        self._turn = threading.Lock()
        self._unsaved: dict[str, tuple[str, str]] = {}
        self._database = sqlite3.connect(":memory:", check_same_thread=False)  # without the table, saving fails
        with suppress(OSError, sqlite3.Error):
            folder.mkdir(exist_ok=True)
            self._database = sqlite3.connect(folder / FILE_NAME, check_same_thread=False)
            self._database.execute("CREATE TABLE IF NOT EXISTS scan (key TEXT PRIMARY KEY, stamp TEXT, value TEXT)")

    def get(self, stamps: Mapping[str, str]) -> dict[str, str]:
        """The texts that hold, given a stamp for each of up to a few hundred keys."""
        query = f"SELECT key, stamp, value FROM scan WHERE key IN ({', '.join('?' * len(stamps))})"
        with self._turn:
            known = {key: self._unsaved[key] for key in stamps if key in self._unsaved}
            with suppress(sqlite3.Error):
                known = {key: (stamp, value) for key, stamp, value in self._database.execute(query, [*stamps])} | known
        return {key: value for key, (stamp, value) in known.items() if stamp == stamps[key]}

    def put(self, key: str, stamp: str, value: str) -> None:
        with self._turn:
            is_new = key not in self._unsaved
            self._unsaved[key] = stamp, value
        if is_new and len(self._unsaved) % _SAVE_EVERY == 0:
            self.save()

    def save(self) -> None:
        """What cannot be written stays in memory."""
        with self._turn, suppress(sqlite3.Error):
            with self._database:
                rows = [(key, *known) for key, known in self._unsaved.items()]
                self._database.executemany("REPLACE INTO scan VALUES (?, ?, ?)", rows)
            self._unsaved.clear()
