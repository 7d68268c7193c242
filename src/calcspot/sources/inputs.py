"""The files behind the paths that a user gave, each under a name of its own."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from calcspot.datasets import LabelledImage, is_dataset, load_dataset
from calcspot.errors import InputError
from calcspot.mammogram import ImageKind
from calcspot.storage.index import INDEX_FOLDER
from calcspot.storage.results import DICOM_FOLDER, is_result_picture


@dataclass(frozen=True, slots=True)
class Input:
    """A file to analyse.

    Attributes:
        name: Its path from the folder that was given, with forward slashes.
        location: Its absolute path, as text: a million `Path` objects would be slow and large.
        spacing_mm: Its dataset's spacing, which overrides the file's.
        row: Its dataset's columns.
        found: Whether a folder search found it. If so it may be no image at all, and is then skipped.
        image_kind: The kind that its dataset gives.
        crop: Whether its dataset calls it a crop.
    """

    name: str
    location: str
    spacing_mm: float | None = None
    row: Mapping[str, str] | None = None
    found: bool = False
    image_kind: ImageKind | None = None
    crop: bool = False

    @classmethod
    def of(cls, image: LabelledImage, prefix: str = "") -> "Input":
        row = {**image.columns, "patient": image.patient}
        location = str(image.path.absolute())
        return cls(prefix + image.name, location, image.spacing_mm, row, image_kind=image.image_kind, crop=image.crop)

    @property
    def path(self) -> Path:
        return Path(self.location)

    @property
    def columns(self) -> Mapping[str, str]:
        return self.row or {}


def list_inputs(paths: Iterable[Path], *, only: str | None = None, exclude: Path | None = None) -> list[Input]:
    """The files, folders' files and datasets' images, in order of name. No image is opened.

    Args:
        paths: Files, folders to search in depth, and dataset folders. Several count from their common parent.
        only: `COLUMN=VALUE,...`, to choose among a dataset's rows.
        exclude: A folder to leave out of searches.
    """
    places = [absolute(path) for path in paths]
    root = Path(os.path.commonpath([place if place.is_dir() else place.parent for place in places]))
    inputs: dict[str, Input] = {}
    for place in places:
        name = place.relative_to(root).as_posix()
        prefix = "" if place == root else f"{name}/"
        if is_dataset(place):
            inputs.update((prefix + image.name, Input.of(image, prefix)) for image in load_dataset(place, only))
        elif only:
            raise InputError(f"{place}: --only chooses rows of images.csv, and there is none; give a dataset folder")
        elif place.is_dir():
            visited = {_identity(exclude)} if exclude and exclude.is_dir() else set()
            for image in _search(str(place), prefix, visited):
                inputs.setdefault(image.name, image)
        elif name not in inputs or inputs[name].found:
            inputs[name] = Input(name, str(place))
    return [inputs[name] for name in sorted(inputs)]


def absolute(path: Path) -> Path:
    """The path without `..`, and under the name that was given if it is a link."""
    if not os.path.lexists(path):
        raise InputError(f"{path}: no such file or folder; check the path")
    if ".." not in path.parts:
        return path.absolute()
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name


def _search(folder: str, prefix: str, visited: set[tuple[int, int]]) -> Iterator[Input]:
    """Links are followed, but not into a folder that the search is already inside."""
    try:
        visited = visited | {_identity(folder)}
        with os.scandir(folder) as listing:
            entries = list(listing)
    except OSError:
        yield Input(prefix.rstrip("/") or Path(folder).name, folder)  # to be refused, with the cause
        return
    names = {entry.name for entry in entries}
    for entry in entries:
        if _is_ours(entry, names):
            continue
        try:
            is_folder, is_file = entry.is_dir(), entry.is_file()
        except OSError:  # a link to itself, or to where we may not look
            is_folder = is_file = False
        if is_folder:
            if _identity(entry) not in visited:
                yield from _search(entry.path, f"{prefix}{entry.name}/", visited)
        elif is_file or entry.is_symlink():
            yield Input(prefix + entry.name, entry.path, found=True)


def _is_ours(entry: os.DirEntry[str], neighbours: set[str]) -> bool:
    """Whether an earlier run, into another folder, made it."""
    if entry.name.endswith(".png"):
        return is_result_picture(entry.path)
    return entry.name in (INDEX_FOLDER, DICOM_FOLDER) and INDEX_FOLDER in neighbours


def _identity(folder: str | os.PathLike[str]) -> tuple[int, int]:
    status = Path(folder).stat()
    return status.st_dev, status.st_ino
