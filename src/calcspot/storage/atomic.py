"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from calcspot.errors import InputError

_NAME_DIGITS = 16


def write_atomically(path: Path, content: bytes | str, *, durable: bool = False) -> None:
    """Write `content` (text as UTF-8), making the folder if needed. `durable` makes it survive a power cut."""
    with replacing(path, durable) as partial:
        partial.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


@contextmanager
def open_atomically(path: Path) -> Iterator[TextIO]:
    """A UTF-8 text stream, which takes the place of `path` only if the block ends well."""
    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(_NAME_DIGITS // 2)}.partial")
    try:
        yield partial
        if durable:
            sync(partial)
        partial.replace(path)
        if durable:
            sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(folder: Path) -> None:
    """Fail now rather than after the work."""
    nearest = next(place for place in (folder.absolute(), *folder.absolute().parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"{nearest}: cannot write there; give another --out")


def remove_partial_files(folder: Path) -> None:
    """Delete what a killed writer left under `folder`. Nothing may be writing there."""
    for partial in folder.rglob(f".{'?' * _NAME_DIGITS}.partial"):
        partial.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
