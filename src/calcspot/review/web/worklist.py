"""The cases in order, as one person may see them."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from calcspot.reports.wording import counted, view_label
from calcspot.review.annotations.access import Access
from calcspot.review.annotations.items import CONSENSUS
from calcspot.review.annotations.progress import ImageProgress
from calcspot.review.catalogue.cases import Case, ListedImage
from calcspot.review.web.cases import counted_images, hanging_order, view_labels
from calcspot.review.workstation import Workstation
from calcspot.studies.study import Study

_FIELD_NAMES = {"birads": "BI-RADS", "pathology": "pathology"}


@dataclass(frozen=True)
class Arrangement:
    """Which cases to list, and in what order."""

    sort: Literal["name", "score"] = "name"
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
        if arrangement.sort == "score":
            cases.sort(key=self._score_rank)
        if find:
            cases.sort(key=lambda case: find not in (text.casefold() for text in _ids(case)))
        return cases

    def page(self, arrangement: Arrangement, offset: int, limit: int) -> dict[str, Any]:
        cases = self.ordered(arrangement)
        finished = ("locked",) if self.access.blind else ("locked", "done")
        return {
            "cases": len(self.workstation.catalogue.cases),
            "done": sum(state in finished for state in self._read_states.values()),
            "disputed": len(self._disputes),
            "matching": len(cases),
            "offset": offset,
            "rows": [self._row(case) for case in cases[offset : offset + limit]],
        }

    def _is_withheld(self, case: Case) -> bool:
        return self.access.blind and case.id not in self.access.locked_cases

    def _score_rank(self, case: Case) -> float:
        return float("inf") if case.score is None or self._is_withheld(case) else -case.score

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
            "clusters": study.counts.clusters or (0 if study.status == "analysed" else None),
            "lesions": len(study.lesions) if known else None,
            "score": study.counts.best_score,
            "problems": problems,
            "warnings": [*study.gaps, *study.warnings] if known else [],
            "read": self._read_states.get(case.id, "new"),
            "disputes": self._disputes.get(case.id, ""),
        }

    def _progress_by_case(self, read: str) -> dict[Case, dict[ListedImage, ImageProgress]]:
        catalogue = self.workstation.catalogue
        by_case: dict[Case, dict[ListedImage, ImageProgress]] = defaultdict(dict)
        for image in filter(None, map(catalogue.named, self.access.store.edited_images(read))):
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
        """In words, for each case that has any and is not withheld."""
        disputes = {}
        for case, progress in self._progress_by_case(CONSENSUS).items():
            marks = sum(one.disputed_marks for one in progress.values())
            fields = sorted({_FIELD_NAMES[name] for one in progress.values() for name in one.differing})
            if (marks or fields) and not self._is_withheld(case):
                disputes[case.id] = ", ".join([counted(marks, "mark"), *fields] if marks else fields)
        return disputes


def _ids(case: Case) -> list[str]:
    return [case.title, case.header.accession_number or ""]


def _searched_text(case: Case) -> str:
    date = case.header.study_date or ""
    return "\n".join([*_ids(case), date, date.replace("-", ""), *(image.source.name for image in case.images)])
