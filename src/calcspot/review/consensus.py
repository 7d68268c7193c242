"""Where readers agree on an image, and what is true once their differences are settled."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import numpy as np

from calcspot.datasets.truth import Marking
from calcspot.review.annotations import CONSENSUS, VERDICT, Mark, Point, Read, Region, Verdict, true_marks, verdict_of

SAME_POINT_MM = 0.5

State = Literal["agreed", "disputed", "accepted", "rejected"]
T = TypeVar("T")


@dataclass(frozen=True)
class Finding:
    """One speck or cluster with the readers who marked it. `decision` is the id of the item that settles it."""

    mark: Mark
    readers: list[str]
    state: State
    decision: str | None


@dataclass(frozen=True)
class Consensus:
    """`verdicts` has an entry for everybody who read the image."""

    findings: list[Finding]
    verdicts: dict[str, Verdict]
    verdict: Verdict

    @property
    def true_marks(self) -> list[Mark]:
        return [finding.mark for finding in self.findings if finding.state in ("agreed", "accepted")]


@dataclass
class _Group:
    seed: Mark
    decision: str | None = None
    marks: dict[str, Mark] = field(default_factory=dict)


def consensus(reads: Mapping[str, Read], spacing_mm: tuple[float, float]) -> Consensus:
    """What every reader of the image marked is agreed. The rest is disputed until the `CONSENSUS` read settles it."""
    settled = reads.get(CONSENSUS, {})
    readers = {name: read for name, read in reads.items() if name != CONSENSUS}
    groups = [_Group(item, key) for key, item in settled.items() if not isinstance(item, Verdict)]
    for name, read in readers.items():
        _join(groups, name, true_marks(read), spacing_mm)
    findings = [_finding(group, len(readers)) for group in groups]
    verdicts = {name: verdict_of(read) for name, read in readers.items()}
    verdict = verdict_of(settled) if VERDICT in settled else _common_verdict(list(verdicts.values()))
    marking = _supported(verdict.marking, {finding.state for finding in findings})
    return Consensus(findings, verdicts, verdict.model_copy(update={"marking": marking}))


def _join(groups: list[_Group], reader: str, marks: list[Mark], spacing_mm: tuple[float, float]) -> None:
    """Give each mark to the nearest group that shows the same thing, one mark a group; else it starts a group."""
    left = dict(enumerate(marks))
    if groups and marks:
        centres = [np.reshape([mark.box for mark in some], (-1, 2, 2)).mean(axis=1) for some in (marks, _seeds(groups))]
        distances_mm = np.linalg.norm((centres[0][:, None] - centres[1]) * spacing_mm, axis=2)
        is_point = [np.array([isinstance(mark, Point) for mark in some]) for some in (marks, _seeds(groups))]
        possible = (is_point[0][:, None] == is_point[1]) & (~is_point[1] | (distances_mm <= SAME_POINT_MM))
        for position, index in np.argwhere(possible)[distances_mm[possible].argsort()].tolist():
            group, mark = groups[index], left.get(position)
            if mark and reader not in group.marks and (isinstance(mark, Point) or _same_region(mark, group.seed)):
                group.marks[reader] = left.pop(position)
    groups.extend(_Group(mark, marks={reader: mark}) for mark in left.values())


def _seeds(groups: list[_Group]) -> list[Mark]:
    return [group.seed for group in groups]


def _same_region(one: Mark, other: Mark) -> bool:
    """Each box holds the other's centre."""
    first, second = np.reshape([one.box, other.box], (2, 2, 2))
    apart = np.abs(first.mean(axis=0) - second.mean(axis=0))
    return bool((apart <= np.minimum(first[1] - first[0], second[1] - second[0]) / 2).all())


def _finding(group: _Group, reader_count: int) -> Finding:
    readers, marks = list(group.marks), list(group.marks.values())
    if group.decision:
        return Finding(group.seed, readers, "rejected" if group.seed.rejected else "accepted", group.decision)
    x0, y0, x1, y1 = np.mean([mark.box for mark in marks], axis=0).round(1).tolist()
    origin = next((mark.origin for mark in marks if mark.origin), None)
    pathology = _unanimous(mark.pathology for mark in marks if isinstance(mark, Region))
    mean: Mark = (
        Point(x=x0, y=y0, origin=origin)
        if isinstance(group.seed, Point)
        else Region(box=(x0, y0, x1, y1), pathology=pathology, origin=origin)
    )
    return Finding(mean, readers, "agreed" if len(readers) == reader_count else "disputed", None)


def _common_verdict(verdicts: list[Verdict]) -> Verdict:
    """The strongest claim that every reader made."""
    markings = {verdict.marking for verdict in verdicts}
    weakest_first: tuple[Marking, ...] = ("partial", "clusters", "complete", "normal")
    return Verdict(
        marking=min(markings, key=weakest_first.index, default="partial"),
        birads=_unanimous(verdict.birads for verdict in verdicts),
        pathology=_unanimous(verdict.pathology for verdict in verdicts),
    )


def _supported(marking: Marking, states: set[State]) -> Marking:
    """An open difference might be a calcification, so it must not become a negative."""
    if "disputed" in states or (marking == "normal" and states - {"rejected"}):
        return "partial"
    return marking


def _unanimous(values: Iterable[T | None]) -> T | None:
    """The value that all who gave one gave."""
    given = set(values) - {None}
    return given.pop() if len(given) == 1 else None
