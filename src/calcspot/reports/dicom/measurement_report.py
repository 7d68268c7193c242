"""TID 1500 measurement reports, for research viewers: a group for each marked cluster, tracked by its lesion.

There is one for each image with marks, as OHIF merges the groups of a report that share a tracking UID.
"""

from collections.abc import Iterator, Sequence
from typing import cast

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from calcspot.findings import RESEARCH_NOTICE
from calcspot.lesions import Lesion
from calcspot.reading.refusals import MANUFACTURER
from calcspot.reports.dicom import vocabulary
from calcspot.reports.dicom.objects import new_object
from calcspot.reports.dicom.study import LesionMark, ReportedImage, ReportedStudy, lesion_name

_DEVICE_UID = "2.25.119351376214664821290578734001027090988"
_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")  # PixelMed rejects Mammography here
_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
_LONG_AXIS = Code("103339001", "SCT", "Long axis")
# Viewers print a unit's code, so the plain unit "1" would read as a second number.
_SCORE_UNIT, _COUNT_UNIT = Code("{score}", "UCUM", "score"), Code("{count}", "UCUM", "count")


def measurement_report(image: ReportedImage, study: ReportedStudy) -> Dataset | None:
    """The image's report. Its comments speak of the whole study, so an image without marks needs none."""
    marks = study.marks_in(image)
    if study.lesions and not marks:
        return None
    # highdicom's MeasurementReport demands a measurement, which a study without findings does not have.
    device = sr.DeviceObserverIdentifyingAttributes(_DEVICE_UID, manufacturer_name=MANUFACTURER)
    comments = [*study.sentences(), RESEARCH_NOTICE]
    sections: dict[Code, list[sr.ContentItem]] = {
        codes.DCM.ImagingMeasurements: [_group(mark, study) for mark in marks],
        _EVALUATIONS: [sr.TextContentItem(codes.DCM.Comment, text, "CONTAINS") for text in comments],
    }
    content = sr.ContainerContentItem(codes.DCM.ImagingMeasurementReport, template_id="1500")
    content.ContentSequence = sr.ContentSequence(
        [
            *sr.LanguageOfContentItemAndDescendants(sr.CodedConcept.from_code(vocabulary.ENGLISH)),
            *sr.ObserverContext(codes.DCM.Device, device),
            sr.CodeContentItem(codes.DCM.ProcedureReported, _PROCEDURE, "HAS CONCEPT MOD"),
            *(_section(name, items) for name, items in sections.items() if items),
        ]
    )
    evidence = [each.identity for each in ([image] if marks else study.images)]
    series = new_object(9002, study.series_name(image, "measurements"))
    report = sr.ComprehensiveSR(evidence, content, is_complete=True, **series)
    study.name_predecessors(report)
    return report


def _section(name: Code, items: Sequence[sr.ContentItem]) -> sr.ContainerContentItem:
    section = sr.ContainerContentItem(name, relationship_type="CONTAINS")
    section.ContentSequence = sr.ContentSequence(items)
    return section


def _group(mark: LesionMark, study: ReportedStudy) -> sr.ContentItem:
    image, identity = mark.image, mark.image.identity
    region = sr.SourceImageForRegion(identity.SOPClassUID, identity.SOPInstanceUID)
    (group,) = sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(study.tracking_uid(mark.lesion), lesion_name(mark.lesion)),
        referenced_region=sr.ImageRegion("POLYLINE", image.outline(mark.cluster.box), region),
        finding_type=vocabulary.CLUSTER,
        finding_sites=list(_sites(mark.lesion)),
        algorithm_id=sr.AlgorithmIdentification(image.algorithm.name, image.algorithm.version),
        measurements=list(_measurements(mark)),
    )
    return cast(sr.ContentItem, group)


def _measurements(mark: LesionMark) -> Iterator[sr.Measurement]:
    cluster, millimetre = mark.cluster, codes.UCUM.Millimeter
    # The standard's "Certainty of Finding" would claim a probability. OHIF labels a box with this name, and no other.
    score = Code("RANKING", vocabulary.PRIVATE_SCHEME, f"{lesion_name(mark.lesion)} ranking score")
    yield sr.Measurement(score, round(cluster.score, 4), _SCORE_UNIT)
    yield sr.Measurement(vocabulary.CALCIFICATION_COUNT, len(cluster.calcifications), _COUNT_UNIT)
    if cluster.measurements:
        yield sr.Measurement(_LONG_AXIS, round(cluster.measurements.extent_mm, 1), millimetre)
    if mark.lesion.nipple_distance_mm is not None:
        yield sr.Measurement(codes.DCM.DistanceFromNipple, round(mark.lesion.nipple_distance_mm, 1), millimetre)


def _sites(lesion: Lesion) -> Iterator[sr.FindingSite]:
    """The breast with its side and the depth, then the quadrant and the hour where they are known."""
    depth = vocabulary.DEPTHS[lesion.depth] if lesion.depth else None
    yield sr.FindingSite(vocabulary.BREAST, vocabulary.SIDES.get(lesion.laterality or ""), depth)
    if lesion.quadrant:
        yield sr.FindingSite(vocabulary.QUADRANTS[lesion.quadrant])
    if lesion.clock:
        yield sr.FindingSite(vocabulary.CLOCK_POSITIONS[lesion.clock])
