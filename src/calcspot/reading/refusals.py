"""Which DICOM objects are analysed, which with a warning, and which not at all. Only the header is looked at."""

import re
from typing import NamedTuple

from pydicom import Dataset, uid

from calcspot.errors import NotAnImageError, RefusalCode, UnsupportedImageError
from calcspot.mammogram import Header
from calcspot.reading.codecs import LOSSY
from calcspot.reading.dicom_header import header_of, stated_spacing
from calcspot.reading.dicom_values import number, sop_class, text, values
from calcspot.reading.dicom_view import VIEW_CODES, image_kind, view_codes, words_of
from calcspot.studies.view import IMPLANT_DISPLACED, MAGNIFIED, SPOT, parse_view

MANUFACTURER = "calcspot"

MAMMOGRAPHY_CLASSES = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
)
CAPTURE_CLASSES = (
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
)
ACCEPTED_CLASSES = (
    *MAMMOGRAPHY_CLASSES,
    *CAPTURE_CLASSES,
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
)

_TOMOSYNTHESIS_CLASS_ROOT = "1.2.840.10008.5.1.4.1.1.13.1."
_HOLOGIC_TOMOSYNTHESIS_GROUP = 0x7E01
_UNSTATED_MODALITIES = ("", "OT", "SC")
_X_RAY_MODALITIES = ("MG", "CR", "DX", "RG")
# Body Part Examined is free text in practice, and often in the site's language. MAMA must not match MAMMAL or DAMAGE.
_BREAST_WORDS = re.compile(r"BREAST|MAMM[AEO](?!L)|(?<![A-Z])(MAMAS?|MAMO|SEINS?|SENO|BRUST|BORST)(?![A-Z])")
_BREAST_REGIONS = {"76752008", "T-04000", "80248007", "T-04030", "73056007", "T-04020", "63762007", "T-04080"}
_MAMMOGRAPHIC_VIEWS = {code for view in ("CC", "MLO", "XCCL", "XCCM") for code in VIEW_CODES[view]}
_SPECIMEN = {"127457009", "G-8310"}
# An exam that is named for more than its specimen also holds the breast's own views.
_MORE_THAN_A_SPECIMEN = re.compile(r"\b(CLIP|MARKER|POST|DIAG[A-Z]*|SCREEN[A-Z]*|LOCALI[SZ]ATION|AND|WITH|W)\b")
# Conversion Types (PS3.3 C.8.6.1)
_FROM_DETECTOR_OR_FILM = ("DI", "DF")
_DOCUMENT_OR_DRAWING = ("SD", "DRW")


class _Kind(NamedTuple):
    """A kind of image that is not analysed, and whether this image is one."""

    code: RefusalCode
    description: str
    applies: object


def check_is_image(dataset: Dataset) -> None:
    """Raise `NotAnImageError` for a report, a presentation state, a DICOMDIR or the like."""
    kind = sop_class(dataset)
    standard = kind.type == "SOP Class" and "Storage" in kind.name and "Image Storage" not in kind.name
    private = kind.is_private and "SOPInstanceUID" in dataset and "Rows" not in dataset
    if standard or private:
        raise NotAnImageError(f"this DICOM file is not an image but {kind.name}; give a mammogram")
    if is_own_report(dataset):
        raise NotAnImageError("this is a picture from one of calcspot's reports; give the mammogram itself")


def is_own_report(dataset: Dataset) -> bool:
    """Whether calcspot made it. Such objects come back in whatever a PACS forwards or exports."""
    return text(dataset, "ManufacturerModelName") == MANUFACTURER and sop_class(dataset) not in MAMMOGRAPHY_CLASSES


def check_supported(dataset: Dataset, *, spacing_given: bool = False) -> None:
    """Raise `NotAnImageError` or `UnsupportedImageError` unless the dataset is an ordinary 2-D mammogram."""
    check_is_image(dataset)
    for kind in (*_other_modalities(dataset), *_special_acquisitions(dataset)):
        if kind.applies:
            message = f"this is {kind.description}, which is not analysed; give an ordinary 2-D mammogram"
            raise UnsupportedImageError(message, kind.code)
    if _is_document(dataset):
        message = "this is a scanned document or a screen capture, which is not analysed; give the mammogram itself"
        raise UnsupportedImageError(message, RefusalCode.SCREEN_CAPTURE)
    if not spacing_given and _is_unlabelled_page(dataset):
        raise UnsupportedImageError(
            "this is taken for a screen capture, as it states no side, view or pixel spacing; if it is a mammogram, "
            "give a pixel's size in mm with --spacing (spacing_mm= in Python)",
            RefusalCode.SCREEN_CAPTURE,
        )


