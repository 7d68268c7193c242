"""A study's findings as DICOM objects: CAD and TID 1500 reports, presentation states, pictures and segmentations."""

from calcspot.reports.dicom.files import (
    FORMATS,
    ReportFile,
    ReportSet,
    SavedReports,
    make_reports,
    save_reports,
)
from calcspot.reports.dicom.objects import Reference

__all__ = [
    "FORMATS",
    "Reference",
    "ReportFile",
    "ReportSet",
    "SavedReports",
    "make_reports",
    "save_reports",
]
