"""An evaluation as a table, JSON and plots."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from calcspot.datasets.tables import csv_text
from calcspot.evaluation import Evaluation
from calcspot.findings import RESEARCH_NOTICE
from calcspot.storage.atomic import write_atomically
from calcspot.storage.model_file import Figure
from calcspot.storage.results import ModelIdentity

FORMAT = 1
MAX_PRINTED_PROBLEMS = 10

_COLUMNS = ("figure", "name", "value", "low", "high", "sample", "caution")


@dataclass(frozen=True)
class Assessment:
    """An evaluation, with what a reader needs in order to trust it.

    Attributes:
        subject: What was evaluated, in words.
        evaluation: The figures on all the patients.
        seen_patients: How many of them the model was trained on; None where that is not known.
        unseen: The figures on the others alone, where there are both kinds.
        problems: By kind, such as "not_analysed", each image or row that was affected and why.
    """

    subject: str
    evaluation: Evaluation
    seen_patients: int | None = None
    unseen: Evaluation | None = None
    problems: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @property
    def caution(self) -> str:
        """What stands beside each figure."""
        patients = self.evaluation.counts["patients"]
        return f"trained on {self.seen_patients} of these {patients} patients" if self.seen_patients else ""


def subject_of(models: Iterable[ModelIdentity | None]) -> str:
    """The models behind some results, in words."""
    names = sorted(f"'{model.name}' (method {model.method}, {model.sha256[:12]})" for model in models if model)
    return f"Model{'s' * (len(names) > 1)} {', '.join(names)}" if names else "Results of an unnamed detector"


def write_assessment(assessment: Assessment, folder: Path) -> None:
    """Write evaluation.txt, .json and .csv, and a PNG for each kind of curve."""
    from calcspot.reports.evaluation_plots import write_plots

    rows = _rows(assessment.evaluation, assessment.caution)
    write_atomically(folder / "evaluation.json", json.dumps(_document(assessment), indent=1, allow_nan=False) + "\n")
    write_atomically(
        folder / "evaluation.csv", csv_text(_COLUMNS, ({"figure": key} | row for key, row in rows.items()))
    )
    write_atomically(folder / "evaluation.txt", "\n".join(assessment_lines(assessment)) + "\n")
    write_plots(assessment.evaluation, folder, assessment.subject, assessment.caution)


def assessment_lines(assessment: Assessment) -> list[str]:
    evaluation = assessment.evaluation
    counts = ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in evaluation.counts.items())
    lines = [
        assessment.subject,
        counts.capitalize(),
        "",
        *figure_lines(evaluation.figures.values(), assessment.caution),
    ]
    if assessment.unseen:
        lines += [
            "",
            f"Only the {assessment.unseen.counts['patients']} patients that the model was not trained on:",
            "",
        ]
        lines += figure_lines(assessment.unseen.figures.values())
    for kind, problems in assessment.problems.items():
        if problems:
            lines += ["", f"{kind.replace('_', ' ').capitalize()} ({len(problems):,}):"]
            lines += [f"  {name}: {reason}" for name, reason in list(problems.items())[:MAX_PRINTED_PROBLEMS]]
            lines += ["  ... evaluation.json lists them all"] * (len(problems) > MAX_PRINTED_PROBLEMS)
    lines += ["", *evaluation.notes, f"Intervals are 95%, from resampling patients. {RESEARCH_NOTICE}"]
    return lines


def figure_lines(figures: Iterable[Figure], caution: str = "") -> list[str]:
    """A table of figures, with their intervals and samples."""
    rows = [("Figure", "Value", "Interval", "Sample")]
    for figure in figures:
        interval = "-" if figure.low is None else f"{figure.low:.3f} to {figure.high:.3f}"
        rows.append((figure.name, f"{figure.value:.3f}" + f" ({caution})" * bool(caution), interval, figure.sample))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] if len(rows) > 1 else ["No figures."]


def _rows(evaluation: Evaluation, caution: str = "") -> dict[str, dict[str, Any]]:
    return {key: figure.model_dump() | {"caution": caution or None} for key, figure in evaluation.figures.items()}


def _document(assessment: Assessment) -> dict[str, Any]:
    evaluation, unseen = assessment.evaluation, assessment.unseen
    return {
        "format": FORMAT,
        "subject": assessment.subject,
        "counts": evaluation.counts,
        "seen_patients": assessment.seen_patients,
        "figures": _rows(evaluation, assessment.caution),
        "unseen_only": unseen and {"counts": unseen.counts, "figures": _rows(unseen)},
        "notes": [*evaluation.notes, RESEARCH_NOTICE],
        "problems": assessment.problems,
        "curves": {
            key: {"false_rate": curve.false_rates}
            | dict(zip(("sensitivity", "low", "high"), zip(*curve.sensitivities, strict=True), strict=True))
            for key, curve in evaluation.curves.items()
        },
    }
