"""`calcspot models`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calcspot.cli.common import print_table, say

if TYPE_CHECKING:
    from calcspot.storage.model_file import Figure, Model, OperatingPoint

_MAX_POINTS = 12


def models(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A model file, or a bundled model's method.")
    ] = None,
) -> None:
    """Show the cards of the bundled models, or of one model."""
    from calcspot.findings import RESEARCH_NOTICE
    from calcspot.methods import DEFAULT_METHOD, METHODS, bundled_path, load_model

    if file is None:
        for method in METHODS:
            if bundled_path(method).exists():
                _print_card(load_model(method=method), default=method == DEFAULT_METHOD)
    else:
        _print_card(load_model(file))
    say(RESEARCH_NOTICE)


def _print_card(model: "Model", *, default: bool = False) -> None:
    description, card = model.description, model.description.card
    say(f"{description.name}{' (the default)' * default}")
    facts = [
        ("Method", description.method),
        ("SHA-256", model.sha256),
        *(("Trained on", data) for data in card.training_data),
        ("Seed", card.seed),
        ("Terms", card.terms or "not stated"),
        ("Marks from", f"a cluster score of {description.threshold:.4g}"),
        *(("Note", note) for note in card.notes),
    ]
    for label, value in facts:
        say(f"  {label + ':':<12}{value}")
    say("")
    if card.figures:
        rows = [[figure.name, f"{figure.value:.3g}", _interval(figure), figure.sample] for figure in card.figures]
        print_table(["Figure", "Value", "95% interval", "Measured on"], rows, left=(0, 3))
    for kind in dict.fromkeys(point.kind for point in description.operating_points):
        _print_points([point for point in description.operating_points if point.kind == kind], description.threshold)


def _print_points(points: "list[OperatingPoint]", default: float) -> None:
    every, first = -(-len(points) // _MAX_POINTS), points[0]
    rows = [
        [
            f"{'default  ' * (point.threshold == default)}{point.threshold:.4g}",
            "not measured" if point.sensitivity is None else f"{point.sensitivity:.0%}",
            "not measured" if point.false_per_image is None else f"{point.false_per_image:.2f}",
        ]
        for position, point in enumerate(points)
        if position % every == 0 or point.threshold == default
    ]
    sample = ", ".join(filter(None, (first.source, "held out" if first.held_out else "validation")))
    headings = [
        f"Threshold{f' on {first.kind} images' * bool(first.kind)} ({sample})",
        f"Cluster sensitivity{f' ({first.clusters} clusters)' * bool(first.clusters)}",
        f"False positives per image{f' ({first.images} images)' * bool(first.images)}",
    ]
    print_table(headings, rows, left=())


def _interval(figure: "Figure") -> str:
    return "" if figure.low is None or figure.high is None else f"{figure.low:.3g} to {figure.high:.3g}"
