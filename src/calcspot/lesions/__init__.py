"""Lesions: the clusters of a breast's views, joined and placed as a radiologist places them."""

from calcspot.lesions.change import Change, Comparison, change_phrase
from calcspot.lesions.diagram import diagram_svg
from calcspot.lesions.geometry import NippleAxes, matching_arc
from calcspot.lesions.joining import combined_malignancy, find_lesions
from calcspot.lesions.lesion import Lesion, Sighting, View
from calcspot.lesions.sentence import describe

__all__ = [
    "Change",
    "Comparison",
    "Lesion",
    "NippleAxes",
    "Sighting",
    "View",
    "change_phrase",
    "combined_malignancy",
    "describe",
    "diagram_svg",
    "find_lesions",
    "matching_arc",
]
