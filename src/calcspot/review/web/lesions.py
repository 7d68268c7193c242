"""A study's lesions as the page shows them, and where to look for a spot in the breast's other view."""

from typing import Any

from calcspot.findings import Point
from calcspot.lesions import Lesion, Sighting, View, describe, diagram_svg
from calcspot.lesions.band import matching_band
from calcspot.lesions.change import Comparison, change_phrase
from calcspot.reports.malignancy import malignancy_meanings
from calcspot.review.catalogue.mark_sources import MarkSource
from calcspot.review.web.marks import Maker, holds
from calcspot.storage.results import Result
from calcspot.studies.study import Study, short_id


def describe_study(study: Study, source: MarkSource) -> dict[str, Any]:
    """Its lesions, most suspicious first, and what was not examined."""
    meanings = malignancy_meanings(study, source.model) if source.model else {}
    lesions = [_describe_lesion(lesion, study, meanings.get(lesion.number)) for lesion in study.lesions]
    return {"status": study.status, "gaps": study.gaps, "lesions": lesions}


def describe_bands(point: Point, name: str, study: Study) -> dict[str, Any]:
    """By image id: the band in each other view of the breast, and the cluster there that is joined to the spot's."""
    views = {one.image: View(one.image, one.header, one.findings) for one in study.views if one.findings}
    if (origin := views.pop(name, None)) is None or not origin.header.laterality:
        return {}
    pointed_at = [
        lesion
        for lesion in study.lesions
        if any(one.image == name and holds(one.cluster.box, *point) for one in lesion.sightings)
    ]
    partners = {one.image: _describe_sighting(one, study) for lesion in pointed_at[:1] for one in lesion.sightings}
    described = {}
    for view in views.values():
        if view.header.laterality == origin.header.laterality and view.header.view != origin.header.view:
            band = matching_band(point, origin, view)
            outline = None if band is None else band.round(1).tolist()
            described[short_id(view.image)] = {"outline": outline, "partner": partners.get(view.image)}
    return described


def _result_of(sighting: Sighting, study: Study) -> Result:
    return next(view for view in study.views if view.image == sighting.image)


def _describe_lesion(lesion: Lesion, study: Study, malignancy_meaning: str | None) -> dict[str, Any]:
    return {
        "number": lesion.number,
        "sentence": describe(lesion),
        "diagram": diagram_svg(study.lesions, lesion.laterality or "", highlight=lesion.number),
        "score": lesion.score,
        "malignancy": malignancy_meaning and {"score": lesion.malignancy, "meaning": malignancy_meaning},
        "extent_mm": lesion.extent_mm,
        "morphology": lesion.morphology,
        "distribution": lesion.distribution,
        "change": lesion.change and change_phrase(lesion.change, lesion.prior_date),
        "sightings": [_describe_sighting(sighting, study) for sighting in lesion.sightings],
    }


def _describe_sighting(sighting: Sighting, study: Study) -> dict[str, Any]:
    return {
        "image": short_id(sighting.image),
        "cluster": Maker(_result_of(sighting, study).model).cluster(sighting.cluster),
        "marked": sighting.cluster.marked,
        "earlier": sighting.comparison and _describe_comparison(sighting.comparison),
    }


def _describe_comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        "image": comparison.prior_image and short_id(comparison.prior_image),
        "box": comparison.prior_box,
        "affine": comparison.to_prior,
        "is_estimate": comparison.change == "not comparable",
        "calcifications": comparison.prior_calcifications,
        "extent_mm": comparison.prior_extent_mm,
    }
