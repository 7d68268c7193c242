"""What a study, a duplicate and a set-aside view are, for the tables, the reports, the workstation and the node.

A UID is only a claim. Anonymisers repeat UIDs, so two patients never share a study, and two images with different
pixels are never taken for one.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from posixpath import dirname
from typing import Literal, Self

from calcspot.errors import RefusalCode
from calcspot.lesions import Comparison, Lesion, View, find_lesions
from calcspot.mammogram import Header
from calcspot.storage.results import MarkCounts, Result
from calcspot.studies.duplicates import find_duplicates, with_open_corrections
from calcspot.wording import counted

StudyStatus = Literal["analysed", "partly analysed", "not analysed"]

_BREASTS = {"R": "right", "L": "left"}
_SCREENING_VIEWS = {(side, view) for side in _BREASTS for view in ("CC", "MLO")}
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".pgm", ".ppm", ".bmp", ".gif")


def study_id(name: str, header: Header) -> str:
    """What the images of one woman's exam share: 20 hexadecimal digits. An image with no ids stands alone."""
    if not is_identified(header):
        return short_id(name)
    if header.exam:
        return short_id(repr((header.patient_id, header.exam)))
    facts = header.patient_id, header.patient_check, header.study_uid, header.study_date, header.accession_number
    return short_id(repr(facts))


def is_identified(header: Header) -> bool:
    return bool(header.patient_id or header.study_uid or header.accession_number)


def short_id(text: str) -> str:
    """A stand-in for any text that is safe in an address or a file name."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:20]


@dataclass(frozen=True)
class Study:
    """One woman's exam on one day. Make it with `Study.of` or `studies_of`, from results or their summaries.

    Attributes:
        results: Every file, in the order given.
        views: The ordinary mammograms, analysed or not, each exposure once. Only these count.
        set_aside: Tomosynthesis, screen captures and other images that are no ordinary mammograms.
        duplicates: For the name of each other file, the name of the one that stands for it.
        unread_beside: The names of files too damaged to tell whose they are, which may be views of this study.
        prior: The same woman's last earlier exam, if it was compared.
        comparisons: One for each marked cluster, if there is a prior.
    """

    results: tuple[Result, ...]
    views: tuple[Result, ...]
    set_aside: tuple[Result, ...]
    duplicates: Mapping[str, str]
    unread_beside: tuple[str, ...] = ()
    prior: "Study | None" = None
    comparisons: tuple[Comparison, ...] = ()

    @classmethod
    def of(cls, results: Iterable[Result], unread_beside: Iterable[str] = (), *, newest_first: bool = False) -> Self:
        """The study of results that share a `study_id` and differ in name. Of equal copies the first counts.

        Args:
            newest_first: They are in order of arrival, the last first, which tells a correction where headers do not.
        """
        results = tuple(results)
        duplicates = find_duplicates(results)
        if not newest_first:
            results = with_open_corrections(results, duplicates)
        kept = [result for result in results if result.image not in duplicates]
        views = tuple(result for result in kept if not result.unsupported)
        set_aside = tuple(result for result in kept if result.unsupported)
        return cls(results, views, set_aside, duplicates, tuple(unread_beside))

    @property
    def header(self) -> Header:
        """For the patient, the date, the accession number and the study's UID, which all its images share."""
        return self.results[0].header

    @property
    def id(self) -> str:
        return study_id(self.results[0].image, self.header)

    @property
    def case_id(self) -> str:
        """Its name on a page for sharing. Where `id` comes from a file's name, this cannot confirm a guess of it."""
        first = self.results[0]
        return self.id if is_identified(self.header) else short_id(f"{first.image} {first.input_sha256}")

    @property
    def is_exam(self) -> bool:
        """Whether it is all that is known of an exam, and not an image that stands alone for want of ids."""
        return is_identified(self.header)

    @cached_property
    def analysed(self) -> tuple[Result, ...]:
        return tuple(view for view in self.views if view.findings is not None)

    @property
    def status(self) -> StudyStatus:
        """Only a study that is `analysed` may be said to have no marks."""
        if not self.analysed:
            return "not analysed"
        missed = len(self.analysed) < len(self.views) or self.unread_beside or self._imaged & {*self.not_examined}
        return "partly analysed" if missed else "analysed"

    def status_of(self, side: str | None) -> StudyStatus:
        """The status of one breast. A lost file of unknown side counts against it, unless it has a CC and an MLO."""
        own = [view for view in self.views if view.header.laterality == side]
        analysed = {view.header.view for view in own if view.findings is not None}
        if not analysed:
            return "not analysed"
        unsided = self.unread_beside or any(not (view.findings or view.header.laterality) for view in self.views)
        missed = any(view.findings is None for view in own) or (unsided and not analysed >= {"CC", "MLO"})
        return "partly analysed" if missed else "analysed"

    @property
    def not_examined(self) -> tuple[str, ...]:
        """The breasts, R and L, with no analysed view. A view of unknown side may show one that has no other image."""
        examined = {view.header.laterality for view in self.analysed}
        if "B" in examined or not self.is_exam:
            return ()
        unexamined = (side for side in _BREASTS if side not in examined)
        return tuple(side for side in unexamined if side in self._imaged or None not in examined)

    @property
    def _imaged(self) -> set[str | None]:
        return {result.header.laterality for result in (*self.views, *self.set_aside)}

    @property
    def gaps(self) -> list[str]:
        """Sentences on what was not examined, to stand beside any summary. They hold no file name."""
        gaps = [f"The {_BREASTS[side]} breast was not examined." for side in self.not_examined]
        if lost := sum(view.status in ("refused", "failed") for view in self.views):
            gaps.append(f"{lost} of {counted(len(self.views), 'image')} not analysed.")
        if unread := len(self.unread_beside):
            verb = "was" if unread == 1 else "were"
            gaps.append(f"{counted(unread, 'file')} beside these images {verb} not analysed, and may belong with them.")
        return gaps

    @property
    def warnings(self) -> list[str]:
        """Those of its analysed views, each once."""
        return list(dict.fromkeys(warning for view in self.analysed for warning in view.warnings))

    @property
    def counts(self) -> MarkCounts:
        """Over its analysed views. A cluster that is seen in two counts twice; `lesions` counts it once."""
        return total_counts(self.analysed)

    @cached_property
    def lesions(self) -> tuple[Lesion, ...]:
        """Most suspicious first. Each sighting names its image by `Result.image`."""
        views = [View(view.image, view.header, view.findings) for view in self.views if view.findings is not None]
        if not any(view.findings.clusters for view in views):
            return ()
        return tuple(lesion.compared(self.comparisons) for lesion in find_lesions(views))


