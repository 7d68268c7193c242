"""The names of the output formats. They stand apart from their writers, which are slow to import."""

from typing import Literal, get_args

DicomFormat = Literal["sr", "gsps", "tid1500", "sc", "seg"]

DICOM_FORMATS: tuple[str, ...] = get_args(DicomFormat)
STUDY_FORMATS = ("html", *DICOM_FORMATS)
IMAGE_FORMAT_SUFFIXES = {"png": ".png", "mask": ".mask.png"}
FORMATS = ("json", *IMAGE_FORMAT_SUFFIXES, *STUDY_FORMATS)
DEFAULT_FORMATS = ("json", "png")
