"""Every stored format carries a version, and one from a later release is refused."""

import sqlite3
from pathlib import Path

from calcspot.errors import InputError


def check_version(path: Path, kind: str, version: object, newest: int) -> None:
    """Refuse a newer format. A version that is no whole number is left to the format's own checks."""
    if isinstance(version, int) and version > newest:
        raise InputError(f"{path}: {kind} format {version} is newer than this release reads; upgrade calcspot")


def database_version(database: sqlite3.Connection, path: Path, kind: str, newest: int) -> int:
    """The checked version of the SQLite file at `path`, which is 0 until it gets its tables."""
    (version,) = database.execute("PRAGMA user_version").fetchone()
    check_version(path, kind, version, newest)
    return version
