"""Truth about images, from the folder format and from public data sets."""

from calcspot.datasets.folder import write_dataset
from calcspot.datasets.loading import is_dataset, load_dataset, load_datasets, read_image, spacing_of, with_kind
from calcspot.datasets.selection import patient_folds
from calcspot.datasets.truth import LabelledImage, TrueCalcification, TrueCluster
from calcspot.datasets.unlisted import unlisted_images

__all__ = [
    "LabelledImage",
    "TrueCalcification",
    "TrueCluster",
    "is_dataset",
    "load_dataset",
    "load_datasets",
    "patient_folds",
    "read_image",
    "spacing_of",
    "unlisted_images",
    "with_kind",
    "write_dataset",
]
