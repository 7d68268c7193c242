"""What a DICOM file says of its patient, its study and its spacing."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date

from pydicom import Dataset, uid

from calcspot.mammogram import MAX_SPACING_MM, MIN_SPACING_MM, Header
from calcspot.reading.dicom_values import frame_attributes, number, numbers, sop_class, text, values
from calcspot.reading.dicom_view import magnification, with_stated_view
from calcspot.reading.spacing import Spacing
from calcspot.studies.view import with_given

RAW_CLASSES = {uid.DigitalMammographyXRayImageStorageForProcessing, uid.DigitalXRayImageStorageForProcessing}

_MAX_AGE_YEARS = 120
_PLACEHOLDER_BIRTH_DATE = date(1900, 1, 1)
# Each of its films has a patient id, a study UID and a date of its own.
_CBIS_DDSM_FILM = re.compile(r"(?:(?:Calc|Mass)-(?:Test|Training)_)?(P_\d{5})_((?:LEFT|RIGHT)_(?:CC|MLO))(?:\.dcm)?")


def is_raw(dataset: Dataset) -> bool:
    """Whether the image is "for processing"."""
    return sop_class(dataset) in RAW_CLASSES or text(dataset, "PresentationIntentType") == "FOR PROCESSING"


def header_of(dataset: Dataset) -> Header:
    """What the dataset says about its image."""
    spacing, study_date = stated_spacing(dataset), _date(dataset, "StudyDate")
    header = Header(
        patient_id=text(dataset, "PatientID") or None,
        accession_number=text(dataset, "AccessionNumber") or None,
        study_uid=text(dataset, "StudyInstanceUID") or None,
        image_uid=text(dataset, "SOPInstanceUID") or None,
        study_date=study_date.isoformat() if study_date else None,
        vendor=text(dataset, "Manufacturer") or None,
        raw=is_raw(dataset),
        source_uid=_raw_source_uid(dataset),
        spacing_source=spacing.source if spacing else None,
        age_years=_age_years(dataset),
        thickness_mm=_positive(dataset, "BodyPartThickness"),
        kvp=_positive(dataset, "KVP"),
        scanner_model=text(dataset, "ManufacturerModelName") or None,
        patient_check=_patient_check(dataset),
        identity_check=_identity_check(dataset),
        revised=_revised(dataset),
    )
    header = with_stated_view(header, dataset)
    if film := _CBIS_DDSM_FILM.fullmatch(header.patient_id or ""):
        header = with_given(header, view=film[2], image_kind="film")
        return replace(
            header, patient_id=film[1], exam=film[1], study_date=None, patient_check=None, identity_check=None
        )
    return header


def stated_spacing(dataset: Dataset) -> Spacing | None:
    """The best plausible size of a pixel in the breast (PS3.3 10.7.1)."""
    for pair_mm, source in _spacing_candidates(dataset):
        if len(pair_mm) in (1, 2) and all(MIN_SPACING_MM <= mm <= MAX_SPACING_MM for mm in pair_mm):
            return Spacing((pair_mm[-1], pair_mm[0]), source)  # DICOM gives the step between rows first
    return None


def _spacing_candidates(dataset: Dataset) -> Iterator[tuple[list[float], str]]:
    pixel_mm, imager_mm = numbers(dataset, "PixelSpacing"), numbers(dataset, "ImagerPixelSpacing")
    differs = (
        pixel_mm and imager_mm and any(abs(pixel_mm[end] - imager_mm[end]) > imager_mm[end] / 1000 for end in (0, -1))
    )
    if differs or text(dataset, "PixelSpacingCalibrationType"):
        yield pixel_mm, "Pixel Spacing, calibrated"
    factor = magnification(dataset)
    corrected = f" / magnification {factor:.4g}" if factor > 1 else ", at the detector"
    yield [mm / factor for mm in imager_mm], "Imager Pixel Spacing" + corrected
    yield pixel_mm, "Pixel Spacing"
    yield numbers(frame_attributes(dataset, "PixelMeasuresSequence"), "PixelSpacing"), "Pixel Spacing"
    yield numbers(dataset, "NominalScannedPixelSpacing"), "Nominal Scanned Pixel Spacing"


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
    return _check_digits(text(dataset, "StudyInstanceUID"), name, str(born), text(dataset, "IssuerOfPatientID"))


def _identity_check(dataset: Dataset) -> str | None:
    """Check digits for the name, the birth date and the issuer, each empty if that is not stated.

    A middle name or a title comes and goes. The birth date is hashed with the name, as there are too few to hide one.
    """
    family_and_given = text(dataset, "PatientName").strip("=").partition("=")[0].split("^")[:2]
    name = " ".join(re.findall(r"\w+", " ".join(family_and_given).casefold()))
    patient, issuer = text(dataset, "PatientID"), text(dataset, "IssuerOfPatientID").casefold()
    born = _date(dataset, "PatientBirthDate")
    if not (name or born or issuer):
        return None
    stated = (name, born and f"{name} {born}", issuer)
    return ".".join(_check_digits(patient, fact) if fact else "" for fact in stated)


def _check_digits(*facts: str) -> str:
    return hashlib.sha256("\n".join(facts).encode(errors="replace")).hexdigest()[:4]


def _revised(dataset: Dataset) -> str | None:
    """The last time at which the object says that it was made or changed."""
    changes = values(dataset, "OriginalAttributesSequence")
    times = [
        *(text(change, "AttributeModificationDateTime") for change in changes),
        text(dataset, "InstanceCoercionDateTime"),
        *(
            day + text(dataset, f"{event}Time").replace(":", "")
            for event in ("InstanceCreation", "Content")
            if (day := text(dataset, f"{event}Date"))
        ),
    ]
    return max((found[0].ljust(14, "0") for time in times if (found := re.match("[0-9]{8,14}", time))), default=None)


def _raw_source_uid(dataset: Dataset) -> str | None:
    for source in values(dataset, "SourceImageSequence"):
        if text(source, "ReferencedSOPClassUID") in {*RAW_CLASSES, ""} and not is_raw(dataset):
            return text(source, "ReferencedSOPInstanceUID") or None
    return None
