"""Whether a file is still the same: quickly by its stamp, and surely by its hash."""

import hashlib
import os
from pathlib import Path


def stamp_of(location: str) -> str:
    """It changes whenever the file does, even if the file's date is put back. It is empty for a missing file."""
    try:
        status = os.stat(location)  # noqa: PTH116
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_hash(location: str, sha256: str | None) -> bool:
    try:
        return file_sha256(Path(location)) == sha256
    except OSError:
        return False
