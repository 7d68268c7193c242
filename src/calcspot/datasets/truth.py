"""What is known about an image. Coordinates are in stored pixels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from calcspot.findings import Box
from calcspot.mammogram import ImageKind

Marking = Literal["normal", "complete", "clusters", "partial"]
Pathology = Literal["benign", "malignant"]

WORKED_UP, LEFT_ALONE, MASS = "worked up", "left alone", "mass"
"""The values of `finding` that have a meaning."""


@dataclass(frozen=True)
class TrueCalcification:
    """A calcification's centre, in stored pixels. A mark made as a single point has no diameter."""

    x: float
    y: float
    diameter_mm: float | None = None


@dataclass(frozen=True)
class TrueCluster:
    """A box (x0, y0, x1, y1) in stored pixels. One that radiologists `left_alone` needs no mark."""

    box: Box
    pathology: Pathology | None = None
    left_alone: bool = False


@dataclass(frozen=True)
class LabelledImage:
    """One row of a dataset.

    Attributes:
        name: The image's path from the dataset's folder, with forward slashes.
        path: Its file.
        patient: Her id, in one spelling throughout the dataset.
        spacing_mm: The size of a pixel, where the dataset states it.
        marking: What an unmarked spot means.
        pathology: That of the image's worst finding.
        calcifications: The calcifications that were marked one by one.
        clusters: The clusters that have a box.
        columns: Every column of the row as text, under lower-case names.
        crop: Whether it is a region cut from a mammogram. Unless it is `normal`, a crop holds one finding,
            somewhere inside.
        laterality: "L", "R" or "B".
        birads: The BI-RADS assessment category, 0 to 6. Categories 4A to 4C are 4.
        finding: What a crop was cut round, in lower case, such as "worked up", "left alone" or "mass".
        lesion: The finding's id within its breast.
        calc_type: The radiologist's morphology terms, such as ("pleomorphic", "fine linear branching").
        calc_distribution: The distribution terms, such as ("clustered",).
        image_kind: Where the dataset states it.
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
    laterality: str | None = None
    birads: int | None = None
    finding: str | None = None
    lesion: str | None = None
    calc_type: tuple[str, ...] = ()
    calc_distribution: tuple[str, ...] = ()
    image_kind: ImageKind | None = None

    def __post_init__(self) -> None:
        if self.crop and self.clusters:  # a crop is one finding, whichever table gives its pathology
            stated = self.pathology, *(cluster.pathology for cluster in self.clusters)
            object.__setattr__(self, "pathology", worst_pathology(stated))

    @property
    def left_alone(self) -> bool:
        """Whether it is a crop of calcifications that needed no callback."""
        return self.crop and self.marking != "normal" and self.finding == LEFT_ALONE

    @property
    def has_cluster(self) -> bool:
        """Whether it is known to hold a cluster that should be marked."""
        if self.crop:
            return self.marking != "normal" and not self.left_alone
        return bool(self.clusters_to_mark)

    @property
    def clusters_to_mark(self) -> tuple[TrueCluster, ...]:
        return tuple(cluster for cluster in self.clusters if not cluster.left_alone)

    @property
    def read_as_benign(self) -> bool:
        """Whether it was assessed as BI-RADS 1 or 2, and holds no cluster that should be marked."""
        return self.birads in (1, 2) and not self.has_cluster

    @property
    def lesion_key(self) -> tuple[str, str, str] | None:
        """(patient, laterality, lesion), which the views of one lesion share. None unless all three are known."""
        return (self.patient, self.laterality, self.lesion) if self.lesion and self.laterality in ("L", "R") else None

    def as_row(self) -> dict[str, str]:
        """The image's row of images.csv."""
        required = {
            "image": self.name,
            "patient": self.patient,
            "spacing_mm": str(self.spacing_mm or ""),
            "marking": self.marking,
            "pathology": self.pathology or "",
        }
        optional = {
            "crop": "yes" if self.crop else "",
            "laterality": self.laterality,
            "birads": "" if self.birads is None else str(self.birads),
            "image_kind": self.image_kind,
            "finding": self.finding,
            "lesion": self.lesion,
            "calc_type": "+".join(self.calc_type),
            "calc_distribution": "+".join(self.calc_distribution),
        }
        stated = {column: text for column, text in optional.items() if text and not self.columns.get(column)}
        return {**required, **self.columns, **stated, **required}


def worst_pathology(pathologies: Iterable[Pathology | None]) -> Pathology | None:
    known = set(pathologies)
    return "malignant" if "malignant" in known else "benign" if "benign" in known else None
