"""What a report copies from an image's header, made valid: archives hold values that no library will write."""

from pydicom import Dataset
from pydicom.valuerep import DA, TM

from calcspot.reading.dicom_values import number, sop_class, text, values

UID_KEYWORDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")

_NAMES = ("PatientName", "ReferringPhysicianName")
_ALWAYS_COPIED = ("PatientID", "AccessionNumber", "StudyID", *UID_KEYWORDS)
_COPIED_IF_STATED = ("IssuerOfPatientID", "StudyDescription")
_ISSUERS = ("IssuerOfPatientIDQualifiersSequence", "IssuerOfAccessionNumberSequence")


def identity_of(image: Dataset) -> Dataset:
    """The patient, the study, and the image's UIDs and size, as Unicode.

    An invalid date, time or sex is blanked. Ids are never changed, as the PACS files a report by them.
    """
    copy = Dataset()
    copy.SOPClassUID = sop_class(image)
    for keyword in _ALWAYS_COPIED + tuple(filter(image.__contains__, _COPIED_IF_STATED)):
        setattr(copy, keyword, text(image, keyword))
    for keyword in _NAMES:  # a backslash would make two names of one, such as Doe\Jane
        setattr(copy, keyword, text(image, keyword).replace("\\", "^"))
    for keyword in _ISSUERS:
        for issuer in values(image, keyword)[:1]:
            issuer.decode()
            setattr(copy, keyword, [issuer])
    copy.PatientBirthDate, copy.StudyDate = valid_date(image, "PatientBirthDate"), valid_date(image, "StudyDate")
    copy.StudyTime = valid_time(image, "StudyTime")
    copy.PatientSex = sex if (sex := text(image, "PatientSex")) in ("F", "M", "O") else ""
    copy.Rows, copy.Columns, copy.SamplesPerPixel = int(number(image, "Rows")), int(number(image, "Columns")), 1
    return copy


def valid_date(image: Dataset, keyword: str) -> str:
    """The date as DICOM writes it; empty if it is absent or invalid."""
    value = text(image, keyword)
    return value if value.isdecimal() and _parses(DA, value) else ""


def valid_time(image: Dataset, keyword: str) -> str:
    """The time of day as DICOM writes it; empty if it is absent or invalid."""
    value = text(image, keyword)
    return value if value.replace(".", "", 1).isdecimal() and _parses(TM, value) else ""


def _parses(kind: type[DA] | type[TM], value: str) -> bool:
    try:
        return kind(value) is not None
    except ValueError:
        return False
