"""The Mammography CAD Structured Report: TID 4000 of PS3.16, whose rows must come in the order written here.

highdicom has no class for it, and its content sequences reject references to other items. So the items are
highdicom's, and are nested as plain datasets.
"""

from collections.abc import Iterator

import numpy as np
from highdicom import SOPClass
from highdicom.sr import (
    CodeContentItem,
    ContainerContentItem,
    ImageContentItem,
    NumContentItem,
    ScoordContentItem,
    TextContentItem,
)
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import MammographyCADSRStorage

from calcspot.findings import RESEARCH_NOTICE, Cluster
from calcspot.reading.dicom_header import VIEW_CODES
from calcspot.reports.dicom import geometry
from calcspot.reports.dicom.study import Reference, Source, Study, item, marked_sentence, new_object

CLUSTER = Code("129769006", "SCT", "Calcification Cluster")
CALCIFICATION = Code("129770007", "SCT", "Individual Calcification")
CALCIFICATION_COUNT = Code("111038", "DCM", "Number of calcifications")
NO_UNITS = Code("1", "UCUM", "no units")
ENGLISH = Code("en", "RFC5646", "English")

_DCM = codes.DCM
_CONTAINS, _MODIFIER, _CONTEXT = "CONTAINS", "HAS CONCEPT MOD", "HAS ACQ CONTEXT"
_PROPERTY, _INFERRED, _SELECTED = "HAS PROPERTIES", "INFERRED FROM", "SELECTED FROM"
_REQUIRED = Code("111150", "DCM", "Presentation Required: Rendering device is expected to present")
_OPTIONAL = Code("111151", "DCM", "Presentation Optional: Rendering device may present")
_IMPRESSION = Code("111034", "DCM", "Individual Impression/Recommendation")  # pydicom puts a zero-width space in it
_SIDES = {
    "L": Code("80248007", "SCT", "Left breast"),
    "R": Code("73056007", "SCT", "Right breast"),
    "B": Code("63762007", "SCT", "Both breasts"),
}
_VIEWS = {code.value: code for code in codes.CID4014.concepts.values()}
_LIBRARY_POSITION = [1, 2]  # the root's second child


def cad_report(study: Study) -> Dataset:
    """The study's CAD report."""
    patient = study.sources[0].identity
    report = SOPClass(
        study_instance_uid=patient.StudyInstanceUID,
        sop_class_uid=MammographyCADSRStorage,
        modality="SR",
        **new_object(9001, "CAD report"),
    )
    report.copy_patient_and_study_information(patient)
    report.CompletionFlag, report.VerificationFlag = "COMPLETE", "UNVERIFIED"
    report.PerformedProcedureCodeSequence, report.ReferencedPerformedProcedureStepSequence = [], []
    report.CurrentRequestedProcedureEvidenceSequence = study.hierarchy(
        Reference.to(source.identity) for source in study.sources
    )
    study.name_predecessor(report)
    report.update(_Content(study).root())
    return report


