"""What a detector finds. `x` is the column and `y` the row; the centre of the first pixel is (0, 0)."""

import math
from dataclasses import dataclass, replace
from html import escape
from numbers import Real
from typing import TYPE_CHECKING, Self

from calcspot.errors import InputError
from calcspot.findings.marks import BenignType, Box, Calcification, Cluster, Edge, Landmarks, Measurements, Point

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from calcspot.mammogram import Mammogram

__all__ = [
    "NOTHING_MARKED",
    "RESEARCH_NOTICE",
    "BenignType",
    "Box",
    "Calcification",
    "Cluster",
    "Edge",
    "Findings",
    "Landmarks",
    "Measurements",
    "Point",
    "finite_number",
]

HIGHEST_THRESHOLD = 2
"""For scores from 0 to 1. Just over 1 marks nothing on purpose; far more is a percentage, given by mistake."""

RESEARCH_NOTICE = "Research software, not a medical device."
NOTHING_MARKED = "No calcification clusters marked; masses and distortion are not assessed"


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

        Raises:
            InputError: The threshold is far above scores that run from 0 to 1, as a percentage would be.
        """
        threshold = finite_number(threshold, "threshold")
        if threshold > HIGHEST_THRESHOLD and self._scored_from_0_to_1():
            raise InputError(f"a threshold of {threshold:g} would mark nothing; give a score from 0 to 1")
        reached = [cluster for cluster in self.all_clusters if cluster.score >= threshold]
        members = {member for cluster in reached for member in cluster.calcifications}

        def mark_speck(speck: Calcification) -> Calcification:
            if speck.marked and not speck.marked_as_member:
                return speck
            marked = bool(members) and speck in members
            return speck if marked == speck.marked else replace(speck, marked=marked, marked_as_member=marked)

        def mark_cluster(cluster: Cluster) -> Cluster:
            marked, specks = bool(cluster.score >= threshold), tuple(map(mark_speck, cluster.calcifications))
            same = marked is cluster.marked and specks == cluster.calcifications
            return cluster if same else replace(cluster, marked=marked, calcifications=specks)

        specks, clusters = map(mark_speck, self.all_calcifications), map(mark_cluster, self.all_clusters)
        return replace(self, all_calcifications=tuple(specks), all_clusters=tuple(clusters), threshold=threshold)

    def _scored_from_0_to_1(self) -> bool:
        """Another detector's findings may be on any scale, and usually state no threshold."""
        stated = self.threshold is not None and 0 <= self.threshold <= HIGHEST_THRESHOLD
        return stated and all(0 <= cluster.score <= 1 for cluster in self.all_clusters)

    def mask(self) -> "np.ndarray":
        """The marked calcifications as labels, in an unsigned integer array of the image's (height, width).

        Label k is `calcifications[k - 1]`, and 0 is everything else. Where two overlap, the better one has the pixels.

        Example:
            >>> findings = calcspot.detect(calcspot.read("demo/images/phantom-1/L-CC.dcm"))
            >>> int(findings.mask().max()) == len(findings.calcifications)
            True
        """
        from calcspot.findings.mask import label_mask

        if self.shape is None:
            raise InputError("these findings do not say how large their image is; use the findings of calcspot.detect")
        return label_mask(self.calcifications, self.shape, self.spacing_mm)

    def to_frame(self) -> "DataFrame":
        """A row for each marked cluster: its number from 1, scores, box in pixels, type and measurements."""
        from calcspot.findings.tables import cluster_frame

        return cluster_frame(self.clusters)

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
        from calcspot.findings.plot import plot_marks

        notes = [self.summary, *(f"Warning: {warning}" for warning in self.warnings)]
        return plot_marks(image, self.shape, self.all_calcifications, self.clusters, notes, ax)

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
        facts = [self.summary, f"Marked calcifications: {len(self.calcifications)}"]
        if self.threshold is not None:
            facts.append(f"Threshold: {self.threshold:.3g}")
        if self.searched_area_cm2 is not None:
            facts.append(f"Searched: {self.searched_area_cm2:g} cm²")
        html = f"<p>{'. '.join(facts)}.</p>"
        html += "".join(f"<p><strong>Warning:</strong> {escape(warning)}</p>" for warning in self.warnings)
        if self.clusters:
            known = self.to_frame().dropna(axis="columns", how="all")
            html += known.round(3).to_html(index=False, na_rep="", border=0)
        return html


def finite_number(value: float, name: str) -> float:
    """An option's value as a float. NaN would mark nothing, and so must not pass for a threshold."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"the {name} is {value!r}; give a finite number")
    return float(value)
