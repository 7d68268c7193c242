"""DICOM attributes as plain values: identity, side, view and spacing."""

import hashlib
import re
from collections.abc import Iterator, MutableSequence
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache
from typing import Any

import numpy as np
from pydicom import Dataset, uid
from pydicom.errors import BytesLengthException
from pydicom.tag import Tag

from calcspot.mammogram import MAX_SPACING_MM, MIN_SPACING_MM, Header
from calcspot.reading.spacing import Spacing

RAW_CLASSES = {uid.DigitalMammographyXRayImageStorageForProcessing, uid.DigitalXRayImageStorageForProcessing}

_MAX_AGE_YEARS = 120
_PLACEHOLDER_BIRTH_DATE = date(1900, 1, 1)

# PS3.16 CID 4014: each view's SNOMED CT code, and the older one that most scanners still write.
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


_uid_of = lru_cache(64)(uid.UID)
_tag_of = cache(Tag)  # pydicom is slow to look up a keyword, and slower to find it absent


def values(dataset: Dataset, keyword: str) -> list[Any]:
    """An attribute's values or items; none if it is absent, empty or malformed."""
    if (tag := _tag_of(keyword)) not in dataset:
        return []
    try:
        value = dataset[tag].value
    except (ValueError, BytesLengthException):
        return []
    if isinstance(value, MutableSequence):
        return list(value)
    return [] if value is None or value == "" else [value]


def text(dataset: Dataset, keyword: str) -> str:
    """An attribute as text; empty if it is absent."""
    return "\\".join(str(value).strip() for value in values(dataset, keyword))


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """An attribute's numbers; none unless all are finite."""
    try:
        found = [float(value) for value in values(dataset, keyword)]
    except (TypeError, ValueError):
        return []
    return found if np.isfinite(found).all() else []


def number(dataset: Dataset, keyword: str, default: float = 0) -> float:
    """An attribute's first number."""
    return next(iter(numbers(dataset, keyword)), default)


def sop_class(dataset: Dataset) -> uid.UID:
    """The kind of object. A DICOMDIR states it only in the file's own header."""
    stated = text(dataset, "SOPClassUID") or text(getattr(dataset, "file_meta", Dataset()), "MediaStorageSOPClassUID")
    return _uid_of(stated)


def is_raw(dataset: Dataset) -> bool:
    """Whether the image is "for processing"."""
    return sop_class(dataset) in RAW_CLASSES or text(dataset, "PresentationIntentType") == "FOR PROCESSING"


def view_codes(dataset: Dataset) -> set[str]:
    """The code values of the view and of its modifiers."""
    views = values(dataset, "ViewCodeSequence")
    modifiers = [modifier for view in [dataset, *views] for modifier in values(view, "ViewModifierCodeSequence")]
    return {text(code, "CodeValue") for code in views + modifiers}


def header_of(dataset: Dataset) -> Header:
    """What the dataset says about its image."""
    sides = (text(dataset, keyword).upper() for keyword in ("ImageLaterality", "Laterality"))
    directions = text(dataset, "PatientOrientation").split("\\")
    spacing, study_date = stated_spacing(dataset), _date(dataset, "StudyDate")
    return Header(
        patient_id=text(dataset, "PatientID") or None,
        accession_number=text(dataset, "AccessionNumber") or None,
        study_uid=text(dataset, "StudyInstanceUID") or None,
        image_uid=text(dataset, "SOPInstanceUID") or None,
        study_date=study_date.isoformat() if study_date else None,
        laterality=next((side for side in sides if side in ("L", "R", "B")), None),
        view=_view(dataset),
        vendor=text(dataset, "Manufacturer") or None,
        orientation=(directions[0], directions[1]) if len(directions) == 2 and all(directions) else None,
        raw=is_raw(dataset),
        source_uid=_raw_source_uid(dataset),
        spacing_source=spacing.source if spacing else None,
        age_years=_age_years(dataset),
        thickness_mm=_positive(dataset, "BodyPartThickness"),
        kvp=_positive(dataset, "KVP"),
        scanner_model=text(dataset, "ManufacturerModelName") or None,
        patient_check=_patient_check(dataset),
    )


