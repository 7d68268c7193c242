"""The result file: what became of one image."""

import json
import re
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import ValidationError

from calcspot.errors import InputError
from calcspot.findings import Findings
from calcspot.mammogram import Header, ImageKind
from calcspot.storage.atomic import write_atomically
from calcspot.storage.findings_json import StoredFindings, findings_to_dict, header_to_dict, values_of
from calcspot.storage.versions import check_version

FORMAT = 1
MAX_BYTES = 50_000_000

DICOM_FOLDER = "dicom-reports"

Status = Literal["analysed", "refused", "failed", "pending"]
"""`pending` is an image of which only the header has been read. It is never stored."""

_MODEL_KEYS = ("method", "name", "sha256")
_OPTION_KEYS = (
    "release",
    "spacing_mm",
    "force_spacing_mm",
    "dataset",
    "threshold",
    "false_marks",
    "image_kind",
    "crop",
)


@dataclass(frozen=True)
class ModelIdentity:
    method: str = ""
    name: str = ""
    sha256: str = ""


@dataclass(frozen=True)
class AnalysisOptions:
    """What a result depends on, beside its file and its model.

    Attributes:
        release: The version of calcspot.
        spacing_mm: The spacing given for files that state none. None if the image was analysed without it.
        force_spacing_mm: The spacing given for every file, or by the image's dataset.
        dataset: The values of its dataset's row that stand in for its header's.
        threshold: The threshold that was asked for, if any.
        false_marks: The rate of false marks that was asked for, if any.
        image_kind: The kind given for files that state none. None if the file stated its own.
        crop: Whether its dataset calls it a crop.
    """

    release: str = ""
    spacing_mm: float | None = None
    force_spacing_mm: float | None = None
    dataset: tuple[str, ...] = ()
    threshold: float | None = None
    false_marks: float | None = None
    image_kind: ImageKind | None = None
    crop: bool = False


class MarkCounts(NamedTuple):
    """The numbers of marks, and the best score of any cluster, marked or not."""

    calcifications: int = 0
    clusters: int = 0
    best_score: float | None = None


@dataclass(frozen=True)
class Result:
    """What became of one image.

    Attributes:
        image: Its path from the input folder.
        reason: Why it was refused or failed, with the remedy.
        findings: None unless it was analysed.
        input_sha256: The hash of its file's bytes.
        unsupported: It was refused as no ordinary mammogram: tomosynthesis, a specimen, another modality.
        code: The value of the refusal's `RefusalCode`.
        content_hash: The hash of its pixels, by which a copy is known whatever its header says.
    """

    image: str
    status: Status
    reason: str | None = None
    findings: Findings | None = None
    width: int | None = None
    height: int | None = None
    spacing_mm: tuple[float, float] | None = None
    input_sha256: str | None = None
    header: Header = field(default_factory=Header)
    warnings: tuple[str, ...] = ()
    model: ModelIdentity | None = None
    unsupported: bool = False
    code: str | None = None
    content_hash: str | None = None
    options: AnalysisOptions | None = None

    @property
    def counts(self) -> MarkCounts:
        if self.findings is None:
            return MarkCounts()
        best_score = max((cluster.score for cluster in self.findings.all_clusters), default=None)
        return MarkCounts(len(self.findings.calcifications), len(self.findings.clusters), best_score)

    def as_failed(self, reason: str) -> Self:
        return replace(self, status="failed", reason=reason, findings=None, unsupported=False, code=None)


@dataclass(frozen=True)
class ResultSummary(Result):
    """A result without its calcifications, which are most of its size. It serves tables, worklists and lesions."""

    whole_counts: MarkCounts = field(default_factory=MarkCounts)

    @property
    def counts(self) -> MarkCounts:
        return self.whole_counts

    @classmethod
    def of(cls, result: Result) -> Self:
        findings = result.findings
        if findings is not None:
            clusters = tuple(replace(cluster, calcifications=()) for cluster in findings.all_clusters)
            findings = replace(findings, all_calcifications=(), all_clusters=clusters)
        values = {each.name: getattr(result, each.name) for each in fields(Result)}
        values["findings"] = findings
        return cls(**values, whole_counts=result.counts)

    def to_json(self) -> str:
        """The result file's format, with the counts first and the clusters last."""
        return json.dumps({"counts": self.counts} | result_to_dict(self), separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str, *, clusters: bool = True) -> Self:
        """Without `clusters` it is several times as quick, and still has its counts: enough to resume a run."""
        if not clusters and (end := text.rfind(',"clusters":[')) > 0:
            text = text[:end] + "}"
        document = json.loads(text)
        return cls(**_checked(document).arguments(), whole_counts=MarkCounts(*document["counts"]))


