"""Grayscale Softcopy Presentation States, for viewers that show no CAD report. One an image: each has its own VOI."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction

from highdicom import PresentationLUTTransformation
from highdicom.color import CIELabColor
from highdicom.pr import GraphicAnnotation, GraphicLayer, GraphicObject, GrayscaleSoftcopyPresentationState, TextObject
from pydicom import Dataset
from pydicom.valuerep import format_number_as_ds

from calcspot.findings import RESEARCH_NOTICE
from calcspot.reading.dicom_header import number, numbers, text, values
from calcspot.reports.dicom import geometry
from calcspot.reports.dicom.study import Source, Study, item, new_object, new_uid
from calcspot.reports.picture import CLUSTER_COLOUR

_CAPTION_BOX = (0.02, 0.94, 0.98, 0.995)  # fractions of the displayed area
_MAX_TEXT = 1024


def presentation_states(study: Study) -> list[Dataset]:
    """A state for each image whose size is known, in one series a side."""
    series = defaultdict[str | None, str](new_uid)
    return [
        _state(source, number, series[source.side])
        for number, source in enumerate(study.sources, 1)
        if source.identity.Rows and source.identity.Columns
    ]


def _state(source: Source, number: int, series: str) -> Dataset:
    layer = GraphicLayer("CALCIFICATIONS", 1, "Calcification clusters", CIELabColor.from_rgb(*CLUSTER_COLOUR))
    caption = textwrap.shorten(" ".join([source.outcome, *source.warnings]), _MAX_TEXT - len(RESEARCH_NOTICE) - 1)
    annotation = GraphicAnnotation(
        [source.identity],
        layer,
        graphic_objects=[
            GraphicObject("POLYLINE", geometry.outline(cluster, source), "PIXEL") for cluster in source.marked
        ],
        # highdicom rejects a backslash here, which a reason may quote.
        text_objects=[TextObject(f"{caption} {RESEARCH_NOTICE}".replace("\\", "/"), "DISPLAY", _CAPTION_BOX)],
    )
    # A state replaces the image's whole grey pipeline, so it must restate the polarity too.
    inverse = text(source.attributes, "PhotometricInterpretation") == "MONOCHROME1"
    state = GrayscaleSoftcopyPresentationState(
        [source.identity],
        content_label="CALCSPOT",
        content_description="Calcification clusters",
        graphic_annotations=[annotation],
        graphic_layers=[layer],
        presentation_lut_transformation=PresentationLUTTransformation("INVERSE" if inverse else "IDENTITY"),
        **new_object(9003, "marks", number, series),
    )
    state.Laterality = source.side
    state.update(_modality_transform(source.attributes))
    if (voi := next(_vois(source.attributes), None)) is not None:
        state.SoftcopyVOILUTSequence = [voi]
    if source.result.spacing_mm:
        x_mm, y_mm = source.result.spacing_mm
        ratio = Fraction(y_mm / x_mm).limit_denominator(1000)
        state.DisplayedAreaSelectionSequence[0].PresentationPixelAspectRatio = list(ratio.as_integer_ratio())
    return state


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
