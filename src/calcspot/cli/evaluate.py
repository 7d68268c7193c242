"""`calcspot evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from calcspot.cli.common import Jobs, Method, ModelFile, Only, Out, Scheduler, Seed, progress_display, resumable, say
from calcspot.cli.train import Settings, Start, recipe_of
from calcspot.errors import InputError


def evaluate(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="Labelled images; with --outcomes, any archive.")],
    out: Out,
    method: Method = None,
    model_file: ModelFile = None,
    results: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Score an earlier run, or another detector's output.")
    ] = None,
    only: Only = None,
    folds: Annotated[
        int | None, typer.Option(metavar="K", min=2, help="Train and test --method on K folds, split by patient.")
    ] = None,
    outcomes: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Score against an outcome for each study or breast.")
    ] = None,
    record: Annotated[bool, typer.Option("--record", help="Put held-out figures on the card of --model.")] = False,
    start: Start = None,
    settings: Settings = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure a detector: FROC, ROC and the default point, with intervals by patient.

    Writes a table, JSON and plots. The exit status is 1 if some images were not analysed.
    """
    if folds and (model_file or results or outcomes):
        raise InputError("--folds trains its own models; give --method, and no --model, --results or --outcomes")
    if (start or settings) and not folds:
        raise InputError("--from and --set are for training; add --folds K, or leave them out")
    if record and (not model_file or outcomes):
        raise InputError("--record needs --model FILE, and labelled images rather than --outcomes")

    from calcspot.datasets import is_dataset, load_dataset
    from calcspot.methods import DEFAULT_METHOD, load_model
    from calcspot.reports.evaluation import assessment_lines, write_assessment
    from calcspot.storage.atomic import check_writable
    from calcspot.workflows import evaluate as workflow
    from calcspot.workflows.outcomes import evaluate_outcomes

    if not outcomes and dataset.is_dir() and not is_dataset(dataset):
        raise InputError(
            f"{dataset}: not a dataset, so there is no truth to measure against; add an images.csv, give --outcomes "
            "TABLE, or give the folder that holds the table of mini-MIAS, INbreast or CBIS-DDSM"
        )
    check_writable(out)
    model = load_model(model_file, method=method) if (model_file or method) and not folds else None
    with resumable(out), progress_display() as progress:
        common: dict[str, Any] = {"only": only, "jobs": jobs, "scheduler": scheduler, "progress": progress}
        if folds:
            recipe = recipe_of(method or DEFAULT_METHOD, seed, settings, start)
            assessment = workflow.cross_validate(dataset, recipe, folds, out, **common)
        elif outcomes:
            assessment = evaluate_outcomes(dataset, outcomes, out, results=results, model=model, seed=seed, **common)
        else:
            assessment = workflow.evaluate_dataset(dataset, out, results=results, model=model, seed=seed, **common)
        write_assessment(assessment, out)
    for line in (*assessment_lines(assessment), f"The table, JSON and plots are in {out}."):
        say(line)
    if record and model_file:
        workflow.record(assessment, load_dataset(dataset, only), model_file)
        say(f"The figures are now on the card of {model_file}.")
    raise typer.Exit(1 if assessment.problems["not_analysed"] else 0)
