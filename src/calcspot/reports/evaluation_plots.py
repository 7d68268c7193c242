"""FROC and ROC plots, with their intervals as bands."""

import io
from pathlib import Path
from textwrap import fill
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from calcspot.evaluation import Evaluation
from calcspot.findings import RESEARCH_NOTICE
from calcspot.storage.atomic import write_atomically

_COLOURS = ("#0072b2", "#d55e00")
_FALSE_SHARE = "False positive rate (1 - specificity)"


class _Plot(NamedTuple):
    title: str
    x_label: str
    curves: dict[str, str]  # each curve's label, by key


_PLOTS = {
    "froc-clusters": _Plot(
        "Clusters", "False clusters an image", {"cluster": "Location rule", "kallergi": "Kallergi's rule"}
    ),
    "froc-calcifications": _Plot("Calcifications", "False calcifications an image", {"calc": "Up to 1 mm"}),
    "roc-calcifications": _Plot(
        "Calcifications",
        "Share of false candidates",
        {"calc_auc_candidates": "Over candidates", "calc_auc_all": "Over all true calcifications"},
    ),
    "roc-triage": _Plot("Images with a cluster", _FALSE_SHARE, {"triage_auc": "Best cluster score"}),
    "roc-outcomes": _Plot("Outcomes", _FALSE_SHARE, {"outcome_auc": "Best cluster score"}),
}
# The figures that give the default operating point's place on a curve.
_DEFAULT_POINTS = {
    "cluster": ("default_false", "default_sensitivity"),
    "calc": ("default_calc_false", "default_calc_sensitivity"),
}


def write_plots(evaluation: Evaluation, folder: Path, subject: str, caution: str) -> None:
    """A PNG for each plot that the evaluation has curves for. An earlier run's other plots are removed."""
    for name, plot in _PLOTS.items():
        path = folder / f"{name}.png"
        if not plot.curves.keys() & evaluation.curves.keys():
            path.unlink(missing_ok=True)
            continue
        figure = Figure(figsize=(6.4, 5.2), dpi=130)
        axes = figure.add_axes((0.11, 0.18, 0.85, 0.68))
        sample = _draw(axes, evaluation, plot, froc=name.startswith("froc"))
        figure.text(0.11, 0.945, f"{plot.title}: {name.partition('-')[0].upper()}", size=13, weight="bold")
        figure.text(0.11, 0.905, subject[:85], size=9, parse_math=False)
        figure.text(0.11, 0.872, caution.capitalize(), size=9, color="#b00020")
        footer = f"{fill(sample, 105)}\nBands are 95% intervals, from resampling patients. {RESEARCH_NOTICE}"
        figure.text(0.11, 0.015, footer, size=7, color="#555555")
        figure.savefig(picture := io.BytesIO(), format="png", pil_kwargs={"compress_level": 3})
        write_atomically(path, picture.getvalue())


def _draw(axes: Axes, evaluation: Evaluation, plot: _Plot, *, froc: bool) -> str:
    """Draw the plot's curves, and return the first one's sample in words."""
    samples = []
    for (key, label), colour in zip(plot.curves.items(), _COLOURS, strict=False):
        if not (curve := evaluation.curves.get(key)):
            continue
        figure = next(figure for name, figure in evaluation.figures.items() if name.partition("@")[0] == key)
        samples.append(figure.sample)
        value, low, high = np.array(curve.sensitivities, float).T
        label += "" if froc else f", AUC {figure.value:.3f}"
        axes.fill_between(curve.false_rates, low, high, step="post", color=colour, alpha=0.15, linewidth=0)
        axes.step(curve.false_rates, value, where="post", color=colour, label=label, zorder=3 - len(samples) / 10)
        axes.set_xlim(curve.false_rates[0] if froc else -0.01, curve.false_rates[-1])
        if key in _DEFAULT_POINTS:
            false, found = (evaluation[name] for name in _DEFAULT_POINTS[key])
            place = np.clip(false, curve.false_rates[0], curve.false_rates[-1])
            label = f"As marked: {found:.2f} at {false:.2f}"
            axes.plot(place, found, "o", color=colour, markeredgecolor="black", clip_on=False, zorder=3, label=label)
    if froc:
        axes.set_xscale("log")
        axes.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
        )
    else:
        axes.plot((0, 1), (0, 1), color="#999999", linewidth=0.8, linestyle=":")
    axes.set(xlabel=plot.x_label, ylabel="Sensitivity", ylim=(-0.01, 1.01))
    axes.grid(color="#e5e5e5")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="best", framealpha=0.9, fontsize=9)
    return samples[0]
