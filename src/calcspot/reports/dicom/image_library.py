"""The CAD report's image library: TID 4020 of PS3.16, whose rows must come in the order written here."""

from collections.abc import Iterator

from highdicom.sr import (
    CodeContentItem,
    ContainerContentItem,
    DateContentItem,
    ImageContentItem,
    NumContentItem,
    TextContentItem,
    TimeContentItem,
)
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from calcspot.reading.dicom_view import view_codes
from calcspot.reports.dicom.content_items import ACQUISITION_CONTEXT, CONTAINS, MODIFIER, nest
from calcspot.reports.dicom.identity import valid_date, valid_time
from calcspot.reports.dicom.objects import item
from calcspot.reports.dicom.study import ReportedImage, ReportedStudy
from calcspot.reports.dicom.vocabulary import BREASTS, VIEW_MODIFIERS, VIEWS

_DCM = codes.DCM
_MICROMETRE = Code("um", "UCUM", "micrometer")
_PLACE_IN_TREE = (1, 2)  # the root's second child


def image_library(study: ReportedStudy) -> Dataset:
    container = ContainerContentItem(_DCM.ImageLibrary, False, relationship_type=CONTAINS)
    return nest(container, *map(_entry, _listed(study)))


def library_reference(image: ReportedImage, study: ReportedStudy, relationship: str) -> Dataset:
    """An item that points at this image's entry."""
    position = _listed(study).index(image) + 1
    return item(RelationshipType=relationship, ReferencedContentItemIdentifier=[*_PLACE_IN_TREE, position])


def _listed(study: ReportedStudy) -> list[ReportedImage]:
    return [*study.images, *study.prior_images.values()]


def _entry(image: ReportedImage) -> Dataset:
    identity = image.identity
    entry = ImageContentItem(
        _DCM.ImageLibrary, identity.SOPClassUID, identity.SOPInstanceUID, relationship_type=CONTAINS
    )
    del entry.ConceptNameCodeSequence  # highdicom demands a name; TID 4020 gives none
    return nest(entry, *_facts(image))


def _facts(image: ReportedImage) -> Iterator[Dataset]:
    header, attributes = image.result.header, image.attributes
    if header.laterality:
        yield CodeContentItem(_DCM.ImageLaterality, BREASTS[header.laterality], ACQUISITION_CONTEXT)
    if header.view in VIEWS:
        yield nest(
            CodeContentItem(_DCM.ImageView, VIEWS[header.view], ACQUISITION_CONTEXT),
            *(CodeContentItem(_DCM.ImageViewModifier, code, MODIFIER) for code in _view_modifiers(attributes)),
        )
    names = _DCM.PatientOrientationRow, _DCM.PatientOrientationColumn
    for name, direction in zip(names, header.orientation or (), strict=False):
        yield TextContentItem(name, direction, ACQUISITION_CONTEXT)
    for moment in ("Study", "Content"):
        if date := valid_date(attributes, f"{moment}Date"):
            yield DateContentItem(getattr(_DCM, f"{moment}Date"), date, ACQUISITION_CONTEXT)
        if time := valid_time(attributes, f"{moment}Time"):
            yield TimeContentItem(getattr(_DCM, f"{moment}Time"), time, ACQUISITION_CONTEXT)
    names = _DCM.HorizontalPixelSpacing, _DCM.VerticalPixelSpacing
    for name, spacing_mm in zip(names, image.result.spacing_mm or (), strict=False):
        yield NumContentItem(name, round(1000 * spacing_mm, 3), _MICROMETRE, relationship_type=ACQUISITION_CONTEXT)


def _view_modifiers(attributes: Dataset) -> list[Code]:
    """In their present codes. Scanners write the older scheme, under several names; pydicom knows it as SRT."""
    stated = [Code(value, scheme, "") for value in view_codes(attributes) for scheme in ("SCT", "SRT")]
    return [modifier for modifier in VIEW_MODIFIERS if modifier in stated]
