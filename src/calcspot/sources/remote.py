"""Files behind fsspec URLs. `urls` are those that the user gave: they may hold credentials, which locations lack."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from time import time_ns
from typing import TYPE_CHECKING, Any, BinaryIO

from calcspot.errors import InputError, RefusalCode
from calcspot.sources.locations import Listed, is_zip, location_of

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

# What each file system calls a hash of the content, or else the time of its last change.
_VERSION_KEYS = ("ETag", "etag", "md5Hash", "mtime", "LastModified", "Last-Modified", "last_modified", "modify")
_BUCKET_SCHEMES = ("s3://", "s3a://", "gs://", "gcs://", "az://", "abfs://")
_READ_AHEAD_BYTES = 2**20  # the default of 50 MB would fetch several of a zip's images for each one read


def list_remote(location: str, urls: Sequence[str]) -> list[Listed]:
    """Every file below a folder, or the one file that `location` is, with an empty path. Nothing is downloaded."""
    system, root = _file_system(location, urls)
    details = system.info(root)
    if details["type"] != "directory" and (is_zip(location) or details.get("mimetype") != "text/html"):
        return [Listed("", _stamp(details))]
    folder = f"{root.rstrip('/')}/" if root else ""
    # A walk skips a folder that it cannot list, unless told not to. A bucket is listed whole, and takes no such option.
    strict = {} if any(scheme in location for scheme in _BUCKET_SCHEMES) else {"on_error": "raise"}
    return [
        Listed(path.removeprefix(folder), _stamp(found if found.get("size") is not None else system.info(path)))
        for path, found in system.find(root, detail=True, **strict).items()
        if path.startswith(folder) and not path.endswith("/")
    ]


def remote_version(location: str, urls: Sequence[str]) -> str:
    system, path = _file_system(location, urls)
    return _stamp(system.info(path), if_unknown="")


@contextmanager
def stream_remote(location: str, urls: Sequence[str]) -> Iterator[BinaryIO]:
    """A file, to read from start to end. Not every web server can give a part of one, so it is not asked to."""
    system, path = _file_system(location, urls)
    with system.open(path, "rb", block_size=0 if location.startswith("http") else _READ_AHEAD_BYTES) as file:
        yield file


def open_remote(location: str, urls: Sequence[str]) -> BinaryIO:
    """A file, to read in parts. That raises ValueError if its server gives none."""
    system, path = _file_system(location, urls)
    return system.open(path, "rb", block_size=_READ_AHEAD_BYTES)


def _file_system(location: str, urls: Sequence[str]) -> tuple["AbstractFileSystem", str]:
    from fsspec import url_to_fs

    given = ((url, location_of(url)) for url in urls)
    url, root = next((each for each in given if f"{location}/".startswith(each[1].rstrip("/") + "/")), (location,) * 2)
    try:
        system, path = url_to_fs(url)
    except (ImportError, ValueError):
        protocol = root.partition(":")[0]
        packages = {"s3": "'.[s3]'", "http": "aiohttp", "https": "aiohttp", "gs": "gcsfs", "az": "adlfs"}
        remedy = f"pip install {packages[protocol]}" if protocol in packages else "check it, or install its package"
        raise InputError(f"fsspec cannot open {protocol}:// here; {remedy}", RefusalCode.UNREADABLE) from None
    system.invalidate_cache()  # fsspec keeps a file system, and its listings, for as long as the process lives
    below = location.removeprefix(root).removeprefix("/")
    return system, f"{path.rstrip('/')}/{below}" if path and below else path or below


def _stamp(details: Mapping[str, Any], if_unknown: str | None = None) -> str:
    """Where a server tells no version, every listing gives a new stamp, so that the file's hash decides."""
    version = next((details[key] for key in _VERSION_KEYS if details.get(key)), if_unknown)
    return f"{details.get('size')} {time_ns() if version is None else version}"
