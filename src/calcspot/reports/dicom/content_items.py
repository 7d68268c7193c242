"""Building the CAD report's tree.

highdicom has no class for that report, and its content sequences reject references to other items. So the items are
highdicom's, and are nested as plain datasets.
"""

from pydicom import Dataset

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
