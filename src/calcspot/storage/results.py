"""The result file: what became of one image."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from calcspot.errors import InputError
from calcspot.findings import BenignType, Box, Calcification, Cluster, Findings, Measurements
from calcspot.mammogram import Header
from calcspot.storage.atomic import write_atomically
from calcspot.storage.versions import check_version

FORMAT = 1
MAX_BYTES = 50_000_000

DICOM_FOLDER = "dicom-reports"

Status = Literal["analysed", "refused", "failed"]


@dataclass(frozen=True)
class ModelIdentity:
    method: str = ""
    name: str = ""
    sha256: str = ""


@dataclass(frozen=True)
class Result:
    """`findings` is None unless the image was analysed. `image` is its path relative to the input folder."""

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
    unsupported: bool = False  # refused as no ordinary mammogram: tomosynthesis, a specimen, another modality


def result_path(folder: Path, name: str, suffix: str = ".json") -> Path:
    """Where an image's result lies. It is inside `folder` whatever the name."""
    return folder / (result_name(name) + suffix)


def result_name(name: str) -> str:
    """An image's name, made safe to put under a folder."""
    return "/".join("__" if part == ".." else part for part in name.split("/") if part)


def write_result(path: Path, result: Result) -> None:
    write_atomically(path, result_to_json(result))


def result_to_json(result: Result) -> str:
    return json.dumps(result_to_dict(result), separators=(",", ":"), allow_nan=False) + "\n"


def result_to_dict(result: Result) -> dict[str, Any]:
    """The file's content. An image that was not analysed has no lists of findings, not even empty ones."""
    header = dict(vars(result.header))
    document = {
        "format": FORMAT,
        "image": result.image,
        "status": result.status,
        "reason": result.reason,
        "unsupported": result.unsupported,
        "width": result.width,
        "height": result.height,
        "spacing_mm": result.spacing_mm,
        "input_sha256": result.input_sha256,
        "study": header.pop("study_uid"),
        **header,
        "warnings": result.warnings,
        "model": result.model and vars(result.model),
    }
    if result.findings is not None:
        specks = result.findings.all_calcifications
        indices = {speck: index for index, speck in enumerate(specks)}
        document["calcifications"] = [_known(vars(speck)) for speck in specks]
        document["clusters"] = [
            _known(vars(cluster) | {"measurements": cluster.measurements and vars(cluster.measurements)})
            | {"calcifications": [indices[speck] for speck in cluster.calcifications]}
            for cluster in result.findings.all_clusters
        ]
    return document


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
        header = document | {"study_uid": document.get("study")}
        return _Document.model_validate({"image": path.stem} | document | {"header": header}).result()
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])).removeprefix("header.")
        raise InputError(f"{path}: the result is wrong at '{key}' ({first['msg']}); {remedy}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}; {remedy}") from None


def is_result(path: Path) -> bool:
    """Whether a file starts as those that we write do."""
    try:
        with path.open("rb") as file:
            return re.match(rb'{"format":\d+,"image":', file.read(30)) is not None
    except OSError:
        return False


def _known(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _marked_unless_said(value: Any) -> Any:
    return {"marked": True} | value if isinstance(value, dict) else value


class _Checked(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)


class _ListedCluster(_Checked):
    box: Box
    score: float
    marked: bool = True
    calcifications: list[Annotated[int, Field(ge=0)]] = Field([], fail_fast=True)
    type: BenignType | None = None
    measurements: Measurements | None = None

    def cluster(self, specks: list[Calcification]) -> Cluster:
        x0, y0, x1, y1 = self.box
        if x1 < x0 or y1 < y0:
            raise ValueError(f"the box {list(self.box)} is not [x0, y0, x1, y1] with x0 <= x1 and y0 <= y1")
        if (last := max(self.calcifications, default=-1)) >= len(specks):
            raise ValueError(f"a cluster names calcification {last}, but {len(specks)} are listed, counted from 0")
        members = tuple(specks[index] for index in self.calcifications)
        return Cluster(self.box, self.score, self.marked, members, self.type, self.measurements)


_Speck = Annotated[Calcification, BeforeValidator(_marked_unless_said)]
_Spacing = Annotated[float, Field(gt=0)]


class _Document(_Checked):
    format: Literal[1] = 1
    image: str
    status: Status | None = None
    reason: str | None = None
    width: int | None = Field(None, gt=0)
    height: int | None = Field(None, gt=0)
    spacing_mm: tuple[_Spacing, _Spacing] | None = None
    input_sha256: str | None = None
    header: Header
    warnings: tuple[str, ...] = Field((), fail_fast=True)
    model: ModelIdentity | None = None
    unsupported: bool = False
    calcifications: list[_Speck] = Field([], fail_fast=True)
    clusters: list[_ListedCluster] = Field([], fail_fast=True)

    def result(self) -> Result:
        if self.status is None and not {"calcifications", "clusters"} & self.model_fields_set:
            raise ValueError("it has no 'status', 'calcifications' or 'clusters'")
        status = self.status or "analysed"
        clusters = [listed.cluster(self.calcifications) for listed in self.clusters]
        findings = Findings(
            tuple(sorted(self.calcifications, key=lambda speck: -speck.score)),
            tuple(sorted(clusters, key=lambda cluster: -cluster.score)),
        )
        facts = {key: value for key, value in self if key not in ("format", "status", "calcifications", "clusters")}
        return Result(status=status, findings=findings if status == "analysed" else None, **facts)
