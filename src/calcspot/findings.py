"""What a detector finds. `x` is the column and `y` the row; the centre of the first pixel is (0, 0)."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Literal, Self

from calcspot.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from calcspot.mammogram import Mammogram

Point = tuple[float, float]
"""x, y."""

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1."""

BenignType = Literal["arterial", "coarse", "scattered"]
Edge = Literal["left", "right", "top", "bottom"]

RESEARCH_NOTICE = "Research software, not a medical device."
NOTHING_MARKED = "No calcification clusters marked; masses and distortion are not assessed"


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


@dataclass(frozen=True)
class Findings:
    """Everything found in one image, best score first, those below the threshold too.

    A value that is not known, as in another detector's result, is None.

    Attributes:
        all_calcifications: Every listed calcification, the members of all clusters among them.
        all_clusters: Every listed cluster.
        threshold: The score from which clusters are marked.
        shape: The image's (height, width) in pixels.
        spacing_mm: The size of its pixels, as (x, y).
        warnings: Reasons to trust these findings less.
        searched_area_cm2: The area of tissue that was searched.
        artery_length_mm: The length of calcified artery in the image.
        landmarks: None too if the image shows no nipple, as a crop does not.
    """

    all_calcifications: tuple[Calcification, ...] = ()
    all_clusters: tuple[Cluster, ...] = ()
    threshold: float | None = None
    shape: tuple[int, int] | None = None
    spacing_mm: tuple[float, float] | None = None
    warnings: tuple[str, ...] = ()
    searched_area_cm2: float | None = None
    artery_length_mm: float | None = None
    landmarks: Landmarks | None = None

    @property
    def calcifications(self) -> list[Calcification]:
        """The marked calcifications."""
        return [calcification for calcification in self.all_calcifications if calcification.marked]

    @property
    def clusters(self) -> list[Cluster]:
        """The marked clusters, most suspicious first."""
        return [cluster for cluster in self.all_clusters if cluster.marked]

    @property
    def summary(self) -> str:
        """Such as "2 calcification clusters marked". It never calls an image normal."""
        count = len(self.clusters)
        return f"{count} calcification cluster{'s' if count > 1 else ''} marked" if count else NOTHING_MARKED

    def at_threshold(self, threshold: float) -> Self:
        """What `detect` gives at another threshold, without analysing the image again.

        A cluster is marked if its score reaches `threshold`, and its members are marked with it. A calcification that
        the detector marks on its own evidence stays marked at any threshold.
        """
        threshold = finite_number(threshold, "threshold")
        marks = [bool(cluster.score >= threshold) for cluster in self.all_clusters]
        members = {
            member
            for cluster, marked in zip(self.all_clusters, marks, strict=True)
            if marked
            for member in cluster.calcifications
        }

        def mark(speck: Calcification) -> Calcification:
            if speck.marked and not speck.marked_as_member:
                return speck
            marked = speck in members
            return speck if marked == speck.marked else replace(speck, marked=marked, marked_as_member=marked)

        clusters = tuple(
            replace(cluster, marked=marked, calcifications=tuple(map(mark, cluster.calcifications)))
            for cluster, marked in zip(self.all_clusters, marks, strict=True)
        )
        specks = tuple(map(mark, self.all_calcifications))
        return replace(self, all_calcifications=specks, all_clusters=clusters, threshold=threshold)

    def mask(self) -> "np.ndarray":
        """The marked calcifications as labels, in an unsigned integer array of the image's (height, width).

        Label k is `calcifications[k - 1]`, and 0 is everything else. Where two overlap, the better one has the pixels.

        Example:
            >>> findings = calcspot.detect(calcspot.read("demo/images/phantom-1/L-CC.dcm"))
            >>> pixels_in_best = (findings.mask() == 1).sum()
        """
        from calcspot.notebook.mask import label_mask

        return label_mask(self)

    def to_frame(self) -> "DataFrame":
        """A row for each marked cluster: its number from 1, scores, box in pixels, type and measurements."""
        from calcspot.notebook.tables import cluster_frame

        return cluster_frame(self)

    def plot(self, image: "Mammogram", *, ax: "Axes | None" = None) -> "Figure":
        """Draw the image, with a numbered frame round each marked cluster and a ring round each calcification.

        The axes are in stored pixels. The whole image is shown, with any name that is burned into it.

        Args:
            image: The mammogram that these findings were made from.
            ax: Where to draw. By default a new pyplot figure is made.

        Example:
            >>> image = calcspot.read("demo/images/phantom-1/L-CC.dcm")
            >>> calcspot.detect(image).plot(image).savefig("marks.png")
        """
        from calcspot.notebook.plot import plot_findings

        return plot_findings(self, image, ax)

    def __repr__(self) -> str:
        parts = [
            f"{len(self.clusters)} of {len(self.all_clusters)} clusters marked",
            f"{len(self.calcifications)} of {len(self.all_calcifications)} calcifications marked",
        ]
        if self.threshold is not None:
            parts.append(f"threshold={self.threshold:.3g}")
        if self.warnings:
            parts.append(f"warnings={self.warnings}")
        return f"Findings({', '.join(parts)})"

    def _repr_html_(self) -> str:
        from calcspot.notebook.tables import findings_html

        return findings_html(self)


def finite_number(value: float, name: str) -> float:
    """An option's value as a float. NaN would mark nothing, and so must not pass for a threshold."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"the {name} is {value!r}; give a finite number")
    return float(value)
