"""What the node's parts hand to the queue, and get from it."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path

from calcspot.reports.dicom import Reference, ReportFile
from calcspot.storage.results import Result
from calcspot.studies.study import short_id


@dataclass(frozen=True)
class Arrival:
    """What a received object's header says. `study_id` stands for its patient and its study together."""

    study_id: str
    study_uid: str
    image_uid: str
    raw: bool = False
    source_uid: str | None = None
    side_and_view: str = ""


@dataclass(frozen=True)
class RejectionNote:
    """A PACS's word that these images, each as (study UID, image UID), must not be used."""

    study_id: str
    images: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Admission:
    """The names under which the queue holds a received object, and whether it held it already."""

    study: str
    image: str
    duplicate: bool


@dataclass(frozen=True)
class Job:
    """An image to analyse or, with no image, a study to close."""

    study: str
    image: str | None = None


@dataclass(frozen=True)
class QuietStudy:
    """A study as it stood when its quiet period ended.

    Attributes:
        name: Its folder.
        last_arrival: When its last object came, on the monotonic clock.
        revision: The number of its next set of reports.
        images: The objects that have a result, oldest first.
        mammograms: Those of them that were not set aside.
        reported_fingerprints: What its earlier reports said of their images, the deleted ones too.
        withdrawn: The images that a report counted, and that have been rejected since.
        replaces: The reports that its next ones replace.
    """

    name: str
    last_arrival: float
    revision: int
    images: Sequence[str]
    mammograms: Sequence[str]
    reported_fingerprints: Set[str]
    withdrawn: Sequence[str]
    replaces: Sequence[Reference]


@dataclass(frozen=True)
class StudyOutput:
    """What closing a study gave. It is empty if there was nothing new to report.

    Attributes:
        reports: The reports that were made.
        problems: Why others were not.
        fingerprints: For each image that they count, a hash of what they say of it.
    """

    reports: Sequence[ReportFile] = ()
    problems: Sequence[str] = ()
    fingerprints: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class WaitingReport:
    uid: str
    sop_class: str
    study: str
    path: Path


def fingerprint(result: Result) -> str:
    """A hash of what a report says of an image. It is the same for a copy in another syntax or under another UID."""
    header = result.header
    if result.findings is None:
        return short_id(repr((header.image_uid, header.laterality, header.view, result.status, result.code)))
    content = result.content_hash or result.input_sha256
    return short_id(repr((content, header.laterality, header.view, result.spacing_mm)))
