"""Which marks of several readers show the same thing, and which decisions settle their differences."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Literal, TypeVar

import numpy as np

from calcspot.review.annotations.items import BoxMark, Mark, PointMark, marks_of, true_marks
from calcspot.review.annotations.store import Signature, StoredRead

SAME_POINT_MM = 0.5
_SETTLED = "settled"

State = Literal["agreed", "disputed", "accepted", "rejected"]
T = TypeVar("T")


@dataclass(frozen=True)
class Finding:
    """One calcification or cluster of a read.

    Attributes:
        id: That of the item that holds it. An undecided finding of the consensus has the id that a decision on it will
            have, `settled:KIND:x0:y0:x1:y1`. By that place the decision finds it again, wherever the mark is moved.
        readers: Those who marked it, each with the pathology that she gave.
        dispute: What is in question, while its `state` is "disputed". A box stays true while its pathology is.
        settled_by: Who made the decision on it.
        reopened: Whether that decision rested on a read that has been withdrawn since.
        members: For a box of the consensus, the ids of the disputed points inside it.
    """

    id: str
    mark: Mark
    state: State
    readers: dict[str, str | None]
    dispute: Literal["mark", "pathology"] | None = None
    settled_by: str | None = None
    reopened: bool = False
    members: list[str] = field(default_factory=list)

    @classmethod
    def decided(cls, item_id: str, mark: Mark, readers: Mapping[str, Mark]) -> "Finding":
        return cls(item_id, mark, "rejected" if mark.rejected else "accepted", _pathologies(readers))

    @property
    def is_true(self) -> bool:
        return self.state != "rejected" and self.dispute != "mark"


def compare(
    standing: Mapping[str, StoredRead],
    withdrawn: Mapping[str, StoredRead],
    decisions: StoredRead,
    spacing_mm: tuple[float, float],
) -> list[Finding]:
    """What every standing read holds is agreed. The rest is disputed, unless one of the `decisions` settles it."""
    groups = _group({name: true_marks(read.items) for name, read in standing.items()}, spacing_mm)
    means = [_mean(list(group.values())) for group in groups]
    decided = marks_of(decisions.items)
    places = [_place_settled(item_id, mark) for item_id, mark in decided.items()]
    settles = _match(places, means, spacing_mm)
    withdrawn_marks = {name: _marks_at(places, true_marks(read.items), spacing_mm) for name, read in withdrawn.items()}
    findings = []
    for position, (item_id, mark) in enumerate(decided.items()):
        group = groups[settles[position]] if position in settles else {}
        signature = decisions.signatures.get(item_id, Signature())
        lost = [withdrawn_marks[name].get(position) for name in withdrawn_since(signature, withdrawn)]
        finding = replace(Finding.decided(item_id, mark, group), settled_by=signature.name)
        findings.append(_reopened(finding, [group.get(name) for name in standing], lost))
    taken = set(decided)
    for index in sorted(set(range(len(groups))) - set(settles.values())):
        finding = Finding(_unused_id(means[index], taken), means[index], "agreed", _pathologies(groups[index]))
        taken.add(finding.id)
        is_agreed = len(groups[index]) == len(standing)
        findings.append(finding if is_agreed else replace(finding, state="disputed", dispute="mark"))
    disputed = {one.id: one.mark for one in findings if one.dispute and isinstance(one.mark, PointMark)}
    return [_as_cluster(one, disputed) if isinstance(one.mark, BoxMark) else one for one in findings]


def unanimous(values: Iterable[T | None]) -> T | None:
    """The value that all who gave one gave."""
    given = set(values) - {None}
    return given.pop() if len(given) == 1 else None


def differ(values: Iterable[object]) -> bool:
    """To give no value is not to differ."""
    return len(set(values) - {None}) > 1


def withdrawn_since(signature: Signature, withdrawn: Mapping[str, StoredRead]) -> list[str]:
    """The readers whose reads still stood when a decision was made."""
    return [name for name, read in withdrawn.items() if signature.edit <= (read.withdrawn_after or 0)]


def has_lapsed(decided: object, standing: Collection[object], lost: Collection[object]) -> bool:
    """Whether a decision took the side of a read that has been withdrawn since, and of none that stands."""
    return decided is not None and decided in lost and decided not in standing


def _reopened(finding: Finding, standing: list[Mark | None], lost: list[Mark | None]) -> Finding:
    """The decided finding, in dispute again if the decision has lapsed. A reader who did not mark it gives None."""
    mark = finding.mark
    is_moot = mark.rejected and not any(standing)
    if not is_moot and has_lapsed(not mark.rejected, [*map(bool, standing)], [*map(bool, lost)]):
        mark = mark.model_copy(update={"rejected": False})
        return replace(finding, mark=mark, state="disputed", dispute="mark", reopened=True)
    if finding.is_true and has_lapsed(_pathology(mark), [*map(_pathology, standing)], [*map(_pathology, lost)]):
        mark = mark.model_copy(update={"pathology": None})
        return replace(finding, mark=mark, state="disputed", dispute="pathology", reopened=True)
    return finding


def _as_cluster(finding: Finding, disputed_points: Mapping[str, PointMark]) -> Finding:
    """A box's finding with its members, and in dispute if its pathology is."""
    x0, y0, x1, y1 = finding.mark.box
    members = [key for key, point in disputed_points.items() if x0 <= point.x <= x1 and y0 <= point.y <= y1]
    if finding.is_true and not _pathology(finding.mark) and differ(finding.readers.values()):
        finding = replace(finding, state="disputed", dispute="pathology")
    return replace(finding, members=members)


