"""What all four formats say alike: which images, whose they are, what became of them, and who reports it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import DA, TM

from calcspot import __version__
from calcspot.errors import InputError, NotAnImageError
from calcspot.findings import NOTHING_MARKED, Cluster
from calcspot.reading.dicom import read_attributes
from calcspot.reading.dicom_header import header_of, number, sop_class, stated_spacing, text, values
from calcspot.reading.files import opened
from calcspot.reading.refusals import CAPTURE_CLASSES, MANUFACTURER, UnsupportedImageError, check_supported
from calcspot.reports.cases import counted_once
from calcspot.reports.wording import counted, view_label
from calcspot.storage.model_file import Description
from calcspot.storage.results import Result

_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
_ALWAYS_COPIED = ("PatientName", "PatientID", "AccessionNumber", "StudyID", "ReferringPhysicianName", *_UIDS)
_COPIED_IF_STATED = ("IssuerOfPatientID", "StudyDescription")
_ISSUERS = ("IssuerOfPatientIDQualifiersSequence", "IssuerOfAccessionNumberSequence")


class Reference(NamedTuple):
    """The UIDs that find an object within its study."""

    sop_class: str
    series: str
    instance: str

    @classmethod
    def to(cls, dataset: Dataset) -> Self:
        return cls(str(dataset.SOPClassUID), str(dataset.SeriesInstanceUID), str(dataset.SOPInstanceUID))


@dataclass(frozen=True)
class Source:
    """A mammogram that a report speaks of. `attributes` is its file's header as it stands."""

    path: Path
    result: Result
    attributes: Dataset

    @cached_property
    def identity(self) -> Dataset:
        """What a report copies from the image, as Unicode. Invalid dates and codes are blanked; names and ids never."""
        image, copy = self.attributes, Dataset()
        copy.SOPClassUID = sop_class(image)
        for keyword in _ALWAYS_COPIED + tuple(filter(image.__contains__, _COPIED_IF_STATED)):
            setattr(copy, keyword, text(image, keyword))
        for keyword in _ISSUERS:
            for issuer in values(image, keyword)[:1]:
                issuer.decode()
                setattr(copy, keyword, [issuer])
        for keyword, kind in (("PatientBirthDate", DA), ("StudyDate", DA), ("StudyTime", TM)):
            setattr(copy, keyword, _valid(kind, text(image, keyword)))
        copy.PatientSex = sex if (sex := text(image, "PatientSex")) in ("F", "M", "O") else ""
        copy.Rows, copy.Columns, copy.SamplesPerPixel = int(number(image, "Rows")), int(number(image, "Columns")), 1
        return copy

    @property
    def analysed(self) -> bool:
        return self.result.findings is not None

    @property
    def marked(self) -> list[Cluster]:
        """The clusters that a viewer must show."""
        clusters = self.result.findings.clusters if self.result.findings else []
        return [cluster for cluster in clusters if cluster.type is None]

    @property
    def side(self) -> str | None:
        """L or R, for a series: these are the only values that its Laterality may have."""
        return side if (side := self.result.header.laterality) in ("L", "R") else None

    @property
    def label(self) -> str:
        return view_label(self.result.header) or "Image"

    @property
    def outcome(self) -> str:
        """What became of the image, in a sentence."""
        if not self.analysed:
            return f"Not analysed: {(self.result.reason or 'no cause was recorded')[:300]}."
        return marked_sentence(len(self.marked))

    @property
    def warnings(self) -> list[str]:
        return [f"Warning: {warning}." for warning in self.result.warnings]


