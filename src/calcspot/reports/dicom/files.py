"""One set of reports for one study."""

import warnings
from collections.abc import Callable, Collection, Sequence
from io import BytesIO
from pathlib import Path

from pydicom import Dataset

from calcspot.reports.dicom.cad_report import cad_report
from calcspot.reports.dicom.capture import captures
from calcspot.reports.dicom.measurement_report import measurement_report
from calcspot.reports.dicom.presentation_state import presentation_states
from calcspot.reports.dicom.study import Reference, Study, sources_of
from calcspot.storage.atomic import write_atomically
from calcspot.storage.model_file import Model
from calcspot.storage.results import Result

_DOCUMENTS: dict[str, Callable[[Study], Dataset]] = {"sr": cad_report, "tid1500": measurement_report}
_ONE_AN_IMAGE: dict[str, Callable[[Study], list[Dataset]]] = {"gsps": presentation_states, "sc": captures}
FORMATS = (*_DOCUMENTS, *_ONE_AN_IMAGE)


def write_study_reports(
    images: Sequence[tuple[Path, Result]], folder: Path, formats: Collection[str], model: Model
) -> list[Path]:
    """Write `study_reports` into a folder of the study's own, in place of earlier ones, and return their paths."""
    reports = study_reports(images, formats, model)
    for name, (_, content) in reports.items():
        write_atomically(folder / name, content)
    for kind in set(formats).intersection(FORMATS):
        for path in folder.glob(f"{kind}*.dcm"):
            if path.name not in reports:
                path.unlink()
    return [folder / name for name in reports]


def study_reports(
    images: Sequence[tuple[Path, Result]], formats: Collection[str], model: Model, replaces: Sequence[Reference] = ()
) -> dict[str, tuple[Reference, bytes]]:
    """Each report's UIDs and file content, by file name. A study with no ordinary mammogram has none.

    Args:
        images: Every file of one study with its result, those not analysed too.
        formats: Any of `FORMATS`. Other names are passed over.
        model: The model that gave the results, for its operating points.
        replaces: The study's last reports. Each new document names the one of its own class.

    Raises:
        InputError: A file is not DICOM, or lacks the UIDs by which a report refers to it.
    """
    # Libraries warn of each irregular header value, and quote it: it could be a name.
    with warnings.catch_warnings(action="ignore"):
        study = Study(sources_of(images), model.description, replaces)
        if not study.sources:
            return {}
        reports = {f"{kind}.dcm": build(study) for kind, build in _DOCUMENTS.items() if kind in formats}
        for kind, build_all in _ONE_AN_IMAGE.items():
            if kind in formats:
                reports |= {f"{kind}-{report.InstanceNumber}.dcm": report for report in build_all(study)}
        return {name: (Reference.to(report), _encoded(report)) for name, report in reports.items()}


def _encoded(report: Dataset) -> bytes:
    file = BytesIO()
    report.save_as(file, enforce_file_format=True)
    return file.getvalue()
