"""The TID 1500 measurement report, for research viewers: a group for each marked cluster, a comment on each image."""

from collections.abc import Iterator, Sequence

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from calcspot.findings import RESEARCH_NOTICE, Cluster
from calcspot.reading.refusals import MANUFACTURER
from calcspot.reports.dicom import geometry
from calcspot.reports.dicom.cad_report import CALCIFICATION_COUNT, CLUSTER, ENGLISH, NO_UNITS
from calcspot.reports.dicom.study import Source, Study, new_object, new_uid

_DEVICE_UID = "2.25.119351376214664821290578734001027090988"
_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")  # PixelMed rejects Mammography here
_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
_LONG_AXIS = Code("103339001", "SCT", "Long axis")
_BREAST = Code("76752008", "SCT", "Breast")
_SIDES = {"L": codes.SCT.Left, "R": codes.SCT.Right}
# The standard's "Certainty of Finding" would claim a probability.
_SCORE = Code("RANKING", "99CALCSPOT", "Ranking score")


def measurement_report(study: Study) -> Dataset:
    """The study's measurement report."""
    # highdicom's MeasurementReport demands a measurement, which a study without findings does not have.
    device = sr.DeviceObserverIdentifyingAttributes(_DEVICE_UID, manufacturer_name=MANUFACTURER)
    outcomes = [" ".join([f"{source.label}:", source.outcome, *source.warnings]) for source in study.sources]
    sections: dict[Code, list[sr.ContentItem]] = {
        codes.DCM.ImagingMeasurements: [group for source in study.sources for group in _groups(source, study)],
        _EVALUATIONS: [
            sr.TextContentItem(codes.DCM.Comment, text, "CONTAINS") for text in (*outcomes, RESEARCH_NOTICE)
        ],
    }
    content = sr.ContainerContentItem(codes.DCM.ImagingMeasurementReport, template_id="1500")
    content.ContentSequence = sr.ContentSequence(
        [
            *sr.LanguageOfContentItemAndDescendants(sr.CodedConcept.from_code(ENGLISH)),
            *sr.ObserverContext(codes.DCM.Device, device),
            sr.CodeContentItem(codes.DCM.ProcedureReported, _PROCEDURE, "HAS CONCEPT MOD"),
            *(_section(name, items) for name, items in sections.items() if items),
        ]
    )
    report = sr.ComprehensiveSR(
        [source.identity for source in study.sources], content, is_complete=True, **new_object(9002, "measurements")
    )
    study.name_predecessor(report)
    return report


def _section(name: Code, items: Sequence[sr.ContentItem]) -> sr.ContainerContentItem:
    section = sr.ContainerContentItem(name, relationship_type="CONTAINS")
    section.ContentSequence = sr.ContentSequence(items)
    return section


def _groups(source: Source, study: Study) -> Iterator[sr.ContentItem]:
    image = source.identity
    for number, cluster in enumerate(source.marked, 1):
        yield from sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(new_uid(), f"{source.label} cluster {number}"),
            referenced_region=sr.ImageRegion(
                "POLYLINE",
                geometry.outline(cluster, source),
                sr.SourceImageForRegion(image.SOPClassUID, image.SOPInstanceUID),
            ),
            finding_type=CLUSTER,
            finding_sites=[sr.FindingSite(_BREAST, _SIDES.get(source.side or ""))],
            algorithm_id=sr.AlgorithmIdentification(*study.algorithm),
            measurements=list(_measurements(cluster)),
        )


def _measurements(cluster: Cluster) -> Iterator[sr.Measurement]:
    yield sr.Measurement(_SCORE, round(cluster.score, 4), NO_UNITS)
    yield sr.Measurement(CALCIFICATION_COUNT, len(cluster.calcifications), NO_UNITS)
    if cluster.measurements:
        yield sr.Measurement(_LONG_AXIS, cluster.measurements.extent_mm, codes.UCUM.Millimeter)
