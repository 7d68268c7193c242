"""An evaluation as lines of text."""

from collections.abc import Iterable, Mapping, Sequence

from calcspot.evaluation import Evaluation
from calcspot.evaluation.assessment import Assessment, Comparison, differences_from_first
from calcspot.evaluation.intervals import Estimate
from calcspot.evaluation.thresholds import RATE_NAMES, ThresholdRates
from calcspot.findings import RESEARCH_NOTICE
from calcspot.storage.model_file import Figure

MAX_PRINTED_PROBLEMS = 10

_PAIRED = "A difference is paired: each resample holds the same patients for both detectors."


def comparison_lines(comparison: Comparison) -> list[str]:
    """The whole report, for one detector or several."""
    assessments, first = comparison.assessments, comparison.assessments[comparison.reference]
    several = len(assessments) > 1
    lines = []
    for name, one in assessments.items():
        caution = f", {one.caution}" * bool(several and one.caution)
        lines += [f"{name}: " * several + one.subject + caution, _counts(one.evaluation)]
    caution = "" if several else first.caution
    lines += ["", *_figures({name: one.evaluation for name, one in assessments.items()}, caution)]

    if unseen := {name: one.unseen for name, one in assessments.items() if one.unseen}:
        patients = unseen[comparison.reference].counts["patients"]
        whose = "none of the models was" if several else "the model was not"
        lines += ["", f"Only the {patients} patients that {whose} trained on:", "", *_figures(unseen)]
    for group, evaluation in first.groups.items():
        lines += ["", f"{group}. {_counts(evaluation)}", ""]
        lines += _figures({name: one.groups[group] for name, one in assessments.items()}, caution)
    for name, one in assessments.items():
        if one.thresholds:
            heading = f"Thresholds{f' of {name}' * several}, for `detect --threshold`, with their rates on this data:"
            lines += ["", heading, "", *_threshold_lines(one.thresholds)]
    lines += _problem_lines(assessments)
    notes = dict.fromkeys(note for one in assessments.values() for note in one.evaluation.notes)
    return [*lines, "", *notes, *[_PAIRED] * several, f"Intervals are 95%, by patient. {RESEARCH_NOTICE}"]


def figure_lines(figures: Iterable[Figure], caution: str = "") -> list[str]:
    """A table of figures, with their intervals and samples."""
    rows = [
        (figure.name, f"{figure.value:.3f}" + f" ({caution})" * bool(caution), _interval(figure), figure.sample)
        for figure in figures
    ]
    return _table(("Figure", "Value", "Interval", "Sample"), rows) if rows else ["No figures."]


def paired_lines(evaluations: Mapping[str, Evaluation]) -> list[str]:
    """A table of each detector's figures, and of their differences from the first one's."""
    differences, reference = differences_from_first(evaluations), next(iter(evaluations))
    figures: dict[str, Figure] = {}
    for evaluation in evaluations.values():
        figures |= {key: figure for key, figure in evaluation.figures.items() if key not in figures}
    rows = [
        (
            figure.name,
            *(f"{one[key]:.3f}" if key in one.figures else "-" for one in evaluations.values()),
            *(_with_interval(own[key], "+") if key in own else "-" for own in differences.values()),
            figure.sample,
        )
        for key, figure in figures.items()
    ]
    changes = ["Difference"] if len(differences) == 1 else [f"{name} minus {reference}" for name in differences]
    return _table(("Figure", *evaluations, *changes, "Sample"), rows) if rows else ["No figures."]


def _figures(evaluations: Mapping[str, Evaluation], caution: str = "") -> list[str]:
    first, *others = evaluations.values()
    return paired_lines(evaluations) if others else figure_lines(first.figures.values(), caution)


def _counts(evaluation: Evaluation) -> str:
    return ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in evaluation.counts.items()).capitalize()


def _threshold_lines(thresholds: Sequence[ThresholdRates]) -> list[str]:
    keys = [key for key in RATE_NAMES if key in thresholds[0].rates]
    rows = [
        (f"{one.threshold:.6g}{' (in use)' * one.in_use}", *(_with_interval(one.rates[key]) for key in keys))
        for one in thresholds
    ]
    return _table(("Threshold", *(RATE_NAMES[key] for key in keys)), rows)


def _problem_lines(assessments: Mapping[str, Assessment]) -> list[str]:
    """A list that is the same for every detector is given once."""
    lines = []
    for kind in dict.fromkeys(kind for one in assessments.values() for kind in one.problems):
        lists = {f", {name}": one.problems.get(kind, {}) for name, one in assessments.items()}
        first, *others = lists.values()
        for whose, problems in ({"": first} if all(other == first for other in others) else lists).items():
            if problems:
                lines += ["", f"{kind.replace('_', ' ').capitalize()}{whose} ({len(problems):,}):"]
                lines += [f"  {name}: {reason}" for name, reason in list(problems.items())[:MAX_PRINTED_PROBLEMS]]
                lines += ["  ... evaluation.json lists them all"] * (len(problems) > MAX_PRINTED_PROBLEMS)
    return lines


def _interval(figure: Figure | Estimate, sign: str = "") -> str:
    return "-" if figure.low is None else f"{figure.low:{sign}z.3f} to {figure.high:{sign}z.3f}"


def _with_interval(figure: Figure | Estimate, sign: str = "") -> str:
    return f"{figure.value:{sign}z.3f}" + f" ({_interval(figure, sign)})" * (figure.low is not None)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (headings, *rows)]
