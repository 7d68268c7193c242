"""Results with chosen findings, for tests of what is said about them."""

from pydicom import dcmread

from calcspot.findings import Calcification, Findings
from calcspot.grouping.clusters import make_cluster
from calcspot.reading import read_header
from calcspot.storage.model_file import Description, Model, OperatingPoint
from calcspot.storage.results import ModelIdentity, Result

MODEL = Model(
    Description(
        method="network",
        name="test",
        threshold=0.6,
        operating_points=[
            OperatingPoint(threshold=threshold, sensitivity=None, false_per_image=None)
            for threshold in (0.8, 0.6, 0.4, 0.2)
        ],
    ),
    {},
)


def cluster_at(x, y, score=0.9, kind=None):
    """Three calcifications, the first at (x, y)."""
    specks = [Calcification(x + dx, y + dy, score, True, 0.3) for dx, dy in ((0, 0), (9, 2), (4, 12))]
    return make_cluster(specks, score, MODEL.description.threshold, 0.1, kind)


def analysed(path, *clusters, spacing_mm=(0.1, 0.1), warnings=()):
    """The file with its result."""
    specks = tuple(speck for cluster in clusters for speck in cluster.calcifications)
    stored = dcmread(path, stop_before_pixels=True, force=True)
    shape = (stored.Rows, stored.Columns) if "Rows" in stored else None
    findings = Findings(specks, clusters, MODEL.description.threshold, shape, spacing_mm)
    return path, Result(
        path.name,
        "analysed",
        findings=findings,
        spacing_mm=spacing_mm,
        header=read_header(path),
        warnings=warnings,
        model=ModelIdentity("network", "test", MODEL.sha256),
    )


def refused(path, reason="the file is damaged", **fields):
    return path, Result(path.name, "refused", reason, header=read_header(path), **fields)