def _pathology(mark: Mark | None) -> str | None:
    return mark.pathology if isinstance(mark, BoxMark) else None


def _pathologies(marks: Mapping[str, Mark]) -> dict[str, str | None]:
    return {name: _pathology(mark) for name, mark in marks.items()}


def _marks_at(places: Sequence[Mark], marks: Sequence[Mark], spacing_mm: tuple[float, float]) -> dict[int, Mark]:
    return {position: marks[index] for position, index in _match(places, marks, spacing_mm).items()}


def _group(marks_by_reader: Mapping[str, Sequence[Mark]], spacing_mm: tuple[float, float]) -> list[dict[str, Mark]]:
    """Each group holds at most one mark of a reader. Decisions play no part, so settling one disturbs no other."""
    groups: list[dict[str, Mark]] = []
    for reader, marks in marks_by_reader.items():
        joins = _match(marks, [next(iter(group.values())) for group in groups], spacing_mm)
        for position, mark in enumerate(marks):
            if position in joins:
                groups[joins[position]][reader] = mark
            else:
                groups.append({reader: mark})
    return groups


def _match(marks: Sequence[Mark], others: Sequence[Mark], spacing_mm: tuple[float, float]) -> dict[int, int]:
    """From positions in `marks` to those of the same things in `others`: one to one, nearest first."""
    if not marks or not others:
        return {}
    from scipy.spatial import KDTree  # slow to import, and a lone reader never needs it

    centres_mm, other_centres_mm = _centres(marks) * spacing_mm, _centres(others) * spacing_mm
    near = KDTree(other_centres_mm).query_ball_point(centres_mm, SAME_POINT_MM)
    boxes = [index for index, other in enumerate(others) if isinstance(other, BoxMark)]
    pairs = sorted(
        (float(np.linalg.norm(centres_mm[position] - other_centres_mm[index])), position, index)
        for position, mark in enumerate(marks)
        for index in (near[position] if isinstance(mark, PointMark) else boxes)
        if (isinstance(others[index], PointMark) if isinstance(mark, PointMark) else _same_region(mark, others[index]))
    )
    matches: dict[int, int] = {}
    used = set()
    for _, position, index in pairs:
        if position not in matches and index not in used:
            matches[position] = index
            used.add(index)
    return matches


def _centres(marks: Sequence[Mark]) -> np.ndarray:
    return np.reshape([mark.box for mark in marks], (-1, 2, 2)).mean(axis=1)


def _same_region(one: Mark, other: Mark) -> bool:
    """Each box holds the other's centre."""
    first, second = np.reshape([one.box, other.box], (2, 2, 2))
    apart = np.abs(first.mean(axis=0) - second.mean(axis=0))
    return bool((apart <= np.minimum(first[1] - first[0], second[1] - second[0]) / 2).all())


def _mean(marks: list[Mark]) -> Mark:
    x0, y0, x1, y1 = np.mean([mark.box for mark in marks], axis=0).round(1).tolist()
    origin = next((mark.origin for mark in marks if mark.origin), None)
    if isinstance(marks[0], PointMark):
        return PointMark(x=x0, y=y0, origin=origin)
    pathology = unanimous(mark.pathology for mark in marks if isinstance(mark, BoxMark))
    return BoxMark(box=(x0, y0, x1, y1), pathology=pathology, origin=origin)


def _unused_id(mark: Mark, taken: set[str]) -> str:
    place = ":".join([_SETTLED, mark.kind, *(f"{value:.1f}" for value in mark.box)])
    candidates = chain([place], (f"{place}:{number}" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)


def _place_settled(item_id: str, decision: Mark) -> Mark:
    """Where the finding lay when it was settled. A mark that was drawn in the consensus settles what lies under it."""
    prefix, *parts = item_id.split(":")
    if prefix != _SETTLED:
        return decision
    try:
        x0, y0, x1, y1 = map(float, parts[1:5])
        return PointMark(x=x0, y=y0) if isinstance(decision, PointMark) else BoxMark(box=(x0, y0, x1, y1))
    except ValueError:
        return decision
