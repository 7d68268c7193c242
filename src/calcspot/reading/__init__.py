"""Image files to mammograms."""

from calcspot.reading.files import read, read_header

__all__ = ["read", "read_header"]
