"""What is known about an image. Coordinates are in stored pixels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from calcspot.findings import Box

Marking = Literal["normal", "complete", "clusters", "partial"]
Pathology = Literal["benign", "malignant"]


@dataclass(frozen=True)
class TrueCalcification:
    x: float
    y: float
    diameter_mm: float | None = None


@dataclass(frozen=True)
class TrueCluster:
    box: Box
    pathology: Pathology | None = None


@dataclass(frozen=True)
class LabelledImage:
    """One row of a dataset. `columns` holds every column of that row as text, under lower-case names.

    A `crop` is a region cut round one cluster, not a whole mammogram: it serves diagnosis, not detection.
    """

    name: str
    path: Path
    patient: str
    spacing_mm: float | None = None
    marking: Marking = "partial"
    pathology: Pathology | None = None
    calcifications: tuple[TrueCalcification, ...] = ()
    clusters: tuple[TrueCluster, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    crop: bool = False

    def own_columns(self) -> dict[str, str]:
        """The columns of images.csv that the fields stand for."""
        columns = {
            "image": self.name,
            "patient": self.patient,
            "spacing_mm": str(self.spacing_mm or ""),
            "marking": self.marking,
            "pathology": self.pathology or "",
        }
        return columns | ({"crop": "yes"} if self.crop else {})


def worst_pathology(pathologies: Iterable[Pathology | None]) -> Pathology | None:
    known = set(pathologies)
    return "malignant" if "malignant" in known else "benign" if "benign" in known else None
