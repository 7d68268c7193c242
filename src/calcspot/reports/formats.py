"""The names of the output formats. They stand apart from their writers, which are slow to import."""

from typing import Literal, get_args

DicomFormat = Literal["sr", "gsps", "tid1500", "sc"]

DICOM_FORMATS: tuple[str, ...] = get_args(DicomFormat)
CASE_FORMATS = ("html", *DICOM_FORMATS)
FORMATS = ("json", "png", *CASE_FORMATS)
DEFAULT_FORMATS = ("json", "png")
