"""Which DICOM objects are analysed, which with a warning, and which not at all. Only the header is looked at."""

import re

from pydicom import Dataset, uid

from calcspot.errors import NotAnImageError, UnsupportedImageError
from calcspot.reading.codecs import LOSSY
from calcspot.reading.dicom_header import number, sop_class, text, view_codes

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
_SPECIMEN = {"127457009", "G-8310"}
_MAGNIFICATION = {"399163009", "R-102D6"}
_SPOT_COMPRESSION = {"399055006", "R-102D7"}
_IMPLANT_DISPLACED = {"399209000", "R-102D5"}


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


def check_supported(dataset: Dataset) -> None:
    """Raise `NotAnImageError` or `UnsupportedImageError` unless the dataset is an ordinary 2-D mammogram."""
    check_is_image(dataset)
    if kind := _other_modality(dataset) or _special_acquisition(dataset):
        raise UnsupportedImageError(f"this is {kind}, which is not analysed; give an ordinary 2-D mammogram")


def cautions(dataset: Dataset) -> tuple[str, ...]:
    """Reasons to trust the findings of an accepted image less."""
    codes = view_codes(dataset)
    rules = {
        "magnification view: the models were made for ordinary views": codes & _MAGNIFICATION,
        "spot compression view: the models were made for ordinary views": codes & _SPOT_COMPRESSION,
        "breast implant: its edge may be marked, and it hides tissue": (
            text(dataset, "BreastImplantPresent") == "YES" or codes & _IMPLANT_DISPLACED
        ),
        LOSSY: text(dataset, "LossyImageCompression") == "01",
        "the header contradicts itself on polarity: check that tissue is shown bright": (
            (text(dataset, "PhotometricInterpretation"), text(dataset, "PresentationLUTShape"))
            == ("MONOCHROME2", "INVERSE")
        ),
        "the header does not say that this is a mammogram": not _says_breast(dataset),
    }
    return tuple(caution for caution, applies in rules.items() if applies)


def _says_breast(dataset: Dataset) -> bool:
    return (
        sop_class(dataset) in MAMMOGRAPHY_CLASSES
        or text(dataset, "Modality").upper() == "MG"
        or text(dataset, "BodyPartExamined").upper() == "BREAST"
    )


def _other_modality(dataset: Dataset) -> str | None:
    kind, modality, body_part = sop_class(dataset), text(dataset, "Modality").upper(), text(dataset, "BodyPartExamined")
    if kind.startswith(_TOMOSYNTHESIS_CLASS_ROOT) and modality != "XA":
        return "a tomosynthesis image"
    if modality not in _X_RAY_MODALITIES + _UNSTATED_MODALITIES:
        return f"an image of another modality ({modality})"
    if kind and kind not in ACCEPTED_CLASSES:
        return f"an image of another modality ({kind.name})"
    # Research sets such as INbreast are bare secondary captures, which say nothing of what they show.
    bare = kind in (*CAPTURE_CLASSES, "") and modality in _UNSTATED_MODALITIES and not body_part
    if not (bare or _says_breast(dataset)):
        return f"an image of another modality or body part ({modality or 'unstated'}, {body_part or 'unstated'})"
    return None


def _special_acquisition(dataset: Dataset) -> str | None:
    image_type = text(dataset, "ImageType").upper()
    hologic_capture = sop_class(dataset) in CAPTURE_CLASSES and dataset.group_dataset(_HOLOGIC_TOMOSYNTHESIS_GROUP)
    frames = number(dataset, "NumberOfFrames", 1)
    rules = {
        f"a tomosynthesis or other multi-frame image ({frames:.0f} frames)": frames > 1,
        "a synthetic 2-D image made from tomosynthesis": (
            re.search("GENERATED_2D|TOMOSYNTHESIS", image_type)
            or _SYNTHETIC_NAMES.search(text(dataset, "SeriesDescription"))
        ),
        "a biopsy image": re.search("STEREO|SCOUT|FIRE|BIOPSY|MARKER", image_type),
        "a tomosynthesis image": "TOMO_PROJ" in image_type or hologic_capture,
        "a contrast-enhanced image": "CONTRAST" in image_type,
        "a specimen image": view_codes(dataset) & _SPECIMEN
        or "SPECIMEN" in image_type + text(dataset, "ViewPosition") + text(dataset, "BodyPartExamined"),
    }
    return next((kind for kind, applies in rules.items() if applies), None)
