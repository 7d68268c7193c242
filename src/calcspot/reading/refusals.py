"""Which DICOM objects are analysed, which with a warning, and which not at all. Only the header is looked at."""

import re
from typing import NamedTuple

from pydicom import Dataset, uid

from calcspot.errors import NotAnImageError, RefusalCode, UnsupportedImageError
from calcspot.reading.codecs import LOSSY
from calcspot.reading.dicom_header import (
    VIEW_CODES,
    header_of,
    magnification,
    number,
    sop_class,
    stated_spacing,
    text,
    values,
    view_codes,
)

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
_SYNTHETIC_NAMES = re.compile(r"\b([CS]-View|V-Preview|Intelligent 2D|Insight 2D)\b", re.IGNORECASE)
# Body Part Examined is free text in practice, and often in the site's language. MAMA must not match MAMMAL or DAMAGE.
_BREAST_WORDS = re.compile(r"BREAST|MAMM[AEO](?!L)|(?<![A-Z])(MAMAS?|MAMO|SEINS?|SENO|BRUST|BORST)(?![A-Z])")
_BREAST_REGIONS = {"76752008", "T-04000", "80248007", "T-04030", "73056007", "T-04020", "63762007", "T-04080"}
_MAMMOGRAPHIC_VIEWS = {code for view in ("CC", "MLO", "XCCL", "XCCM") for code in VIEW_CODES[view]}
_SPECIMEN = {"127457009", "G-8310"}
_MAGNIFICATION = {"399163009", "R-102D6"}
_SPOT_COMPRESSION = {"399055006", "R-102D7"}
_IMPLANT_DISPLACED = {"399209000", "R-102D5"}
# A contact view is magnified by up to 1.2, and a magnification stand starts at 1.4.
_MAX_CONTACT_MAGNIFICATION = 1.3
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


def cautions(dataset: Dataset) -> tuple[str, ...]:
    """Reasons to trust the findings of an accepted image less."""
    codes, image_type = view_codes(dataset), _image_type(dataset)
    rules = {
        "magnification view: the models were made for ordinary views": (
            codes & _MAGNIFICATION or magnification(dataset) > _MAX_CONTACT_MAGNIFICATION
        ),
        "spot compression view: the models were made for ordinary views": codes & _SPOT_COMPRESSION,
        "breast implant: its edge may be marked, and it hides tissue": (
            text(dataset, "BreastImplantPresent") == "YES" or codes & _IMPLANT_DISPLACED
        ),
        "2-D image of a tomosynthesis exam: it may be synthetic, and the models were made for ordinary views": (
            "TOMO_2D" in image_type
        ),
        "low-energy image of a contrast-enhanced exam: the models were made for ordinary views": (
            "LOW_ENERGY" in image_type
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
        or text(dataset, "ViewPosition").upper() in ("CC", "MLO")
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
    return [
        _Kind(
            RefusalCode.TOMOSYNTHESIS,
            "a tomosynthesis image",
            kind.startswith(_TOMOSYNTHESIS_CLASS_ROOT) and modality != "XA",
        ),
        _Kind(
            RefusalCode.OTHER_MODALITY,
            f"an image of another modality ({modality})",
            modality not in _X_RAY_MODALITIES + _UNSTATED_MODALITIES,
        ),
        _Kind(
            RefusalCode.OTHER_MODALITY,
            f"an image of another modality ({kind.name})",
            kind and kind not in ACCEPTED_CLASSES,
        ),
        _Kind(
            RefusalCode.OTHER_MODALITY,
            f"an image of another modality or body part ({modality or 'unstated'}, {body_part or 'unstated'})",
            not (silent or _says_breast(dataset)),
        ),
    ]


def _special_acquisitions(dataset: Dataset) -> list[_Kind]:
    """Vendors copy Tomo Class onto the true 2-D images of an exam, so it is not asked."""
    image_type = _image_type(dataset)
    words = " ".join(image_type)
    hologic_capture = sop_class(dataset) in CAPTURE_CLASSES and dataset.group_dataset(_HOLOGIC_TOMOSYNTHESIS_GROUP)
    frames = number(dataset, "NumberOfFrames", 1)
    return [
        _Kind(
            RefusalCode.TOMOSYNTHESIS, f"a tomosynthesis or other multi-frame image ({frames:.0f} frames)", frames > 1
        ),
        _Kind(
            RefusalCode.SYNTHETIC,
            "a synthetic 2-D image made from tomosynthesis",
            "GENERATED_2D" in words or _SYNTHETIC_NAMES.search(text(dataset, "SeriesDescription")),
        ),
        _Kind(RefusalCode.BIOPSY, "a biopsy image", re.search("STEREO|SCOUT|FIRE|BIOPSY|MARKER", words)),
        _Kind(
            RefusalCode.TOMOSYNTHESIS,
            "a tomosynthesis image",
            re.search(r"\bTOMO(?!_2D)|\bVOLUME\b", words)
            or text(dataset, "VolumetricProperties") in ("VOLUME", "SAMPLED")
            or hologic_capture,
        ),
        _Kind(
            RefusalCode.CONTRAST,
            "a contrast-enhanced image",
            re.search("CONTRAST|HIGH_ENERGY|RECOMBINED|SUBTRACT", words),
        ),
        _Kind(
            RefusalCode.SPECIMEN,
            "a specimen image",
            view_codes(dataset) & _SPECIMEN
            or "SPECIMEN" in words + text(dataset, "ViewPosition") + text(dataset, "BodyPartExamined"),
        ),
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
