"""The entries of zips, wherever those are, within limits that keep a small file from costing hours or terabytes."""

import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from os import SEEK_END
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from calcspot.errors import InputError, RefusalCode
from calcspot.sources.locations import IN_ZIP, Listed, is_local, is_url, is_zip, outermost, split_entry
from calcspot.sources.remote import open_remote, remote_version, stream_remote
from calcspot.storage.results import result_name
from calcspot.storage.stamps import stamp_of

MAX_ENTRIES = 250_000
MAX_DEPTH = 3
MAX_NAME_LENGTH = 1000
MAX_UNPACKED_RATIO, ALWAYS_UNPACKED_BYTES = 100, 10**9  # mammograms shrink to a half or a tenth

CHUNK_BYTES = 2**24

_ENCRYPTED = 0x1
_END_BYTES = 2**16 + 98  # a comment, and the three records that end a large zip (APPNOTE 4.3.14 to 4.3.16)
_STATED_ENTRIES = re.compile(rb"PK\x06\x06.{28}(.{8}).{16}PK\x06\x07", re.DOTALL)


class _Zip(NamedTuple):
    """`entries` are by names that are unique, and that lead out of no folder."""

    file: ZipFile
    size_bytes: int
    entries: dict[str, ZipInfo]


@dataclass
class _Allowance:
    """What a zip may still hold, with the zips inside it."""

    unpacked_bytes: int
    entries: int


def list_zip(location: str, urls: tuple[str, ...]) -> list[Listed]:
    """Its files, and those of the zips in it. One of these that cannot be opened is listed as a file."""
    limit = max(ALWAYS_UNPACKED_BYTES, MAX_UNPACKED_RATIO * _opened(location, urls).size_bytes)
    return list(_entries(location, urls, _Allowance(limit, MAX_ENTRIES), depth=1))


@contextmanager
def open_file(location: str, urls: tuple[str, ...]) -> Iterator[tuple[IO[bytes], int | None]]:
    """An entry of a zip, or a file on a server, with its size if that is known."""
    if not (entry := split_entry(location)):
        with stream_remote(location, urls) as file:
            yield file, getattr(file, "size", None)
        return
    archive = _opened(entry[0], urls)
    if (found := archive.entries.get(entry[1])) is None:
        raise FileNotFoundError
    with _damage_explained(), archive.file.open(found) as inflating:
        yield inflating, found.file_size


def _entries(location: str, urls: tuple[str, ...], allowance: _Allowance, depth: int) -> Iterator[Listed]:
    if depth > MAX_DEPTH:
        raise _too_large(f"zips lie in zips over {MAX_DEPTH} deep")
    entries = _opened(location, urls).entries
    allowance.entries -= len(entries)
    allowance.unpacked_bytes -= sum(entry.file_size for entry in entries.values())
    if allowance.entries < 0:
        raise _too_large(f"it has over {MAX_ENTRIES:,} entries")
    if allowance.unpacked_bytes < 0:
        raise _too_large(f"it unpacks to over {MAX_UNPACKED_RATIO} times its size")
    for name, entry in entries.items():
        listed = [Listed(name, f"{entry.file_size} {entry.CRC:08x}")]
        if is_zip(name):
            try:
                inner = _entries(f"{location}{IN_ZIP}{name}", urls, allowance, depth + 1)
                listed = [Listed(f"{name}{IN_ZIP}{path}", stamp) for path, stamp in inner]
            except InputError as error:
                if error.code == RefusalCode.TOO_LARGE:
                    raise
        yield from listed


def _opened(location: str, urls: tuple[str, ...]) -> _Zip:
    holder = outermost(location)
    return _opened_version(location, urls, remote_version(holder, urls) if is_url(holder) else stamp_of(holder))


@lru_cache(maxsize=2 * MAX_DEPTH)
def _opened_version(location: str, urls: tuple[str, ...], version: str) -> _Zip:
    """It stays open, as reading a large zip's directory takes longer than analysing an image."""
    with _damage_explained():
        file = _seekable(location, urls)
        size_bytes = file.seek(0, SEEK_END)
        file.seek(max(0, size_bytes - _END_BYTES))
        # zipfile would read all the entries before it could count them.
        if (stated := _STATED_ENTRIES.search(file.read())) and int.from_bytes(stated[1], "little") > MAX_ENTRIES:
            raise _too_large(f"it has over {MAX_ENTRIES:,} entries")
        archive = ZipFile(file)
    entries: dict[str, ZipInfo] = {}
    for position, entry in enumerate(archive.infolist()):
        _check_entry(entry)
        written = entry.filename.replace("\\", "/")
        if not written.endswith("/") and (name := result_name(written)):
            while name in entries:
                name = str(PurePosixPath(name).with_stem(f"{PurePosixPath(name).stem}~{position}"))
            entries[name] = entry
    return _Zip(archive, size_bytes, entries)


def _seekable(location: str, urls: tuple[str, ...]) -> IO[bytes]:
    """A zip in a zip is copied, as seeking in it would inflate it anew. So is one whose server gives no parts."""
    if is_local(location):
        return Path(location).open("rb")
    if not split_entry(location):
        with suppress(ValueError):
            remote = open_remote(location, urls)
            remote.seek(-1, SEEK_END)
            remote.read(1)
            return remote
    copy = TemporaryFile()  # noqa: SIM115
    with open_file(location, urls) as (file, _):
        shutil.copyfileobj(file, copy, CHUNK_BYTES)
    return copy


def _check_entry(entry: ZipInfo) -> None:
    if entry.flag_bits & _ENCRYPTED:
        raise InputError("the zip needs a password; unpack it, and give the folder", RefusalCode.UNSUPPORTED_FORMAT)
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # zipfile sets no bound on what the others inflate to
        raise InputError(
            "the zip is not compressed by plain deflate; unpack it, and give the folder", RefusalCode.UNSUPPORTED_FORMAT
        )
    if len(entry.filename) > MAX_NAME_LENGTH:
        raise _too_large(f"an entry's name has over {MAX_NAME_LENGTH:,} characters")


def _too_large(cause: str) -> InputError:
    return InputError(
        f"the zip is refused, as {cause}; unpack it if you trust it, and give the folder", RefusalCode.TOO_LARGE
    )


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except (BadZipFile, zlib.error, EOFError, UnicodeDecodeError, NotImplementedError):
        raise InputError("the zip is damaged or truncated; copy or export it again", RefusalCode.DAMAGED) from None
