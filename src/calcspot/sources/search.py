"""The files in a folder, a zip or a DICOMDIR, here or on a server."""

import json
import os
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from calcspot.errors import InputError, RefusalCode
from calcspot.sources.dicomdir import is_dicomdir, referenced_files, speller
from calcspot.sources.files import Input, note_path
from calcspot.sources.locations import IN_ZIP, Listed, errors_naming, is_url, is_zip, split_entry
from calcspot.sources.remote import list_remote
from calcspot.sources.zips import list_zip
from calcspot.storage.atomic import write_atomically
from calcspot.storage.index import INDEX_FOLDER
from calcspot.storage.results import DICOM_FOLDER, is_result_picture, picture_stems

# They may hold mammograms, so they must not be skipped in silence.
_OTHER_ARCHIVES = (".7z", ".rar", ".iso", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".dcm.gz")


def search(place: Input, exclude: Path | None = None) -> tuple[str, list[Input]]:
    """The location from which the names count, and the files. Each has the `urls` and `copies` of `place`.

    Args:
        place: A file, a folder, a zip or a DICOMDIR. Its name does not matter.
        exclude: A folder to leave out.
    """
    folder, _, name = place.location.rpartition("/")
    place = replace(place, name=name)
    if is_url(place.location):
        with errors_naming(place.location):
            listing = list_remote(place.location, place.urls)
        if [file.path for file in listing] != [""]:
            return place.location, list(_with_zips_opened(_inputs(place, "", "/", listing)))
        place = replace(place, listed_stamp=listing[0].stamp)
    elif place.path.is_dir():
        visited = {_identity(exclude)} if exclude and exclude.is_dir() else set()
        return place.location, list(_with_zips_opened(_search_folder(place, place.location, "", visited)))
    if is_dicomdir(name):
        return folder, list(_referenced(place, folder))
    if is_zip(name):
        files = _zip_entries(place, "")
        return folder if files and files[0].location == place.location else place.location, files
    return folder, list(_with_zips_opened([place]))


def _with_zips_opened(files: Iterable[Input]) -> Iterator[Input]:
    for file in files:
        if is_zip(file.location) and not file.refusal:
            yield from _zip_entries(file, f"{file.name}/")
        elif file.name.lower().endswith(_OTHER_ARCHIVES) and not file.name.rpartition("/")[2].startswith("._"):
            error = InputError(f"{file.location}: only zips are searched; unpack it", RefusalCode.UNSUPPORTED_FORMAT)
            yield replace(file, found=False, refusal=error)
        else:
            yield file


def _zip_entries(archive: Input, prefix: str) -> list[Input]:
    """A zip that cannot be searched is listed itself, to be refused: it may hold a cancer."""
    try:
        listing = _remembered(archive, lambda: list_zip(archive.location, archive.urls))
    except InputError as error:
        return [replace(archive, found=False, refusal=error)]
    # The zips that are left lie in this one, and could not be opened. Another try gives the cause.
    return list(_with_zips_opened(_inputs(archive, prefix, IN_ZIP, map(Listed._make, listing))))


def _inputs(holder: Input, prefix: str, separator: str, listing: Iterable[Listed]) -> Iterator[Input]:
    stamps = dict(listing)
    results = tuple({path.partition(f"{INDEX_FOLDER}/")[0] for path in stamps if f"{INDEX_FOLDER}/" in path})
    for path, stamp in stamps.items():
        if not (path.startswith(results) and _is_listed_output(path, stamps)):
            name, location = prefix + path.replace(IN_ZIP, "/"), f"{holder.location}{separator}{path}"
            yield Input(name, location, found=True, listed_stamp=stamp, urls=holder.urls, copies=holder.copies)


def _is_listed_output(path: str, listed: Container[str]) -> bool:
    """Whether a file in a zipped or uploaded results folder is one that `detect` made."""
    own_folder = not {INDEX_FOLDER, DICOM_FOLDER}.isdisjoint(path.split("/"))
    return own_folder or any(f"{stem}.json" in listed for stem in picture_stems(path))


def _referenced(dicomdir: Input, folder: str) -> Iterator[Input]:
    """A file that it lists and that is missing stays in the list, to be refused."""

    def read() -> list[str]:
        with dicomdir.on_disk() as path:
            return referenced_files(path)

    paths, stamps = _remembered(dicomdir, read), {}
    if is_url(folder):
        with errors_naming(folder):
            stamps = dict(list_remote(folder, dicomdir.urls))
    elif not all(Path(folder, path).exists() for path in paths):
        stamps = {file.name: "" for file in _search_folder(dicomdir, folder, "", set())}
    for path in map(speller(stamps), paths):
        yield replace(dicomdir, name=path, location=f"{folder}/{path}", found=True, listed_stamp=stamps.get(path, ""))


def _remembered(file: Input, read: Callable[[], list]) -> list:
    """What `read` gives. It is kept among the copies, unless reading the file again costs as little."""
    note = file.copies and note_path(file.copies, file.location, "listing")
    if note:
        with suppress(OSError, ValueError):
            stamp, listing = json.loads(note.read_bytes())
            if stamp == file.stamp():
                return listing
    stamp = file.stamp()
    with errors_naming(file.location):
        listing = read()
    if note and (not file.is_local or any(split_entry(entry[0]) for entry in listing)):
        write_atomically(note, json.dumps([stamp, listing]))
    return listing


def _search_folder(place: Input, folder: str, prefix: str, visited: set[tuple[int, int]]) -> Iterator[Input]:
    """Links are followed, but not into a folder that the search is already inside."""
    try:
        with errors_naming(folder):
            visited = visited | {_identity(folder)}
            with os.scandir(folder) as listing:
                entries = list(listing)
    except InputError as error:
        yield Input(prefix.rstrip("/") or Path(folder).name, folder, refusal=error)
        return
    names = {entry.name for entry in entries}
    for entry in entries:
        if _is_output(entry, names):
            continue
        try:
            is_folder, is_file = entry.is_dir(), entry.is_file()
        except OSError:  # a link to itself, or to where we may not look
            is_folder = is_file = False
        if is_folder:
            if _identity(entry) not in visited:
                yield from _search_folder(place, entry.path, f"{prefix}{entry.name}/", visited)
        elif is_file or entry.is_symlink():
            yield Input(prefix + entry.name, entry.path, found=True, copies=place.copies)


def _is_output(entry: os.DirEntry[str], neighbours: set[str]) -> bool:
    """Whether an earlier run, into another folder, made it."""
    if entry.name.endswith(".png"):
        return is_result_picture(entry.path)
    return entry.name in (INDEX_FOLDER, DICOM_FOLDER) and INDEX_FOLDER in neighbours


def _identity(folder: str | os.PathLike[str]) -> tuple[int, int]:
    status = Path(folder).stat()
    return status.st_dev, status.st_ino
