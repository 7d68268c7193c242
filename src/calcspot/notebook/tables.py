"""Marked clusters and lesions as tables."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from calcspot.findings import Findings
    from calcspot.lesions import Lesion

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
_LESION_COLUMNS = {
    "laterality": "string",
    "lesion": "int64",
    "views": "string",
    **dict.fromkeys(("score", "malignancy", "nipple_distance_mm"), "float64"),
    "depth": "string",
    "quadrant": "string",
    "clock": "Int64",
    "extent_mm": "float64",
    "morphology": "string",
    "distribution": "string",
}


def cluster_frame(findings: "Findings") -> pd.DataFrame:
    """See `Findings.to_frame`."""
    rows = [
        {"cluster": number, "score": cluster.score, "malignancy": cluster.malignancy, "type": cluster.type}
        | dict(zip(("x0", "y0", "x1", "y1"), cluster.box, strict=True))
        | (vars(cluster.measurements) if cluster.measurements else {})
        for number, cluster in enumerate(findings.clusters, 1)
    ]
    return _frame(rows, _CLUSTER_COLUMNS)


def lesion_frame(lesions: Iterable["Lesion"]) -> pd.DataFrame:
    """A row for each lesion."""
    rows = [vars(lesion) | {"lesion": lesion.number, "views": " ".join(lesion.views) or None} for lesion in lesions]
    return _frame(rows, _LESION_COLUMNS)


def findings_html(findings: "Findings") -> str:
    """The counts, any warnings, and the table."""
    facts = [findings.summary, f"Marked calcifications: {len(findings.calcifications)}"]
    if findings.threshold is not None:
        facts.append(f"Threshold: {findings.threshold:.3g}")
    if findings.searched_area_cm2 is not None:
        facts.append(f"Searched: {findings.searched_area_cm2:g} cm²")
    html = f"<p>{'. '.join(facts)}.</p>"
    html += "".join(f"<p><strong>Warning:</strong> {escape(warning)}</p>" for warning in findings.warnings)
    if findings.clusters:
        known = cluster_frame(findings).dropna(axis="columns", how="all")
        html += known.round(3).to_html(index=False, na_rep="", border=0)
    return html


def _frame(rows: Sequence[Mapping[str, object]], columns: Mapping[str, str]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.array([row.get(name) for row in rows], dtype) for name, dtype in columns.items()})