class _Content:
    """The content tree. Items that are alike everywhere are made once: a breast may hold thousands of specks."""

    def __init__(self, study: Study) -> None:
        self._sources = study.sources
        self._marked_count = sum(len(source.marked) for source in study.sources)
        # A report of no findings holds no mark at any operating point, so that its summary is true in every viewer.
        looser = {point.threshold for point in study.model.operating_points if point.threshold < study.model.threshold}
        self._looser_thresholds = sorted(looser, reverse=True) if self._marked_count else []
        name, version = study.algorithm
        self._algorithm = [
            TextContentItem(_DCM.AlgorithmName, name, _PROPERTY),
            TextContentItem(_DCM.AlgorithmVersion, version, _PROPERTY),
        ]
        self._calcification = CodeContentItem(_DCM.SingleImageFinding, CALCIFICATION, _INFERRED)
        self._optional = _intent(_OPTIONAL)

    def root(self) -> Dataset:
        library = _nest(
            ContainerContentItem(_DCM.ImageLibrary, False, relationship_type=_CONTAINS),
            *map(_library_entry, self._sources),
        )
        return _nest(
            ContainerContentItem(_DCM.MammographyCADReport, False, template_id="4000"),
            CodeContentItem(_DCM.LanguageOfContentItemAndDescendants, ENGLISH, _MODIFIER),
            library,
            self._findings(),
            self._detections(),
            CodeContentItem(_DCM.SummaryOfAnalyses, _DCM.NotAttempted, _CONTAINS),
        )

    def _findings(self) -> Dataset:
        analysed = [source.analysed for source in self._sources]
        if all(analysed):
            summaries = _DCM.AllAlgorithmsSucceededWithoutFindings, _DCM.AllAlgorithmsSucceededWithFindings
        elif any(analysed):
            summaries = _DCM.NotAllAlgorithmsSucceededWithoutFindings, _DCM.NotAllAlgorithmsSucceededWithFindings
        else:
            summaries = (_DCM.NoAlgorithmsSucceededWithoutFindings,) * 2
        return _nest(
            CodeContentItem(_DCM.CADProcessingAndFindingsSummary, summaries[self._marked_count > 0], _CONTAINS),
            TextContentItem(_DCM.ImpressionDescription, " ".join(self._sentences()), _PROPERTY),
            *self._algorithm,
            *(
                self._impression(cluster, point, position)
                for position, source in enumerate(self._sources)
                for cluster, point in self._operating_points(source)
            ),
        )

    def _sentences(self) -> Iterator[str]:
        analysed = sum(source.analysed for source in self._sources)
        yield f"Images analysed: {analysed} of {len(self._sources)}."
        for source in self._sources:
            yield from (
                f"{source.label}: {note}" for note in (source.warnings if source.analysed else [source.outcome])
            )
        if analysed:
            yield marked_sentence(self._marked_count)
        yield RESEARCH_NOTICE

    def _operating_points(self, source: Source) -> Iterator[tuple[Cluster, int]]:
        """Each cluster with the first point that shows it: 0 for the marked ones, then 1 to n."""
        for cluster in source.result.findings.all_clusters if source.result.findings else ():
            missed = sum(cluster.score < threshold for threshold in self._looser_thresholds)
            if cluster.type is None and (cluster.marked or missed < len(self._looser_thresholds)):
                yield cluster, 0 if cluster.marked else missed + 1

    def _impression(self, cluster: Cluster, point: int, position: int) -> Dataset:
        source, image = self._sources[position], _image_reference(position, _SELECTED)
        intent = _intent(_OPTIONAL if point else _REQUIRED)
        centres = geometry.points([(speck.x, speck.y) for speck in cluster.calcifications], source)
        finding = _nest(
            CodeContentItem(_DCM.SingleImageFinding, CLUSTER, _CONTAINS),
            _nest(intent, self._point_item(_DCM.CADOperatingPoint, point, first=1)) if point else intent,
            *self._algorithm,
            _place(_DCM.Center, geometry.centre(cluster, source), image),
            _place(_DCM.Outline, geometry.outline(cluster, source), image),
            *([_number(CALCIFICATION_COUNT, len(centres), NO_UNITS)] if len(centres) else []),
            *(
                _nest(self._calcification, self._optional, *self._algorithm, _place(_DCM.Center, centre, image))
                for centre in centres[:, np.newaxis]
            ),
        )
        container = ContainerContentItem(_IMPRESSION, False, relationship_type=_INFERRED)
        return _nest(container, intent, finding)

    def _detections(self) -> Dataset:
        succeeded = [position for position, source in enumerate(self._sources) if source.analysed]
        failed = [position for position, source in enumerate(self._sources) if not source.analysed]
        summary = _DCM.PartiallySucceeded if succeeded and failed else _DCM.Failed if failed else _DCM.Succeeded
        return _nest(
            CodeContentItem(_DCM.SummaryOfDetections, summary, _CONTAINS),
            *(
                _nest(ContainerContentItem(name, False, relationship_type=_INFERRED), self._detection(positions))
                for name, positions in ((_DCM.SuccessfulDetections, succeeded), (_DCM.FailedDetections, failed))
                if positions
            ),
        )

    def _detection(self, positions: list[int]) -> Dataset:
        children = [*self._algorithm, *(_image_reference(position, _PROPERTY) for position in positions)]
        if last := len(self._looser_thresholds):
            children += [
                _number(_DCM.MaximumCADOperatingPoint, last, Code("[arb'U]", "UCUM", "arbitrary unit")),
                self._point_item(_DCM.RecommendedCADOperatingPoint, 0, first=0),
            ]
        return _nest(CodeContentItem(_DCM.DetectionPerformed, CLUSTER, _CONTAINS), *children)

    def _point_item(self, name: Code, point: int, first: int) -> Dataset:
        span = f"{first}:{len(self._looser_thresholds)}"
        return _number(name, point, Code(f"{{{span}}}", "UCUM", f"range: {span}"))


def _library_entry(source: Source) -> Dataset:
    header, facts = source.result.header, list[Dataset]()
    if header.laterality:
        facts.append(CodeContentItem(_DCM.ImageLaterality, _SIDES[header.laterality], _CONTEXT))
    if header.view in VIEW_CODES:
        facts.append(CodeContentItem(_DCM.ImageView, _VIEWS[VIEW_CODES[header.view][0]], _CONTEXT))
    names = _DCM.PatientOrientationRow, _DCM.PatientOrientationColumn
    facts += [TextContentItem(*pair, _CONTEXT) for pair in zip(names, header.orientation or (), strict=False)]
    names = _DCM.HorizontalPixelSpacing, _DCM.VerticalPixelSpacing
    for name, spacing_mm in zip(names, source.result.spacing_mm or (), strict=False):
        facts.append(_number(name, round(1000 * spacing_mm, 3), Code("um", "UCUM", "micrometer"), _CONTEXT))
    entry = ImageContentItem(
        _DCM.ImageLibrary, source.identity.SOPClassUID, source.identity.SOPInstanceUID, relationship_type=_CONTAINS
    )
    del entry.ConceptNameCodeSequence  # highdicom demands a name; TID 4020 gives none
    return _nest(entry, *facts)


def _intent(intent: Code) -> Dataset:
    return CodeContentItem(_DCM.RenderingIntent, intent, _MODIFIER)


def _number(name: Code, value: float, unit: Code, relationship: str = _PROPERTY) -> Dataset:
    return NumContentItem(name, value, unit, relationship_type=relationship)


def _place(name: Code, points: np.ndarray, image: Dataset) -> Dataset:
    shape = "POINT" if len(points) == 1 else "POLYLINE"
    return _nest(ScoordContentItem(name, shape, points, relationship_type=_PROPERTY), image)


def _image_reference(position: int, relationship: str) -> Dataset:
    return item(RelationshipType=relationship, ReferencedContentItemIdentifier=[*_LIBRARY_POSITION, position + 1])


def _nest(parent: Dataset, *children: Dataset) -> Dataset:
    """A plain copy of a content item, with these children."""
    nested = Dataset(dict(parent.items()))
    if children:
        nested.ContentSequence = list(children)
    return nested
