"""Lesions: the clusters of a breast's views, joined and placed as a radiologist places them."""

from calcspot.lesions.joining import find_lesions
from calcspot.lesions.lesion import Lesion, Sighting, View
from calcspot.lesions.sentence import describe

__all__ = ["Lesion", "Sighting", "View", "describe", "find_lesions"]
