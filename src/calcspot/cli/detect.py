"""`calcspot detect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from calcspot.cli.common import (
    ForceSpacing,
    Jobs,
    Kind,
    Method,
    ModelFile,
    Only,
    Out,
    Scheduler,
    Spacing,
    print_table,
    progress_display,
    resumable,
    say,
)
from calcspot.reports.formats import DEFAULT_FORMATS, FORMATS

if TYPE_CHECKING:
    from calcspot.mammogram import ImageKind
    from calcspot.reports.dicom.options import CodeScheme
    from calcspot.reports.run_summary import Problem
    from calcspot.workflows.archive import Run

_MAX_LINES = 12


def detect(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Files, folders, datasets, zips or DICOMDIRs; or URLs of them."),
    ],
    out: Out,
    method: Method = None,
    model: ModelFile = None,
    spacing: Spacing = None,
    force_spacing: ForceSpacing = None,
    image_kind: Kind = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="SCORE", help="Mark clusters from this score up [default: the model's].")
    ] = None,
    false_marks: Annotated[
        float | None,
        typer.Option(
            metavar="RATE", help="Or use the measured threshold with at most this many false marks per image."
        ),
    ] = None,
    formats: Annotated[str, typer.Option("--format", metavar="LIST", help=f"Any of {','.join(FORMATS)}.")] = ",".join(
        DEFAULT_FORMATS
    ),
    only: Only = None,
    names: Annotated[
        bool, typer.Option("--names", help="Show patients' names and file names in HTML reports.")
    ] = False,
    codes: Annotated[
        str, typer.Option(metavar="sct|srt", help="The codes in DICOM reports; srt is the older.")
    ] = "sct",
    optional_marks: Annotated[
        bool, typer.Option("--optional-marks", help="Add clusters below the threshold to the CAD report.")
    ] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.1, max=86400, help="An image that takes longer has failed.")
    ] = 120,
) -> None:
    """Find calcifications and their clusters in mammograms.

    Run again with the same --out, it skips what is done, and a new threshold needs no new analysis. The exit status is
    0 if every image was analysed, 1 if some were refused or failed, and 2 for a wrong call.
    """
    from calcspot.methods import load_model
    from calcspot.workflows.archive import detect_archive

    with resumable(out), progress_display() as progress:
        run = detect_archive(
            paths,
            out,
            load_model(model, method=method),
            formats=formats,
            spacing_mm=spacing,
            force_spacing_mm=force_spacing,
            threshold=threshold,
            false_marks=false_marks,
            image_kind=cast("ImageKind | None", image_kind),
            only=only,
            names=names,
            codes=cast("CodeScheme", codes),
            optional_marks=optional_marks,
            jobs=jobs,
            scheduler=scheduler,
            timeout_s=timeout,
            progress=progress,
        )
    print_summary(run, out)
    raise typer.Exit(0 if run.complete else 1)


def print_summary(run: "Run", out: Path) -> None:
    from calcspot.findings import NOTHING_MARKED, RESEARCH_NOTICE

    rows, problems, warnings = [], [], []
    for name, vendor in run.vendors.items():
        counts = *(vendor.statuses[status] for status in ("analysed", "refused", "failed")), vendor.images_with_warnings
        rates = ["", "", ""]
        if each := vendor.rates:
            rates = [f"{each.clusters:.2f}", f"{each.calcifications:.1f}", f"{each.share_with_clusters:.0%}"]
        rows.append([name, *(f"{count:,}" for count in counts), *rates])
        problems += [(name, status, problem) for (status, _), problem in vendor.causes.items()]
        warnings += [(name, "with a warning", problem) for problem in vendor.warnings.values()]
    headings = "With a\nwarning", "Clusters\nper image", "Calcifications\nper image", "With a\ncluster"
    print_table(["Vendor", "Analysed", "Refused", "Failed", *headings], rows)
    for lines in (_problem_lines(problems), _problem_lines(warnings), run.problems):
        for line in lines[:_MAX_LINES]:
            say(line, err=True)
        if len(lines) > _MAX_LINES:
            say(f"... and {len(lines) - _MAX_LINES:,} more.", err=True)
    if run.complete and not any(vendor.clusters for vendor in run.vendors.values()):
        warned = sum(vendor.images_with_warnings for vendor in run.vendors.values())
        say(f"{NOTHING_MARKED}.{f' Images with a warning: {warned:,}.' if warned else ''}")
    studies, statuses = run.studies, run.studies.statuses
    lesions = f" Lesions: {studies.lesions:,}, in {studies.with_lesions:,} of them." if studies.lesions else ""
    gaps = "".join(
        f", {statuses[status]:,} {status}" for status in ("partly analysed", "not analysed") if statuses[status]
    )
    say(f"Studies in the tables: {statuses.total():,}{gaps}.{lesions}")
    if len(studies.models) > 1:
        say(f"They hold results of {len(studies.models)} models, whose scores do not compare: see model_sha256.")
    if run.reused:
        say(f"Done before, and kept: {run.reused:,}.")
    if run.removed:
        say(f"Results removed, as their images or result files are gone: {run.removed:,}.")
    if run.outdated:
        say(f"Studies whose pages or DICOM reports no longer held, and were deleted: {run.outdated:,}. See --format.")
    if run.skipped:
        say(f"Files skipped as they are not images: {run.skipped:,}.")
    if run.unlisted:
        say(f"Images not analysed, as images.csv does not list them: {len(run.unlisted):,}, such as {run.unlisted[0]}.")
    say(f"Each image has a row in {out / 'summary.csv'}, and each lesion in lesions.csv. {RESEARCH_NOTICE}")


def _problem_lines(problems: list[tuple[str, str, "Problem"]]) -> list[str]:
    """A line for each vendor, outcome and cause, the commonest first."""
    return [
        f"{vendor}, {problem.count:,} {outcome}: {'such as ' * (problem.count > 1)}{problem.image}: {problem.message}"
        for vendor, outcome, problem in sorted(problems, key=lambda line: (-line[2].count, line[2].image))
    ]
