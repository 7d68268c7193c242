"""A study's findings as DICOM objects: a CAD report, presentation states, a TID 1500 report and pictures."""

from calcspot.reports.dicom.files import FORMATS, study_reports, write_study_reports
from calcspot.reports.dicom.study import Reference

__all__ = ["FORMATS", "Reference", "study_reports", "write_study_reports"]
