"""Grayscale Softcopy Presentation States, for viewers that show no CAD report. One an image: each has its own VOI."""

import textwrap
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain

from highdicom import PresentationLUTTransformation
from highdicom.color import CIELabColor
from highdicom.pr import GraphicAnnotation, GraphicLayer, GraphicObject, GrayscaleSoftcopyPresentationState, TextObject
from pydicom import Dataset
from pydicom.valuerep import format_number_as_ds

from calcspot.errors import InputError
from calcspot.findings import RESEARCH_NOTICE
from calcspot.reading.dicom_values import frame_attributes, number, numbers, text, values
from calcspot.reports.dicom.objects import item, new_object
from calcspot.reports.dicom.study import ReportedImage, ReportedStudy, lesion_name
from calcspot.reports.pictures.picture import CLUSTER_COLOUR

# Fractions of the displayed area.
_CAPTION_LEFT, _CAPTION_RIGHT, _CAPTION_BOTTOM, _LINE_HEIGHT = 0.02, 0.98, 0.995, 0.025
_MAX_TEXT = 1024  # characters in one text object


def presentation_state(image: ReportedImage, study: ReportedStudy) -> Dataset:
    """The image's state: a frame round each marked cluster with its lesion's number, and a caption."""
    if not (image.identity.Rows and image.identity.Columns):
        raise InputError("the image's header does not state its size")
    layer = GraphicLayer("CALCIFICATIONS", 1, "Calcification clusters", CIELabColor.from_rgb(*CLUSTER_COLOUR))
    frames = [(lesion_name(mark.lesion), image.outline(mark.cluster.box)) for mark in study.marks_in(image)]
    annotation = GraphicAnnotation(
        [image.stand_in],
        layer,
        graphic_objects=[GraphicObject("POLYLINE", corners, "PIXEL") for _, corners in frames],
        text_objects=[
            *_caption([*study.notes_on(image), RESEARCH_NOTICE]),
            *(
                TextObject(name, "PIXEL", anchor_point=tuple(corners.max(axis=0)), anchor_point_visible=False)
                for name, corners in frames
            ),
        ],
    )
    # A state replaces the image's whole grey pipeline, so it must restate the polarity too.
    inverse = text(image.attributes, "PhotometricInterpretation") == "MONOCHROME1"
    state = GrayscaleSoftcopyPresentationState(
        [image.stand_in],
        content_label="CALCSPOT",
        content_description="Calcification clusters",
        graphic_annotations=[annotation],
        graphic_layers=[layer],
        presentation_lut_transformation=PresentationLUTTransformation("INVERSE" if inverse else "IDENTITY"),
        **new_object(9003, study.series_name(image, "marks")),
    )
    image.restore_class(state)
    state.Laterality = image.side
    state.PatientName = state.PatientName or "^"  # which means no name too, and DCMTK rejects an empty one
    state.update(_modality_transform(image.attributes))
    vois = chain(_vois(image.attributes), _vois(frame_attributes(image.attributes, "FrameVOILUTSequence")))
    if (voi := next(vois, None)) is not None:
        state.SoftcopyVOILUTSequence = [voi]
    if image.result.spacing_mm:
        x_mm, y_mm = image.result.spacing_mm
        ratio = Fraction(y_mm / x_mm).limit_denominator(1000)
        state.DisplayedAreaSelectionSequence[0].PresentationPixelAspectRatio = list(ratio.as_integer_ratio())
    return state


def _caption(sentences: Sequence[str]) -> Iterator[TextObject]:
    """A line for each sentence, at the foot of the display."""
    height = min(_LINE_HEIGHT, _CAPTION_BOTTOM / (len(sentences) + 1))
    for lines_left, sentence in zip(range(len(sentences), 0, -1), sentences, strict=True):
        top = _CAPTION_BOTTOM - height * lines_left
        line = textwrap.shorten(sentence, _MAX_TEXT).replace("\\", "/")  # highdicom rejects a backslash here
        yield TextObject(line, "DISPLAY", (_CAPTION_LEFT, top, _CAPTION_RIGHT, top + height))


def _modality_transform(image: Dataset) -> Dataset:
    if table := next(_tables(image, "ModalityLUTSequence"), None):
        table.ModalityLUTType = "US"
        return item(ModalityLUTSequence=[table])
    slope, intercept = number(image, "RescaleSlope") or 1.0, number(image, "RescaleIntercept", 0.0)
    if (slope, intercept) == (1, 0):
        return Dataset()
    return item(
        RescaleSlope=format_number_as_ds(slope), RescaleIntercept=format_number_as_ds(intercept), RescaleType="US"
    )


def _vois(image: Dataset) -> Iterator[Dataset]:
    """The image's windows, then its tables. highdicom's own copying raises if it has both."""
    function = text(image, "VOILUTFunction")
    for centre, width in zip(numbers(image, "WindowCenter"), numbers(image, "WindowWidth"), strict=False):
        if width > 0:
            yield item(
                WindowCenter=format_number_as_ds(centre),
                WindowWidth=format_number_as_ds(width),
                VOILUTFunction=function if function in ("SIGMOID", "LINEAR_EXACT") else "LINEAR",
            )
    for table in _tables(image, "VOILUTSequence"):
        yield item(VOILUTSequence=[table])


def _tables(image: Dataset, keyword: str) -> Iterator[Dataset]:
    """Tables as they are stored. highdicom's classes would declare 16 bits, and show one of 12 nearly black."""
    for stored in values(image, keyword):
        if len(numbers(stored, "LUTDescriptor")) == 3 and values(stored, "LUTData"):
            table = Dataset()
            table.add(stored["LUTDescriptor"])
            table.add(stored["LUTData"])
            yield table