def cautions(dataset: Dataset, header: Header) -> tuple[str, ...]:
    """Reasons to trust the findings of an accepted image less."""
    image_type = _image_type(dataset)
    rules = {
        "magnification view: the models were made for ordinary views": MAGNIFIED in header.view_modifiers,
        "spot compression view: the models were made for ordinary views": SPOT in header.view_modifiers,
        "breast implant: its edge may be marked, and it hides tissue": (
            text(dataset, "BreastImplantPresent") == "YES" or IMPLANT_DISPLACED in header.view_modifiers
        ),
        "its exam includes a specimen: check that this image shows the breast": (
            "SPECIMEN" in words_of(dataset, "StudyDescription")
        ),
        "2-D image of a tomosynthesis exam: it may be synthetic, and the models were made for ordinary views": (
            "TOMO_2D" in image_type and header.image_kind != "synthetic"
        ),
        "low-energy image of a contrast-enhanced exam: the models were made for ordinary views": (
            image_type & {"LOW_ENERGY", "PRE_CONTRAST"}
        ),
        "quality control image: it may show a test object, not a breast": any(
            text(dataset, keyword).upper() in ("YES", "BOTH")
            for keyword in ("QualityControlImage", "QualityControlSubject")
        ),
        LOSSY: text(dataset, "LossyImageCompression") == "01",
        "the header contradicts itself on polarity: check that tissue is shown bright": (
            (text(dataset, "PhotometricInterpretation"), text(dataset, "PresentationLUTShape"))
            == ("MONOCHROME2", "INVERSE")
        ),
        "the header does not say that this is a mammogram": not _says_breast(dataset),
    }
    return tuple(caution for caution, applies in rules.items() if applies)


def _image_type(dataset: Dataset) -> set[str]:
    return {str(value).strip().upper().replace(" ", "_") for value in values(dataset, "ImageType")}


def _region_codes(dataset: Dataset) -> set[str]:
    return {text(region, "CodeValue") for region in values(dataset, "AnatomicRegionSequence")} - {""}


def _says_breast(dataset: Dataset) -> bool:
    if sop_class(dataset) in MAMMOGRAPHY_CLASSES or text(dataset, "Modality").upper() == "MG":
        return True
    if body_part := text(dataset, "BodyPartExamined"):
        return bool(_BREAST_WORDS.search(body_part.upper()))
    if regions := _region_codes(dataset):
        meanings = " ".join(text(region, "CodeMeaning") for region in values(dataset, "AnatomicRegionSequence"))
        return bool(regions & _BREAST_REGIONS or _BREAST_WORDS.search(meanings.upper()))
    # Anonymisers strip the names, and leave attributes that only mammography has.
    return bool(
        view_codes(dataset) & _MAMMOGRAPHIC_VIEWS
        or parse_view(text(dataset, "ViewPosition")).view in ("CC", "MLO")
        or text(dataset, "PositionerType") == "MAMMOGRAPHIC"
        or text(dataset, "OrganExposed") == "BREAST"
        or text(dataset, "PartialView")
        or text(dataset, "BreastImplantPresent")
        or number(dataset, "CompressionForce") > 0
    )


