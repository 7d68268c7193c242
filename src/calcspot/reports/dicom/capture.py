"""Secondary captures, which any viewer shows: each image's sheet, blank outside the breast."""

import textwrap
from collections import defaultdict

import numpy as np
from highdicom.sc import SCImage
from pydicom import Dataset

from calcspot.findings import RESEARCH_NOTICE
from calcspot.reading import read
from calcspot.reports.dicom.study import Source, Study, item, new_object, new_uid
from calcspot.reports.picture import write
from calcspot.reports.sheet import sheet


def captures(study: Study) -> list[Dataset]:
    """A picture for each image, in one series a side."""
    series = defaultdict[str | None, str](new_uid)
    return [_capture(source, number, series[source.side]) for number, source in enumerate(study.sources, 1)]


def _capture(source: Source, number: int, series: str) -> Dataset:
    image = source.identity
    capture = SCImage(
        _picture(source),
        "RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        study_instance_uid=image.StudyInstanceUID,
        patient_orientation=("A", "F"),
        **new_object(9004, "pictures", number, series),
    )
    capture.copy_patient_and_study_information(image)
    capture.PatientOrientation = []  # highdicom demands one, but a sheet of several panels has none
    capture.Laterality = source.side or ""
    capture.ConversionType = "WSD"
    capture.BurnedInAnnotation = "NO"  # which is to say, none that identifies the patient
    capture.ImageComments = f"{source.label}: {source.outcome} {RESEARCH_NOTICE}"
    capture.SourceImageSequence = [
        item(ReferencedSOPClassUID=image.SOPClassUID, ReferencedSOPInstanceUID=image.SOPInstanceUID)
    ]
    return capture


def _picture(source: Source) -> np.ndarray:
    if source.analysed:
        return sheet(read(source.path, force_spacing_mm=source.result.spacing_mm), source.result)
    page = np.zeros((400, 900, 3), np.uint8)
    for row, line in enumerate([source.label, *textwrap.wrap(source.outcome, 76), "", RESEARCH_NOTICE]):
        write(page, line, 24, 24 + 34 * row, 22)
    return page
