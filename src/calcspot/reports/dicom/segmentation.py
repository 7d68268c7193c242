"""DICOM Segmentations: the pixels of an image's marked calcifications, exactly those of `Findings.mask`.

A segment takes a whole frame, nearly a megabyte for a mammogram. So there is one for each lesion and one for all other
marked calcifications, and not one for each speck. The label map class would be smaller, but few viewers open it.
"""

import numpy as np
from highdicom import AlgorithmIdentificationSequence
from highdicom.color import CIELabColor
from highdicom.seg import Segmentation, SegmentDescription
from highdicom.sr import CodedConcept
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from calcspot.findings import RESEARCH_NOTICE, Findings
from calcspot.reading.dicom_values import text
from calcspot.reports.dicom import vocabulary
from calcspot.reports.dicom.objects import item, new_object
from calcspot.reports.dicom.study import LesionMark, ReportedImage, ReportedStudy, lesion_name, lesion_sentence
from calcspot.reports.pictures.lettering import Colour
from calcspot.reports.pictures.picture import CLUSTER_COLOUR, SPECK_COLOUR

_ALTERED_STRUCTURE = Code("49755003", "SCT", "Morphologically Abnormal Structure")


def segmentation(image: ReportedImage, number: int, study: ReportedStudy) -> Dataset | None:
    """The image's segmentation. One that was not analysed has none, as an empty one would read as "nothing found"."""
    if image.result.findings is None:
        return None
    marks = study.marks_in(image)
    segments = [_lesion_segment(position, mark, study) for position, mark in enumerate(marks, 1)]
    segments.append(_segment(len(marks) + 1, "Other calcifications", vocabulary.CALCIFICATION, SPECK_COLOUR, image))
    pixels = _segment_numbers(image.result.findings, marks)
    made = Segmentation(
        [_source(image)],
        pixels,
        "BINARY",
        segments,
        omit_empty_frames=bool(image.result.findings.calcifications),  # an object needs one frame
        content_label="CALCSPOT",
        content_description="Marked calcifications",
        **new_object(9005, "segmentation", number, study.series_uid("seg", image)),
    )
    made.PatientOrientation = list(image.result.header.orientation or ())
    made.ImageComments = " ".join([f"{image.label}:", *study.notes_on(image), RESEARCH_NOTICE])
    return made


def _segment_numbers(findings: Findings, marks: list[LesionMark]) -> np.ndarray:
    """For each pixel, the number of its segment; 0 outside the marked calcifications."""
    segment_of = {
        speck: number for number, mark in reversed(list(enumerate(marks, 1))) for speck in mark.cluster.calcifications
    }
    by_label = [0, *(segment_of.get(speck, len(marks) + 1) for speck in findings.calcifications)]
    return np.array(by_label, np.min_scalar_type(len(marks) + 1))[findings.mask()]


def _lesion_segment(number: int, mark: LesionMark, study: ReportedStudy) -> SegmentDescription:
    name = lesion_name(mark.lesion)
    segment = _segment(number, name, vocabulary.CLUSTER, CLUSTER_COLOUR, mark.image)
    segment.SegmentDescription = lesion_sentence(mark.lesion)
    segment.TrackingID, segment.TrackingUID = name, study.tracking_uid(mark.lesion)
    return segment


def _segment(number: int, label: str, kind: Code, colour: Colour, image: ReportedImage) -> SegmentDescription:
    algorithm = image.algorithm
    segment = SegmentDescription(
        number,
        label,
        _ALTERED_STRUCTURE,
        kind,
        "AUTOMATIC",
        # The version is a Long String, of 64 characters, with no backslash.
        AlgorithmIdentificationSequence(
            algorithm.name, codes.DCM.ArtificialIntelligence, algorithm.version.replace("\\", "/")[:64]
        ),
        anatomic_regions=[vocabulary.BREAST],
        display_color=CIELabColor.from_rgb(*colour),
    )
    if image.side:  # here, as a segmentation's series may have no Laterality
        side = CodedConcept.from_code(vocabulary.SIDES[image.side])
        segment.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [side]
    return segment


def _source(image: ReportedImage) -> Dataset:
    """The image as highdicom needs it. With no frame of reference, the pixels match the image's one for one."""
    source = item(Modality="MG", LossyImageCompression=text(image.attributes, "LossyImageCompression") or "00")
    source.update(image.identity)
    return source
