"""FROC and ROC plots, with their intervals as bands. Several detectors share each plot."""

import io
from itertools import cycle
from pathlib import Path
from textwrap import fill, shorten
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from calcspot.evaluation import Evaluation
from calcspot.evaluation.assessment import Comparison
from calcspot.findings import RESEARCH_NOTICE
from calcspot.storage.atomic import write_atomically

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_FALSE_SHARE = "False positive rate (1 - specificity)"
_HEADING_CHARACTERS = 85
# Names are shown as they are, an SVG's text stays text, and the same figures give the same file.
_STYLE: dict = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "calcspot"}
_SAVE_OPTIONS: dict[str, dict] = {"png": {"pil_kwargs": {"compress_level": 3}}, "svg": {"metadata": {"Date": None}}}


class _Plot(NamedTuple):
    """`curves` has each curve's label, by key. A comparison shows only the first."""

    title: str
    x_label: str
    curves: dict[str, str]


class _Line(NamedTuple):
    label: str
    evaluation: Evaluation
    key: str


_PLOTS = {
    "froc-clusters": _Plot(
        "Clusters", "False positives per image", {"cluster": "Location rule", "kallergi": "Kallergi's rule"}
    ),
    "froc-calcifications": _Plot("Calcifications", "False positives per image", {"calc": "Up to 1 mm"}),
    "roc-calcifications": _Plot(
        "Calcifications",
        "Share of false candidates",
        {"calc_auc_all": "Over all true calcifications", "calc_auc_candidates": "Over candidates"},
    ),
    "roc-triage": _Plot("Images with a cluster", _FALSE_SHARE, {"triage_auc": "Best cluster score"}),
    "roc-outcomes": _Plot("Outcomes", _FALSE_SHARE, {"outcome_auc": "Best cluster score"}),
    "roc-crops": _Plot("Detection on crops", _FALSE_SHARE, {"detection_auc": "Best cluster score"}),
    "roc-malignancy": _Plot(
        "Malignancy", _FALSE_SHARE, {"malignancy_auc": "All findings", "malignancy_auc_worked_up": "Worked-up crops"}
    ),
}
# The figures that give the place of the marks on a curve.
_DEFAULT_POINTS = {
    "cluster": ("default_false", "default_sensitivity"),
    "calc": ("default_calc_false", "default_calc_sensitivity"),
}


def write_plots(comparison: Comparison, folder: Path) -> None:
    """A PNG of each plot that there are curves for, and an SVG too in a comparison. An earlier run's are removed."""
    suffixes = ("png", "svg") if len(comparison.assessments) > 1 else ("png",)
    for name, plot in _PLOTS.items():
        for suffix in _SAVE_OPTIONS:
            (folder / f"{name}.{suffix}").unlink(missing_ok=True)
        if lines := _lines_of(comparison, plot):
            with rc_context(_STYLE):
                figure = _figure(comparison, plot, lines, froc=name.startswith("froc"))
                for suffix in suffixes:
                    figure.savefig(picture := io.BytesIO(), format=suffix, **_SAVE_OPTIONS[suffix])
                    write_atomically(folder / f"{name}.{suffix}", picture.getvalue())


def _lines_of(comparison: Comparison, plot: _Plot) -> list[_Line]:
    if len(comparison.assessments) > 1:
        key = next(iter(plot.curves))
        lines = [_Line(name, one.evaluation, key) for name, one in comparison.assessments.items()]
    else:
        evaluation = comparison.assessments[comparison.reference].evaluation
        lines = [_Line(label, evaluation, key) for key, label in plot.curves.items()]
    return [line for line in lines if line.key in line.evaluation.curves]


def _figure(comparison: Comparison, plot: _Plot, lines: list[_Line], *, froc: bool) -> Figure:
    figure = Figure(figsize=(6.4, 5.2), dpi=130)
    axes = figure.add_axes((0.11, 0.18, 0.85, 0.68))
    for order, (line, colour) in enumerate(zip(lines, cycle(_COLOURS))):
        _draw_line(axes, line, colour, froc=froc, zorder=3 - order / 100)
    _draw_axes(axes, plot, froc=froc)

    if len(comparison.assessments) > 1:
        subject = next(iter(plot.curves.values()))
        caution = "; ".join(f"{name}: {one.caution}" for name, one in comparison.assessments.items() if one.caution)
    else:
        only = comparison.assessments[comparison.reference]
        subject, caution = only.subject, only.caution.capitalize()
    sample = next(one.sample for key, one in lines[0].evaluation.figures.items() if key.split("@")[0] == lines[0].key)
    figure.text(0.11, 0.945, f"{plot.title}: {'FROC' if froc else 'ROC'}", size=13, weight="bold")
    figure.text(0.11, 0.905, subject[:_HEADING_CHARACTERS], size=9)
    figure.text(0.11, 0.872, shorten(caution, _HEADING_CHARACTERS), size=9, color="#b00020")
    footer = f"{fill(sample, 105)}\nBands are 95% intervals, by patient. {RESEARCH_NOTICE}"
    figure.text(0.11, 0.015, footer, size=7, color="#555555")
    return figure


def _draw_line(axes: Axes, line: _Line, colour: str, *, froc: bool, zorder: float) -> None:
    curve = line.evaluation.curves[line.key]
    rates, (value, low, high) = curve.false_rates, np.array(curve.sensitivities, float).T
    label = line.label.lstrip("_")  # Matplotlib leaves a label that starts with an underscore out of the legend
    label += "" if froc else f", AUC {line.evaluation[line.key]:.3f}"
    axes.fill_between(rates, low, high, step="post", color=colour, alpha=0.15, linewidth=0)
    axes.step(rates, value, where="post", color=colour, label=label, zorder=zorder)
    axes.set_xlim(rates[0] if froc else -0.01, rates[-1])
    if line.key in _DEFAULT_POINTS:
        false, found = (line.evaluation[key] for key in _DEFAULT_POINTS[line.key])
        place, label = np.clip(false, rates[0], rates[-1]), f"As marked: {found:.2f} at {false:.2f}"
        axes.plot(place, found, "o", color=colour, markeredgecolor="black", clip_on=False, zorder=3, label=label)


def _draw_axes(axes: Axes, plot: _Plot, *, froc: bool) -> None:
    if froc:
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_locator=NullLocator())
    else:
        axes.plot((0, 1), (0, 1), color="#999999", linewidth=0.8, linestyle=":")
    axes.set(xlabel=plot.x_label, ylabel="Sensitivity", ylim=(-0.01, 1.01))
    axes.grid(color="#e5e5e5")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="best", framealpha=0.9, fontsize=9)
