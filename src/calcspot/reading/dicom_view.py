"""Everywhere that vendors state an image's side, view, modifiers, angle, orientation and kind."""

import re
from dataclasses import replace

from pydicom import Dataset, uid

from calcspot.mammogram import Header, ImageKind
from calcspot.reading.dicom_values import frame_attributes, number, numbers, sop_class, text, values
from calcspot.studies.view import IMPLANT_DISPLACED, MAGNIFIED, SPOT, ViewName, parse_view, with_view

# PS3.16 CID 4014 and 4015: each SNOMED CT code, and the older one that most scanners still write.
VIEW_CODES = {
    "CC": ("399162004", "R-10242"),
    "MLO": ("399368009", "R-10226"),
    "ML": ("399260004", "R-10224"),
    "LM": ("399352003", "R-10228"),
    "LMO": ("399099002", "R-10230"),
    "FB": ("399196006", "R-10244"),
    "SIO": ("399188001", "R-102D0"),
    "ISO": ("441555000", "R-40AAA"),
    "XCCL": ("399192008", "R-1024A"),
    "XCCM": ("399101009", "R-1024B"),
}
_MODIFIER_CODES = {
    MAGNIFIED: ("399163009", "R-102D6"),
    SPOT: ("399055006", "R-102D7"),
    IMPLANT_DISPLACED: ("399209000", "R-102D5"),
    "cleavage": ("399161006", "R-102D2"),
    "axillary tail": ("399011000", "R-102D1"),
    "axillary tissue": ("442580003", "R-40AB2"),
    "tangential": ("399110001", "R-102C2"),
    "nipple in profile": ("442581004", "R-40AB3"),
    "anterior compression": ("441752004", "P2-00161"),
    "inframammary fold": ("442593008", "R-40ABE"),
    "rolled": ("399197002", "R-102D3", "399226006", "R-102D4", "414493004", "R-102CA", "415670009", "R-102C9"),
}
# Free text, with the names that a conflict gives. Fujifilm states the view only in the first.
_DESCRIPTIONS = {
    "AcquisitionDeviceProcessingDescription": "Acquisition Device Processing Description",
    "SeriesDescription": "Series Description",
    "ProtocolName": "Protocol Name",
}
# A contact view is magnified by up to 1.2, and a magnification stand starts at 1.4.
_MAX_CONTACT_MAGNIFICATION = 1.3
_ORIENTATION = re.compile(r"[AP][APLRHF]*\\[LRHF][APLRHF]*|[LRHF][APLRHF]*\\[AP][APLRHF]*")
_SYNTHETIC_NAMES = re.compile(r"\b([CS] VIEW|V ?PREVIEW|(INTELLIGENT|INSIGHT|GENERATED|SYNTHE[A-Z]+) ?2 ?D|CVIEW)\b")
_FROM_DETECTOR = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
    uid.ComputedRadiographyImageStorage,
)


def with_stated_view(header: Header, dataset: Dataset) -> Header:
    """The header with the dataset's description of its view."""
    directions, angles = text(dataset, "PatientOrientation").upper(), numbers(dataset, "PositionerPrimaryAngle")
    across, _, down = directions.partition("\\")
    return replace(
        with_view(header, _statements(dataset)),
        orientation=(across, down) if _ORIENTATION.fullmatch(directions) else None,
        # Its sign follows (0018,9559), which most scanners leave out. The side and the view tell the direction.
        angle_degrees=abs((angles[0] + 180) % 360 - 180) if angles else None,
        image_kind=image_kind(dataset),
    )


def _statements(dataset: Dataset) -> dict[str, ViewName]:
    """The most trusted first."""
    codes, position = view_codes(dataset), text(dataset, "ViewPosition").upper()
    modifiers = {name for name, known in _MODIFIER_CODES.items() if codes.intersection(known)}
    modifiers |= parse_view(text(dataset, "PaddleDescription")).modifiers & {MAGNIFIED, SPOT}
    if magnification(dataset) > _MAX_CONTACT_MAGNIFICATION:
        modifiers.add(MAGNIFIED)
    if text(dataset, "PartialView") == "YES":
        modifiers.add("partial")
    coded = next((view for view, known in VIEW_CODES.items() if codes.intersection(known)), None)
    statements = {
        "Image Laterality": _side(dataset, "ImageLaterality"),
        "Frame Laterality": _side(frame_attributes(dataset, "FrameAnatomySequence"), "FrameLaterality"),
        "Laterality": _side(dataset, "Laterality"),
        "View Code Sequence": ViewName(None, coded, frozenset(modifiers)),
        "View Position": parse_view(position),
    }
    for keyword, source in _DESCRIPTIONS.items():
        name = parse_view(text(dataset, keyword))
        # Unless it names both, it may be of a whole exam, such as "Left diagnostic". It then only fills a gap.
        if not (name.side and name.view):
            sided, viewed = (any(stated[part] for stated in statements.values()) for part in (0, 1))
            modified = name.modifiers if keyword != "ProtocolName" else frozenset()
            name = ViewName(None if sided else name.side, None if viewed else name.view, modified)
        statements[source] = name
    misplaced = text(dataset, "PatientOrientation")  # where CBIS-DDSM keeps the view
    return statements | {
        "Patient Orientation": ViewName(None, misplaced if misplaced in VIEW_CODES else None),
        "an unknown View Position": ViewName(None, None if any(statements["View Position"][:2]) else position),
    }


def _side(dataset: Dataset, keyword: str) -> ViewName:
    stated = text(dataset, keyword).upper()
    return ViewName("B" if stated == "B" else parse_view(stated).side)


def view_codes(dataset: Dataset) -> set[str]:
    """The code values of the view and of its modifiers."""
    views = values(dataset, "ViewCodeSequence")
    modifiers = [modifier for view in [dataset, *views] for modifier in values(view, "ViewModifierCodeSequence")]
    return {text(code, "CodeValue") for code in views + modifiers}


def magnification(dataset: Dataset) -> float:
    """How much larger the breast is at the detector; 1 if the header does not say."""
    to_patient_mm = number(dataset, "DistanceSourceToPatient")
    by_distance = number(dataset, "DistanceSourceToDetector") / to_patient_mm if to_patient_mm else 0
    stated = number(dataset, "EstimatedRadiographicMagnificationFactor")
    return next((factor for factor in (stated, by_distance) if 1 <= factor <= 4), 1)


def image_kind(dataset: Dataset) -> ImageKind | None:
    """A secondary capture may be any of them, unless it names its source (PS3.3 C.8.6.1, C.8.11.4)."""
    conversion, detector = text(dataset, "ConversionType"), text(dataset, "DetectorType")
    if _SYNTHETIC_NAMES.search(words_of(dataset, "ImageType", "SeriesDescription")):
        return "synthetic"
    if conversion == "DF" or detector == "FILM":
        return "film"
    if sop_class(dataset) in _FROM_DETECTOR or conversion == "DI" or detector in ("DIRECT", "SCINTILLATOR", "STORAGE"):
        return "digital"
    return None


def words_of(dataset: Dataset, *keywords: str) -> str:
    """The attributes' words in capitals, parted by single spaces, so that `R_CC_C-View` reads as "R CC C VIEW"."""
    return " ".join(re.findall("[A-Z0-9]+", " ".join(text(dataset, keyword) for keyword in keywords).upper()))
