"""What all the formats say alike: which images, what became of them, which lesions they show, and who found those."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from pydicom import Dataset

from calcspot import __version__
from calcspot.errors import InputError
from calcspot.findings import NOTHING_MARKED, Cluster
from calcspot.imaging.film import image_kind
from calcspot.lesions import Lesion, describe
from calcspot.reading.dicom import attributes_of
from calcspot.reading.dicom_values import sop_class, text
from calcspot.reading.files import errors_naming, kind_of, open_binary
from calcspot.reading.refusals import MANUFACTURER
from calcspot.reports.dicom.identity import UID_KEYWORDS, identity_of
from calcspot.reports.dicom.objects import Reference, item, new_uid
from calcspot.reports.wording import counted, view_label
from calcspot.storage.model_file import Model
from calcspot.storage.results import ModelIdentity, Result
from calcspot.studies.study import Study

_MAX_REASON = 300  # characters; a presentation state's caption holds 1,024
_HASH_DIGITS = 12


class Algorithm(NamedTuple):
    """The model that analysed an image, and how it marked.

    Attributes:
        version: Of calcspot, then the model's name, which is free text, and the start of its hash.
        looser_thresholds: The model's measured thresholds below `threshold`, highest first.
    """

    name: str
    version: str
    threshold: float | None
    looser_thresholds: tuple[float, ...]

    @classmethod
    def of(cls, result: Result, model: Model) -> Self:
        """After a restart of the node a result may be another model's, whose other thresholds are unknown."""
        description = model.description
        maker = result.model or ModelIdentity(description.method, description.name, model.sha256)
        threshold = result.findings.threshold if result.findings else None
        looser: set[float] = set()
        if result.findings and maker.sha256 == model.sha256:
            threshold = description.threshold if threshold is None else threshold
            kind = image_kind(max(result.spacing_mm or (0,)))
            points = [point for point in description.operating_points if point.kind == kind]
            looser = {
                point.threshold for point in points or description.operating_points if point.threshold < threshold
            }
        release = result.options.release if result.options else __version__
        version = f"{release} {maker.name} {maker.sha256[:_HASH_DIGITS]}".strip()
        return cls(f"{MANUFACTURER} {maker.method}", version, threshold, tuple(sorted(looser, reverse=True)))


@dataclass(frozen=True, eq=False)
class ReportedImage:
    """An image that a report refers to. `attributes` is its file's header as it stands."""

    path: Path
    result: Result
    attributes: Dataset
    algorithm: Algorithm

    @cached_property
    def identity(self) -> Dataset:
        return identity_of(self.attributes)

    @property
    def analysed(self) -> bool:
        return self.result.findings is not None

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
        if self.result.findings is None:
            return f"Not analysed: {(self.result.reason or 'no cause was recorded')[:_MAX_REASON]}."
        count = len(self.result.findings.clusters)
        return f"{counted(count, 'calcification cluster')} marked." if count else f"{NOTHING_MARKED}."

    @property
    def warnings(self) -> list[str]:
        return [f"Warning: {warning}." for warning in self.result.warnings]


class LesionMark(NamedTuple):
    """A lesion's cluster in one image. `position` is its index in that image's `all_clusters`."""

    lesion: Lesion
    image: ReportedImage
    position: int
    cluster: Cluster


