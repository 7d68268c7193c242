"""A case beside the woman's earlier exam: its lesions' changes, the alignment of two pictures, and its report.

The functions read pixels, and run in a worker.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from calcspot.errors import InputError
from calcspot.findings import Point
from calcspot.lesions import Comparison
from calcspot.parallel.pool import Pool, WorkerError
from calcspot.review.catalogue.cases import Case, Catalogue
from calcspot.review.catalogue.mark_sources import MarkSource
from calcspot.review.catalogue.pictures import ImageFile
from calcspot.review.catalogue.scan_cache import ScanCache
from calcspot.review.catalogue.studies import CaseStudies
from calcspot.review.catalogue.thresholds import Thresholds
from calcspot.sources.inputs import Input
from calcspot.storage.model_file import Model
from calcspot.studies.study import Study

if TYPE_CHECKING:
    from calcspot.priors import Registration

TIMEOUT_S = 300
_REGISTRATIONS_KEPT = 4  # the views of one case

_registrations: dict[tuple[str, str], "Registration"] = {}


@dataclass
class CaseChanges:
    """Comparisons are kept between runs, for as long as the results of both exams hold."""

    catalogue: Catalogue
    studies: CaseStudies
    cache: ScanCache
    pool: Pool

    def compared(self, case: Case, source: MarkSource, thresholds: Thresholds) -> Study:
        """The case's whole study, with its comparisons if it has lesions and an earlier exam."""
        study, earlier = self.studies.whole(case, source, thresholds), self.catalogue.earlier_exam(case)
        if earlier is None or not study.lesions:
            return study
        prior = self.studies.whole(earlier, source, thresholds)
        key = f"changes {case.id} {source.id} {thresholds}"
        stamp = "".join(source.stamp(image) for image in (*case.images, *earlier.images))
        if text := self.cache.get({key: stamp}).get(key):
            return replace(study, prior=prior, comparisons=_comparisons().validate_json(text))
        try:
            found = self.pool.call(partial(_compare, study, prior), self.files_of(case), timeout_s=TIMEOUT_S)
        except WorkerError as error:
            raise InputError(str(error)) from None
        self.cache.put(key, stamp, _comparisons().dump_json(found).decode())
        return replace(study, prior=prior, comparisons=found)

    def files_of(self, case: Case) -> dict[str, Input]:
        """Those of the case and of its earlier exam that may be shown, by name."""
        earlier = self.catalogue.earlier_exam(case)
        images = [*case.images, *(earlier.images if earlier else [])]
        return {image.source.name: image.source for image in images if not image.refusal}


@cache
def _comparisons() -> TypeAdapter[tuple[Comparison, ...]]:
    return TypeAdapter(tuple[Comparison, ...])


def _compare(study: Study, prior: Study, files: Mapping[str, Input]) -> tuple[Comparison, ...]:
    from calcspot.priors import compare_studies, reopen

    return compare_studies(study, prior, lambda result: reopen(result, files[result.image].path)).comparisons


def align(present: ImageFile, earlier: ImageFile, point: Point) -> dict[str, Any]:
    """The affine map from stored pixels now to those then, near a point. No detector has a part in it."""
    from calcspot.priors import register

    key = present.sha256, earlier.sha256
    if key not in _registrations:
        if len(_registrations) >= _REGISTRATIONS_KEPT:
            del _registrations[next(iter(_registrations))]
        _registrations[key] = register(present.read(), earlier.read())
    return {"affine": _registrations[key].near(point).tolist(), "matches": bool(_registrations[key].matches_at(point))}


def report_page(study: Study, model: Model, files: Mapping[str, Input]) -> str:
    from calcspot.reports.html import case_page

    return case_page(study, {name: file.path for name, file in files.items()}, model)
