"""The slider's setting."""

from dataclasses import dataclass, replace
from typing import TypeVar

from pydantic import FiniteFloat

from calcspot.storage.results import Result

AnyResult = TypeVar("AnyResult", bound=Result)


@dataclass(frozen=True)
class Thresholds:
    """A threshold for each kind of image, since its rates hold for that kind alone. None leaves a result's own."""

    digital: FiniteFloat | None = None
    synthetic: FiniteFloat | None = None
    film: FiniteFloat | None = None
    unknown: FiniteFloat | None = None

    def apply(self, result: AnyResult) -> AnyResult:
        threshold = getattr(self, result.header.image_kind or "unknown")
        if threshold is None or result.findings is None:
            return result
        return replace(result, findings=result.findings.at_threshold(threshold))
