"""The types that go into and come out of joining."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

from calcspot.findings import Cluster, Findings
from calcspot.lesions.change import Change, Comparison, deciding
from calcspot.mammogram import Header

Depth = Literal["anterior", "middle", "posterior"]
Quadrant = Literal["upper outer", "upper inner", "lower outer", "lower inner"]


@dataclass(frozen=True)
class View:
    """One analysed image of a study. `image` is its name, which is only handed back in each `Sighting`."""

    image: str
    header: Header
    findings: Findings


@dataclass(frozen=True)
class Sighting:
    """A lesion as one image shows it.

    Attributes:
        image: The image's name.
        view: CC, MLO and so on, or None if it is not known.
        index: The cluster's position in that image's `all_clusters`, from 0.
        cluster: The cluster. It may be below the threshold, if it is marked in another view.
        nipple_distance_mm: From the nipple to the cluster's centre, in this image.
        behind_mm: The part of that distance along the nipple's axis, towards the chest wall.
        outwards_mm: The part across the axis: to the outer side in a CC view, and upwards in the others.
        breast_depth_mm: From the nipple to the pectoral muscle or the chest wall, in this image.
        angle_degrees: Of the image's beam from the vertical. None if the direction of `outwards_mm` is not known.
        comparison: What lay at its place in the earlier exam. Only a marked cluster is compared.
    """

    image: str
    view: str | None
    index: int
    cluster: Cluster
    nipple_distance_mm: float | None = None
    behind_mm: float | None = None
    outwards_mm: float | None = None
    breast_depth_mm: float | None = None
    angle_degrees: float | None = None
    comparison: Comparison | None = None


@dataclass(frozen=True)
class Lesion:
    """One finding in a breast, marked in at least one view. What its views cannot tell is None.

    Attributes:
        number: From 1, most suspicious first, over both breasts of the study.
        laterality: L or R.
        sightings: Its clusters, one for each image that shows it, CC first.
        score: Ranks it for a reader's attention.
        malignancy: Ranks it from benign (0) to malignant (1), from all its views. It is no probability of cancer.
        nipple_distance_mm: From the nipple to its centre, in the compressed breast.
        depth: The third of the breast that it is in, from the nipple to the chest wall.
        quadrant: It takes two views, and is None too at 3, 6, 9 and 12 o'clock, which lie between two.
        clock: The hour from 1 to 12, as seen when facing the woman. None too for a lesion straight behind the nipple.
        extent_mm: Its greatest length in any view.
        morphology: The BI-RADS word for its calcifications.
        distribution: The BI-RADS word for their arrangement.
        offset_mm: How far it lies to the outer side of the nipple, and above it. It takes two views.
        sought_in: The other views in which a partner was sought and not found.
        place_note: Why its place is withheld, or what it assumes, as a clause.
        change: Since the earlier exam. `change_reason` says why it is `not comparable`.
        prior_date: That exam's. `prior_extent_mm` and `prior_calcifications` are of what lay at its place then.
    """

    number: int
    laterality: str | None
    sightings: tuple[Sighting, ...]
    score: float
    malignancy: float | None = None
    nipple_distance_mm: float | None = None
    depth: Depth | None = None
    quadrant: Quadrant | None = None
    clock: int | None = None
    extent_mm: float | None = None
    morphology: str | None = None
    distribution: str | None = None
    offset_mm: tuple[float, float] | None = None
    sought_in: tuple[str, ...] = ()
    place_note: str | None = None
    change: Change | None = None
    change_reason: str | None = None
    prior_date: str | None = None
    prior_extent_mm: float | None = None
    prior_calcifications: int | None = None

    @property
    def views(self) -> tuple[str, ...]:
        """The known views that show it, each named once, such as ("CC", "MLO")."""
        return tuple(dict.fromkeys(sighting.view for sighting in self.sightings if sighting.view))

    def compared(self, comparisons: Iterable[Comparison]) -> Self:
        """The lesion with its change, from the comparisons of its study's clusters."""
        of = {(each.image, each.index): each for each in comparisons}
        sightings = tuple(replace(seen, comparison=of.get((seen.image, seen.index))) for seen in self.sightings)
        if not (own := [seen.comparison for seen in sightings if seen.comparison]):
            return self
        said = deciding(own)
        return replace(
            self,
            sightings=sightings,
            change=said.change,
            change_reason=said.reason,
            prior_date=said.prior_date,
            prior_extent_mm=said.prior_extent_mm,
            prior_calcifications=said.prior_calcifications,
        )

    def __repr__(self) -> str:
        known = {
            "laterality": self.laterality,
            "views": self.views,
            "score": round(self.score, 3),
            "quadrant": self.quadrant,
            "nipple_distance_mm": self.nipple_distance_mm,
        }
        facts = ", ".join(f"{name}={value!r}" for name, value in known.items() if value is not None)
        return f"Lesion({self.number}, {facts})"
