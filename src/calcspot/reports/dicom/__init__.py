"""A study's findings as DICOM objects: CAD and TID 1500 reports, presentation states, pictures and segmentations."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from calcspot.reports.dicom.files import ReportFile as ReportFile
    from calcspot.reports.dicom.files import make_reports as make_reports
    from calcspot.reports.dicom.files import save_reports as save_reports
    from calcspot.reports.dicom.objects import Reference as Reference
    from calcspot.reports.dicom.options import ReportOptions as ReportOptions

# highdicom is slow to import, and `ReportOptions` is needed by runs that write no DICOM.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "files": ["ReportFile", "make_reports", "save_reports"],
        "objects": ["Reference"],
        "options": ["ReportOptions"],
    },
)
