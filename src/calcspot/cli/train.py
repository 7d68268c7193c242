"""`calcspot train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calcspot.cli.common import Jobs, Only, Scheduler, Seed, progress_display, resumable, say
from calcspot.errors import InputError

if TYPE_CHECKING:
    from calcspot.workflows.train import Recipe

Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="An option of the method; may be repeated.")
]
Start = Annotated[
    Path | None, typer.Option("--from", metavar="FILE", help="Adapt this model instead of starting afresh.")
]


def train(
    datasets: Annotated[list[Path], typer.Argument(metavar="DATASET...", help="Folders of labelled images.")],
    method: Annotated[str, typer.Option(metavar="texture|wavelet|network", help="The method to train.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")],
    only: Only = None,
    start: Start = None,
    seed: Seed = 0,
    settings: Settings = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The model's name [default: the file's].")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Train a model on labelled images.

    Rows whose role is test stay out unless --only names them. After an interruption, the same command goes on where
    it stopped. The exit status is 1 if some images could not be used.
    """
    from calcspot.datasets import load_datasets
    from calcspot.reports.evaluation import figure_lines
    from calcspot.workflows import train as workflow

    recipe = recipe_of(method, seed, settings, start)
    images = load_datasets(datasets, only, training=True)
    unusable = []

    def left_out(image: str, reason: str) -> None:
        unusable.append(image)
        say(f"Left out {image}: {reason}", err=True)

    with resumable(out), progress_display() as progress:
        model = workflow.train(
            images, recipe, out, name=name, jobs=jobs, scheduler=scheduler, progress=progress, left_out=left_out
        )
    card = model.description.card
    for line in (*card.training_data, "", *figure_lines(card.figures), "", f"Model: {out}"):
        say(line)
    if workflow.documents_folder(out).is_dir():
        say(f"Tables and plots: {workflow.documents_folder(out)}")
    if unusable:
        say(f"{len(unusable)} of {len(images)} images were left out; the causes are above.", err=True)
        raise typer.Exit(1)


def recipe_of(method: str, seed: int, settings: list[str] | None, start: Path | None) -> "Recipe":
    """The recipe that the training options spell."""
    from calcspot.methods import load_model
    from calcspot.workflows.train import Recipe

    return Recipe(method, seed, _parse_settings(settings), load_model(start) if start else None)


def _parse_settings(settings: list[str] | None) -> dict[str, str]:
    pairs = [setting.partition("=") for setting in settings or ()]
    for key, equals, value in pairs:
        if not (key and equals):
            raise InputError(f"--set is '{key}{equals}{value}'; write KEY=VALUE")
    return {key: value for key, _, value in pairs}
