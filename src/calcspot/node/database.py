"""Opening the queue's SQLite file."""

import sqlite3
from importlib.resources import files
from pathlib import Path

from calcspot.errors import InputError
from calcspot.storage.versions import database_version

FORMAT = 3
OLDEST_SQLITE = (3, 30)  # the first with FILTER on aggregates, the newest syntax that the node uses

# Each script leaves the file in a later format. schema.sql makes format 2, so that the rest is written once.
_SCRIPT_FROM_FORMAT = {0: "schema.sql", 1: "from_format_1.sql", 2: "from_format_2.sql"}


def connect(path: Path, *, read_only: bool = False) -> sqlite3.Connection:
    """A connection whose commits survive a power cut. Any thread may use it, one at a time.

    Unless it is read-only, a new file gets its tables and an older one is brought to the present format.
    """
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise InputError(
            f"the node needs SQLite {OLDEST_SQLITE[0]}.{OLDEST_SQLITE[1]} or later, and this Python has "
            f"{sqlite3.sqlite_version}; install calcspot under a newer Python"
        )
    try:
        address = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
        database = sqlite3.connect(address, uri=True, check_same_thread=False)
        database.row_factory = sqlite3.Row
        version = database_version(database, path, "queue", FORMAT)
        if not read_only:
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            while version in _SCRIPT_FROM_FORMAT:
                database.executescript(files("calcspot.node").joinpath(_SCRIPT_FROM_FORMAT[version]).read_text())
                version = database_version(database, path, "queue", FORMAT)
    except sqlite3.Error as error:
        raise InputError(
            f"{path}: cannot open the node's queue ({error}); check 'storage.folder', and that this user may use it"
        ) from None
    return database
