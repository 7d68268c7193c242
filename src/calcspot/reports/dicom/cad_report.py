"""The Mammography CAD Structured Report: TID 4000 of PS3.16, whose rows must come in the order written here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from highdicom import SOPClass
from highdicom.sr import (
    CodeContentItem,
    ContainerContentItem,
    NumContentItem,
    ScoordContentItem,
    TextContentItem,
    UIDRefContentItem,
)
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import MammographyCADSRStorage

from calcspot.findings import RESEARCH_NOTICE, Cluster
from calcspot.lesions import Lesion
from calcspot.reports.dicom import geometry
from calcspot.reports.dicom.content_items import (
    CONTAINS,
    INFERRED_FROM,
    MODIFIER,
    OBSERVATION_CONTEXT,
    PROPERTY,
    SELECTED_FROM,
    nest,
)
from calcspot.reports.dicom.image_library import image_library, library_reference
from calcspot.reports.dicom.objects import Reference, new_object
from calcspot.reports.dicom.study import Algorithm, ReportedImage, ReportedStudy, lesion_name, lesion_sentence
from calcspot.reports.dicom.vocabulary import (
    CALCIFICATION,
    CALCIFICATION_COUNT,
    CLUSTER,
    ENGLISH,
    NO_UNITS,
    descriptor_codes,
)

_DCM = codes.DCM
_IMPRESSION = Code("111034", "DCM", "Individual Impression/Recommendation")  # pydicom puts a zero-width space in it
_ARBITRARY_UNIT = Code("[arb'U]", "UCUM", "arbitrary unit")

# Items that are alike everywhere are made once: a breast may hold thousands of calcifications.
_REQUIRED, _OPTIONAL = (
    CodeContentItem(_DCM.RenderingIntent, Code(value, "DCM", meaning), MODIFIER)
    for value, meaning in (
        ("111150", "Presentation Required: Rendering device is expected to present"),
        ("111151", "Presentation Optional: Rendering device may present"),
    )
)
_MEMBER = CodeContentItem(_DCM.SingleImageFinding, CALCIFICATION, INFERRED_FROM)


def cad_report(study: ReportedStudy) -> Dataset:
    """The study's CAD report."""
    report = SOPClass(
        study_instance_uid=study.patient.StudyInstanceUID,
        sop_class_uid=MammographyCADSRStorage,
        modality="SR",
        **new_object(9001, "CAD report"),
    )
    report.copy_patient_and_study_information(study.patient)
    report.CompletionFlag, report.VerificationFlag = "COMPLETE", "UNVERIFIED"
    report.PerformedProcedureCodeSequence, report.ReferencedPerformedProcedureStepSequence = [], []
    report.CurrentRequestedProcedureEvidenceSequence = study.hierarchy(
        Reference.to(image.identity) for image in study.images
    )
    study.name_predecessor(report)
    root = nest(
        ContainerContentItem(_DCM.MammographyCADReport, False, template_id="4000"),
        CodeContentItem(_DCM.LanguageOfContentItemAndDescendants, ENGLISH, MODIFIER),
        image_library(study.images),
        _findings_summary(study),
        _detections_summary(study),
        CodeContentItem(_DCM.SummaryOfAnalyses, _DCM.NotAttempted, CONTAINS),
    )
    report.update(root)
    return report


def _findings_summary(study: ReportedStudy) -> Dataset:
    """TID 4001: an impression for each lesion, then one for each cluster that only a looser threshold marks."""
    analysed = [image for image in study.images if image.analysed]
    if study.complete:
        without, with_findings = _DCM.AllAlgorithmsSucceededWithoutFindings, _DCM.AllAlgorithmsSucceededWithFindings
    elif analysed:
        without, with_findings = (
            _DCM.NotAllAlgorithmsSucceededWithoutFindings,
            _DCM.NotAllAlgorithmsSucceededWithFindings,
        )
    else:
        without = with_findings = _DCM.NoAlgorithmsSucceededWithoutFindings
    return nest(
        CodeContentItem(_DCM.CADProcessingAndFindingsSummary, with_findings if study.lesions else without, CONTAINS),
        TextContentItem(_DCM.ImpressionDescription, " ".join(filter(None, _sentences(study))), PROPERTY),
        *_identification((analysed or study.images)[0].algorithm),
        *(_lesion_impression(lesion, study) for lesion in study.lesions),
        *(_impression(_OPTIONAL, _finding(cluster, image, study)) for image, cluster in _optional_clusters(study)),
    )


def _sentences(study: ReportedStudy) -> Iterator[str]:
    yield study.headline
    yield from study.gaps
    yield from map(lesion_sentence, study.lesions)
    yield f"Images analysed: {sum(image.analysed for image in study.images)} of {len(study.images)}."
    for image in study.images:
        yield from (f"{image.label}: {note}" for note in (image.warnings if image.analysed else [image.outcome]))
    yield RESEARCH_NOTICE


def _optional_clusters(study: ReportedStudy) -> Iterator[tuple[ReportedImage, Cluster]]:
    in_lesions = {(mark.image, mark.position) for lesion in study.lesions for mark in study.marks_of(lesion)}
    for image in study.images:
        for position, cluster in enumerate(image.result.findings.all_clusters if image.result.findings else ()):
            if (image, position) not in in_lesions and _operating_point(cluster, image.algorithm):
                yield image, cluster


def _operating_point(cluster: Cluster, algorithm: Algorithm) -> int | None:
    """The first point that shows a cluster: 0 if it is marked, then 1 to n; None if none does."""
    if cluster.marked:
        return 0
    thresholds = enumerate(algorithm.looser_thresholds, 1)
    return next((point for point, threshold in thresholds if cluster.score >= threshold), None)


