"""A run in sum, by vendor, so that a scanner that the model does not suit stands out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from calcspot.storage.index import Entry

UNKNOWN_VENDOR = "(not stated)"


class Rates(NamedTuple):
    """Marks an analysed image, and the share of those images that have a marked cluster."""

    clusters: float
    calcifications: float
    share_with_clusters: float


@dataclass
class VendorSummary:
    """`causes` counts the images that were not analysed by (status, cause), and `examples` names one of each."""

    statuses: Counter[str] = field(default_factory=Counter)
    clusters: int = 0
    calcifications: int = 0
    images_with_clusters: int = 0
    causes: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: dict[tuple[str, str], Entry] = field(default_factory=dict)
    warnings: Counter[str] = field(default_factory=Counter)

    @property
    def rates(self) -> Rates | None:
        """None if no image was analysed."""
        if not (analysed := self.statuses["analysed"]):
            return None
        return Rates(self.clusters / analysed, self.calcifications / analysed, self.images_with_clusters / analysed)


def by_vendor(entries: Iterable[Entry]) -> dict[str, VendorSummary]:
    """Each vendor's summary, the one with most images first."""
    vendors: dict[str, VendorSummary] = defaultdict(VendorSummary)
    for entry in entries:
        result = entry.result
        vendor = vendors[result.header.vendor or UNKNOWN_VENDOR]
        vendor.statuses[result.status] += 1
        vendor.clusters += entry.tally.clusters
        vendor.calcifications += entry.tally.calcifications
        vendor.images_with_clusters += entry.tally.clusters > 0
        for warning in result.warnings:
            vendor.warnings[_kind(warning)] += 1
        if result.reason:
            cause = result.status, _kind(result.reason)
            vendor.causes[cause] += 1
            vendor.examples.setdefault(cause, entry)
    return dict(sorted(vendors.items(), key=lambda item: -item[1].statuses.total()))


def _kind(message: str) -> str:
    """A message without its remedy, and without the details that differ from file to file."""
    cause = re.sub(r" \(.*\)", "", message.rpartition("; ")[0] or message)
    return re.sub(r"(?<![\w.])\d[\d.,]*(?![\w-])", "N", cause)
