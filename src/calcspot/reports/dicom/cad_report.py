"""The Mammography CAD Structured Report: TID 4000 of PS3.16, whose rows must come in the order written here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from highdicom import SOPClass
from highdicom.sr import CodeContentItem, ContainerContentItem, TextContentItem
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import MammographyCADSRStorage

from calcspot.findings import RESEARCH_NOTICE
from calcspot.reports.dicom.cad_findings import impressions
from calcspot.reports.dicom.content_items import (
    CONTAINS,
    INFERRED_FROM,
    MODIFIER,
    PROPERTY,
    algorithm_items,
    nest,
    number_item,
    operating_point_item,
)
from calcspot.reports.dicom.image_library import image_library, library_reference
from calcspot.reports.dicom.objects import Reference, new_object
from calcspot.reports.dicom.study import ReportedImage, ReportedStudy, hierarchy
from calcspot.reports.dicom.vocabulary import CLUSTER, ENGLISH

_DCM = codes.DCM
_ARBITRARY_UNIT = Code("[arb'U]", "UCUM", "arbitrary unit")


def cad_report(study: ReportedStudy) -> Dataset:
    """The study's CAD report."""
    study_uid = study.patient.StudyInstanceUID
    report = SOPClass(
        study_instance_uid=study_uid,
        sop_class_uid=MammographyCADSRStorage,
        modality="SR",
        **new_object(9001, "CAD report"),
    )
    report.copy_patient_and_study_information(study.patient)
    report.CompletionFlag, report.VerificationFlag = "COMPLETE", "UNVERIFIED"
    report.PerformedProcedureCodeSequence, report.ReferencedPerformedProcedureStepSequence = [], []
    report.CurrentRequestedProcedureEvidenceSequence = _evidence(study.images)
    if study.prior_images:
        report.PertinentOtherEvidenceSequence = _evidence(list(study.prior_images.values()))
    study.name_predecessors(report)
    root = nest(
        ContainerContentItem(_DCM.MammographyCADReport, False, template_id="4000"),
        CodeContentItem(_DCM.LanguageOfContentItemAndDescendants, ENGLISH, MODIFIER),
        image_library(study),
        _findings_summary(study),
        _detections_summary(study),
        _analyses_summary(study),
    )
    report.update(root)
    return report


def _evidence(images: Sequence[ReportedImage]) -> list[Dataset]:
    return hierarchy(images[0].identity.StudyInstanceUID, (Reference.to(image.identity) for image in images))


def _findings_summary(study: ReportedStudy) -> Dataset:
    """TID 4001. The lesions' sentences stand here, as DCMTK cannot read a file that has one in an impression."""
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
        TextContentItem(_DCM.ImpressionDescription, " ".join([*study.sentences(), RESEARCH_NOTICE]), PROPERTY),
        *algorithm_items((analysed or study.images)[0].algorithm),
        *impressions(study),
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
        references[image.algorithm].append(library_reference(image, study, PROPERTY))
    for algorithm, its_images in references.items():
        children = list(algorithm_items(algorithm))
        if algorithm.threshold is not None:
            children.append(TextContentItem(_DCM.AlgorithmParameters, f"threshold={algorithm.threshold:g}", PROPERTY))
        children += its_images
        if algorithm.looser_thresholds:
            children += [
                number_item(_DCM.MaximumCADOperatingPoint, len(algorithm.looser_thresholds), _ARBITRARY_UNIT),
                operating_point_item(_DCM.RecommendedCADOperatingPoint, 0, 0, algorithm),
            ]
        yield nest(CodeContentItem(_DCM.DetectionPerformed, CLUSTER, CONTAINS), *children)


def _analyses_summary(study: ReportedStudy) -> Dataset:
    """TID 4016 and 4018: the joining of views and the comparison with the earlier exam, where they were done."""
    sides = {lesion.laterality for lesion in study.lesions if len(lesion.sightings) > 1 or lesion.sought_in}
    joined = [image for image in study.images if image.analysed and image.result.header.laterality in sides]
    compared = [
        image
        for image in study.images
        if any(mark.comparison and mark.comparison.prior_image in study.prior_images for mark in study.marks_in(image))
    ]
    analyses = [
        nest(
            CodeContentItem(_DCM.AnalysisPerformed, analysis, CONTAINS),
            *algorithm_items(images[0].algorithm),
            *(library_reference(image, study, PROPERTY) for image in images),
        )
        for analysis, images in (
            (codes.SCT.SpatialCollocationAnalysis, joined),
            (codes.SCT.TemporalCorrelation, [*compared, *study.prior_images.values()]),
        )
        if images
    ]
    if not analyses:
        return CodeContentItem(_DCM.SummaryOfAnalyses, _DCM.NotAttempted, CONTAINS)
    return nest(
        CodeContentItem(_DCM.SummaryOfAnalyses, _DCM.Succeeded, CONTAINS),
        nest(ContainerContentItem(_DCM.SuccessfulAnalyses, False, relationship_type=INFERRED_FROM), *analyses),
    )
