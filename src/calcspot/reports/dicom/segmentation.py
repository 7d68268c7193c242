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
from pydicom.valuerep import format_number_as_ds

from calcspot.errors import InputError
from calcspot.findings import RESEARCH_NOTICE, Findings
from calcspot.reading.dicom_values import numbers, text
from calcspot.reports.dicom import vocabulary
from calcspot.reports.dicom.objects import item, new_object
from calcspot.reports.dicom.study import LesionMark, ReportedImage, ReportedStudy, lesion_name, lesion_sentence
from calcspot.reports.pictures.lettering import Colour
from calcspot.reports.pictures.picture import CLUSTER_COLOUR, SPECK_COLOUR

_ALTERED_STRUCTURE = Code("49755003", "SCT", "Morphologically Abnormal Structure")


def segmentation(image: ReportedImage, study: ReportedStudy) -> Dataset | None:
    """The image's segmentation. In a study with no marks it is empty, and its name and comment say why."""
    findings = image.result.findings if study.lesions else None
    if study.lesions and not (findings and findings.calcifications):
        return None
    if not (image.identity.Rows and image.identity.Columns):
        raise InputError("the image's header does not state its size")
    marks = study.marks_in(image)
    segments = [_lesion_segment(position, mark, study) for position, mark in enumerate(marks, 1)]
    segments.append(_segment(len(marks) + 1, "Other calcifications", vocabulary.CALCIFICATION, SPECK_COLOUR, image))
    shape = image.identity.Rows, image.identity.Columns
    made = Segmentation(
        [_source(image)],
        _segment_numbers(findings, marks) if findings else np.zeros(shape, np.uint8),
        "BINARY",
        segments,
        omit_empty_frames=bool(findings),  # an object needs one frame
        content_label="CALCSPOT",
        content_description="Marked calcifications",
        **new_object(9005, study.series_name(image, "segmentation")),
    )
    image.restore_class(made)
    _state_plane(made, image)
    made.ImageComments = " ".join([*study.notes_on(image), RESEARCH_NOTICE])
    return made


def _state_plane(made: Dataset, image: ReportedImage) -> None:
    """OHIF fails without a spacing, an orientation and a position, which a mammogram seldom has.

    The nominal plane is the one that viewers assume for such an image. The frame of reference is the image's own, as
    PS3.3 A.51.1 demands.
    """

    def stated(keyword: str, nominal: list[float]) -> list[str]:
        found = numbers(image.attributes, keyword)
        return [format_number_as_ds(float(value)) for value in (found if len(found) == len(nominal) else nominal)]

    x_mm, y_mm = image.result.spacing_mm or (1.0, 1.0)
    shared = made.SharedFunctionalGroupsSequence[0]
    spacing = [format_number_as_ds(float(mm)) for mm in (y_mm, x_mm)]
    shared.PixelMeasuresSequence = [item(PixelSpacing=spacing, SliceThickness=1)]
    orientation = stated("ImageOrientationPatient", [1, 0, 0, 0, 1, 0])
    shared.PlaneOrientationSequence = [item(ImageOrientationPatient=orientation)]
    for frame in made.PerFrameFunctionalGroupsSequence:
        frame.PlanePositionSequence = [item(ImagePositionPatient=stated("ImagePositionPatient", [0, 0, 0]))]
    made.pop("PatientOrientation", None)
    if frame_of_reference := text(image.attributes, "FrameOfReferenceUID"):
        made.FrameOfReferenceUID, made.PositionReferenceIndicator = frame_of_reference, ""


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
    source.update(image.stand_in)
    return source
