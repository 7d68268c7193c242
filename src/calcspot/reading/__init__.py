"""Image files, open files and pydicom datasets to mammograms."""

from calcspot.reading.images import check_header, read, read_header, read_vois

__all__ = ["check_header", "read", "read_header", "read_vois"]