@dataclass(frozen=True)
class Study:
    """What one set of reports is made from."""

    sources: Sequence[Source]
    model: Description
    replaces: Sequence[Reference] = ()

    @property
    def algorithm(self) -> tuple[str, str]:
        """Its name and version. A model's name is free text; the start of its hash tells two of one name apart."""
        digest = next((source.result.model.sha256[:12] for source in self.sources if source.result.model), "")
        return f"{MANUFACTURER} {self.model.method}", f"{__version__} {self.model.name} {digest}".strip()

    def hierarchy(self, references: Iterable[Reference]) -> list[Dataset]:
        """Objects of this study, listed by series (PS3.3 table C.17-3)."""
        by_series = defaultdict(list)
        for reference in references:
            by_series[reference.series].append(
                item(ReferencedSOPClassUID=reference.sop_class, ReferencedSOPInstanceUID=reference.instance)
            )
        series = [item(SeriesInstanceUID=uid, ReferencedSOPSequence=members) for uid, members in by_series.items()]
        return [item(StudyInstanceUID=self.sources[0].identity.StudyInstanceUID, ReferencedSeriesSequence=series)]

    def name_predecessor(self, document: Dataset) -> None:
        """Say which earlier document of its class this one replaces."""
        if earlier := [reference for reference in self.replaces if reference.sop_class == document.SOPClassUID]:
            document.PredecessorDocumentsSequence = self.hierarchy(earlier)


def is_mammogram(attributes: Dataset) -> bool:
    """Whether a study's report must account for this object. The rest are set aside, and leave the study whole."""
    try:
        check_supported(attributes)
    except (NotAnImageError, UnsupportedImageError):
        return False
    if sop_class(attributes) not in CAPTURE_CLASSES:
        return True
    # Scanned forms, dose pages and other CAD programs' pictures are secondary captures too.
    from_detector_or_film = stated_spacing(attributes) or text(attributes, "ConversionType") in ("DI", "DF")
    return bool(from_detector_or_film) and text(attributes, "PhotometricInterpretation").startswith("MONOCHROME")


def sources_of(images: Sequence[tuple[Path, Result]]) -> list[Source]:
    """The mammograms among a study's files, each exposure once."""
    sources = []
    for path, result in images:
        with suppress(NotAnImageError), opened(path) as kind:
            if kind != "DICOM":
                raise InputError(
                    f"a DICOM report refers to DICOM images, and this is a {kind} file; "
                    "give the study's DICOM files, or use --format json,png,html"
                )
            attributes = read_attributes(path)
            if result.status == "analysed" or is_mammogram(attributes):
                if missing := next((keyword for keyword in _UIDS if not text(attributes, keyword)), None):
                    raise InputError(f"it has no {missing}, by which a DICOM report would refer to it; export it again")
                sources.append(Source(path, replace(result, header=header_of(attributes)), attributes))
    chosen = {id(result) for result in counted_once([source.result for source in sources])}
    return [source for source in sources if id(source.result) in chosen]


def new_object(series_number: int, description: str, instance_number: int = 1, series: str = "") -> dict[str, Any]:
    """The arguments that every highdicom class takes, with new UIDs."""
    return {
        "series_instance_uid": series or new_uid(),
        "series_number": series_number,
        "series_description": f"{MANUFACTURER} {description} (research)",
        "sop_instance_uid": new_uid(),
        "instance_number": instance_number,
        "manufacturer": MANUFACTURER,
        "manufacturer_model_name": MANUFACTURER,
        "software_versions": __version__,
        "device_serial_number": "none",
        "content_qualification": "RESEARCH",
        "specific_character_set": "ISO_IR 192",
        "transfer_syntax_uid": ExplicitVRLittleEndian,
    }


def new_uid() -> str:
    """A UID under 2.25, which needs no registered root."""
    return generate_uid(prefix=None)


def marked_sentence(count: int) -> str:
    return f"{counted(count, 'calcification cluster')} marked." if count else f"{NOTHING_MARKED}."


def item(**attributes: Any) -> Dataset:
    """A dataset of these attributes, by keyword."""
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def _valid(kind: type[DA] | type[TM], value: str) -> str:
    try:
        return value if value.replace(".", "", kind is TM).isdecimal() and kind(value) is not None else ""
    except ValueError:
        return ""
