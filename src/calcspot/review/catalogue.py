"""The images under the reviewed path, gathered into cases."""

import threading
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from calcspot.errors import InputError, without_place
from calcspot.mammogram import Header
from calcspot.reports.cases import case_key, short_id
from calcspot.review.store import ImageKey
from calcspot.storage.index import Tally
from calcspot.storage.stamps import file_sha256, stamp_of
from calcspot.workflows.inputs import Input

MAX_CASE_IMAGES = 32


class Outcome(NamedTuple):
    """What the worklist says of an image's result. `problem` is why there is none."""

    clusters: int = 0
    score: float | None = None
    problem: str | None = None

    @classmethod
    def of(cls, tally: Tally, problem: str | None) -> "Outcome":
        return cls(tally.clusters, tally.best_score, problem)


@dataclass(eq=False, slots=True)
class Entry:
    """One image. `refusal` says why it cannot be shown."""

    source: Input
    root: Path
    header: Header = field(default_factory=Header)
    refusal: str | None = None
    outcome: Outcome | None = None
    case_id: str = ""
    _hashed: tuple[str, str] | None = None
    _refused_stamp: str | None = None

    @property
    def id(self) -> str:
        return short_id(self.source.name)

    @property
    def name(self) -> str:
        """Its path as valid text, which a file's name need not be."""
        return self.source.name.encode(errors="backslashreplace").decode()

    def checked_path(self) -> Path:
        """The file, unless a link or a dataset's table leads out of the reviewed path."""
        try:
            path = self.source.path.resolve(strict=True)
        except (OSError, RuntimeError):
            raise InputError("the file cannot be opened; check that it is still there") from None
        if not path.is_relative_to(self.root):
            raise InputError("the file lies outside the reviewed folder; review a folder that holds it")
        return self.source.path

    def key(self) -> ImageKey:
        """The image's name and the hash of its present bytes."""
        path, stamp = self.checked_path(), stamp_of(self.source.location)
        if self._hashed is None or self._hashed[0] != stamp:
            try:
                self._hashed = stamp, file_sha256(path)
            except OSError as error:
                raise InputError(f"the file cannot be opened ({error.strerror}); check its permissions") from None
        return ImageKey(self.name, self._hashed[1])

    def refuse(self, error: Exception) -> InputError:
        """Note why the image cannot be shown, and give that as an error to raise."""
        self.refusal, self._refused_stamp = self.cause(error), stamp_of(self.source.location)
        return InputError(self.refusal)

    def reconsider(self) -> None:
        """Forget a refusal if the file has changed since, as when a copy ends or a drive comes back."""
        if self._refused_stamp not in (None, stamp_of(self.source.location)):
            self.refusal = self._refused_stamp = None

    def cause(self, error: Exception) -> str:
        """An error's message without the folders above the reviewed one."""
        return without_place(error, self.source.path)


@dataclass(eq=False, slots=True)
class Case:
    id: str
    title: str
    entries: list[Entry] = field(default_factory=list)


class Catalogue:
    """It fills while it is in use, so a large folder can be read before all of it is listed."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.cases: dict[str, Case] = {}
        self.complete = threading.Event()
        self._sizes: Counter[str] = Counter()

    def add(self, entry: Entry) -> None:
        key = case_key(entry.source.name, entry.header)
        part = self._sizes[key] // MAX_CASE_IMAGES
        self._sizes[key] += 1
        entry.case_id = short_id(f"{key}\n{part}")
        title = entry.header.patient_id or entry.name
        if not entry.header.patient_id and entry.header.study_uid:
            title = str(PurePosixPath(entry.name).parent).removeprefix(".") or title
        case = self.cases.get(entry.case_id) or Case(entry.case_id, f"{title} ({part + 1})" if part else title)
        case.entries.append(entry)
        self.cases[case.id] = case
        self.entries[entry.id] = entry

    def named(self, name: str) -> Entry | None:
        return self.entries.get(short_id(name))
