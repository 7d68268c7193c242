"""Our coordinates as DICOM's: (column, row) from the image's corner, so the first pixel's centre is (0.5, 0.5)."""

import numpy as np
from numpy.typing import ArrayLike

from calcspot.findings import Cluster
from calcspot.reports.dicom.study import ReportedImage


def points(places: ArrayLike, image: ReportedImage) -> np.ndarray:
    """(x, y) places as rows of DICOM coordinates, kept within the image."""
    return (np.reshape(places, (-1, 2)) + 0.5).clip(0, (image.identity.Columns, image.identity.Rows))


def outline(cluster: Cluster, image: ReportedImage) -> np.ndarray:
    """A cluster's box as a closed line."""
    x0, y0, x1, y1 = cluster.box
    return points([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)], image)


def centre(cluster: Cluster, image: ReportedImage) -> np.ndarray:
    return points(cluster.box, image).mean(axis=0, keepdims=True)
