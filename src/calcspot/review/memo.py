"""What was learned about files, kept between runs so that a large folder opens at once. Losing it costs only time."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from calcspot import __version__

FILE_NAME = f"memo-{__version__}.sqlite"
_SAVE_EVERY = 1000


class Memo:
    """JSON values by key. A value holds for as long as its stamp stays the same. It is for one thread."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME
        self._known: dict[str, tuple[str, str]] = {}
        self._new: list[tuple[str, str, str]] = []
        with suppress(OSError, sqlite3.Error), closing(self._connect()) as database:
            database.execute("CREATE TABLE IF NOT EXISTS memo (key TEXT PRIMARY KEY, stamp TEXT, value TEXT)")
            self._known = {key: (stamp, value) for key, stamp, value in database.execute("SELECT * FROM memo")}

    def recall(self, key: str, stamp: str, find_out: Callable[[], Any]) -> Any:
        known_stamp, value = self._known.pop(key, (None, ""))
        if known_stamp != stamp:
            value = json.dumps(find_out())
            self._new.append((key, stamp, value))
            if len(self._new) >= _SAVE_EVERY:
                self.save()
        return json.loads(value)

    def save(self) -> None:
        with suppress(OSError, sqlite3.Error), closing(self._connect()) as database, database:
            database.executemany("REPLACE INTO memo VALUES (?, ?, ?)", self._new)
        self._new = []

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(exist_ok=True)
        return sqlite3.connect(self._path)
