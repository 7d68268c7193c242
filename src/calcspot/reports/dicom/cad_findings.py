"""The CAD report's findings: TID 4003 to 4006 of PS3.16, whose rows must come in the order written here."""

from collections.abc import Iterator, Sequence

import numpy as np
from highdicom.sr import CodeContentItem, ContainerContentItem, ScoordContentItem, TextContentItem, UIDRefContentItem
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from calcspot.findings import Box, Cluster
from calcspot.lesions import Lesion
from calcspot.lesions.change import Comparison, change_phrase, deciding
from calcspot.reports.dicom import vocabulary
from calcspot.reports.dicom.content_items import (
    CONTAINS,
    INFERRED_FROM,
    MODIFIER,
    OBSERVATION_CONTEXT,
    PROPERTY,
    SELECTED_FROM,
    algorithm_items,
    nest,
    number_item,
    operating_point_item,
)
from calcspot.reports.dicom.image_library import library_reference
from calcspot.reports.dicom.study import LesionMark, ReportedImage, ReportedStudy, lesion_name
from calcspot.reports.dicom.vocabulary import CALCIFICATION, CALCIFICATION_COUNT, CLUSTER, NO_UNITS

_DCM = codes.DCM
_IMPRESSION = Code("111034", "DCM", "Individual Impression/Recommendation")  # pydicom puts a zero-width space in it

# Items that are alike everywhere are made once: a breast may hold thousands of calcifications.
_REQUIRED, _OPTIONAL, _NOT_SHOWN = (
    CodeContentItem(_DCM.RenderingIntent, Code(value, "DCM", meaning), MODIFIER)
    for value, meaning in (
        ("111150", "Presentation Required: Rendering device is expected to present"),
        ("111151", "Presentation Optional: Rendering device may present"),
        ("111152", "Not for Presentation: Rendering device expected not to present"),
    )
)
_MEMBER = CodeContentItem(_DCM.SingleImageFinding, CALCIFICATION, INFERRED_FROM)


def impressions(study: ReportedStudy) -> Iterator[Dataset]:
    """TID 4003: one for each lesion, then one for each cluster that only a looser operating point shows."""
    container = ContainerContentItem(_IMPRESSION, False, relationship_type=INFERRED_FROM)
    for lesion in study.lesions:
        yield nest(container, _REQUIRED, _lesion(lesion, study))
    in_lesions = {(mark.image, mark.position) for lesion in study.lesions for mark in study.marks_of(lesion)}
    for image in study.images:
        for position, cluster in enumerate(image.result.findings.all_clusters if image.result.findings else ()):
            if (image, position) not in in_lesions and _operating_point(cluster, image):
                yield nest(container, _OPTIONAL, _cluster(cluster, image, study, CONTAINS))


def _lesion(lesion: Lesion, study: ReportedStudy) -> Dataset:
    """The lesion as it is now; or, if it was compared, a temporal feature of that and of the same place then."""
    tracking = (
        TextContentItem(_DCM.TrackingIdentifier, lesion_name(lesion), OBSERVATION_CONTEXT),
        UIDRefContentItem(_DCM.TrackingUniqueIdentifier, study.tracking_uid(lesion), OBSERVATION_CONTEXT),
    )
    marks = study.marks_of(lesion)
    compared = {
        mark.comparison: mark
        for mark in marks
        if mark.comparison and mark.comparison.change != "not comparable"
        if mark.comparison.prior_image in study.prior_images
    }
    if lesion.change == "not comparable" or not compared:
        return _present_feature(marks, study, CONTAINS, tracking)
    comparison = deciding(list(compared))
    return nest(
        CodeContentItem(_DCM.CompositeFeature, CLUSTER, CONTAINS),
        _REQUIRED,
        *tracking,
        *_composite_body(_DCM.TargetContentItemsAreRelatedTemporally, marks[0], everywhere=lesion.change != "new"),
        *_differences(compared[comparison].cluster, comparison),
        *_place_codes(lesion),
        _present_feature(marks, study, INFERRED_FROM),
        _earlier_place(comparison, study),  # of the deciding view only: a composite feature has two sources
    )


def _present_feature(
    marks: Sequence[LesionMark], study: ReportedStudy, relationship: str, tracking: Sequence[Dataset] = ()
) -> Dataset:
    """A composite feature (TID 4004) needs two findings, and only it has rows for a place in the breast."""
    if len(marks) == 1:
        return _cluster(marks[0].cluster, marks[0].image, study, relationship, tracking)
    return nest(
        CodeContentItem(_DCM.CompositeFeature, CLUSTER, relationship),
        _REQUIRED,
        *tracking,
        *_composite_body(_DCM.TargetContentItemsAreRelatedSpatially, marks[0], everywhere=True),
        *_place_codes(marks[0].lesion),
        *(_cluster(mark.cluster, mark.image, study, INFERRED_FROM) for mark in marks),
    )


