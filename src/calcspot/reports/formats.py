"""The names of the output formats. They stand apart from their writers, which are slow to import."""

from collections.abc import Container
from typing import Literal, get_args

DicomFormat = Literal["sr", "gsps", "tid1500", "sc", "seg"]

DICOM_FORMATS: tuple[str, ...] = get_args(DicomFormat)
STUDY_FORMATS = ("html", *DICOM_FORMATS)
PICTURE_FORMATS = ("png", "mask", "insets")
FORMATS = ("json", *PICTURE_FORMATS, *STUDY_FORMATS)
DEFAULT_FORMATS = ("json", "png")

SHEET_SUFFIX, MASK_SUFFIX, INSET_SUFFIX = ".png", ".mask.png", ".cluster-{}.png"


def picture_suffixes(formats: Container[str], clusters: int) -> list[str]:
    """What follows an analysed image's name in each of its pictures, if it has so many marked clusters."""
    suffixes = [suffix for name, suffix in (("png", SHEET_SUFFIX), ("mask", MASK_SUFFIX)) if name in formats]
    return suffixes + [INSET_SUFFIX.format(number + 1) for number in range(clusters if "insets" in formats else 0)]
