"""The images under the reviewed path, gathered into cases by the rules of `studies`."""

import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from calcspot.errors import InputError, UnsupportedImageError, without_place
from calcspot.mammogram import Header
from calcspot.sources.files import Input, copy_path
from calcspot.sources.locations import is_url, outermost
from calcspot.storage.results import ResultSummary, Status
from calcspot.storage.stamps import file_sha256
from calcspot.studies.priors import last_prior
from calcspot.studies.study import UnreadFiles, is_identified, is_unread, short_id, study_id

MAX_CASE_IMAGES = 32


class ImageKey(NamedTuple):
    """Annotations belong to a file's bytes: an image that is replaced starts afresh."""

    name: str
    sha256: str


@dataclass(eq=False, slots=True)
class ListedImage:
    """One file. `root` is the reviewed folder, if that is on this machine.

    `refusal` says why it cannot be shown, and `unsupported` that it is no ordinary mammogram.
    """

    source: Input
    root: Path | None
    header: Header = field(default_factory=Header)
    refusal: str | None = None
    unsupported: bool = False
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

    def check_place(self) -> None:
        """Refuse a file that is away, or that a link or a dataset's table leads to from the reviewed path."""
        if self.root is None and is_url(self.source.location):
            return
        try:
            path = Path(outermost(self.source.location)).resolve(strict=True)
        except (OSError, RuntimeError):
            raise InputError("the file cannot be opened; check that it is still there") from None
        if self.root is None or not path.is_relative_to(self.root):
            raise InputError("the file lies outside the reviewed folder; review a folder that holds it")

    def key(self) -> ImageKey:
        """The image's name and the hash of its present bytes."""
        self.check_place()
        stamp = self.source.stamp()
        if self._hashed is None or self._hashed[0] != stamp:
            try:
                self._hashed = stamp, file_sha256(self.source.path)
            except OSError as error:
                raise InputError(f"the file cannot be opened ({error.strerror}); check its permissions") from None
        return ImageKey(self.name, self._hashed[1])

    def unanalysed(self) -> ResultSummary:
        """What can be said of the image without a detector."""
        status: Status = "refused" if self.refusal else "pending"
        return ResultSummary(self.source.name, status, self.refusal, header=self.header, unsupported=self.unsupported)

    def refuse(self, error: Exception) -> InputError:
        """Note why the image cannot be shown, and give that as an error to raise."""
        self.refusal, self._refused_stamp = self.cause(error), self.source.stamp()
        self.unsupported = isinstance(error, UnsupportedImageError)
        return InputError(self.refusal)

    def reconsider(self) -> None:
        """Forget a refusal if the file has changed since, as when a copy ends or a drive comes back."""
        if self._refused_stamp not in (None, self.source.stamp()):
            self.refusal, self._refused_stamp, self.unsupported = None, None, False

    def cause(self, error: Exception) -> str:
        """An error's message without the folders above the reviewed one."""
        location, copies = self.source.location, self.source.copies
        return without_place(without_place(error, location), copies and copy_path(copies, location))


@dataclass(eq=False, slots=True)
class Case:
    """The files of one study. Its best `score` and its lesions' `changes` are for sorting, as far as known."""

    id: str
    title: str
    images: list[ListedImage] = field(default_factory=list)
    score: float | None = None
    changes: tuple[str, ...] = ()

    @property
    def header(self) -> Header:
        """For the patient, the date and the accession number, which all its images share."""
        return self.images[0].header


class Catalogue:
    """It fills while it is in use, so a large folder can be read before all of it is listed."""

    def __init__(self) -> None:
        self.images: dict[str, ListedImage] = {}
        self.cases: dict[str, Case] = {}
        self.unread = UnreadFiles([], [])
        self.complete = threading.Event()
        self.has_earlier_exams = False
        self._sizes: Counter[str] = Counter()
        self._dated_by_patient: dict[str, list[Case]] = defaultdict(list)

    def add(self, image: ListedImage) -> Case:
        header = image.header
        study = study_id(image.source.name, header)
        part = self._sizes[study] // MAX_CASE_IMAGES
        self._sizes[study] += 1
        image.case_id = f"{study}-{part + 1}" if part else study
        case = self.cases.get(image.case_id)
        if case is None:
            case = Case(image.case_id, f"{_title(image)} ({part + 1})" if part else _title(image), [image])
            self.cases[case.id] = case
            if header.patient_id and header.study_date:
                exams = self._dated_by_patient[header.patient_id]
                exams.append(case)
                self.has_earlier_exams |= exams[0].header.study_date != header.study_date
        else:
            case.images.append(image)
        self.images[image.id] = image
        return case

    def finish(self) -> None:
        """Note that every file is listed, and which of them are too damaged to tell their study."""
        refused = (image.unanalysed() for image in self.images.values() if image.refusal)
        unread = [summary for summary in refused if is_unread(summary)]
        names = {summary.image for summary in unread}
        identified = (
            (image.source.name, study_id(image.source.name, image.header))
            for image in self.images.values()
            if is_identified(image.header) and image.source.name not in names
        )
        self.unread = UnreadFiles(unread, identified)
        self.complete.set()

    def named(self, name: str) -> ListedImage | None:
        return self.images.get(short_id(name))

    def earlier_exam(self, case: Case) -> Case | None:
        """The woman's last exam before this one that has a mammogram to show."""
        exams = self._dated_by_patient.get(case.header.patient_id or "", [])
        return last_prior(case.header, (exam for exam in exams if not all(image.refusal for image in exam.images)))


def _title(image: ListedImage) -> str:
    header = image.header
    folder = str(PurePosixPath(image.name).parent).removeprefix(".") if header.study_uid else ""
    return header.patient_id or folder or header.accession_number or image.name
