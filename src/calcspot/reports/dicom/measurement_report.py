"""The TID 1500 measurement report, for research viewers: a group for each marked cluster, tracked by its lesion."""

from collections.abc import Iterator, Sequence
from typing import cast

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from calcspot.findings import RESEARCH_NOTICE
from calcspot.lesions import Lesion
from calcspot.reading.refusals import MANUFACTURER
from calcspot.reports.dicom import geometry, vocabulary
from calcspot.reports.dicom.objects import new_object
from calcspot.reports.dicom.study import LesionMark, ReportedStudy, lesion_name, lesion_sentence

_DEVICE_UID = "2.25.119351376214664821290578734001027090988"
_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")  # PixelMed rejects Mammography here
_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
_LONG_AXIS = Code("103339001", "SCT", "Long axis")
# The standard's "Certainty of Finding" would claim a probability.
_SCORE = Code("RANKING", "99CALCSPOT", "Ranking score")


def measurement_report(study: ReportedStudy) -> Dataset:
    """The study's measurement report."""
    # highdicom's MeasurementReport demands a measurement, which a study without findings does not have.
    device = sr.DeviceObserverIdentifyingAttributes(_DEVICE_UID, manufacturer_name=MANUFACTURER)
    marks = [mark for lesion in study.lesions for mark in study.marks_of(lesion) if mark.cluster.marked]
    sections: dict[Code, list[sr.ContentItem]] = {
        codes.DCM.ImagingMeasurements: [_group(mark, study) for mark in marks],
        _EVALUATIONS: [sr.TextContentItem(codes.DCM.Comment, text, "CONTAINS") for text in _comments(study)],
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
    evidence = [image.identity for image in study.images]
    report = sr.ComprehensiveSR(evidence, content, is_complete=True, **new_object(9002, "measurements"))
    study.name_predecessor(report)
    return report


def _comments(study: ReportedStudy) -> Iterator[str]:
    yield from map(lesion_sentence, study.lesions)
    yield from study.gaps
    yield from (" ".join([f"{image.label}:", image.outcome, *image.warnings]) for image in study.images)
    yield RESEARCH_NOTICE


def _section(name: Code, items: Sequence[sr.ContentItem]) -> sr.ContainerContentItem:
    section = sr.ContainerContentItem(name, relationship_type="CONTAINS")
    section.ContentSequence = sr.ContentSequence(items)
    return section


def _group(mark: LesionMark, study: ReportedStudy) -> sr.ContentItem:
    image, identity = mark.image, mark.image.identity
    region = sr.SourceImageForRegion(identity.SOPClassUID, identity.SOPInstanceUID)
    (group,) = sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(study.tracking_uid(mark.lesion), lesion_name(mark.lesion)),
        referenced_region=sr.ImageRegion("POLYLINE", geometry.outline(mark.cluster, image), region),
        finding_type=vocabulary.CLUSTER,
        finding_sites=list(_sites(mark.lesion)),
        algorithm_id=sr.AlgorithmIdentification(image.algorithm.name, image.algorithm.version),
        measurements=list(_measurements(mark)),
    )
    return cast(sr.ContentItem, group)


def _measurements(mark: LesionMark) -> Iterator[sr.Measurement]:
    cluster, millimetre = mark.cluster, codes.UCUM.Millimeter
    yield sr.Measurement(_SCORE, round(cluster.score, 4), vocabulary.NO_UNITS)
    yield sr.Measurement(vocabulary.CALCIFICATION_COUNT, len(cluster.calcifications), vocabulary.NO_UNITS)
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