def stated_spacing(dataset: Dataset) -> Spacing | None:
    """The best plausible size of a pixel in the breast (PS3.3 10.7.1)."""
    for pair_mm, source in _spacing_candidates(dataset):
        if len(pair_mm) in (1, 2) and all(MIN_SPACING_MM <= mm <= MAX_SPACING_MM for mm in pair_mm):
            return Spacing((pair_mm[-1], pair_mm[0]), source)  # DICOM gives the step between rows first
    return None


def _spacing_candidates(dataset: Dataset) -> Iterator[tuple[list[float], str]]:
    pixel_mm, imager_mm = numbers(dataset, "PixelSpacing"), numbers(dataset, "ImagerPixelSpacing")
    differs = pixel_mm and imager_mm and not np.allclose(np.resize(pixel_mm, 2), np.resize(imager_mm, 2), rtol=1e-3)
    if differs or text(dataset, "PixelSpacingCalibrationType"):
        yield pixel_mm, "Pixel Spacing, calibrated"
    factor = magnification(dataset)
    corrected = f" / magnification {factor:.4g}" if factor > 1 else ", at the detector"
    yield [mm / factor for mm in imager_mm], "Imager Pixel Spacing" + corrected
    yield pixel_mm, "Pixel Spacing"
    yield numbers(dataset, "NominalScannedPixelSpacing"), "Nominal Scanned Pixel Spacing"


def magnification(dataset: Dataset) -> float:
    """How much larger the breast is at the detector; 1 if the header does not say."""
    to_patient_mm = number(dataset, "DistanceSourceToPatient")
    by_distance = number(dataset, "DistanceSourceToDetector") / to_patient_mm if to_patient_mm else 0
    stated = number(dataset, "EstimatedRadiographicMagnificationFactor")
    return next((factor for factor in (stated, by_distance) if 1 <= factor <= 4), 1)


def _view(dataset: Dataset) -> str | None:
    codes = view_codes(dataset)
    coded = next((view for view, known in VIEW_CODES.items() if codes.intersection(known)), None)
    misplaced = text(dataset, "PatientOrientation")  # where CBIS-DDSM keeps the view
    return coded or text(dataset, "ViewPosition").upper() or (misplaced if misplaced in ("CC", "MLO") else None)


def _date(dataset: Dataset, keyword: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text(dataset, keyword))
    return None


def _positive(dataset: Dataset, keyword: str) -> float | None:
    """Scanners and anonymisers write 0 for a value that they do not know."""
    value = number(dataset, keyword)
    return value if value > 0 else None


def _age_years(dataset: Dataset) -> int | None:
    """The stated age, else the one that the dates give. Anonymisers leave dates such as 1900-01-01 behind."""
    born, examined = _date(dataset, "PatientBirthDate"), _date(dataset, "StudyDate")
    stated = re.fullmatch(r"([0-9]{1,3}) ?Y?", text(dataset, "PatientAge").upper())
    if stated and int(stated[1]):
        years = int(stated[1])
    elif born and examined and born != _PLACEHOLDER_BIRTH_DATE:
        years = examined.year - born.year - ((examined.month, examined.day) < (born.month, born.day))
    else:
        return None
    return years if 0 < years <= _MAX_AGE_YEARS else None


def _patient_check(dataset: Dataset) -> str | None:
    """Hashed with the study's UID and cut to 16 bits, it neither reveals a name nor links a woman's studies."""
    name = " ".join(text(dataset, "PatientName").casefold().replace("^", " ").strip(" =").split())
    born = _date(dataset, "PatientBirthDate")
    if not (name or born):
        return None
    identity = "\n".join((text(dataset, "StudyInstanceUID"), name, str(born), text(dataset, "IssuerOfPatientID")))
    return hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:4]


def _raw_source_uid(dataset: Dataset) -> str | None:
    for source in values(dataset, "SourceImageSequence"):
        if text(source, "ReferencedSOPClassUID") in {*RAW_CLASSES, ""} and not is_raw(dataset):
            return text(source, "ReferencedSOPInstanceUID") or None
    return None
