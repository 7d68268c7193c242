"""The choices that suit DICOM reports to a site's viewers."""

from dataclasses import dataclass
from typing import Literal, get_args

from calcspot.errors import InputError

CodeScheme = Literal["sct", "srt"]


@dataclass(frozen=True)
class ReportOptions:
    """How reports are written.

    Attributes:
        codes: `srt` writes SNOMED's codes as DICOM did until 2019, for workstations that know no others.
        optional_marks: Add clusters below the threshold to the CAD report. Some viewers draw them as marks.
    """

    codes: CodeScheme = "sct"
    optional_marks: bool = False

    def __post_init__(self) -> None:
        if self.codes not in get_args(CodeScheme):
            raise InputError(f"unknown codes '{self.codes}'; choose sct or srt")


DEFAULT_OPTIONS = ReportOptions()
