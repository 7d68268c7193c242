"""The cases in order, as one reader may see them."""

from collections import Counter
from collections.abc import Iterable
from operator import attrgetter
from typing import Any, Literal

from calcspot.reports.hanging import pairs
from calcspot.reports.wording import view_label
from calcspot.review.access import Access
from calcspot.review.catalogue import Case

Sort = Literal["name", "score"]


def ordered(access: Access, sort: Sort, find: str) -> list[Case]:
    """The cases that hold `find`. A score that is withheld has no effect on the order."""
    cases = list(access.catalogue.cases.values())
    if find := find.strip().casefold():
        cases = [case for case in cases if find in _words(case).casefold()]
    cases.sort(key=attrgetter("title"))
    if sort == "name":
        return cases
    open_cases = [case for case in cases if case.id in access.locked_cases] if access.blind else cases
    scores = {case: score for case in open_cases if (score := _score(case)) is not None}
    return sorted(scores, key=scores.__getitem__, reverse=True) + [case for case in cases if case not in scores]


def page(access: Access, sort: Sort, find: str, offset: int, limit: int) -> dict[str, Any]:
    cases, states = ordered(access, sort, find), _read_states(access)
    finished = ("locked",) if access.blind else ("locked", "done")
    return {
        "cases": len(access.catalogue.cases),
        "done": sum(state in finished for state in states.values()),
        "matching": len(cases),
        "offset": offset,
        "rows": [_row(access, case) | {"read": states.get(case.id, "new")} for case in cases[offset : offset + limit]],
    }


def describe(access: Access, case: Case) -> dict[str, Any]:
    """A case with its images, and the pairs that they hang in."""
    entries = list(case.entries)
    hung = pairs([entry.header for entry in entries])
    in_order = [entries[position] for pair in hung for position in pair]
    labels = dict(zip(in_order, _numbered(view_label(entry.header) for entry in in_order), strict=True))
    return {
        "id": case.id,
        "title": case.title,
        "date": entries[0].header.study_date,
        "withheld": access.withholds(case.id),
        "locked": access.has_locked(case.id),
        "images": [
            {"id": entry.id, "name": entry.name, "label": labels[entry], "refusal": entry.refusal} for entry in entries
        ],
        "pairs": hung,
        "pair_labels": _numbered(entries[pair[0]].header.view or "Views" for pair in hung),
    }


def _row(access: Access, case: Case) -> dict[str, Any]:
    row = describe(access, case)
    labels = [row["images"][position]["label"] for pair in row["pairs"] for position in pair]
    problems = {entry: entry.refusal for entry in case.entries if entry.refusal}
    row = {key: row[key] for key in ("id", "title", "date", "withheld")}
    row |= {"views": list(filter(None, labels)), "clusters": None, "score": None, "waiting": False}
    if not row["withheld"]:
        outcomes = {entry: entry.outcome for entry in case.entries if entry not in problems}
        counts = [outcome.clusters for outcome in outcomes.values() if outcome and not outcome.problem]
        problems |= {entry: outcome.problem for entry, outcome in outcomes.items() if outcome and outcome.problem}
        # "No clusters" is said only of a case that was wholly analysed.
        row["clusters"] = sum(counts) or (None if problems else 0)
        row |= {"score": _score(case), "waiting": None in outcomes.values()}
    row["problems"] = [
        f"{view_label(entry.header) or entry.name} not analysed: {problem}" for entry, problem in problems.items()
    ]
    return row


def _numbered(labels: Iterable[str]) -> list[str]:
    """A view that was taken again becomes "L CC 2"."""
    seen: Counter[str] = Counter()
    numbered = []
    for label in labels:
        seen[label] += 1
        numbered.append(f"{label} {seen[label]}" if label and seen[label] > 1 else label)
    return numbered


def _score(case: Case) -> float | None:
    scores = [entry.outcome.score for entry in case.entries if entry.outcome and entry.outcome.score is not None]
    return max(scores) if scores else None


def _words(case: Case) -> str:
    return "\n".join([case.title, *(entry.source.name for entry in case.entries)])


def _read_states(access: Access) -> dict[str, str]:
    """For each case that the reader has touched: started, done or locked."""
    declared = access.store.progress(access.name) if access.name else {}
    states = {}
    for entry in filter(None, map(access.catalogue.named, declared)):
        entries = access.catalogue.cases[entry.case_id].entries
        done = all(declared.get(image.name) or image.refusal for image in entries)
        states[entry.case_id] = "done" if done else "started"
    return states | dict.fromkeys(access.locked_cases, "locked")
