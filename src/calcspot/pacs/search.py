"""Finding exams and their mammograms in a PACS, by either protocol."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import NamedTuple, Self

from pydicom import Dataset

from calcspot.errors import NotAnImageError, UnsupportedImageError
from calcspot.mammogram import Header
from calcspot.pacs.connection import Matches, Pacs, PacsError, is_uid
from calcspot.reading.dicom_header import header_of
from calcspot.reading.dicom_values import text, values
from calcspot.reading.refusals import MAMMOGRAPHY_CLASSES, check_supported
from calcspot.studies.priors import last_prior

WILDCARDS = frozenset("*?\\")

_STUDY_KEYS = (
    *("StudyInstanceUID", "StudyDate", "AccessionNumber", "ModalitiesInStudy", "NumberOfStudyRelatedInstances"),
    *("PatientID", "PatientName", "PatientBirthDate", "IssuerOfPatientID"),  # by which a prior is told
)
_SERIES_KEYS = ("SeriesInstanceUID", "Modality", "BodyPartExamined", "SeriesDescription")
_IMAGE_KEYS = ("SOPInstanceUID", "SOPClassUID", "NumberOfFrames", "ImageType")
_WINDOW = timedelta(days=31)
_DAY, _MINUTE = timedelta(days=1), timedelta(minutes=1)


@dataclass(frozen=True)
class Exam:
    """A study as the PACS lists it. `objects` is how many it holds, if the PACS says."""

    uid: str
    header: Header
    objects: str = ""

    @classmethod
    def of(cls, row: Dataset) -> Self:
        return cls(text(row, "StudyInstanceUID"), header_of(row), text(row, "NumberOfStudyRelatedInstances"))


class ListedImage(NamedTuple):
    series_uid: str
    uid: str
    sop_class: str


class Window(NamedTuple):
    """From `start` up to `end`: whole days, or whole minutes of one day."""

    start: datetime
    end: datetime

    @property
    def last_day(self) -> date:
        return (self.end - _MINUTE).date()

    @property
    def keys(self) -> dict[str, str]:
        last = self.end - timedelta(microseconds=1)
        days = f"{self.start:%Y%m%d}" + (f"-{last:%Y%m%d}" if last.date() > self.start.date() else "")
        hours = {"StudyTime": f"{self.start:%H%M%S}-{last:%H%M%S.%f}"} if self.end - self.start < _DAY else {}
        return {"StudyDate": days} | hours

    @property
    def halves(self) -> "list[Window]":
        step = _DAY if self.end - self.start > _DAY else _MINUTE
        middle = self.start + step * ((self.end - self.start) // step // 2)
        return [Window(self.start, middle), Window(middle, self.end)] if middle > self.start else []


def windows(first: date, last: date) -> list[Window]:
    """The range a month at a time, which keeps each query light."""
    start, end = datetime.combine(first, time()), datetime.combine(last, time()) + _DAY
    starts = (start + _WINDOW * number for number in range(-((start - end) // _WINDOW)))
    return [Window(each, min(each + _WINDOW, end)) for each in starts]


class DateSearch:
    """Lists the mammography exams of windows, whole even if the PACS limits its answers.

    Many do so in silence, and some count series and not studies. So an answer is believed only when the two halves of
    its window share it out, and add nothing to it.
    """

    def __init__(self, pacs: Pacs) -> None:
        self._pacs = pacs
        self._limit = float("inf")
        self._indivisible: dict[date, float] = {}

    def exams(self, window: Window) -> list[Exam]:
        rows = self._whole(window, self._ask(window)).values()
        return [Exam.of(row) for row in rows if _may_hold_mammograms(row)]

    @property
    def doubtful_days(self) -> list[date]:
        """The days whose list was cut short, and could not be divided further."""
        return sorted(day for day, count in self._indivisible.items() if count >= self._limit)

    def _ask(self, window: Window) -> Matches:
        return self._pacs.find("STUDY", window.keys | {"ModalitiesInStudy": "MG"}, _STUDY_KEYS)

    def _whole(self, window: Window, answer: Matches) -> dict[str, Dataset]:
        found = _by_uid(answer)
        if len(found) < 2 and not answer.cut_short:
            return found
        halves = {half: self._ask(half) for half in window.halves}
        parts = [_by_uid(part).keys() for part in halves.values()]
        again: dict[str, Dataset] = {}
        if any(part != found.keys() for part in parts):  # or the PACS ignores the time, or the studies have none
            if all(parts) and parts[0] ^ parts[1] == found.keys() and not answer.cut_short:
                return found
            for half, part in halves.items():
                again |= self._whole(half, part)
        if again.keys() - found.keys():
            self._limit = min(self._limit, len(answer.rows))
        if found.keys() - again.keys():
            day, count = window.start.date(), float("inf") if answer.cut_short else len(answer.rows)
            self._indivisible[day] = max(count, self._indivisible.get(day, 0))
        return found | again


def exams_with_accession(pacs: Pacs, number: str) -> list[Exam]:
    rows = _by_uid(pacs.find("STUDY", {"AccessionNumber": number}, _STUDY_KEYS)).values()
    return [Exam.of(row) for row in rows if text(row, "AccessionNumber").casefold() == number.casefold()]


def earlier_exams(pacs: Pacs, header: Header) -> Iterator[Exam]:
    """The same woman's earlier mammography exams, the last first."""
    if not header.patient_id or not header.study_date or WILDCARDS & set(header.patient_id):
        return
    matching = {"PatientID": header.patient_id}
    exams = [Exam.of(row) for row in _all(pacs.find("STUDY", matching, _STUDY_KEYS)) if _may_hold_mammograms(row)]
    while exam := last_prior(header, exams):
        exams.remove(exam)
        if exam.uid != header.study_uid:
            yield exam