def _other_modalities(dataset: Dataset) -> list[_Kind]:
    kind, modality, body_part = sop_class(dataset), text(dataset, "Modality").upper(), text(dataset, "BodyPartExamined")
    # Research sets such as INbreast and RSNA 2022 say nothing of what they show.
    silent = modality in _UNSTATED_MODALITIES and not body_part and not _region_codes(dataset)
    # Some vendors store a synthetic view as a volume of one frame.
    synthetic = kind == uid.BreastTomosynthesisImageStorage and image_kind(dataset) == "synthetic"
    return [
        _Kind(
            RefusalCode.TOMOSYNTHESIS,
            "a tomosynthesis image",
            kind.startswith(_TOMOSYNTHESIS_CLASS_ROOT) and modality != "XA" and not synthetic,
        ),
        _Kind(
            RefusalCode.OTHER_MODALITY,
            f"an image of another modality ({modality})",
            modality not in _X_RAY_MODALITIES + _UNSTATED_MODALITIES,
        ),
        _Kind(
            RefusalCode.OTHER_MODALITY,
            f"an image of another modality ({kind.name})",
            kind and kind not in ACCEPTED_CLASSES and not synthetic,
        ),
        _Kind(
            RefusalCode.OTHER_MODALITY,
            f"an image of another modality or body part ({modality or 'unstated'}, {body_part or 'unstated'})",
            not (silent or _says_breast(dataset)),
        ),
    ]


def _special_acquisitions(dataset: Dataset) -> list[_Kind]:
    """Tomo Class and Protocol Name are not asked, as vendors copy them onto the ordinary images of an exam."""
    image_type, series = " ".join(_image_type(dataset)), words_of(dataset, "SeriesDescription")
    study, frames = words_of(dataset, "StudyDescription"), number(dataset, "NumberOfFrames", 1)
    of_volume = (
        re.search(r"\bTOMO(?!_2D)|\bVOLUME\b", image_type)
        or text(dataset, "VolumetricProperties") in ("VOLUME", "SAMPLED")
        or re.search(r"TOMO[A-Z]* (PROJECTION|RECONSTRUCTION|SLICE)", series)
    )
    return [
        _Kind(
            RefusalCode.TOMOSYNTHESIS, f"a tomosynthesis or other multi-frame image ({frames:.0f} frames)", frames > 1
        ),
        _Kind(
            RefusalCode.BIOPSY,
            "a biopsy image",
            re.search("STEREO|SCOUT|FIRE|BIOPSY|MARKER", image_type)
            or re.search(r"\b(STEREO|SCOUT|(PRE|POST) ?FIRE)\b", series),
        ),
        _Kind(
            RefusalCode.TOMOSYNTHESIS,
            "a tomosynthesis image",
            (of_volume and image_kind(dataset) != "synthetic")
            or "TOMO_PROJ" in image_type
            or (sop_class(dataset) in CAPTURE_CLASSES and dataset.group_dataset(_HOLOGIC_TOMOSYNTHESIS_GROUP)),
        ),
        _Kind(
            RefusalCode.CONTRAST,
            "a contrast-enhanced image",
            re.search("HIGH_ENERGY|RECOMBINED|SUBTRACT|ADDITION", image_type)
            or ("CONTRAST" in image_type and not re.search("LOW_ENERGY|PRE_CONTRAST", image_type)),
        ),
        _Kind(
            RefusalCode.SPECIMEN,
            "a specimen image",
            view_codes(dataset) & _SPECIMEN
            or "SPECIMEN" in words_of(dataset, "ImageType", "ViewPosition", "BodyPartExamined", "SeriesDescription")
            or ("SPECIMEN" in study and not _MORE_THAN_A_SPECIMEN.search(study)),
        ),
        _Kind(RefusalCode.SCREEN_CAPTURE, "a screen capture", re.search("SCREEN_?SAVE", image_type)),
    ]


def _is_document(dataset: Dataset) -> bool:
    """A scanned form or a drawing. One that states a mammogram's spacing is believed to be a film."""
    return (
        sop_class(dataset) in CAPTURE_CLASSES
        and text(dataset, "ConversionType") in _DOCUMENT_OR_DRAWING
        and not stated_spacing(dataset)
    )


def _is_unlabelled_page(dataset: Dataset) -> bool:
    """A dose page, or another program's picture. A capture that may be a mammogram is asked for its spacing instead."""
    if sop_class(dataset) not in CAPTURE_CLASSES or text(dataset, "ConversionType") in _FROM_DETECTOR_OR_FILM:
        return False
    header = header_of(dataset)
    return number(dataset, "BitsStored") <= 8 and not (header.spacing_source or header.laterality or header.view)
