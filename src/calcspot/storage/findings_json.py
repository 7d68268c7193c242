"""Findings and headers as the JSON of a result file.

Every key is spelt out here, so that renaming a field in the code cannot change what is stored.
"""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from calcspot.findings import BenignType, Box, Calcification, Cluster, Findings, Landmarks, Measurements
from calcspot.mammogram import Header

HEADER_KEYS = (
    "patient_id",
    "accession_number",
    "image_uid",
    "study_date",
    "laterality",
    "view",
    "vendor",
    "orientation",
    "raw",
    "source_uid",
    "spacing_source",
    "age_years",
    "thickness_mm",
    "kvp",
    "scanner_model",
    "patient_check",
    "image_kind",
    "view_modifiers",
    "view_conflicts",
    "angle_degrees",
    "identity_check",
    "revised",
    "exam",
)
CALCIFICATION_KEYS = ("x", "y", "score", "marked", "diameter_mm", "contrast", "outline", "type")
CLUSTER_KEYS = ("box", "score", "marked", "type", "malignancy")
MEASUREMENT_KEYS = (
    "count",
    "extent_mm",
    "density_per_cm2",
    "mean_diameter_mm",
    "shape_variety",
    "linearity",
    "morphology",
    "distribution",
)
LANDMARK_KEYS = ("nipple", "pectoral_line", "chest_wall", "chest_wall_at")
FINDINGS_KEYS = ("threshold", "searched_area_cm2", "artery_length_mm")


def header_to_dict(header: Header) -> dict[str, Any]:
    return {"study": header.study_uid} | values_of(header, HEADER_KEYS)


def findings_to_dict(findings: Findings) -> dict[str, Any]:
    """A cluster names its members by their positions in the list of calcifications."""
    specks = findings.all_calcifications
    positions = {(speck.x, speck.y, speck.score): position for position, speck in enumerate(specks)}
    return values_of(findings, FINDINGS_KEYS) | {
        "landmarks": findings.landmarks and values_of(findings.landmarks, LANDMARK_KEYS),
        "calcifications": [_calcification_to_dict(speck) for speck in specks],
        "clusters": [
            _cluster_to_dict(cluster, [positions[speck.x, speck.y, speck.score] for speck in cluster.calcifications])
            for cluster in findings.all_clusters
        ],
    }


def values_of(record: object, keys: Iterable[str]) -> dict[str, Any]:
    return {key: getattr(record, key) for key in keys}


def _known_values(record: object, keys: Iterable[str]) -> dict[str, Any]:
    return {key: value for key in keys if (value := getattr(record, key)) is not None}


def _calcification_to_dict(speck: Calcification) -> dict[str, Any]:
    values = _known_values(speck, CALCIFICATION_KEYS)
    if speck.marked_as_member:
        values["marked_as_member"] = True
    return values


def _cluster_to_dict(cluster: Cluster, members: list[int]) -> dict[str, Any]:
    values = _known_values(cluster, CLUSTER_KEYS)
    values["calcifications"] = members
    if cluster.measurements:
        values["measurements"] = values_of(cluster.measurements, MEASUREMENT_KEYS)
    return values


class Checked(BaseModel):
    """The base of the models that check a result file."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)


class _StoredCluster(Checked):
    box: Box
    score: float
    marked: bool = True
    calcifications: list[Annotated[int, Field(ge=0)]] = Field(default_factory=list, fail_fast=True)
    type: BenignType | None = None
    measurements: Measurements | None = None
    malignancy: float | None = None

    def cluster(self, specks: list[Calcification]) -> Cluster:
        x0, y0, x1, y1 = self.box
        if x1 < x0 or y1 < y0:
            raise ValueError(f"the box {list(self.box)} is not [x0, y0, x1, y1] with x0 <= x1 and y0 <= y1")
        if (last := max(self.calcifications, default=-1)) >= len(specks):
            raise ValueError(f"a cluster names calcification {last}, but {len(specks)} are listed, counted from 0")
        members = tuple(specks[position] for position in self.calcifications)
        return Cluster(self.box, self.score, self.marked, members, self.type, self.measurements, self.malignancy)


def _marked_unless_said(value: Any) -> Any:
    return {"marked": True} | value if isinstance(value, dict) else value


_StoredCalcification = Annotated[Calcification, BeforeValidator(_marked_unless_said)]
_Spacing = Annotated[float, Field(gt=0)]


class StoredFindings(Checked):
    """The keys of a result file from which its findings are made."""

    width: int | None = Field(None, gt=0)
    height: int | None = Field(None, gt=0)
    spacing_mm: tuple[_Spacing, _Spacing] | None = None
    warnings: tuple[str, ...] = Field((), fail_fast=True)
    threshold: float | None = None
    searched_area_cm2: float | None = None
    artery_length_mm: float | None = None
    landmarks: Landmarks | None = None
    calcifications: list[_StoredCalcification] = Field(default_factory=list, fail_fast=True)
    clusters: list[_StoredCluster] = Field(default_factory=list, fail_fast=True)

    def findings(self) -> Findings:
        clusters = [stored.cluster(self.calcifications) for stored in self.clusters]
        return Findings(
            tuple(sorted(self.calcifications, key=lambda speck: -speck.score)),
            tuple(sorted(clusters, key=lambda cluster: -cluster.score)),
            threshold=self.threshold,
            shape=(self.height, self.width) if self.height and self.width else None,
            spacing_mm=self.spacing_mm,
            warnings=self.warnings,
            searched_area_cm2=self.searched_area_cm2,
            artery_length_mm=self.artery_length_mm,
            landmarks=self.landmarks,
        )
