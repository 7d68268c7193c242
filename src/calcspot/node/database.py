"""Opening the queue's SQLite file."""

import sqlite3
from importlib.resources import files
from pathlib import Path

from calcspot.errors import InputError
from calcspot.storage.versions import database_version

FORMAT = 1


def connect(path: Path, *, read_only: bool = False) -> sqlite3.Connection:
    """A connection whose commits survive a power cut. Any thread may use it, one at a time."""
    try:
        address = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
        database = sqlite3.connect(address, uri=True, check_same_thread=False)
        database.row_factory = sqlite3.Row
        version = database_version(database, path, "queue", FORMAT)
        if not read_only:
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        if version == 0:
            database.executescript(files("calcspot.node").joinpath("schema.sql").read_text())
    except sqlite3.Error as error:
        raise InputError(
            f"{path}: cannot open the node's queue ({error}); check 'storage.folder', and that this user may use it"
        ) from None
    return database
