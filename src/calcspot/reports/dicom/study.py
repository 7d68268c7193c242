"""What all the formats say alike: which images, what became of them, which lesions they show, and who found those."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydicom import Dataset
from pydicom.uid import DigitalMammographyXRayImageStorageForPresentation

from calcspot import __version__
from calcspot.errors import InputError, RefusalCode
from calcspot.findings import NOTHING_MARKED, Box, Cluster
from calcspot.lesions import Lesion, describe
from calcspot.lesions.change import Comparison
from calcspot.methods.claims import claims_for
from calcspot.reading.dicom import attributes_of
from calcspot.reading.dicom_values import sop_class, text
from calcspot.reading.files import errors_naming, kind_of, open_binary
from calcspot.reading.refusals import MANUFACTURER
from calcspot.reports.dicom.identity import UID_KEYWORDS, identity_of
from calcspot.reports.dicom.objects import Reference, item, new_uid
from calcspot.reports.dicom.options import ReportOptions
from calcspot.reports.wording import view_label
from calcspot.storage.model_file import Model
from calcspot.storage.results import ModelIdentity, Result
from calcspot.studies.study import Study
from calcspot.wording import counted

_MAX_REASON = 300  # characters; a presentation state's caption holds 1,024
_MAX_VIEW = 16  # characters; a series' description holds 64
_HASH_DIGITS = 12


class Algorithm(NamedTuple):
    """The model that analysed an image, and how it marked.

    Attributes:
        version: Of calcspot, then the model's name, which is free text, and the start of its hash.
        looser_thresholds: The model's thresholds below `threshold`, highest first, if optional marks are sent.
    """

    name: str
    version: str
    threshold: float | None
    looser_thresholds: tuple[float, ...]

    @classmethod
    def of(cls, result: Result, model: Model, optional_marks: bool) -> Self:
        """After a restart of the node a result may be another model's, whose other thresholds are unknown."""
        description = model.description
        maker = result.model or ModelIdentity(description.method, description.name, model.sha256)
        threshold = result.findings.threshold if result.findings else None
        looser: tuple[float, ...] = ()
        if optional_marks and threshold is not None and maker.sha256 == model.sha256:
            points = claims_for(description, result.header.image_kind).points
            looser = tuple(point.threshold for point in points if point.threshold < threshold)
        release = result.options.release if result.options else __version__
        version = f"{release} {maker.name} {maker.sha256[:_HASH_DIGITS]}".strip()
        return cls(f"{MANUFACTURER} {maker.method}", version, threshold, looser)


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

    @cached_property
    def stand_in(self) -> Dataset:
        """Its identity as a plain mammogram's, for highdicom, which demands a geometry of the class of volumes.

        A synthetic view may be stored in that class. Call `restore_class` on what is made from this.
        """
        stand_in = deepcopy(self.identity)
        stand_in.SOPClassUID = DigitalMammographyXRayImageStorageForPresentation
        return stand_in

    def restore_class(self, report: Dataset) -> None:
        for element in report.iterall():
            if element.keyword == "ReferencedSOPClassUID":
                element.value = self.identity.SOPClassUID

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
        return f"{self.result.findings.summary}."

    @property
    def warnings(self) -> list[str]:
        return [f"Warning: {warning}." for warning in self.result.warnings]

    def points(self, places: ArrayLike) -> np.ndarray:
        """(x, y) places as rows of DICOM's coordinates, where the first pixel's centre is (0.5, 0.5)."""
        return (np.reshape(places, (-1, 2)) + 0.5).clip(0, (self.identity.Columns, self.identity.Rows))

    def outline(self, box: Box) -> np.ndarray:
        """A box as a closed line."""
        x0, y0, x1, y1 = box
        return self.points([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)])


class LesionMark(NamedTuple):
    """A lesion's cluster in one image. `position` is its index in that image's `all_clusters`."""

    lesion: Lesion
    image: ReportedImage
    position: int
    cluster: Cluster
    comparison: Comparison | None


