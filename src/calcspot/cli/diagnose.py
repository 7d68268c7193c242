"""`calcspot diagnose`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from calcspot.cli.common import Jobs, Kind, ModelFile, Spacing, print_table, progress_display, say
from calcspot.errors import InputError

if TYPE_CHECKING:
    from calcspot.findings import Point
    from calcspot.storage.model_file import Model
    from calcspot.workflows.diagnose import Verdict
    from calcspot.workflows.region_table import TableRegion

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xlsx")
_MAX_WARNINGS = 10
_SCOPE = "Only calcification clusters are assessed, not masses or distortion."


def diagnose(
    path: Annotated[Path, typer.Argument(metavar="IMAGE", help="A mammogram, a crop, or a CSV table of regions.")],
    at: Annotated[
        str | None, typer.Option(metavar="X,Y", help="The centre of the 25.6 mm region: column and row, in pixels.")
    ] = None,
    spacing: Spacing = None,
    image_kind: Kind = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="The bundled model: network (the default) or wavelet.")
    ] = None,
    model: ModelFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answers as JSON.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write a table's answers to this CSV file.")
    ] = None,
    jobs: Jobs = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=1, help="Give up on a table's image after this long.")
    ] = 120,
) -> None:
    """Say whether a region is normal or abnormal, and then benign or malignant.

    Where neither answer has been measured to be safe, it is "undetermined". A table has the column image, and may have
    x and y or a box; the clusters.csv of `detect` is one. The exit status is 1 if some of its rows could not be used.
    """
    from calcspot.workflows.diagnose import diagnosing_model

    if path.suffix.lower() not in _TABLE_SUFFIXES:
        if out:
            raise InputError("--out is for a table of regions; for one region, use --json")
        _diagnose_image(path, _parse_point(at), spacing, image_kind, diagnosing_model(model, method), as_json)
    elif at:
        raise InputError(f"{path}: a table gives its own points, in the columns x and y; leave out --at")
    else:
        options = {"spacing_mm": spacing, "image_kind": image_kind, "jobs": jobs, "timeout_s": timeout}
        _diagnose_table(path, diagnosing_model(model, method), as_json, out, options)


def _parse_point(text: str | None) -> "Point | None":
    if text is None:
        return None
    try:
        x, y = map(float, text.strip("()[] ").split(","))
    except ValueError:
        raise InputError(f"--at is '{text}'; write the column and the row in pixels, as in --at 647,520") from None
    return x, y


def _diagnose_image(
    path: Path, at: "Point | None", spacing_mm: float | None, kind: str | None, model: "Model", as_json: bool
) -> None:
    from calcspot.findings import RESEARCH_NOTICE
    from calcspot.mammogram import checked_image_kind
    from calcspot.methods.diagnosis.wording import FINDING, PATHOLOGY
    from calcspot.reading import read
    from calcspot.workflows import diagnose as workflow

    image = read(path, spacing_mm, image_kind=checked_image_kind(kind))
    try:
        diagnosis = workflow.diagnose(image, at, model=model)
    except InputError as error:
        raise InputError(f"{path}: {error}", error.code) from None
    for warning in diagnosis.warnings:
        say(f"Warning: {warning}", err=True)
    if as_json:
        typer.echo(json.dumps(diagnosis.to_dict()))
        return
    for question, verdict in ((FINDING, diagnosis.finding), (PATHOLOGY, diagnosis.pathology)):
        if verdict:
            score = "" if verdict.score is None else f" (score {verdict.score:+.2f})"
            say(f"{question}: {verdict.answer}{score}")
    say(diagnosis.rates)
    say(f"{_SCOPE} {RESEARCH_NOTICE}")


def _diagnose_table(path: Path, model: "Model", as_json: bool, out: Path | None, options: dict[str, Any]) -> None:
    from calcspot.findings import RESEARCH_NOTICE
    from calcspot.storage.atomic import write_atomically
    from calcspot.workflows.region_table import check_answers_file, diagnose_table, table_text

    if out:
        check_answers_file(out, path)
    with progress_display() as progress:
        regions = diagnose_table(path, model=model, progress=progress, **options)
    if out:
        write_atomically(out, table_text(regions))
    diagnoses = [region.diagnosis for region in regions if region.diagnosis]
    if as_json:
        typer.echo(json.dumps([region.to_dict() for region in regions]))
    else:
        if not out:
            _print_answers(regions)
        for rates in dict.fromkeys(one.rates for one in sorted(diagnoses, key=lambda one: one.views)):
            say(rates)
        say(f"{_SCOPE} {RESEARCH_NOTICE}")
    for region in regions:
        if region.reason:
            say(f"{path}, row {region.row}: {region.reason}", err=True)
    warned = [(region.row, region.diagnosis.warnings) for region in regions if region.diagnosis]
    warned = [(row, warnings) for row, warnings in warned if warnings]
    for row, warnings in warned[:_MAX_WARNINGS]:
        say(f"Warning, row {row}: {'; '.join(warnings)}", err=True)
    if len(warned) > _MAX_WARNINGS:
        say(f"Warning: {len(warned) - _MAX_WARNINGS:,} more rows have warnings, which --out and --json give", err=True)
    raise typer.Exit(int(len(diagnoses) < len(regions)))


def _print_answers(regions: "list[TableRegion]") -> None:
    from calcspot.methods.diagnosis.wording import FINDING, PATHOLOGY

    rows = [
        [
            region.image,
            "{:g},{:g}".format(*region.at) if region.at else "crop",
            *map(_cell, (region.diagnosis.finding, region.diagnosis.pathology)),
            str(region.diagnosis.views),
        ]
        for region in regions
        if region.diagnosis
    ]
    print_table(["Image", "At", str(FINDING), str(PATHOLOGY), "Views"], rows, left=range(4))


def _cell(verdict: "Verdict | None") -> str:
    if verdict is None:
        return ""
    return verdict.answer if verdict.score is None else f"{verdict.answer} {verdict.score:+.2f}"