class ReportedStudy:
    """What one set of reports is made from.

    Attributes:
        images: The study's mammograms, each exposure once; then the set-aside views of a breast that has no others.
        mammograms: The first of those groups.
        lesions: Most suspicious first.
        gaps: Sentences on what was not examined.
        complete: Whether all that was imaged was analysed.

    Raises:
        InputError: A file is not DICOM, or lacks the UIDs by which a report refers to it. One that was not analysed
            either is only counted, if the study has others.
    """

    def __init__(self, study: Study, paths: Mapping[str, Path], model: Model, replaces: Sequence[Reference]) -> None:
        only_views = [result for result in study.set_aside if result.header.laterality in study.not_examined]
        self.images = _referable([*study.views, *only_views], paths, model)
        self.mammograms = [image for image in self.images if not image.result.unsupported]
        self.lesions, self.gaps, self.complete = study.lesions, study.gaps, study.status == "analysed"
        self._replaces = replaces
        self._series: dict[tuple[str, str | None], str] = defaultdict(new_uid)
        self._tracking_uids = {lesion.number: new_uid() for lesion in self.lesions}
        by_name = {image.result.image: image for image in self.images}
        self._marks = [
            LesionMark(lesion, by_name[sighting.image], sighting.index, sighting.cluster)
            for lesion in self.lesions
            for sighting in lesion.sightings
        ]

    @property
    def patient(self) -> Dataset:
        """The patient's and the study's identity."""
        return self.images[0].identity

    @property
    def headline(self) -> str:
        """What was found, in a sentence. It is empty if nothing was analysed."""
        if self.lesions:
            clusters = counted(sum(mark.cluster.marked for mark in self._marks), "calcification cluster")
            return f"{counted(len(self.lesions), 'lesion')}, with {clusters} marked."
        return f"{NOTHING_MARKED}." if any(image.analysed for image in self.images) else ""

    def marks_of(self, lesion: Lesion) -> list[LesionMark]:
        """Its clusters in all views. One may be below the threshold, if another is marked."""
        return [mark for mark in self._marks if mark.lesion is lesion]

    def marks_in(self, image: ReportedImage) -> list[LesionMark]:
        """The image's marked clusters, which a viewer must show, in the order of their lesions."""
        return [mark for mark in self._marks if mark.image is image and mark.cluster.marked]

    def notes_on(self, image: ReportedImage) -> list[str]:
        """The sentences for an object that speaks of one image, and may be seen without the others."""
        return [*self.gaps, image.outcome, *image.warnings]

    def tracking_uid(self, lesion: Lesion) -> str:
        """The lesion's UID, which is the same in every report of the set."""
        return self._tracking_uids[lesion.number]

    def series_uid(self, kind: str, image: ReportedImage) -> str:
        """Objects of one kind are in one series a side, as a series has one laterality."""
        return self._series[kind, image.side]

    def hierarchy(self, references: Iterable[Reference]) -> list[Dataset]:
        """Objects of this study, listed by series (PS3.3 table C.17-3)."""
        by_series = defaultdict(list)
        for reference in dict.fromkeys(references):
            by_series[reference.series].append(
                item(ReferencedSOPClassUID=reference.sop_class, ReferencedSOPInstanceUID=reference.instance)
            )
        series = [item(SeriesInstanceUID=uid, ReferencedSOPSequence=members) for uid, members in by_series.items()]
        return [item(StudyInstanceUID=self.patient.StudyInstanceUID, ReferencedSeriesSequence=series)]

    def name_predecessor(self, document: Dataset) -> None:
        """Say which earlier document of its class this one replaces."""
        if earlier := [reference for reference in self._replaces if reference.sop_class == document.SOPClassUID]:
            document.PredecessorDocumentsSequence = self.hierarchy(earlier)


def lesion_name(lesion: Lesion) -> str:
    return f"Lesion {lesion.number}"


def lesion_sentence(lesion: Lesion) -> str:
    """What it is and where, as a radiologist would put it. It gives no verdict."""
    return f"{lesion_name(lesion)}: {describe(lesion)}"


def _referable(results: Sequence[Result], paths: Mapping[str, Path], model: Model) -> list[ReportedImage]:
    # A report of no findings holds no mark at any operating point, so that its summary is true in every viewer.
    any_marked = any(result.findings and result.findings.clusters for result in results)
    images, errors = [], []
    for result in results:
        algorithm = Algorithm.of(result, model)
        algorithm = algorithm if any_marked else algorithm._replace(looser_thresholds=())
        try:
            attributes = _attributes(paths[result.image])
        except InputError as error:
            if result.findings is not None:
                raise
            errors.append(error)
        else:
            images.append(ReportedImage(paths[result.image], _without_malignancy(result), attributes, algorithm))
    if errors and not images:
        raise errors[0]
    return images


def _attributes(path: Path) -> Dataset:
    with errors_naming(path), open_binary(path) as file:
        if (kind := kind_of(file, path.name)) != "DICOM":
            raise InputError(
                f"a DICOM report refers to DICOM images, and this is a {kind} file; "
                "give the study's DICOM files, or use --format json,png,html"
            )
        attributes = attributes_of(file)
        stated = {keyword: text(attributes, keyword) for keyword in UID_KEYWORDS}
        for keyword, value in (stated | {"SOPClassUID": sop_class(attributes)}).items():
            if not value:
                raise InputError(f"it has no {keyword}, by which a DICOM report would refer to it; export it again")
        return attributes


def _without_malignancy(result: Result) -> Result:
    """A report may end in a patient's record, so not even a picture in it shows that score."""
    if result.findings is None:
        return result
    clusters = tuple(replace(cluster, malignancy=None) for cluster in result.findings.all_clusters)
    return replace(result, findings=replace(result.findings, all_clusters=clusters))
