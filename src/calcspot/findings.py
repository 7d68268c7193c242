"""What a detector finds. `x` is the column and `y` the row; the centre of the first pixel is (0, 0)."""

from dataclasses import dataclass
from typing import Literal

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1."""

BenignType = Literal["arterial", "coarse", "scattered"]

RESEARCH_NOTICE = "Research software, not a medical device."
NOTHING_MARKED = "No calcification clusters marked; masses and distortion are not assessed"


@dataclass(frozen=True)
class Calcification:
    """One speck. `contrast` is its height above the tissue round it, in units of the local noise."""

    x: float
    y: float
    score: float
    marked: bool
    diameter_mm: float | None = None
    contrast: float | None = None
    outline: tuple[tuple[float, float], ...] | None = None
    type: BenignType | None = None


@dataclass(frozen=True)
class Measurements:
    """A cluster's make-up. `morphology` and `distribution` are BI-RADS words, derived from the numbers by rule."""

    count: int
    extent_mm: float
    density_per_cm2: float
    mean_diameter_mm: float
    shape_variety: float  # 0 when all members are alike in size and shape
    linearity: float  # 0 for a round group, 1 for a line
    morphology: str
    distribution: str


@dataclass(frozen=True)
class Cluster:
    """A group of calcifications. `score` ranks it for a reader's attention; it is no probability of cancer."""

    box: Box
    score: float
    marked: bool
    calcifications: tuple[Calcification, ...] = ()
    type: BenignType | None = None
    measurements: Measurements | None = None


@dataclass(frozen=True)
class Findings:
    """Everything found in one image, best score first, those below the operating point too."""

    all_calcifications: tuple[Calcification, ...] = ()
    all_clusters: tuple[Cluster, ...] = ()

    @property
    def calcifications(self) -> list[Calcification]:
        """The marked calcifications."""
        return [calcification for calcification in self.all_calcifications if calcification.marked]

    @property
    def clusters(self) -> list[Cluster]:
        """The marked clusters, most suspicious first."""
        return [cluster for cluster in self.all_clusters if cluster.marked]
