"""What a detector made of an image, as the page draws it. The page decides none of this again."""

from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from calcspot.findings import Box, Calcification, Cluster, Findings
from calcspot.mammogram import ImageKind
from calcspot.methods.claims import claims_for
from calcspot.review.catalogue.mark_sources import MarkSource
from calcspot.review.catalogue.thresholds import Thresholds
from calcspot.storage.model_file import OperatingPoint
from calcspot.storage.results import ModelIdentity, Result
from calcspot.studies.study import short_id
from calcspot.wording import counted


def describe_marks(result: Result, source: MarkSource, thresholds: Thresholds) -> dict[str, Any]:
    """The marks at the slider's setting, and the slider's stops for this kind of image, strictest first."""
    described: dict[str, Any] = {
        "status": result.status,
        "reason": result.reason,
        "warnings": result.warnings,
        "width": result.width,
        "height": result.height,
        "sha256": result.input_sha256,
        "kind": result.header.image_kind or "unknown",
        "stops": [],
    }
    if (findings := thresholds.apply(result).findings) is None or result.findings is None:
        return described
    maker = Maker(result.model)
    members = {speck for cluster in findings.clusters for speck in cluster.calcifications}
    lone = [speck for speck in findings.calcifications if not (speck.marked_as_member or speck in members)]
    described |= {
        "clusters": [maker.cluster(cluster) for cluster in findings.clusters],
        "calcifications": [maker.speck(speck) for speck in lone],
        "arterial": [maker.speck(speck) for speck in _arterial(findings)],
        "artery_length_mm": findings.artery_length_mm,
    }
    if source.made(result):
        description, kind = source.model_at_hand().description, result.header.image_kind
        own = description.threshold if result.findings.threshold is None else result.findings.threshold
        points = {own: OperatingPoint(threshold=own)} | {
            one.threshold: one for one in claims_for(description, kind).points
        }
        described["stops"] = [
            {"threshold": at, "is_default": at == own, "rates": _rates(points[at], kind)}
            for at in sorted(points, reverse=True)
        ]
    return described


class Maker:
    """Describes one model's marks. A decision is saved under its mark's id, and so finds it again in any later run."""

    def __init__(self, model: ModelIdentity | None) -> None:
        model = model or ModelIdentity()
        self._name, self._id = model.name[:200] or "another detector", short_id(model.sha256 or model.name)

    def cluster(self, cluster: Cluster) -> dict[str, Any]:
        members = [self.speck(speck) for speck in cluster.calcifications]
        return self._mark("box", cluster.box, cluster) | {"measurements": cluster.measurements, "members": members}

    def speck(self, speck: Calcification) -> dict[str, Any]:
        return self._mark("point", (speck.x, speck.y) * 2, speck) | {"diameter_mm": speck.diameter_mm}

    def id_of(self, kind: str, box: Box) -> str:
        # Stored ids round halves up, which `format` does not.
        corners = (Decimal(value + 0.0).quantize(Decimal("0.1"), ROUND_HALF_UP) for value in box)
        return ":".join([self._id, kind, *map(str, corners)])

    def _mark(self, kind: str, box: Box, mark: Cluster | Calcification) -> dict[str, Any]:
        common = {"id": self.id_of(kind, box), "kind": kind, "box": box}
        return common | {"score": mark.score, "type": mark.type, "model": self._name}


def holds(box: Box, x: float, y: float) -> bool:
    return box[0] <= x <= box[2] and box[1] <= y <= box[3]


def _arterial(findings: Findings) -> list[Calcification]:
    """No artery is drawn inside a marked cluster, which it would seem to explain away."""
    if findings.artery_length_mm == 0:
        return []
    boxes = [cluster.box for cluster in findings.clusters]
    unmarked = [speck for speck in findings.all_calcifications if speck.type == "arterial" and not speck.marked]
    return [speck for speck in unmarked if not any(holds(box, speck.x, speck.y) for box in boxes)]


def _rates(point: OperatingPoint, kind: ImageKind | None) -> str:
    if kind is None:
        return "No rates: the kind of image is not known. Give it with --image-kind."
    rates = []
    if point.sensitivity is not None:
        found = (
            f" ({round(point.sensitivity * point.clusters)} of {counted(point.clusters, 'cluster')})"
            if point.clusters
            else ""
        )
        rates.append(f"sensitivity {point.sensitivity:.2f}{found}")
    if point.false_per_image is not None:
        sample = f" ({counted(point.images, 'image')})" if point.images else ""
        rates.append(f"{point.false_per_image:.2f} false marks per image{sample}")
    if not rates:
        return f"Not measured on held-out {kind} images."
    return f"Held out{f' from {point.source}' if point.source else ''}, on {kind} images: {', '.join(rates)}."
