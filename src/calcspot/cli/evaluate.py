"""`calcspot evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from calcspot.cli.common import Jobs, Kind, Only, Out, Scheduler, Seed, progress_display, resumable, say
from calcspot.cli.train import Settings, Start, recipe_of
from calcspot.errors import InputError

if TYPE_CHECKING:
    from calcspot.storage.model_file import Model

_NO_TRUTH = (
    "not a dataset, so there is no truth to measure against; add an images.csv, give --outcomes TABLE, or give the "
    "folder that holds the table of mini-MIAS, INbreast or CBIS-DDSM"
)


def evaluate(
    dataset: Annotated[
        str,
        typer.Argument(
            metavar="DATASET", help="Labelled images, as a folder, a zip or a URL; with --outcomes, any archive."
        ),
    ],
    out: Out,
    methods: Annotated[
        list[str] | None,
        typer.Option("--method", metavar="texture|wavelet|network", help="A bundled model [default: network]."),
    ] = None,
    model_files: Annotated[
        list[Path] | None, typer.Option("--model", metavar="FILE", help="A model made by `calcspot train`.")
    ] = None,
    results: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="An earlier run, or another detector's output.")
    ] = None,
    answers: Annotated[
        list[Path] | None, typer.Option(metavar="TABLE", help="The table that `diagnose` made of the dataset's crops.")
    ] = None,
    only: Only = None,
    image_kind: Kind = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Also give the figures for each value of this column.")
    ] = None,
    folds: Annotated[
        int | None, typer.Option(metavar="K", min=2, help="Train and test --method on K folds, split by patient.")
    ] = None,
    outcomes: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Score against an outcome for each study or breast.")
    ] = None,
    record: Annotated[bool, typer.Option("--record", help="Put held-out figures and rates on --model.")] = False,
    start: Start = None,
    settings: Settings = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure a detector: FROC, ROC, and thresholds with their rates, with intervals by patient.

    Repeat --results, --method or --model for a paired comparison with the first. It writes tables, JSON and plots. The
    exit status is 1 if some images were not analysed.
    """
    methods, model_files, results, answers = methods or [], model_files or [], results or [], answers or []
    if folds and (model_files or results or outcomes or answers):
        raise InputError(
            "--folds trains its own models; give --method, and no --model, --results, --answers or --outcomes"
        )
    if (start or settings) and not folds:
        raise InputError("--from and --set are for training; add --folds K, or leave them out")
    if record and (len(model_files) != 1 or outcomes or answers):
        raise InputError("--record needs --model FILE once, and labelled images rather than --outcomes or --answers")
    if answers and outcomes:
        raise InputError("--answers scores a dataset's crops, and --outcomes an archive's studies; give one of them")

    from calcspot.datasets import is_dataset, load_dataset
    from calcspot.methods import DEFAULT_METHOD
    from calcspot.reports.evaluation.text import comparison_lines
    from calcspot.sources.inputs import local_folder
    from calcspot.sources.locations import without_credentials
    from calcspot.storage.atomic import check_writable
    from calcspot.workflows.evaluation import evaluate as workflow
    from calcspot.workflows.evaluation.detector_runs import COPIES, plan_runs
    from calcspot.workflows.evaluation.record import record as record_on_model

    check_writable(out)
    models = [] if folds else _models(methods, model_files)
    if record and len(plan_runs(results, models, out)) > 1:
        raise InputError("--record puts one model's figures on its card; leave out the other detectors")
    with resumable(out), progress_display() as progress:
        common: dict[str, Any] = {"only": only, "by": by or [], "jobs": jobs, "scheduler": scheduler}
        common |= {"image_kind": image_kind, "progress": progress}
        if outcomes:
            from calcspot.workflows.evaluation.outcomes import evaluate_outcomes

            comparison = evaluate_outcomes(dataset, outcomes, out, results=results, models=models, seed=seed, **common)
        else:
            with local_folder(dataset, out / COPIES, progress) as folder:
                if folder.is_dir() and not is_dataset(folder):
                    raise InputError(f"{without_credentials(dataset)}: {_NO_TRUTH}")
                if folds:
                    from calcspot.workflows.cross_validate import cross_validate

                    recipes = [recipe_of(method, seed, settings, start) for method in methods or [DEFAULT_METHOD]]
                    comparison = cross_validate(folder, recipes, folds, out, **common)
                else:
                    given: dict[str, Any] = {"results": results, "models": models, "answers": answers}
                    comparison = workflow.compare(folder, out, seed=seed, **given, **common)
                images = load_dataset(folder, only) if record else []
    for line in (*comparison_lines(comparison), f"The tables, JSON and plots are in {out}."):
        say(line)
    if record:
        assessment = comparison.assessments[comparison.reference]
        record_on_model(assessment, images, model_files[0])
        say(f"The figures are now on the card of {model_files[0]}.")
        if any(point.kind is None for point in assessment.operating_points):
            say("Some images state no kind, so their rates will be shown beside no image; give --image-kind.", err=True)
    problems = (assessment.problems for assessment in comparison.assessments.values())
    raise typer.Exit(1 if any(own.get("not_analysed") or own.get("not_scored") for own in problems) else 0)


def _models(methods: list[str], files: list[Path]) -> list["Model"]:
    """One --method beside one --model of that method only names that model's method, as it does in `detect`."""
    from calcspot.methods import load_model

    own = [load_model(file) for file in files]
    if len(own) == 1 and methods == [own[0].description.method]:
        return own
    return [*(load_model(method=method) for method in methods), *own]