def mammograms_of(pacs: Pacs, exam: Exam) -> tuple[list[ListedImage], int]:
    """The images that may be 2-D mammograms, as far as a query tells, and how many other series and images it has."""
    images, others, study = [], 0, {"StudyInstanceUID": exam.uid}
    for series in _all(pacs.find("SERIES", study, _SERIES_KEYS)):
        series.BodyPartExamined = text(series, "BodyPartExamined") or "BREAST"  # the file will tell
        if not is_mammogram(_only(series, "Modality", "BodyPartExamined")):
            others += 1
            continue
        if not is_uid(series_uid := text(series, "SeriesInstanceUID")):
            raise PacsError("a series' UID is missing or invalid")
        for image in _all(pacs.find("IMAGE", study | {"SeriesInstanceUID": series_uid}, _IMAGE_KEYS)):
            image.update(_only(series, *_SERIES_KEYS))
            image.SOPClassUID = text(image, "SOPClassUID") or MAMMOGRAPHY_CLASSES[0]  # likewise
            if is_mammogram(image):
                images.append(ListedImage(series_uid, text(image, "SOPInstanceUID"), text(image, "SOPClassUID")))
            else:
                others += 1
    if not all(is_uid(image.uid) for image in images):
        raise PacsError("an image's UID is missing or invalid")
    return images, others


def is_mammogram(attributes: Dataset) -> bool:
    """Whether nothing in this header, or part of one, would make `detect` set the image aside."""
    try:
        check_supported(attributes, spacing_given=True)
    except (NotAnImageError, UnsupportedImageError):
        return False
    return True


def _may_hold_mammograms(row: Dataset) -> bool:
    """A PACS need not match on the modalities, nor state them."""
    modalities = values(row, "ModalitiesInStudy")
    return "MG" in modalities or not modalities


def _only(row: Dataset, *keywords: str) -> Dataset:
    return Dataset({row[keyword].tag: row[keyword] for keyword in keywords if keyword in row})


def _by_uid(answer: Matches) -> dict[str, Dataset]:
    return {text(row, "StudyInstanceUID"): row for row in answer.rows}


def _all(answer: Matches) -> list[Dataset]:
    if answer.cut_short:
        raise PacsError("it cut its answer short; have its limit on results raised")
    return answer.rows
