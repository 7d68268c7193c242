"""One file to analyse, and how to get at its bytes wherever it is kept."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from calcspot.datasets import LabelledImage
from calcspot.errors import InputError
from calcspot.mammogram import ImageKind
from calcspot.reading.files import MAX_FILE_BYTES
from calcspot.sources.locations import errors_naming, is_local
from calcspot.sources.zips import CHUNK_BYTES, open_file
from calcspot.storage.atomic import replacing, write_atomically
from calcspot.storage.results import result_name
from calcspot.storage.stamps import has_hash, stamp_of

_LONGEST_NAME = 60  # of a temporary copy, in characters of up to four bytes


@dataclass(frozen=True, slots=True)
class Input:
    """A file to analyse.

    Attributes:
        name: Its path from the folder that was given, with forward slashes.
        location: Where it is; see `sources.locations`. It is text, as a million `Path` objects would be slow and large.
        spacing_mm: Its dataset's spacing, which overrides the file's.
        row: Its dataset's columns.
        found: Whether a search found it. If so it may be no image at all, and is then skipped.
        image_kind: The kind that its dataset gives.
        crop: Whether its dataset calls it a crop.
        listed_stamp: How it stood in the listing of its zip or server.
        refusal: Why it could not be searched, if it is a zip or a folder.
        urls: The URLs that the user gave, with any credentials. They are never stored.
        copies: The folder in which `path` keeps its copy.
    """

    name: str
    location: str
    spacing_mm: float | None = None
    row: Mapping[str, str] | None = None
    found: bool = False
    image_kind: ImageKind | None = None
    crop: bool = False
    listed_stamp: str = ""
    refusal: InputError | None = field(default=None, compare=False)
    urls: tuple[str, ...] = field(default=(), repr=False)
    copies: Path | None = None

    @classmethod
    def of(cls, image: LabelledImage, prefix: str = "") -> Self:
        return cls(prefix + image.name, str(image.path.absolute())).labelled(image)

    def labelled(self, image: LabelledImage) -> Self:
        """The same file, with what its dataset says of it."""
        row = {**image.columns, "patient": image.patient}
        return replace(
            self, spacing_mm=image.spacing_mm, row=row, found=False, image_kind=image.image_kind, crop=image.crop
        )

    @property
    def columns(self) -> Mapping[str, str]:
        return self.row or {}

    @property
    def is_local(self) -> bool:
        """Whether it is an ordinary file, and not in a zip or on a server."""
        return is_local(self.location)

    def stamp(self) -> str:
        """It changes whenever the file does, and is empty for a missing one. Nothing is downloaded."""
        return self.listed_stamp or (stamp_of(self.location) if self.is_local else "")

    @property
    def path(self) -> Path:
        """A file on this machine. One from a zip or a server is put in `copies`, unless it is there and unchanged."""
        self._raise_refusal()
        return Path(self.location) if self.copies is None or self.is_local else self.copy_into(self.copies)

    def copy_into(self, copies: Path) -> Path:
        copy, note = copy_path(copies, self.location), note_path(copies, self.location, "copy")
        with errors_naming(self.location):
            if not (note.is_file() and note.read_text() == f"{self.listed_stamp} {stamp_of(str(copy))}"):
                with replacing(copy) as partial:
                    self._fetch(partial)
                write_atomically(note, f"{self.listed_stamp} {stamp_of(str(copy))}")
        return copy

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """A file on this machine for the length of a block. Unlike `path`, it leaves no copy behind."""
        self._raise_refusal()
        if self.is_local or (self.copies and stamp_of(str(copy_path(self.copies, self.location)))):
            yield self.path
            return
        with TemporaryDirectory(prefix="calcspot-") as folder:
            copy = Path(folder, result_name(self.location.rpartition("/")[2][-_LONGEST_NAME:]) or "image")
            with errors_naming(self.location):
                self._fetch(copy)
            yield copy

    def has_hash(self, sha256: str | None) -> bool:
        with suppress(InputError), self.on_disk() as path:
            return has_hash(str(path), sha256)
        return False

    def _raise_refusal(self) -> None:
        if self.refusal:
            raise InputError(str(self.refusal), self.refusal.code)

    def _fetch(self, target: Path) -> None:
        """Of a file over the size limit only the start is fetched. Its header and its length get it refused."""
        with open_file(self.location, self.urls) as (file, size_bytes), target.open("wb") as copy:
            if size_bytes and size_bytes > MAX_FILE_BYTES:
                copy.write(file.read(CHUNK_BYTES))
                copy.truncate(MAX_FILE_BYTES + 1)
            while os.fstat(copy.fileno()).st_size <= MAX_FILE_BYTES and (chunk := file.read(CHUNK_BYTES)):
                copy.write(chunk)


def copy_path(copies: Path, location: str) -> Path:
    """Copies lie as their originals do, so that the copies of a dataset's files are a dataset."""
    return copies / "files" / result_name(location.replace(":", ""))


def note_path(copies: Path, location: str, subject: str) -> Path:
    """Where to note something of a file, so that it need not be fetched again."""
    return copies / "notes" / f"{hashlib.sha256(os.fsencode(location)).hexdigest()[:32]}.{subject}"