def total_counts(results: Iterable[Result]) -> MarkCounts:
    each = [result.counts for result in results]
    return MarkCounts(
        sum(counts.calcifications for counts in each),
        sum(counts.clusters for counts in each),
        max((counts.best_score for counts in each if counts.best_score is not None), default=None),
    )


def studies_of(results: Sequence[Result]) -> list[Study]:
    """The studies of a folder's results, in order of their first images."""
    grouped = defaultdict(list)
    for result in results:
        grouped[study_id(result.image, result.header)].append(result)
    identified = (result for result in results if is_identified(result.header) and not is_unread(result))
    unread = UnreadFiles(
        [result for result in results if is_unread(result)],
        ((result.image, study_id(result.image, result.header)) for result in identified),
    )
    return [unread.add_to(Study.of(group)) for group in grouped.values()]


def is_unread(result: Result) -> bool:
    """Whether a file may be a DICOM mammogram of which not even the study could be read."""
    return (
        result.status in ("refused", "failed")
        and not (result.header.study_uid or result.unsupported or result.code == RefusalCode.NOT_AN_IMAGE)
        and not result.image.lower().endswith(_PICTURE_SUFFIXES)
    )


class UnreadFiles:
    """Tells which studies an unread file may belong to.

    With a patient id, it may belong to her studies. Without, it may belong to a study in its folder that is alone
    there, or that lacks a screening view. If the folder holds no study, as where each series has its own, those in the
    folders next to it are considered instead.

    Args:
        unread: The results for which `is_unread` holds.
        identified: The name and `study_id` of each other file that has ids. It is not read if `unread` is empty.
    """

    def __init__(self, unread: Sequence[Result], identified: Iterable[tuple[str, str]]) -> None:
        self._by_patient: dict[str | None, list[Result]] = defaultdict(list)
        for result in unread:
            self._by_patient[result.header.patient_id].append(result)
        names = [result.image for result in self._by_patient.pop(None, [])]
        studies_in: dict[str, set[str]] = {place: set() for name in names for place in _places(name)}
        for name, study in identified if names else ():
            for place in _places(name):
                if place in studies_in and len(studies_in[place]) < 2:  # two are enough to tell that one is not alone
                    studies_in[place].add(study)
        self._shared_places = {place for place, studies in studies_in.items() if len(studies) > 1}
        self._by_place = defaultdict(list)
        for name in names:
            folder, neighbourhood = _places(name)
            self._by_place[folder if studies_in[folder] else neighbourhood].append(name)

    def add_to(self, study: Study) -> Study:
        """The study, with its `unread_beside`."""
        if not (self._by_patient or self._by_place) or not is_identified(study.header):
            return study
        if all(map(is_unread, study.results)):
            return study
        names = [
            result.image
            for result in self._by_patient.get(study.header.patient_id, ())
            if result.header.study_date in (None, study.header.study_date)
            and result.header.accession_number in (None, study.header.accession_number)
            and study_id(result.image, result.header) != study.id
        ]
        complete = {(view.header.laterality, view.header.view) for view in study.views} >= _SCREENING_VIEWS
        for place in sorted({place for result in study.results for place in _places(result.image)}):
            if not (complete and place in self._shared_places):
                names += self._by_place.get(place, ())
        return replace(study, unread_beside=tuple(names))


def _places(name: str) -> tuple[str, str]:
    """A file's folder, and a name for that folder with those next to it."""
    folder = dirname(name)
    return folder, f"{dirname(folder)}//" if folder else "///"
