"""One set of reports for one study."""

import traceback
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset

from calcspot.errors import InputError, without_place
from calcspot.reports.dicom.cad_report import cad_report
from calcspot.reports.dicom.capture import capture
from calcspot.reports.dicom.measurement_report import measurement_report
from calcspot.reports.dicom.objects import Reference
from calcspot.reports.dicom.presentation_state import presentation_state
from calcspot.reports.dicom.segmentation import segmentation
from calcspot.reports.dicom.study import ReportedImage, ReportedStudy
from calcspot.storage.atomic import write_atomically
from calcspot.storage.model_file import Model
from calcspot.studies.study import Study, is_unread

_DOCUMENTS: dict[str, Callable[[ReportedStudy], Dataset]] = {"sr": cad_report, "tid1500": measurement_report}
_ONE_AN_IMAGE: dict[str, Callable[[ReportedImage, int, ReportedStudy], Dataset | None]] = {
    "gsps": presentation_state,
    "sc": capture,
    "seg": segmentation,
}
FORMATS = (*_DOCUMENTS, *_ONE_AN_IMAGE)


class ReportFile(NamedTuple):
    name: str
    reference: Reference
    content: bytes


class ReportSet(NamedTuple):
    """The reports that were made, and why any other was not. The causes quote nothing from a header."""

    files: list[ReportFile]
    problems: list[str]


class SavedReports(NamedTuple):
    paths: list[Path]
    problems: list[str]


def save_reports(
    study: Study, paths: Mapping[str, Path], folder: Path, formats: Collection[str], model: Model
) -> SavedReports:
    """Write what `make_reports` gives into a folder of the study's own, in place of earlier ones of those formats."""
    files, problems = make_reports(study, paths, formats, model)
    for file in files:
        write_atomically(folder / file.name, file.content)
    written = [folder / file.name for file in files]
    for kind in set(formats).intersection(FORMATS):
        for path in set(folder.glob(f"{kind}*.dcm")).difference(written):
            path.unlink()
    return SavedReports(written, problems)


def make_reports(
    study: Study, paths: Mapping[str, Path], formats: Collection[str], model: Model, replaces: Sequence[Reference] = ()
) -> ReportSet:
    """A study's reports. One that cannot be made does not stop the others. A study with no mammogram has none.

    Args:
        study: From whole results, not summaries.
        paths: The file of each result, by `Result.image`.
        formats: Any of `FORMATS`. Other names are passed over.
        model: The model in use, for its operating points.
        replaces: The study's last reports. Each new document names the one of its own class.

    Raises:
        InputError: A file is not DICOM, or lacks the UIDs by which a report refers to it.
    """
    made = ReportSet([], [])
    if all(map(is_unread, study.views)):  # an unread file is spoken of by the studies that it may belong to
        return made
    # Libraries warn of each irregular header value, and quote it: it could be a name.
    with warnings.catch_warnings(action="ignore"):
        for name, build in _builders(ReportedStudy(study, paths, model, replaces), formats):
            try:
                if (report := build()) is not None:
                    made.files.append(ReportFile(name, Reference.to(report), _encoded(report)))
            except (OSError, MemoryError):
                raise
            except Exception as error:  # odd header values make highdicom and pydicom raise every kind
                made.problems.append(f"{name} could not be made: {_cause(error, paths)}")
    return made


def _builders(study: ReportedStudy, formats: Collection[str]) -> Iterator[tuple[str, Callable[[], Dataset | None]]]:
    for kind, build_document in _DOCUMENTS.items():
        if kind in formats:
            yield f"{kind}.dcm", partial(build_document, study)
    for kind, build in _ONE_AN_IMAGE.items():
        for number, image in enumerate(study.mammograms if kind in formats else (), 1):
            yield f"{kind}-{number}.dcm", partial(build, image, number, study)


def _cause(error: Exception, paths: Mapping[str, Path]) -> str:
    """A library's message may quote a name, so of its errors only the kind and the place are given."""
    if isinstance(error, InputError):
        return min((without_place(error, path) for path in paths.values()), key=len)
    place = traceback.extract_tb(error.__traceback__)[-1].name
    return f"a value in the study's headers cannot be written ({type(error).__name__} in {place})"


def _encoded(report: Dataset) -> bytes:
    file = BytesIO()
    report.save_as(file, enforce_file_format=True)
    return file.getvalue()
