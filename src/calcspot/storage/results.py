"""The result file: what became of one image."""

from dataclasses import dataclass, field
from typing import Literal

from calcspot.findings import Findings
from calcspot.mammogram import Header

FORMAT = 1


@dataclass(frozen=True)
class ModelIdentity:
    method: str
    name: str
    sha256: str


@dataclass(frozen=True)
class Result:
    """`findings` is None unless the image was analysed. `image` is its path relative to the input folder."""

    image: str
    status: Literal["analysed", "refused", "failed"]
    reason: str | None = None
    findings: Findings | None = None
    width: int | None = None
    height: int | None = None
    spacing_mm: tuple[float, float] | None = None
    input_sha256: str | None = None
    header: Header = field(default_factory=Header)
    warnings: tuple[str, ...] = ()
    model: ModelIdentity | None = None