def result_path(folder: Path, name: str, suffix: str = ".json") -> Path:
    """Where an image's result lies. It is inside `folder` whatever the name."""
    return folder / (result_name(name) + suffix)


def result_name(name: str) -> str:
    """An image's name, made safe to put under a folder."""
    return "/".join("__" if part == ".." else part for part in name.split("/") if part not in ("", "."))


def write_result(path: Path, result: Result) -> None:
    write_atomically(path, result_to_json(result))


def result_to_json(result: Result) -> str:
    return json.dumps(result_to_dict(result), separators=(",", ":"), allow_nan=False, check_circular=False) + "\n"


def result_to_dict(result: Result) -> dict[str, Any]:
    """The file's content. An image that was not analysed has no lists of findings, not even empty ones."""
    return {
        "format": FORMAT,
        "image": result.image,
        "status": result.status,
        "reason": result.reason,
        "code": result.code,
        "unsupported": result.unsupported,
        "width": result.width,
        "height": result.height,
        "spacing_mm": result.spacing_mm,
        "input_sha256": result.input_sha256,
        "content_hash": result.content_hash,
        **header_to_dict(result.header),
        "warnings": result.warnings,
        "model": result.model and values_of(result.model, _MODEL_KEYS),
        "options": result.options and values_of(result.options, _OPTION_KEYS),
        **({} if result.findings is None else findings_to_dict(result.findings)),
    }


def read_result(path: Path) -> Result:
    """Open a result. Another detector's needs only `calcifications` or `clusters`, with places and scores."""
    remedy = "give a result of `calcspot detect`, or a file in its format"
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot read the result ({error.strerror}); {remedy}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a result file, or a damaged one ({error}); {remedy}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: not a result file, as it holds no JSON object; {remedy}")
    check_version(path, "result", document.get("format"), FORMAT)
    try:
        return result_from_dict({"image": path.stem} | document)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])).removeprefix("header.")
        raise InputError(f"{path}: the result is wrong at '{key}' ({first['msg']}); {remedy}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}; {remedy}") from None


def result_from_dict(document: dict[str, Any]) -> Result:
    """The reverse of `result_to_dict`. Raises ValueError if the content is wrong."""
    return Result(**_checked(document).arguments())


def is_result(path: Path) -> bool:
    """Whether a file starts as those that we write do."""
    try:
        with path.open("rb") as file:
            return re.match(rb'{"format":\d+,"image":', file.read(30)) is not None
    except OSError:
        return False


def is_result_picture(path: str) -> bool:
    """Whether a file is the picture, the mask or an inset of a result that lies beside it."""
    return any(is_result(Path(f"{stem}.json")) for stem in picture_stems(path))


def picture_stems(path: str) -> set[str]:
    """The images of which a file with this name could be the picture, the mask or an inset."""
    return {path.removesuffix(".png"), re.sub(r"\.(mask|cluster-\d+)\.png$", "", path)} - {path}


class _StoredResult(StoredFindings):
    format: Literal[1] = 1
    image: str
    status: Literal["analysed", "refused", "failed"] | None = None
    reason: str | None = None
    code: str | None = None
    unsupported: bool = False
    input_sha256: str | None = None
    content_hash: str | None = None
    header: Header
    model: ModelIdentity | None = None
    options: AnalysisOptions | None = None

    def arguments(self) -> dict[str, Any]:
        """The arguments of a `Result`."""
        if self.status is None and not {"calcifications", "clusters"} & self.model_fields_set:
            raise ValueError("it has no 'status', 'calcifications' or 'clusters'")
        status = self.status or "analysed"
        return {
            "image": self.image,
            "status": status,
            "reason": self.reason,
            "findings": self.findings() if status == "analysed" else None,
            "width": self.width,
            "height": self.height,
            "spacing_mm": self.spacing_mm,
            "input_sha256": self.input_sha256,
            "header": self.header,
            "warnings": self.warnings,
            "model": self.model,
            "unsupported": self.unsupported,
            "code": self.code,
            "content_hash": self.content_hash,
            "options": self.options,
        }


def _checked(document: dict[str, Any]) -> _StoredResult:
    return _StoredResult.model_validate(document | {"header": document | {"study_uid": document.get("study")}})
