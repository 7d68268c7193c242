"""The pieces of the CAD report's tree.

highdicom has no class for that report, and its content sequences reject references to other items. So the items are
highdicom's, and are nested as plain datasets.
"""

from functools import cache

from highdicom.sr import NumContentItem, TextContentItem
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from calcspot.reports.dicom.study import Algorithm

CONTAINS = "CONTAINS"
MODIFIER = "HAS CONCEPT MOD"
ACQUISITION_CONTEXT = "HAS ACQ CONTEXT"
OBSERVATION_CONTEXT = "HAS OBS CONTEXT"
PROPERTY = "HAS PROPERTIES"
INFERRED_FROM = "INFERRED FROM"
SELECTED_FROM = "SELECTED FROM"


def nest(parent: Dataset, *children: Dataset) -> Dataset:
    """A plain copy of a content item, with these children."""
    nested = Dataset(dict(parent.items()))
    if children:
        nested.ContentSequence = list(children)
    return nested


def number_item(name: Code, value: float, unit: Code) -> Dataset:
    return NumContentItem(name, value, unit, relationship_type=PROPERTY)


def operating_point_item(name: Code, point: int, first: int, algorithm: Algorithm) -> Dataset:
    span = f"{first}:{len(algorithm.looser_thresholds)}"
    return number_item(name, point, Code(f"{{{span}}}", "UCUM", f"range: {span}"))


@cache
def algorithm_items(algorithm: Algorithm) -> tuple[Dataset, Dataset]:
    """TID 4019."""
    return (
        TextContentItem(codes.DCM.AlgorithmName, algorithm.name, PROPERTY),
        TextContentItem(codes.DCM.AlgorithmVersion, algorithm.version, PROPERTY),
    )
