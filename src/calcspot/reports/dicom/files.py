"""One set of reports for one study."""

import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset, dcmread

from calcspot.errors import InputError, warnings_ignored, without_place
from calcspot.reports.dicom.cad_report import cad_report
from calcspot.reports.dicom.capture import capture
from calcspot.reports.dicom.measurement_report import measurement_report
from calcspot.reports.dicom.objects import Reference
from calcspot.reports.dicom.options import DEFAULT_OPTIONS, ReportOptions
from calcspot.reports.dicom.presentation_state import presentation_state
from calcspot.reports.dicom.segmentation import segmentation
from calcspot.reports.dicom.study import ReportedImage, ReportedStudy, reported_results
from calcspot.reports.dicom.vocabulary import recode_as_srt
from calcspot.reports.formats import DICOM_FORMATS
from calcspot.storage.atomic import write_atomically
from calcspot.storage.model_file import Model
from calcspot.studies.study import Study, is_unread

_ONE_AN_IMAGE: dict[str, Callable[[ReportedImage, ReportedStudy], Dataset | None]] = {
    "tid1500": measurement_report,
    "gsps": presentation_state,
    "sc": capture,
    "seg": segmentation,
}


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
    study: Study,
    paths: Mapping[str, Path],
    folder: Path,
    formats: Collection[str],
    model: Model,
    options: ReportOptions = DEFAULT_OPTIONS,
) -> SavedReports:
    """Write what `make_reports` gives into a folder of the study's own, in place of earlier ones of those formats."""
    files, problems = make_reports(study, paths, formats, model, options)
    for file in files:
        write_atomically(folder / file.name, file.content)
    written = [folder / file.name for file in files]
    for kind in set(formats).intersection(DICOM_FORMATS):
        for path in set(folder.glob(f"{kind}*.dcm")).difference(written):
            path.unlink()
    return SavedReports(written, problems)


def make_reports(
    study: Study,
    paths: Mapping[str, Path],
    formats: Collection[str],
    model: Model,
    options: ReportOptions = DEFAULT_OPTIONS,
    *,
    replaces: Sequence[Reference] = (),
    notes: Sequence[str] = (),
) -> ReportSet:
    """A study's reports. One that cannot be made does not stop the others. A study with no breast has none.

    Args:
        study: From whole results, not summaries.
        paths: The file of each of its results and of its prior's, by `Result.image`.
        formats: Any of `DICOM_FORMATS`. Other names are passed over.
        model: The model in use, for its operating points.
        options: What the site's viewers need.
        replaces: The study's last reports. Each new document names those of its own class.
        notes: Sentences to stand beside those on what was not examined.

    Raises:
        InputError: A file is not DICOM, or lacks the UIDs by which a report refers to it.
    """
    made = ReportSet([], [])
    if all(map(is_unread, reported_results(study))):  # an unread file is spoken of by the studies that it may belong to
        return made
    # Libraries warn of each irregular header value, and quote it: it could be a name.
    with warnings_ignored():
        for name, build in _builders(ReportedStudy(study, paths, model, options, replaces, notes), formats):
            try:
                if (report := build()) is not None:
                    made.files.append(ReportFile(name, Reference.to(report), _encoded(report, options)))
            except (OSError, MemoryError):
                raise
            except Exception as error:  # odd header values make highdicom and pydicom raise every kind
                made.problems.append(f"{name} could not be made: {_cause(error, paths)}")
    return made


def _builders(study: ReportedStudy, formats: Collection[str]) -> Iterator[tuple[str, Callable[[], Dataset | None]]]:
    wanted = set(formats).intersection(DICOM_FORMATS)
    if not study.lesions and len(wanted) > 1:
        wanted.discard("seg")  # an empty one shows nothing, and the other formats say so better
    if "sr" in wanted:
        yield "sr.dcm", partial(cad_report, study)
    for kind, build in _ONE_AN_IMAGE.items():
        for number, image in enumerate(study.subjects if kind in wanted else (), 1):
            yield f"{kind}-{number}.dcm", partial(build, image, study)


def _cause(error: Exception, paths: Mapping[str, Path]) -> str:
    """A library's message may quote a name, so of its errors only the kind and the place are given."""
    if isinstance(error, InputError):
        return min((without_place(error, path) for path in paths.values()), key=len)
    place = traceback.extract_tb(error.__traceback__)[-1].name
    return f"a value in the study's headers cannot be written ({type(error).__name__} in {place})"


def _encoded(report: Dataset, options: ReportOptions) -> bytes:
    file = BytesIO()
    report.save_as(file, enforce_file_format=True)
    if options.codes == "sct":
        return file.getvalue()
    copy = dcmread(BytesIO(file.getvalue()))  # reports share some of their items, which must not change
    recode_as_srt(copy)
    return _encoded(copy, DEFAULT_OPTIONS)
