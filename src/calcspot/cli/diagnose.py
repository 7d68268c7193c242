"""`calcspot diagnose`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calcspot.cli.common import Jobs, ModelFile, Spacing, print_table, progress_display, say
from calcspot.errors import InputError

if TYPE_CHECKING:
    from calcspot.storage.model_file import Model
    from calcspot.workflows.diagnose import Point, Verdict

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xlsx")
_SCOPE = "Only calcification clusters are assessed, not masses or distortion."


def diagnose(
    path: Annotated[
        Path, typer.Argument(metavar="IMAGE", help="A mammogram, a ready crop, or a CSV table of regions.")
    ],
    at: Annotated[
        str | None, typer.Option(metavar="X,Y", help="The centre of the 25.6 mm region: column and row, in pixels.")
    ] = None,
    spacing: Spacing = None,
    model: ModelFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answers as JSON.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write a table's answers to this CSV file.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Say whether a region is normal or abnormal, and then benign or malignant.

    A step whose measured accuracy is not clear of chance answers "undetermined". A table has the columns image, x and
    y, and may have spacing_mm; the exit status is 1 if some of its rows could not be used.
    """
    from calcspot.workflows.diagnose import diagnosing_model

    if path.suffix.lower() not in _TABLE_SUFFIXES:
        if out:
            raise InputError("--out is for a table of regions; for one region, use --json")
        _diagnose_image(path, _parse_point(at), spacing, diagnosing_model(model), as_json)
    elif at:
        raise InputError(f"{path}: a table gives its own points, in the columns x and y; leave out --at")
    else:
        _diagnose_table(path, spacing, diagnosing_model(model), as_json, out, jobs)


def _parse_point(text: str | None) -> "Point | None":
    if text is None:
        return None
    try:
        x, y = map(float, text.strip("()[] ").split(","))
    except ValueError:
        raise InputError(f"--at is '{text}'; write the column and the row in pixels, as in --at 647,520") from None
    return x, y


def _diagnose_image(path: Path, at: "Point | None", spacing_mm: float | None, model: "Model", as_json: bool) -> None:
    from calcspot.findings import RESEARCH_NOTICE
    from calcspot.methods.wavelet.accuracy import FINDING, PATHOLOGY
    from calcspot.reading import read
    from calcspot.workflows import diagnose as workflow

    image = read(path, spacing_mm)
    try:
        diagnosis = workflow.diagnose(image, at, model=model)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for warning in image.warnings:
        say(f"Warning: {warning}", err=True)
    if as_json:
        typer.echo(json.dumps(diagnosis.to_dict()))
        return
    for question, verdict in ((FINDING, diagnosis.finding), (PATHOLOGY, diagnosis.pathology)):
        if verdict:
            score = "" if verdict.score is None else f" (score {verdict.score:+.2f})"
            say(f"{question}: {verdict.answer}{score}")
            say(f"  {_reliability(verdict)}")
    say(f"{_SCOPE} {RESEARCH_NOTICE}")


def _diagnose_table(
    path: Path, spacing_mm: float | None, model: "Model", as_json: bool, out: Path | None, jobs: int | None
) -> None:
    from calcspot.findings import RESEARCH_NOTICE
    from calcspot.methods.wavelet.accuracy import FINDING, PATHOLOGY
    from calcspot.storage.atomic import check_writable, write_atomically
    from calcspot.workflows.region_table import diagnose_table, table_text

    if out:
        if out.resolve() == path.resolve():
            raise InputError(f"{out}: --out is the table of regions itself; give another file")
        check_writable(out.parent)
    with progress_display() as progress:
        regions = diagnose_table(path, model=model, spacing_mm=spacing_mm, jobs=jobs, progress=progress)
    if out:
        write_atomically(out, table_text(regions))
    diagnoses = [region.diagnosis for region in regions if region.diagnosis]
    if as_json:
        typer.echo(json.dumps([region.to_dict() for region in regions]))
    else:
        if not out:
            rows = [
                [
                    region.image,
                    "{:g},{:g}".format(*region.at) if region.at else "crop",
                    *map(_cell, (region.diagnosis.finding, region.diagnosis.pathology)),
                ]
                for region in regions
                if region.diagnosis
            ]
            print_table(["Image", "At", str(FINDING), str(PATHOLOGY)], rows, left=range(4))
        for question, verdicts in (
            (FINDING, [one.finding for one in diagnoses]),
            (PATHOLOGY, [one.pathology for one in diagnoses if one.pathology]),
        ):
            if verdicts:
                say(f"{question}: {_reliability(verdicts[0])}")
        say(f"{_SCOPE} {RESEARCH_NOTICE}")
    for region in regions:
        if region.reason:
            say(f"{path}, row {region.row}: {region.reason}", err=True)
    raise typer.Exit(int(len(diagnoses) < len(regions)))


def _cell(verdict: "Verdict | None") -> str:
    if verdict is None:
        return ""
    return verdict.answer if verdict.score is None else f"{verdict.answer} {verdict.score:+.2f}"


def _reliability(verdict: "Verdict") -> str:
    """A sentence on how far the verdict's step can be trusted."""
    from calcspot.workflows.diagnose import UNDETERMINED

    figure = verdict.accuracy
    if figure is None or figure.low is None or figure.high is None:
        return "This model has no measured accuracy for this step; train one on data with both classes."
    interval = f"95% interval {figure.low:.0%} to {figure.high:.0%}"
    text = f"Measured balanced accuracy {figure.value:.0%} ({interval}), on {figure.sample}."
    return f"{text} That is not clear of chance, so there is no verdict." if verdict.answer == UNDETERMINED else text
