"""The files behind the places that a user gave, each under a name of its own."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from calcspot.datasets import is_dataset, load_dataset
from calcspot.errors import InputError
from calcspot.progress import Progress, silent
from calcspot.sources.dicomdir import is_dicomdir
from calcspot.sources.files import Input, copy_path
from calcspot.sources.locations import Place, is_url, is_zip, location_of
from calcspot.sources.search import search

__all__ = ["Input", "given_urls", "list_inputs", "local_folder"]

_DATASET_TABLES = ("images.csv", "calcifications.csv", "clusters.csv")
_TABLE_SUFFIXES = (".csv", ".xls", ".txt")
_SAMPLED_NAMES = 200


def list_inputs(
    places: Iterable[Place], *, only: str | None = None, exclude: Path | None = None, copies: Path | None = None
) -> list[Input]:
    """The files of every place, in order of name. A zip counts as a folder. No image is opened.

    Args:
        places: Files, folders to search in depth, datasets, zips and DICOMDIRs, as paths or URLs. Several count from
            their common parent.
        only: `COLUMN=VALUE,...`, to choose among a dataset's rows.
        exclude: A folder to leave out of searches.
        copies: Where to keep what is fetched from a zip or a server, so that it is fetched once. `Input.path` needs it.
    """
    places = list(places)
    urls = given_urls(places)
    listings = [_listing(Input("", location_of(place), urls=urls, copies=copies), only, exclude) for place in places]
    inputs: dict[str, Input] = {}
    for prefix, (_, files) in zip(_prefixes([folder for folder, _ in listings]), listings, strict=True):
        for file in files:
            name = prefix + file.name
            if name not in inputs or file.row or (inputs[name].found and not file.found):
                inputs[name] = replace(file, name=name) if prefix else file
    return [inputs[name] for name in sorted(inputs)]


@contextmanager
def local_folder(place: Place, copies: Path | None = None, progress: Progress = silent) -> Iterator[Path]:
    """A folder on this machine with the files of `place`: itself, a DICOMDIR's folder, or a copy of a zip or a URL.

    Args:
        place: As for `list_inputs`.
        copies: Where to keep the copy, which the next call only brings up to date. By default it ends with the block.
        progress: Told of each file copied.
    """
    if not is_url(place) and not (Path(place).is_file() and (is_zip(str(place)) or is_dicomdir(str(place)))):
        yield Path(place)
        return
    location = location_of(place)
    if is_dicomdir(location):
        location = location.rpartition("/")[0]
    if not is_url(location) and Path(location).is_dir():
        yield Path(location)
        return
    with TemporaryDirectory(prefix="calcspot-") as temporary:
        copies = copies or Path(temporary)
        folder, files = search(Input("", location, urls=given_urls([place]), copies=copies))
        if len(files) == 1 and files[0].refusal:
            raise files[0].refusal
        yield _updated_copy(copies, folder, files, files, progress) / _wrapping_folder(files)


def given_urls(places: Iterable[Place]) -> tuple[str, ...]:
    return tuple(str(place) for place in places if is_url(place))


def _listing(place: Input, only: str | None, exclude: Path | None) -> tuple[str, list[Input]]:
    """The location from which the names count, and the files."""
    if place.is_local and is_dataset(place.path):
        return place.location, [Input.of(image) for image in load_dataset(place.path, only)]
    folder, files = search(place, exclude)
    is_folder = folder == place.location
    if is_folder and not (place.is_local and place.path.is_dir()) and (rows := _dataset_rows(place, files, only)):
        return folder, rows
    if only:
        raise InputError(f"{place.location}: --only chooses rows of images.csv, and there is none; give a dataset")
    return folder, files


def _prefixes(folders: Sequence[str]) -> list[str]:
    """What each folder's name is from the common parent. Beside paths, a URL is named from its host or bucket on."""
    paths = [f"/{folder.rpartition('://')[2].strip('/')}" for folder in folders]
    local = [path for path, folder in zip(paths, folders, strict=True) if not is_url(folder)]
    root = os.path.commonpath(local or paths)
    names = (
        os.path.relpath(path, "/" if local and is_url(folder) else root)
        for path, folder in zip(paths, folders, strict=True)
    )
    return ["" if name == "." else f"{name}/" for name in names]


def _dataset_rows(place: Input, files: Sequence[Input], only: str | None) -> list[Input]:
    """The images of a dataset in a zip or on a server; none if it is no dataset.

    Of our own format only the tables are fetched. A public data set is copied whole, as its reader looks at the images.
    """
    inner = _wrapping_folder(files)
    named = {file.name.removeprefix(inner): file for file in files if file.name.startswith(inner)}
    own = [file for name, file in named.items() if name.lower() in _DATASET_TABLES]
    if not _looks_like_dataset(list(named)):
        return []
    with TemporaryDirectory(prefix="calcspot-") as temporary:
        needed = own if any(name.lower() == "images.csv" for name in named) else files
        folder = _updated_copy(place.copies or Path(temporary), place.location, files, needed) / inner
        try:
            images = load_dataset(folder, only)
        except InputError as error:
            raise InputError(str(error).replace(str(folder), f"{place.location}/{inner}".rstrip("/"))) from None
    rows = []
    for image in images:
        path = os.path.relpath(image.path, folder)
        missing = replace(place, location=f"{place.location}/{'/' * is_zip(place.location)}{inner}{path}")
        rows.append(replace(named.get(path, missing), name=image.name).labelled(image))
    return rows


def _looks_like_dataset(names: Sequence[str]) -> bool:
    """Asked of empty files under some of the names, so that nothing is fetched."""
    tables = [name for name in names if name.lower().endswith(_TABLE_SUFFIXES) and name.count("/") < 2]
    if not tables:
        return False
    tables.sort(key=lambda name: (name.lower() not in _DATASET_TABLES, name.count("/")))
    tops = list({name.partition("/")[0]: name for name in names}.values())
    with TemporaryDirectory(prefix="calcspot-") as folder:
        for name in (*tables[:_SAMPLED_NAMES], *tops[:_SAMPLED_NAMES]):
            with suppress(OSError):
                (path := copy_path(Path(folder), name)).parent.mkdir(parents=True, exist_ok=True)
                path.touch()
        return is_dataset(copy_path(Path(folder), ""))


def _wrapping_folder(files: Sequence[Input]) -> str:
    """The folder, with its slash, that holds everything: zipping a folder puts its files in one."""
    names = [file.name for file in files if not file.name.startswith(("__MACOSX/", "."))]
    folder = os.path.commonpath([name.rpartition("/")[0].lstrip("/") for name in names] or [""])
    return f"{folder}/" if folder else ""


def _updated_copy(
    copies: Path, location: str, files: Sequence[Input], needed: Sequence[Input], progress: Progress = silent
) -> Path:
    """Fetch those of the `needed` that have changed, and delete the copies of what is no longer among `files`."""
    folder = copy_path(copies, location)
    for path in set(folder.rglob("*")).difference(copy_path(copies, file.location) for file in files):
        if path.is_file():
            path.unlink()
    for done, file in enumerate(needed, 1):
        if not file.refusal:
            file.copy_into(copies)
        progress("Copying", done, len(needed))
    return folder
