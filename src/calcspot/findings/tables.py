"""Marked clusters as a pandas table."""

from collections.abc import Mapping, Sequence

import pandas as pd

from calcspot.findings.marks import Cluster

# Named as in the CSV files. The types are fixed, so that frames with no rows or no measurements concatenate alike.
_CLUSTER_COLUMNS = {
    "cluster": "int64",
    **dict.fromkeys(("score", "malignancy", "x0", "y0", "x1", "y1"), "float64"),
    "type": "string",
    "count": "Int64",
    **dict.fromkeys(("extent_mm", "density_per_cm2", "mean_diameter_mm", "shape_variety", "linearity"), "float64"),
    "morphology": "string",
    "distribution": "string",
}


def cluster_frame(clusters: Sequence[Cluster]) -> pd.DataFrame:
    """See `Findings.to_frame`."""
    rows = [
        {"cluster": number, "score": cluster.score, "malignancy": cluster.malignancy, "type": cluster.type}
        | dict(zip(("x0", "y0", "x1", "y1"), cluster.box, strict=True))
        | (vars(cluster.measurements) if cluster.measurements else {})
        for number, cluster in enumerate(clusters, 1)
    ]
    return typed_frame(rows, _CLUSTER_COLUMNS)


def typed_frame(rows: Sequence[Mapping[str, object]], columns: Mapping[str, str]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.array([row.get(name) for row in rows], dtype) for name, dtype in columns.items()})
