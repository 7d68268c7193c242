"""A location is text that says where a file is: an absolute path, or a URL without its credentials.

An entry of a zip is the zip's location, two slashes and the entry's name: `/data/export.zip//p1/lcc.dcm`.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from calcspot.errors import InputError, RefusalCode
from calcspot.storage.stamps import stamp_of

Place = str | os.PathLike[str]
"""What a user gives: a path, or a URL as text."""

IN_ZIP = "//"

_URL = re.compile(r"([a-z][\w+.-]*::)*[a-z][\w+.-]+://", re.IGNORECASE)
# A secret key may hold a slash, so `user:secret@` is told from `host:port/` by the port's digits.
_USER = re.compile(r"(?<=://)(?:[^/]*@|[^/:@\[]*:(?!\d+/)[^@]*@(?:[^/]*@)?)")
_ENTRY = re.compile(rf"(.*\.zip){IN_ZIP}(.*)", re.IGNORECASE | re.DOTALL)


class Listed(NamedTuple):
    """A file in a listing, by its path from what was listed. Its stamp changes whenever it does."""

    path: str
    stamp: str


def is_url(place: Place) -> bool:
    return isinstance(place, str) and _URL.match(place) is not None


def is_local(location: str) -> bool:
    """Whether it is an ordinary file of this machine."""
    return "//" not in location or not (is_url(location) or _ENTRY.match(location))


def is_zip(location: str) -> bool:
    """By its name, as spreadsheets and models are zips too. macOS leaves a `._NAME` beside each file."""
    return location[-4:].lower() == ".zip" and not location.rpartition("/")[2].startswith("._")


def without_credentials(place: Place) -> str:
    """A place as it may be shown or stored. A URL loses its user, its password and its query, which may be signed."""
    if not is_url(place):
        return os.fspath(place)
    return "::".join(_USER.sub("", link).partition("?")[0] for link in str(place).split("::"))


def location_of(place: Place) -> str:
    """A path loses its `..`, and keeps the name that was given if it is a link."""
    if is_url(place) and not str(place).startswith("file://"):
        return re.sub(r"(?<![:/])/+$", "", without_credentials(place))
    path = Path(os.fspath(place).removeprefix("file://"))
    if not os.path.lexists(path):
        raise InputError(f"{path}: no such file or folder; check the path")
    if ".." not in path.parts:
        return str(path.absolute())
    return str(path.resolve() if path.name == ".." else path.parent.resolve() / path.name)


def split_entry(location: str) -> tuple[str, str] | None:
    """The innermost zip that a file is in, and the file's name there."""
    return (found[1], found[2]) if (found := _ENTRY.match(location)) else None


def outermost(location: str) -> str:
    """The file on a disk or a server that holds this one, or is it."""
    return outermost(entry[0]) if (entry := split_entry(location)) else location


def may_exist(location: str) -> bool:
    """False only for what is surely gone. No server is asked."""
    return is_url(location) or bool(stamp_of(outermost(location)))


@contextmanager
def errors_naming(location: str) -> Iterator[None]:
    """Turn whatever goes wrong in fetching into an InputError. A library's words may quote a URL's credentials."""
    try:
        yield
    except InputError as error:
        message = str(error) if str(error).startswith(f"{location}: ") else f"{location}: {error}"
        raise InputError(message, error.code) from None
    except MemoryError:
        raise
    except Exception as error:  # each file system has errors of its own
        if isinstance(error, FileNotFoundError):
            cause = "it was not found, or cannot be reached"
        else:
            number = error.errno if isinstance(error, OSError) else None
            cause = f"it cannot be read ({os.strerror(number) if number else type(error).__name__})"
        remedy = "check the address, the connection and the credentials" if is_url(location) else "check the path"
        raise InputError(f"{location}: {cause}; {remedy}", RefusalCode.UNREADABLE) from None
