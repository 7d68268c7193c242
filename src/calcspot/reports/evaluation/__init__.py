"""An evaluation of one detector or several, as text, tables, JSON and plots."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from calcspot.datasets.tables import csv_text
from calcspot.evaluation import Evaluation
from calcspot.evaluation.assessment import Assessment, Comparison, differences_from_first
from calcspot.evaluation.thresholds import RATE_NAMES, ThresholdRates
from calcspot.findings import RESEARCH_NOTICE
from calcspot.reports.evaluation.text import comparison_lines
from calcspot.storage.atomic import write_atomically
from calcspot.storage.model_file import Figure

FORMAT = 1

_FIGURE_FIELDS = ("name", "value", "low", "high", "sample")
_FIGURE_COLUMNS = ("figure", *_FIGURE_FIELDS, "caution")
_CORNERS = ("x0", "y0", "x1", "y1")
_OPTIONAL_TABLES = ("differences.csv", "groups.csv", "thresholds.csv", "true-findings.csv")

Row = dict[str, Any]


def write_evaluation(comparison: Comparison, folder: Path) -> None:
    """Write evaluation.txt, .json and .csv, the other tables and the plots. An earlier run's others are removed."""
    from calcspot.reports.evaluation.plots import write_plots

    several = len(comparison.assessments) > 1
    document = _comparison_document(comparison) if several else _document(comparison.assessments[comparison.reference])
    write_atomically(folder / "evaluation.json", json.dumps({"format": FORMAT} | document, indent=1, allow_nan=False))
    write_atomically(folder / "evaluation.txt", "\n".join(comparison_lines(comparison)) + "\n")
    figures = [
        {"detector": name} | row
        for name, one in comparison.assessments.items()
        for row in _figure_rows(one.figures, one.caution)
    ]
    write_atomically(folder / "evaluation.csv", csv_text(("detector",) * several + _FIGURE_COLUMNS, figures))
    tables = _difference_rows, _group_rows, _threshold_rows, _true_finding_rows
    for name, rows_of in zip(_OPTIONAL_TABLES, tables, strict=True):
        if rows := list(rows_of(comparison)):
            write_atomically(folder / name, csv_text(list({column: None for row in rows for column in row}), rows))
        else:
            (folder / name).unlink(missing_ok=True)
    write_plots(comparison, folder)


def _figure_fields(figures: Mapping[str, Figure], caution: str = "") -> dict[str, Row]:
    return {
        key: {name: getattr(figure, name) for name in _FIGURE_FIELDS} | {"caution": caution or None}
        for key, figure in figures.items()
    }


def _figure_rows(figures: Mapping[str, Figure], caution: str = "") -> list[Row]:
    return [{"figure": key} | fields for key, fields in _figure_fields(figures, caution).items()]


def _differences_by_group(comparison: Comparison) -> dict[str, dict[str, dict[str, Figure]]]:
    """By group, then detector, then figure."""
    return {
        group: differences_from_first({name: one.groups[group] for name, one in comparison.assessments.items()})
        for group in comparison.assessments[comparison.reference].groups
    }


def _difference_rows(comparison: Comparison) -> Iterator[Row]:
    for group, by_detector in {"all": comparison.differences, **_differences_by_group(comparison)}.items():
        for name, differences in by_detector.items():
            for key, figure in differences.items():
                place = {"group": group, "detector": name, "reference": comparison.reference}
                estimate = {"difference": figure.value, "low": figure.low, "high": figure.high}
                yield place | {"figure": key, "name": figure.name} | estimate | {"sample": figure.sample}


def _group_rows(comparison: Comparison) -> Iterator[Row]:
    for name, assessment in comparison.assessments.items():
        for group, evaluation in assessment.groups.items():
            for row in _figure_rows(evaluation.figures, assessment.caution):
                yield {"group": group, "detector": name} | row


def _threshold_fields(listed: ThresholdRates) -> Row:
    fields: Row = {"threshold": listed.threshold, "in_use": listed.in_use}
    for key in RATE_NAMES:
        if key in listed.rates:
            fields |= dict(zip((key, f"{key}_low", f"{key}_high"), listed.rates[key], strict=True))
    return fields


def _threshold_rows(comparison: Comparison) -> Iterator[Row]:
    for name, assessment in comparison.assessments.items():
        for listed in assessment.thresholds:
            yield {"detector": name} | _threshold_fields(listed) | {"in_use": _yes_or_no(listed.in_use)}


def _true_finding_rows(comparison: Comparison) -> Iterator[Row]:
    """One row for each true finding, with a score under each detector."""
    rows: dict[tuple[str, str, int], Row] = {}
    for name, assessment in comparison.assessments.items():
        suffix = f" {name}" if len(comparison.assessments) > 1 else ""
        score, marked, analysed = (f"{column}{suffix}" for column in ("score", "marked", "analysed"))
        for finding in assessment.true_findings:
            if (key := (finding.kind, finding.name, finding.number)) not in rows:
                rows[key] = {
                    "kind": finding.kind,
                    "id" if finding.kind in ("study", "breast") else "image": finding.name,
                    "number": finding.number,
                    "patient": finding.patient,
                    **dict(zip(_CORNERS, finding.box or (None,) * 4, strict=True)),
                    "pathology": finding.pathology,
                }
            rows[key] |= {score: finding.score, marked: _yes_or_no(finding.marked)}
            rows[key][analysed] = _yes_or_no(finding.analysed)
    yield from rows.values()


def _yes_or_no(truth: bool) -> str:
    return "yes" if truth else "no"


def _brief(evaluation: Evaluation, caution: str = "") -> Row:
    return {"counts": evaluation.counts, "figures": _figure_fields(evaluation.figures, caution)}


def _document(assessment: Assessment) -> Row:
    evaluation = assessment.evaluation
    return {
        "subject": assessment.subject,
        "seen_patients": assessment.seen_patients,
        **_brief(evaluation, assessment.caution),
        "unseen_only": assessment.unseen and _brief(assessment.unseen),
        "groups": {name: _brief(group, assessment.caution) for name, group in assessment.groups.items()},
        "thresholds": [_threshold_fields(listed) for listed in assessment.thresholds],
        "notes": [*evaluation.notes, RESEARCH_NOTICE],
        "problems": assessment.problems,
        "curves": {
            key: {"false_rate": curve.false_rates}
            | dict(zip(("sensitivity", "low", "high"), zip(*curve.sensitivities, strict=True), strict=True))
            for key, curve in evaluation.curves.items()
        },
    }


def _comparison_document(comparison: Comparison) -> Row:
    return {
        "reference": comparison.reference,
        "differences": {name: _figure_fields(figures) for name, figures in comparison.differences.items()},
        "group_differences": {
            group: {name: _figure_fields(figures) for name, figures in by_detector.items()}
            for group, by_detector in _differences_by_group(comparison).items()
        },
        "detectors": {name: _document(assessment) for name, assessment in comparison.assessments.items()},
    }