def _impression(*children: Dataset) -> Dataset:
    return nest(ContainerContentItem(_IMPRESSION, False, relationship_type=INFERRED_FROM), *children)


def _lesion_impression(lesion: Lesion, study: ReportedStudy) -> Dataset:
    """TID 4003. A lesion that several images show is a composite feature (TID 4004), which needs two findings.

    Its place is in the summary's text, under its tracking identifier: DCMTK cannot read a file that describes it here.
    """
    marks = study.marks_of(lesion)
    tracking = (
        TextContentItem(_DCM.TrackingIdentifier, lesion_name(lesion), OBSERVATION_CONTEXT),
        UIDRefContentItem(_DCM.TrackingUniqueIdentifier, study.tracking_uid(lesion), OBSERVATION_CONTEXT),
    )
    if len(marks) == 1:
        feature = _finding(marks[0].cluster, marks[0].image, study, tracking=tracking)
    else:
        feature = nest(
            CodeContentItem(_DCM.CompositeFeature, CLUSTER, CONTAINS),
            _REQUIRED,
            *tracking,
            CodeContentItem(_DCM.CompositeType, _DCM.TargetContentItemsAreRelatedSpatially, PROPERTY),
            CodeContentItem(_DCM.ScopeOfFeature, _DCM.FeatureDetectedOnMultipleImages, PROPERTY),
            *_identification(marks[0].image.algorithm),
            *(_finding(mark.cluster, mark.image, study, INFERRED_FROM) for mark in marks),
        )
    return _impression(_REQUIRED, feature)


def _finding(
    cluster: Cluster,
    image: ReportedImage,
    study: ReportedStudy,
    relationship: str = CONTAINS,
    tracking: Sequence[Dataset] = (),
) -> Dataset:
    """TID 4006: a cluster in one image, with its calcifications."""
    algorithm, reference = _identification(image.algorithm), library_reference(study.images.index(image), SELECTED_FROM)
    intent: Dataset = _REQUIRED if cluster.marked else _OPTIONAL
    if point := _operating_point(cluster, image.algorithm):
        intent = nest(intent, _point_item(_DCM.CADOperatingPoint, point, 1, image.algorithm))
    measured = cluster.measurements
    words = descriptor_codes(measured.morphology, measured.distribution) if measured else []
    centres = geometry.points([(speck.x, speck.y) for speck in cluster.calcifications], image)
    return nest(
        CodeContentItem(_DCM.SingleImageFinding, CLUSTER, relationship),
        intent,
        *tracking,
        *algorithm,
        _place(_DCM.Center, geometry.centre(cluster, image), reference),
        _place(_DCM.Outline, geometry.outline(cluster, image), reference),
        *(CodeContentItem(concept, value, PROPERTY) for concept, value in words),
        *([_number(CALCIFICATION_COUNT, len(centres), NO_UNITS)] if len(centres) else []),
        *(
            nest(_MEMBER, _OPTIONAL, *algorithm, _place(_DCM.Center, centre, reference))
            for centre in centres[:, np.newaxis]
        ),
    )


def _detections_summary(study: ReportedStudy) -> Dataset:
    """TID 4015."""
    succeeded = [image for image in study.images if image.analysed]
    failed = [image for image in study.images if not image.analysed]
    summary = _DCM.PartiallySucceeded if succeeded and failed else _DCM.Failed if failed else _DCM.Succeeded
    return nest(
        CodeContentItem(_DCM.SummaryOfDetections, summary, CONTAINS),
        *(
            nest(ContainerContentItem(name, False, relationship_type=INFERRED_FROM), *_detections(images, study))
            for name, images in ((_DCM.SuccessfulDetections, succeeded), (_DCM.FailedDetections, failed))
            if images
        ),
    )


def _detections(images: Sequence[ReportedImage], study: ReportedStudy) -> Iterator[Dataset]:
    """TID 4017: an item for each model and threshold, with the images that it ran on."""
    references = defaultdict(list)
    for image in images:
        references[image.algorithm].append(library_reference(study.images.index(image), PROPERTY))
    for algorithm, its_images in references.items():
        children = list(_identification(algorithm))
        if algorithm.threshold is not None:
            children.append(TextContentItem(_DCM.AlgorithmParameters, f"threshold={algorithm.threshold:g}", PROPERTY))
        children += its_images
        if algorithm.looser_thresholds:
            children += [
                _number(_DCM.MaximumCADOperatingPoint, len(algorithm.looser_thresholds), _ARBITRARY_UNIT),
                _point_item(_DCM.RecommendedCADOperatingPoint, 0, 0, algorithm),
            ]
        yield nest(CodeContentItem(_DCM.DetectionPerformed, CLUSTER, CONTAINS), *children)


@cache
def _identification(algorithm: Algorithm) -> tuple[Dataset, Dataset]:
    """TID 4019."""
    return (
        TextContentItem(_DCM.AlgorithmName, algorithm.name, PROPERTY),
        TextContentItem(_DCM.AlgorithmVersion, algorithm.version, PROPERTY),
    )


def _point_item(name: Code, point: int, first: int, algorithm: Algorithm) -> Dataset:
    span = f"{first}:{len(algorithm.looser_thresholds)}"
    return _number(name, point, Code(f"{{{span}}}", "UCUM", f"range: {span}"))


def _number(name: Code, value: float, unit: Code) -> Dataset:
    return NumContentItem(name, value, unit, relationship_type=PROPERTY)


def _place(name: Code, points: np.ndarray, image_reference: Dataset) -> Dataset:
    shape = "POINT" if len(points) == 1 else "POLYLINE"
    return nest(ScoordContentItem(name, shape, points, relationship_type=PROPERTY), image_reference)
