"""What a detector made of an image or a study, as the page needs it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from calcspot.findings import Point
from calcspot.imaging.film import image_kind
from calcspot.lesions import Lesion, View, describe, diagram_svg, matching_arc
from calcspot.methods.diagnosis.wording import malignancy_meaning
from calcspot.review.catalogue.cases import ListedImage
from calcspot.review.catalogue.mark_sources import MarkSource
from calcspot.storage.model_file import Description, OperatingPoint
from calcspot.storage.results import ModelIdentity, Result, ResultSummary, result_to_dict
from calcspot.studies.study import Study, short_id

_UNKNOWN_MEANING = (
    "The malignancy score is a ranking, not a probability. To see how well it was measured to rank, "
    "start with --model and the model that made these results."
)


def describe_marks(result: Result, source: MarkSource) -> dict[str, Any]:
    """The result's file without outlines or header, and with the operating points for this kind of image."""
    document = result_to_dict(result)
    for speck in document.get("calcifications", ()):
        speck.pop("outline", None)
    kept = ("status", "reason", "warnings", "width", "height", "calcifications", "clusters", "artery_length_mm")
    model = result.model or ModelIdentity()
    described: dict[str, Any] = {key: document[key] for key in kept if key in document} | {
        "sha256": result.input_sha256,
        "model": model.name[:200] or "another detector",
        "model_id": short_id(model.sha256 or model.name),
        "points": [],
    }
    if result.findings and source.made(result):
        description = source.model_at_hand().description
        threshold = description.threshold if result.findings.threshold is None else result.findings.threshold
        described |= {"threshold": threshold, **_slider(description, threshold, result.spacing_mm)}
    return described


def _slider(description: Description, threshold: float, spacing_mm: tuple[float, float] | None) -> dict[str, Any]:
    """The slider's stops, strictest first. No rate that was measured on film is given for a digital image, or back.

    `kind` is None for a model whose rates were measured on both kinds together.
    """
    kind: str | None = image_kind(max(spacing_mm or (0,)))
    measured = [point for point in description.operating_points if point.kind == kind]
    if not measured and (pooled := [point for point in description.operating_points if point.kind == "pooled"]):
        kind, measured = None, pooled
    stops = {threshold, *(point.threshold for point in measured or description.operating_points)}
    points = {stop: OperatingPoint(threshold=stop, sensitivity=None, false_per_image=None) for stop in stops}
    points |= {point.threshold: point for point in measured}
    return {"kind": kind, "points": [points[stop] for stop in sorted(stops, reverse=True)]}


def marked_from(result: Result, threshold: float | None) -> ResultSummary:
    """The result's summary at the slider's threshold, or at its own for None."""
    summary = ResultSummary.of(result)
    if threshold is None or summary.findings is None:
        return summary
    return replace(summary, findings=summary.findings.at_threshold(threshold))


def describe_study(study: Study, source: MarkSource) -> dict[str, Any]:
    """Its lesions, and what was not examined."""
    is_known = source.model and all(map(source.made, study.analysed))
    meaning = malignancy_meaning(source.model_at_hand().description) if is_known else _UNKNOWN_MEANING
    lesions = [_describe_lesion(lesion, study) | {"malignancy_meaning": meaning} for lesion in study.lesions]
    return {"status": study.status, "gaps": study.gaps, "lesions": lesions}


def _describe_lesion(lesion: Lesion, study: Study) -> dict[str, Any]:
    return {
        "number": lesion.number,
        "sentence": describe(lesion),
        "diagram": diagram_svg(study.lesions, lesion.laterality or "", highlight=lesion.number),
        "score": lesion.score,
        "malignancy": lesion.malignancy,
        "extent_mm": lesion.extent_mm,
        "morphology": lesion.morphology,
        "distribution": lesion.distribution,
        "sightings": [
            {"image": short_id(sighting.image), "index": sighting.index, "marked": sighting.cluster.marked}
            for sighting in lesion.sightings
        ],
    }


def describe_arcs(point: Point, image: ListedImage, results: Mapping[ListedImage, Result | None]) -> dict[str, Any]:
    """By image id, the stored points of the arc in each of the other analysed views whose nipple is known."""
    views = {
        one: View(one.name, one.header, result.findings)
        for one, result in results.items()
        if result and result.findings
    }
    source = views.pop(image, None)
    arcs = {one.id: matching_arc(point, source, view) for one, view in views.items()} if source else {}
    return {image_id: arc.round(1).tolist() for image_id, arc in arcs.items() if arc is not None}