class ReportedStudy:
    """What one set of reports is made from.

    Attributes:
        images: The study's mammograms, each exposure once; then the set-aside views of a breast that has no others.
        prior_images: Those of the earlier exam with which a mark was compared, by name.
        lesions: Most suspicious first.
        gaps: Sentences on what was not examined.
        complete: Whether all that was imaged was analysed.

    Raises:
        InputError: A file is not DICOM, or lacks the UIDs by which a report refers to it. One that was not analysed
            either is only counted, if the study has others.
    """

    def __init__(
        self,
        study: Study,
        paths: Mapping[str, Path],
        model: Model,
        options: ReportOptions,
        replaces: Sequence[Reference],
        notes: Sequence[str],
    ) -> None:
        self.lesions, self.gaps, self.complete = study.lesions, [*study.gaps, *notes], study.status == "analysed"
        # A report of no findings holds no mark at any operating point, so that its summary is true in every viewer.
        self.optional_marks = options.optional_marks and bool(self.lesions)

        def refer_to(result: Result) -> ReportedImage:
            path = paths[result.image]
            return ReportedImage(path, result, _attributes(path), Algorithm.of(result, model, self.optional_marks))

        self.images, errors = [], []
        for result in reported_results(study):
            try:
                self.images.append(refer_to(result))
            except InputError as error:
                if result.findings is not None:
                    raise
                errors.append(error)
        if not self.images:
            raise errors[0]
        compared = {each.prior_image for each in study.comparisons if each.change != "not comparable"}
        self.prior_images: dict[str | None, ReportedImage] = {}
        for result in study.prior.results if study.prior else ():
            if result.image in compared:
                with suppress(InputError):  # the change is still said in words
                    self.prior_images[result.image] = refer_to(result)
        self._replaces = replaces
        self._tracking_uids = {lesion.number: new_uid() for lesion in self.lesions}
        by_name = {image.result.image: image for image in self.images}
        self._marks = [
            LesionMark(lesion, by_name[seen.image], seen.index, seen.cluster, seen.comparison)
            for lesion in self.lesions
            for seen in lesion.sightings
        ]

    @property
    def patient(self) -> Dataset:
        """The patient's and the study's identity."""
        return self.images[0].identity

    @property
    def subjects(self) -> list[ReportedImage]:
        """The images that get objects of their own. With nothing marked, one object speaks for the whole study."""
        if self.lesions:
            return [image for image in self.images if not image.result.unsupported]
        return [min(self.images, key=lambda image: not image.analysed)]

    def sentences(self) -> list[str]:
        """What was found in the whole study, and what was not examined, with the causes."""
        analysed = sum(image.analysed for image in self.images)
        headline = [f"{NOTHING_MARKED}."] if analysed else []
        if self.lesions:
            clusters = counted(sum(mark.cluster.marked for mark in self._marks), "calcification cluster")
            headline = [f"{counted(len(self.lesions), 'lesion')}, with {clusters} marked."]
        counts = f"Images analysed: {analysed} of {len(self.images)}."
        return [*headline, *self.gaps, *map(lesion_sentence, self.lesions), counts, *dict.fromkeys(self._cautions())]

    def _cautions(self) -> Iterator[str]:
        for image in self.images:
            yield from (f"{image.label}: {note}" for note in (image.warnings if image.analysed else [image.outcome]))

    def notes_on(self, image: ReportedImage) -> list[str]:
        """The sentences for the object of one of `subjects`, which may be seen without the others."""
        return [*self.gaps, f"{image.label}: {image.outcome}", *image.warnings] if self.lesions else self.sentences()

    def series_name(self, image: ReportedImage, content: str) -> str:
        """For the object of one of `subjects`, such as "L MLO marks". Viewers list series, so each has its own."""
        if not self.lesions:
            outcome = "no clusters marked" if self.complete else "partly analysed, no marks"
            return f"all views: {outcome if image.analysed else 'not analysed'}"
        earlier = Counter(other.label for other in self.images[: self.images.index(image)])[image.label]
        view = image.label[:_MAX_VIEW].replace("\\", "/")
        return f"{view}{f' ({earlier + 1})' if earlier else ''} {content}"

    def marks_of(self, lesion: Lesion) -> list[LesionMark]:
        """Its clusters in all views. One that is below the threshold is there only with optional marks."""
        return [mark for mark in self._marks if mark.lesion is lesion and (mark.cluster.marked or self.optional_marks)]

    def marks_in(self, image: ReportedImage) -> list[LesionMark]:
        """The image's marked clusters, which a viewer must show, in the order of their lesions."""
        return [mark for mark in self._marks if mark.image is image and mark.cluster.marked]

    def tracking_uid(self, lesion: Lesion) -> str:
        """The lesion's UID, which is the same in every report of the set."""
        return self._tracking_uids[lesion.number]

    def name_predecessors(self, document: Dataset) -> None:
        """Say which earlier documents of its class this one replaces."""
        if earlier := [reference for reference in self._replaces if reference.sop_class == document.SOPClassUID]:
            document.PredecessorDocumentsSequence = hierarchy(self.patient.StudyInstanceUID, earlier)


def reported_results(study: Study) -> list[Result]:
    """The results that a study's reports speak of. A study of another modality or body part has none, and no report."""
    if study.views:
        return [*study.views, *(view for view in study.set_aside if view.header.laterality in study.not_examined)]
    return [
        view
        for view in study.set_aside
        if view.code != RefusalCode.OTHER_MODALITY and (view.code != RefusalCode.SCREEN_CAPTURE or view.header.view)
    ]


def hierarchy(study_uid: str, references: Iterable[Reference]) -> list[Dataset]:
    """Objects of one study, listed by series (PS3.3 table C.17-3)."""
    by_series = defaultdict(list)
    for reference in dict.fromkeys(references):
        by_series[reference.series].append(
            item(ReferencedSOPClassUID=reference.sop_class, ReferencedSOPInstanceUID=reference.instance)
        )
    series = [item(SeriesInstanceUID=uid, ReferencedSOPSequence=members) for uid, members in by_series.items()]
    return [item(StudyInstanceUID=study_uid, ReferencedSeriesSequence=series)]


def lesion_name(lesion: Lesion) -> str:
    return f"Lesion {lesion.number}"


def lesion_sentence(lesion: Lesion) -> str:
    """What it is and where, as a radiologist would put it. It gives no verdict."""
    return f"{lesion_name(lesion)}: {describe(lesion)}"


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
