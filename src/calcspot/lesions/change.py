"""What lay at a cluster's place in the woman's last exam. `calcspot.priors` finds that out from the pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from calcspot.findings import Box, Findings, Point

Change = Literal["new", "increased", "seen before", "not comparable"]
"""None of them means stable or benign."""

Affine = tuple[tuple[float, float, float], tuple[float, float, float]]
"""Two rows that turn (x, y, 1) into another x and y, as `cv2.warpAffine` takes them."""

# Why a lesion is not comparable.
OTHER_TISSUE = "the tissue does not match"
OUTSIDE = "the place lay outside the earlier image, or at its edge"
TOO_POOR = "the earlier image could not have shown such specks"
OTHER_SPECKS = "calcifications lay at or near the place, but not in this pattern"
NO_SUCH_VIEW = "the earlier exam has no analysed image of this view"
UNKNOWN_VIEW = "its side or view is not known"
UNREADABLE = "an image could not be read again"
FAILED = "the comparison failed"
VIEWS_DISAGREE = "its views disagree"


@dataclass(frozen=True)
class Comparison:
    """A marked cluster beside the same place in the same view of the earlier exam. What is not known is None.

    Attributes:
        image: The name of the cluster's image.
        index: Its position in that image's `all_clusters`.
        change: The answer for this view.
        prior_date: The earlier exam's, as YYYY-MM-DD.
        reason: Why it is `not comparable`, as a clause that names no file.
        prior_image: The name of the earlier image.
        prior_box: The place in that image's stored pixels. If it is `not comparable`, this is only an estimate.
        to_prior: From stored pixels of the image to those of the earlier one. It holds near the cluster.
        prior_specks: The calcifications that were at the place, as (x, y) in the earlier image.
        prior_extent_mm: Their length, along their longest axis.
        prior_index: The position in the earlier image's `all_clusters` of the cluster, marked or not, that held them.
    """

    image: str
    index: int
    change: Change
    prior_date: str | None = None
    reason: str | None = None
    prior_image: str | None = None
    prior_box: Box | None = None
    to_prior: Affine | None = None
    prior_specks: tuple[Point, ...] = ()
    prior_extent_mm: float | None = None
    prior_index: int | None = None

    @property
    def prior_calcifications(self) -> int | None:
        """How many calcifications were at the place."""
        return None if self.change == "not comparable" else len(self.prior_specks)


def not_compared(image: str, findings: Findings | None, prior_date: str | None, reason: str) -> list[Comparison]:
    """For each marked cluster of an image, a comparison that says why there is none."""
    marked = (index for index, cluster in enumerate(findings.all_clusters if findings else ()) if cluster.marked)
    return [Comparison(image, index, "not comparable", prior_date, reason) for index in marked]


def deciding(comparisons: Sequence[Comparison]) -> Comparison:
    """The comparison that speaks for a lesion, among those of its views.

    New in one view and seen before in another may be two lesions that were wrongly joined, so neither is believed.
    """
    changes = {each.change for each in comparisons}
    if changes >= {"new", "seen before"}:
        return replace(comparisons[0], change="not comparable", reason=VIEWS_DISAGREE, prior_extent_mm=None)
    first = next(change for change in ("increased", "new", "seen before", "not comparable") if change in changes)
    return max((each for each in comparisons if each.change == first), key=lambda each: len(each.prior_specks))


def change_phrase(change: Change, prior_date: str | None, reason: str | None = None) -> str:
    """Such as "new since 2024-03-01"."""
    exam = prior_date or "the earlier exam"
    if change == "not comparable":
        return f"not comparable with {exam}" + (f" ({reason})" if reason else "")
    if change == "seen before":
        return f"seen before {'on' if prior_date else 'in'} {exam}"
    return f"{change} since {exam}"
