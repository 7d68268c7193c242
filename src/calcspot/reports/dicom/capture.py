"""Secondary captures, which any viewer shows: each image's sheet, blank outside the breast, below its lesions."""

import textwrap
from collections.abc import Sequence

import numpy as np
from highdicom.sc import SCImage
from pydicom import Dataset

from calcspot.findings import RESEARCH_NOTICE
from calcspot.reading import read
from calcspot.reports.dicom.objects import item, new_object
from calcspot.reports.dicom.study import ReportedImage, ReportedStudy, lesion_sentence
from calcspot.reports.pictures.lettering import write
from calcspot.reports.pictures.sheet import MAX_INSETS, sheet

_EMPTY_PAGE_WIDTH_PX = 900
_TEXT_PX = 18
_LINE_PX = 27
_MARGIN_PX = 22
_LETTER_WIDTH_PX = 10  # a little over the mean at this size


def capture(image: ReportedImage, study: ReportedStudy) -> Dataset:
    """The image's picture. One that was not analysed, and a study with no marks, get a page that says so."""
    identity = image.identity
    picture = SCImage(
        _picture(image, study),
        "RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        study_instance_uid=identity.StudyInstanceUID,
        patient_orientation=("A", "F"),
        **new_object(9004, study.series_name(image, "picture")),
    )
    picture.copy_patient_and_study_information(identity)
    picture.PatientOrientation = []  # highdicom demands one, but a sheet of several panels has none
    picture.Laterality = (study.lesions and image.side) or ""
    picture.ConversionType = "WSD"
    picture.BurnedInAnnotation = "NO"  # which is to say, none that identifies the patient
    picture.ImageComments = " ".join([*study.notes_on(image), RESEARCH_NOTICE])
    picture.SourceImageSequence = [
        item(ReferencedSOPClassUID=identity.SOPClassUID, ReferencedSOPInstanceUID=identity.SOPInstanceUID)
    ]
    return picture


def _picture(image: ReportedImage, study: ReportedStudy) -> np.ndarray:
    findings = image.result.findings
    if findings is None or not study.lesions:
        return _text_panel([*study.notes_on(image), RESEARCH_NOTICE], _EMPTY_PAGE_WIDTH_PX)
    marks = study.marks_in(image)
    numbers = [mark.lesion.number for mark in sorted(marks, key=lambda mark: mark.position)]
    page = sheet(read(image.path, force_spacing_mm=image.result.spacing_mm), image.result, lesion_numbers=numbers)
    sentences = [*study.gaps, *(lesion_sentence(mark.lesion) for mark in marks[:MAX_INSETS])]
    return np.vstack([_text_panel(sentences, page.shape[1]), page]) if sentences else page


def _text_panel(sentences: Sequence[str], width_px: int) -> np.ndarray:
    letters = (width_px - 2 * _MARGIN_PX) // _LETTER_WIDTH_PX
    lines = [line for sentence in sentences for line in textwrap.wrap(sentence, letters)]
    panel = np.zeros((2 * _MARGIN_PX + _LINE_PX * len(lines), width_px, 3), np.uint8)
    for row, line in enumerate(lines):
        write(panel, line, _MARGIN_PX, _MARGIN_PX + _LINE_PX * row, _TEXT_PX)
    return panel
