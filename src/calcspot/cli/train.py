"""`calcspot train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calcspot.cli.common import Jobs, Kind, Only, Scheduler, Seed, progress_display, resumable, say
from calcspot.errors import InputError

if TYPE_CHECKING:
    from calcspot.workflows.adaptation import AdaptationCheck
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
    image_kind: Kind = None,
    start: Start = None,
    seed: Seed = 0,
    settings: Settings = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The model's name [default: the file's].")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Train a model on labelled images.

    Rows whose role is test or validation stay out unless --only names them. After an interruption, the same command
    goes on where it stopped. With --from, a quarter of the patients are set aside to compare the two models. The exit
    status is 1 if some images could not be used, or if the adapted model is worse.
    """
    from calcspot.datasets import load_datasets, unlisted_images
    from calcspot.reports.evaluation.text import figure_lines
    from calcspot.workflows import train as workflow

    recipe = recipe_of(method, seed, settings, start)
    images = load_datasets(datasets, only, training=True)
    for dataset in datasets:
        if unlisted := unlisted_images(dataset):
            say(f"{dataset}: its table does not list {len(unlisted):,} of its images, such as {unlisted[0]}.", err=True)
    unusable: list[str] = []
    checks: list[AdaptationCheck] = []

    def left_out(image: str, reason: str) -> None:
        unusable.append(image)
        say(f"Left out {image}: {reason}", err=True)

    with resumable(out), progress_display() as progress:
        model = workflow.train(
            images,
            recipe,
            out,
            name=name,
            image_kind=image_kind,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            left_out=left_out,
            checked=checks.append,
        )
    rejected = any(check.losses for check in checks)
    if not rejected:
        card, compared = model.description.card, [figure for check in checks for figure in check.card_figures()]
        for line in (*card.training_data, "", *figure_lines(one for one in card.figures if one not in compared), ""):
            say(line)
    for check in checks:
        _print_check(check)
    if rejected:
        say(f"{out} holds the starting model, unchanged. The adapted one is {workflow.rejected_file(out)}.", err=True)
    else:
        say(f"Model: {out}")
    if workflow.documents_folder(out).is_dir():
        say(f"Tables and plots: {workflow.documents_folder(out)}")
    if unusable:
        say(f"{len(unusable)} of {len(images)} images were left out; the causes are above.", err=True)
    raise typer.Exit(1 if unusable or rejected else 0)


def _print_check(check: "AdaptationCheck") -> None:
    from calcspot.reports.evaluation.text import paired_lines

    evaluations = {name: assessment.evaluation for name, assessment in check.comparison.assessments.items()}
    for line in (*paired_lines(evaluations), "", check.summary):
        say(line)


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
