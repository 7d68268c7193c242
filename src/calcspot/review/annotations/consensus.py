"""Which marks of several readers show the same thing, and which decisions settle their differences."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Literal, TypeVar

import numpy as np

from calcspot.review.annotations.items import BoxMark, Mark, PointMark

SAME_POINT_MM = 0.5
_SETTLED = "settled"

State = Literal["agreed", "disputed", "accepted", "rejected"]
T = TypeVar("T")


@dataclass(frozen=True)
class Finding:
    """One calcification or cluster of a read, with the readers who marked it.

    `id` is that of the item that holds it. An undecided finding of the consensus has the id that a decision on it
    will have, `settled:KIND:x0:y0:x1:y1`. By that place the decision finds it again, wherever the mark is moved.
    """

    id: str
    mark: Mark
    state: State
    readers: list[str]

    @classmethod
    def decided(cls, item_id: str, mark: Mark, readers: list[str]) -> "Finding":
        return cls(item_id, mark, "rejected" if mark.rejected else "accepted", readers)

    @property
    def is_true(self) -> bool:
        return self.state in ("agreed", "accepted")


def compare(
    marks_by_reader: Mapping[str, Sequence[Mark]], decisions: Mapping[str, Mark], spacing_mm: tuple[float, float]
) -> list[Finding]:
    """What every reader marked is agreed. The rest is disputed, unless one of the `decisions` settles it."""
    groups = _group(marks_by_reader, spacing_mm)
    means = [_mean(list(group.values())) for group in groups]
    settles = _match([_place_settled(item_id, mark) for item_id, mark in decisions.items()], means, spacing_mm)
    findings = [
        Finding.decided(item_id, mark, list(groups[settles[position]]) if position in settles else [])
        for position, (item_id, mark) in enumerate(decisions.items())
    ]
    taken = set(decisions)
    for index in sorted(set(range(len(groups))) - set(settles.values())):
        item_id = _unused_id(means[index], taken)
        taken.add(item_id)
        state: State = "agreed" if len(groups[index]) == len(marks_by_reader) else "disputed"
        findings.append(Finding(item_id, means[index], state, list(groups[index])))
    return findings


def unanimous(values: Iterable[T | None]) -> T | None:
    """The value that all who gave one gave."""
    given = set(values) - {None}
    return given.pop() if len(given) == 1 else None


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
