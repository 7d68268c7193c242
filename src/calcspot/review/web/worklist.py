"""The cases in order, as one person may see them."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from calcspot.reports.wording import view_label
from calcspot.review.annotations.access import Access
from calcspot.review.annotations.items import CONSENSUS
from calcspot.review.annotations.progress import ImageProgress
from calcspot.review.annotations.reads import disputes_in_words
from calcspot.review.catalogue.cases import Case, ListedImage
from calcspot.review.web.cases import counted_images, hanging_order, view_labels
from calcspot.review.workstation import Workstation
from calcspot.studies.study import Study

_CHANGES_FIRST = ("new", "increased", "not comparable", "seen before")


@dataclass(frozen=True)
class Arrangement:
    """Which cases to list, and in what order."""

    sort: Literal["name", "score", "new"] = "name"
    find: str = ""
    show: Literal["all", "disputed"] = "all"


@dataclass
class Worklist:
    """It serves one request."""

    workstation: Workstation
    access: Access

    def ordered(self, arrangement: Arrangement) -> list[Case]:
        """A score that is withheld has no effect on the order. A case that is named exactly as searched comes first."""
        cases = list(self.workstation.catalogue.cases.values())
        if arrangement.show == "disputed":
            cases = [case for case in cases if case.id in self._disputes]
        if find := arrangement.find.strip().casefold():
            cases = [case for case in cases if find in _searched_text(case).casefold()]
        cases.sort(key=lambda case: (case.title, case.header.study_date or ""))
        if arrangement.sort != "name":
            cases.sort(key=self._score_rank)
        if arrangement.sort == "new":
            cases.sort(
                key=lambda case: min(map(_CHANGES_FIRST.index, self._changes(case)), default=len(_CHANGES_FIRST))
            )
        if find:
            cases.sort(key=lambda case: find not in (text.casefold() for text in _ids(case)))
        return cases

    def page(self, arrangement: Arrangement, offset: int, limit: int, at: str = "") -> dict[str, Any]:
        """The rows from `offset`, or the page that holds the case whose id is `at`."""
        cases = self.ordered(arrangement)
        if at:
            offset = next((index - index % limit for index, case in enumerate(cases) if case.id == at), offset)
        if offset >= len(cases):
            offset = max(len(cases) - 1, 0) // limit * limit
        finished = ("locked",) if self.access.blind else ("locked", "done")
        return {
            "cases": len(self.workstation.catalogue.cases),
            "done": sum(state in finished for state in self._read_states.values()),
            "disputed": len(self._disputes),
            "has_earlier_exams": self.workstation.catalogue.has_earlier_exams,
            "matching": len(cases),
            "offset": offset,
            "rows": [self._row(case) for case in cases[offset : offset + limit]],
        }

    def _is_withheld(self, case: Case) -> bool:
        return self.access.blind and case.id not in self.access.locked_cases

    def _score_rank(self, case: Case) -> float:
        return float("inf") if case.score is None or self._is_withheld(case) else -case.score

    def _changes(self, case: Case) -> tuple[str, ...]:
        """A change tells what the detector made of both exams."""
        if not (case.changes and self.access.blind):
            return case.changes
        earlier = self.workstation.catalogue.earlier_exam(case)
        return () if earlier is None or self._is_withheld(case) or self._is_withheld(earlier) else case.changes

    def _study(self, case: Case) -> Study:
        studies = self.workstation.studies
        return studies.unanalysed(case) if self._is_withheld(case) else studies.known(case)

    def _row(self, case: Case) -> dict[str, Any]:
        study, withheld = self._study(case), self._is_withheld(case)
        views = counted_images(case.images, study)
        labels = view_labels([image for pair in hanging_order(views, study) for image in pair])
        results = {result.image: result for result in study.results}
        # Where no view counts, the reasons for setting the images aside are all that there is to say.
        problems = [
            f"{view_label(image.header) or image.name} not analysed: {result.reason or result.status}"
            for image in views or case.images
            if (result := results.get(image.source.name)) and result.status in ("refused", "failed")
        ]
        waiting = [] if withheld else [image for image in views if results[image.source.name].status == "pending"]
        if not self.workstation.is_scanning:  # such as a file that has changed since
            self.workstation.analysis.queue(waiting)
        known = not (withheld or waiting)
        return {
            "id": case.id,
            "title": case.title,
            "date": case.header.study_date,
            "withheld": withheld,
            "views": list(filter(None, labels.values())),
            "not_counted": len(study.results) - len(views),
            "waiting": bool(waiting),
            # "No clusters" is said only of a study that was wholly analysed.
            "clusters": (study.counts.clusters or (0 if study.status == "analysed" else None)) if known else None,
            "lesions": len(study.lesions) if known else None,
            "changes": Counter(sorted(self._changes(case), key=_CHANGES_FIRST.index)),
            "score": study.counts.best_score,
            "problems": problems,
            "warnings": [*study.gaps, *study.warnings] if known else [],
            "read": self._read_states.get(case.id, "new"),
            "disputes": self._disputes.get(case.id, ""),
        }

    def _progress_by_case(self, read: str) -> dict[Case, dict[ListedImage, ImageProgress]]:
        catalogue = self.workstation.catalogue
        by_case: dict[Case, dict[ListedImage, ImageProgress]] = defaultdict(dict)
        names = {*self.access.store.edited_images(read), *self.access.store.locked_images(read)}
        for image in filter(None, map(catalogue.named, names)):
            by_case[catalogue.cases[image.case_id]][image] = self.workstation.progress.of(image, read)
        return by_case

    @cached_property
    def _read_states(self) -> dict[str, str]:
        """For each case that the reader has touched: started, done, locked, withdrawn or changed."""
        states = dict.fromkeys(self.access.locked_cases, "locked")
        for case, progress in (self._progress_by_case(self.access.reader) if self.access.is_reader else {}).items():
            if any(one.withdrawn for one in progress.values()):
                states[case.id] = "withdrawn"
            elif any(one.replaced for one in progress.values()):
                states.setdefault(case.id, "changed")
            elif any(one.started for one in progress.values()) and case.id not in states:
                states[case.id] = "done" if self._is_declared(case, progress) else "started"
        return states

    def _is_declared(self, case: Case, progress: dict[ListedImage, ImageProgress]) -> bool:
        declared = {image for image, one in progress.items() if one.declared}
        left = [image for image in case.images if image not in declared and not image.refusal]
        return not left or not counted_images(left, self._study(case))

    @cached_property
    def _disputes(self) -> dict[str, str]:
        """In words, for each case that is not withheld. What a reader settled stays on the adjudicator's list."""
        disputes, is_adjudicator = {}, bool(self.access.person and self.access.person.adjudicator)
        for case, progress in self._progress_by_case(CONSENSUS).items():
            parts = [disputes_in_words([dispute for one in progress.values() for dispute in one.disputes])]
            if is_adjudicator and (unconfirmed := sum(one.unconfirmed for one in progress.values())):
                parts.append(f"{unconfirmed} settled by a reader")
            if any(parts) and not self._is_withheld(case):
                disputes[case.id] = ", ".join(filter(None, parts))
        return disputes


def _ids(case: Case) -> list[str]:
    return [case.title, case.header.accession_number or ""]


def _searched_text(case: Case) -> str:
    date = case.header.study_date or ""
    return "\n".join([*_ids(case), date, date.replace("-", ""), *(image.source.name for image in case.images)])
