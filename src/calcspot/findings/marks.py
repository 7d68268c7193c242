"""Calcifications, clusters and landmarks, in pixels."""

from dataclasses import dataclass
from typing import Literal

Point = tuple[float, float]
"""x, y."""

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1."""

BenignType = Literal["arterial", "coarse", "scattered"]
Edge = Literal["left", "right", "top", "bottom"]


@dataclass(frozen=True)
class Calcification:
    """One speck.

    Attributes:
        x: The column of its centre, in pixels.
        y: The row.
        score: Ranks it among calcifications.
        marked: Whether it is marked, on its own evidence or with its cluster.
        diameter_mm: Its size.
        contrast: Its height above the tissue round it, in units of the local noise.
        outline: The (x, y) corners of its edge.
        type: The benign pattern that it belongs to, if any.
        marked_as_member: It is marked only because its cluster is, and so follows the threshold.
    """

    x: float
    y: float
    score: float
    marked: bool
    diameter_mm: float | None = None
    contrast: float | None = None
    outline: tuple[Point, ...] | None = None
    type: BenignType | None = None
    marked_as_member: bool = False

    def __hash__(self) -> int:
        return hash((self.x, self.y, self.score))  # without the outline, which is slow to hash

    def __repr__(self) -> str:
        return f"Calcification(x={self.x:.1f}, y={self.y:.1f}, score={self.score:.3f}, marked={self.marked})"


@dataclass(frozen=True)
class Measurements:
    """A cluster's make-up.

    Attributes:
        count: Its calcifications.
        extent_mm: Its length, along its longest axis.
        density_per_cm2: Calcifications for each square centimetre of it.
        mean_diameter_mm: Of its calcifications.
        shape_variety: 0 when they are all alike in size and shape.
        linearity: 0 for a round group, and 1 for a line.
        morphology: The BI-RADS word for its calcifications, or None where no word is reliable.
        distribution: The BI-RADS word for their arrangement, or None likewise.
    """

    count: int
    extent_mm: float
    density_per_cm2: float
    mean_diameter_mm: float
    shape_variety: float
    linearity: float
    morphology: str | None = None
    distribution: str | None = None


@dataclass(frozen=True)
class Cluster:
    """A group of calcifications in one image.

    Attributes:
        box: (x0, y0, x1, y1) in pixels.
        score: Ranks it for a reader's attention. It is no probability of cancer.
        marked: Whether its score reaches the threshold.
        calcifications: Its members.
        type: The benign pattern that it resembles, if any. It has no bearing on the mark.
        measurements: Its size and make-up.
        malignancy: Ranks it from benign (0) to malignant (1), if the model judges that. It is no probability either.
    """

    box: Box
    score: float
    marked: bool
    calcifications: tuple[Calcification, ...] = ()
    type: BenignType | None = None
    measurements: Measurements | None = None
    malignancy: float | None = None

    @property
    def centre(self) -> Point:
        """The middle of its box."""
        x0, y0, x1, y1 = self.box
        return (x0 + x1) / 2, (y0 + y1) / 2

    def __repr__(self) -> str:
        box = ", ".join(f"{edge:.0f}" for edge in self.box)
        count = self.measurements.count if self.measurements else len(self.calcifications)
        return f"Cluster(box=({box}), score={self.score:.3f}, marked={self.marked}, {count} calcifications)"


@dataclass(frozen=True)
class Landmarks:
    """The anatomy that places in a view are measured from.

    Attributes:
        nipple: Its centre, on the skin line.
        pectoral_line: Two points on the front edge of the pectoral muscle, or None if it is not seen.
        chest_wall: The edge of the image that the chest wall is at.
        chest_wall_at: Where the breast ends on that side: an x for left or right, a y for top or bottom.
    """

    nipple: Point
    pectoral_line: tuple[Point, Point] | None = None
    chest_wall: Edge = "left"
    chest_wall_at: float = 0.0
