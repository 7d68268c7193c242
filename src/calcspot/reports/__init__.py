"""Findings as tables, pictures, HTML and DICOM."""
