"""A run in sum, by vendor, so that a scanner that the model does not suit stands out."""

import csv
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from calcspot.storage.results import Result

UNKNOWN_VENDOR = "(not stated)"

_WITHOUT_DIGITS = str.maketrans("", "", "0123456789.,")


class Rates(NamedTuple):
    """Marks per analysed image, and the share of those images that have a marked cluster."""

    clusters: float
    calcifications: float
    share_with_clusters: float


@dataclass
class Problem:
    """Images that were refused, failed or got a warning for one cause: how many, and the first by name."""

    image: str
    message: str
    count: int = 0


@dataclass
class VendorSummary:
    """`causes` is keyed by status and refusal code, and `warnings` by their words without their numbers."""

    statuses: Counter[str] = field(default_factory=Counter)
    clusters: int = 0
    calcifications: int = 0
    images_with_clusters: int = 0
    images_with_warnings: int = 0
    causes: dict[tuple[str, str | None], Problem] = field(default_factory=dict)
    warnings: dict[str, Problem] = field(default_factory=dict)

    @property
    def rates(self) -> Rates | None:
        """None if no image was analysed."""
        if not (analysed := self.statuses["analysed"]):
            return None
        return Rates(self.clusters / analysed, self.calcifications / analysed, self.images_with_clusters / analysed)


@dataclass
class StudyTotals:
    """The studies in a results folder, those of earlier runs too. `models` holds the start of each model's hash."""

    statuses: Counter[str] = field(default_factory=Counter)
    lesions: int = 0
    with_lesions: int = 0
    models: set[str] = field(default_factory=set)

    @classmethod
    def read(cls, table: Path) -> Self:
        """From studies.csv, so that a resumed run need not join any lesion again."""
        totals = cls()
        with table.open(newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                totals.statuses[row["status"]] += 1
                totals.lesions += int(row["lesions"] or 0)
                totals.with_lesions += row["lesions"] not in ("", "0")
                totals.models.update(filter(None, row["model_sha256"].split("; ")))
        return totals


class RunSummary:
    """It is added to as results come, in any order."""

    def __init__(self) -> None:
        self._vendors: dict[str, VendorSummary] = defaultdict(VendorSummary)

    def add(self, result: Result) -> None:
        vendor, counts = self._vendors[result.header.vendor or UNKNOWN_VENDOR], result.counts
        vendor.statuses[result.status] += 1
        vendor.clusters += counts.clusters
        vendor.calcifications += counts.calcifications
        vendor.images_with_clusters += counts.clusters > 0
        vendor.images_with_warnings += bool(result.warnings)
        for warning in result.warnings:
            _count(vendor.warnings, warning.translate(_WITHOUT_DIGITS), result.image, warning)
        if result.reason:
            _count(vendor.causes, (result.status, result.code), result.image, result.reason)

    def vendors(self) -> dict[str, VendorSummary]:
        """Each vendor's summary, the one with most images first."""
        return dict(sorted(self._vendors.items(), key=lambda item: (-item[1].statuses.total(), item[0])))


def _count(problems: dict, key: object, image: str, message: str) -> None:
    problem = problems.setdefault(key, Problem(image, message))
    problem.count += 1
    if image < problem.image:
        problem.image, problem.message = image, message