def _composite_body(relation: Code, mark: LesionMark, *, everywhere: bool) -> Iterator[Dataset]:
    """The first rows of TID 4005."""
    scope = _DCM.FeatureDetectedOnMultipleImages if everywhere else _DCM.FeatureDetectedOnOnlyOneOfTheImages
    yield CodeContentItem(_DCM.CompositeType, relation, PROPERTY)
    yield CodeContentItem(_DCM.ScopeOfFeature, scope, PROPERTY)
    yield from algorithm_items(mark.image.algorithm)


def _differences(cluster: Cluster, comparison: Comparison) -> Iterator[Dataset]:
    """Now less then (CID 6037), in the view that decided, and the change as a code and in words."""
    if cluster.measurements and comparison.prior_extent_mm is not None:
        growth_mm = round(cluster.measurements.extent_mm - comparison.prior_extent_mm, 1)
        yield number_item(codes.CID6037.DifferenceInSize, growth_mm, codes.UCUM.Millimeter)
    more = len(cluster.calcifications) - len(comparison.prior_specks)
    yield number_item(codes.CID6037.DifferenceInNumberOfCalcifications, more, NO_UNITS)
    phrase = change_phrase(comparison.change, comparison.prior_date)
    yield nest(
        CodeContentItem(_DCM.QualitativeDifference, vocabulary.change_code(comparison.change, more), PROPERTY),
        TextContentItem(_DCM.DescriptionOfChange, phrase, PROPERTY),
    )


def _place_codes(lesion: Lesion) -> Iterator[Dataset]:
    if lesion.quadrant:
        yield CodeContentItem(_DCM.QuadrantLocation, vocabulary.QUADRANTS[lesion.quadrant], PROPERTY)
    if lesion.clock:
        yield CodeContentItem(_DCM.ClockfaceOrRegion, vocabulary.CLOCK_POSITIONS[lesion.clock], PROPERTY)
    if lesion.depth:
        yield CodeContentItem(_DCM.Depth, vocabulary.DEPTHS[lesion.depth], PROPERTY)


def _cluster(
    cluster: Cluster, image: ReportedImage, study: ReportedStudy, relationship: str, tracking: Sequence[Dataset] = ()
) -> Dataset:
    """TID 4006: a cluster in one image, with its calcifications."""
    algorithm, reference = algorithm_items(image.algorithm), library_reference(image, study, SELECTED_FROM)
    intent: Dataset = _REQUIRED if cluster.marked else _OPTIONAL
    if point := _operating_point(cluster, image):
        intent = nest(intent, operating_point_item(_DCM.CADOperatingPoint, point, 1, image.algorithm))
    measured = cluster.measurements
    words = vocabulary.descriptor_codes(measured.morphology, measured.distribution) if measured else []
    centres = image.points([(speck.x, speck.y) for speck in cluster.calcifications])
    return nest(
        CodeContentItem(_DCM.SingleImageFinding, CLUSTER, relationship),
        intent,
        *tracking,
        *algorithm,
        *_geometry(cluster.box, image, reference),
        *(CodeContentItem(concept, value, PROPERTY) for concept, value in words),
        *([number_item(CALCIFICATION_COUNT, len(centres), NO_UNITS)] if len(centres) else []),
        *(
            nest(_MEMBER, _OPTIONAL, *algorithm, _coordinates(_DCM.Center, centre, reference))
            for centre in centres[:, np.newaxis]
        ),
    )


def _earlier_place(comparison: Comparison, study: ReportedStudy) -> Dataset:
    """TID 4006 in the earlier image: the calcifications that were at the place, or else the region searched."""
    image, count = study.prior_images[comparison.prior_image], len(comparison.prior_specks)
    assert comparison.prior_box, "a comparable cluster has a place in the earlier image"
    if count and comparison.change != "new":
        kind, description = CLUSTER, number_item(CALCIFICATION_COUNT, count, NO_UNITS)
    else:
        kind = _DCM.SelectedRegion
        description = TextContentItem(_DCM.SelectedRegionDescription, "The same place in the earlier exam", PROPERTY)
    return nest(
        CodeContentItem(_DCM.SingleImageFinding, kind, INFERRED_FROM),
        _NOT_SHOWN,
        *algorithm_items(image.algorithm),
        *_geometry(comparison.prior_box, image, library_reference(image, study, SELECTED_FROM)),
        description,
    )


def _operating_point(cluster: Cluster, image: ReportedImage) -> int | None:
    """The first point that shows a cluster: 0 if it is marked, then 1 to n; None if none does."""
    if cluster.marked:
        return 0
    thresholds = enumerate(image.algorithm.looser_thresholds, 1)
    return next((point for point, threshold in thresholds if cluster.score >= threshold), None)


def _geometry(box: Box, image: ReportedImage, reference: Dataset) -> Iterator[Dataset]:
    """TID 4021."""
    yield _coordinates(_DCM.Center, image.points(box).mean(axis=0, keepdims=True), reference)
    yield _coordinates(_DCM.Outline, image.outline(box), reference)


def _coordinates(name: Code, points: np.ndarray, image_reference: Dataset) -> Dataset:
    shape = "POINT" if len(points) == 1 else "POLYLINE"
    return nest(ScoordContentItem(name, shape, points, relationship_type=PROPERTY), image_reference)
