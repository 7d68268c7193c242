"""`calcspot demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from calcspot.cli.common import Method, Out, Seed, print_table, progress_display, say
from calcspot.cli.detect import print_summary
from calcspot.errors import InputError

_LESIONS_PRINTED = 6


def demo(
    out: Out = Path("demo"),
    method: Method = None,
    cases: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="How many women to generate.")] = 1,
    small: Annotated[bool, typer.Option("--small", help="Generate small breasts, which are quick.")] = False,
    seed: Seed = 0,
) -> None:
    """Generate a phantom case with known lesions, and find them.

    DIR becomes a dataset folder of DICOM files with their truth, and DIR/results gets what `detect` makes of them.
    """
    from calcspot.findings import RESEARCH_NOTICE
    from calcspot.lesions import describe
    from calcspot.methods import load_model
    from calcspot.wording import counted
    from calcspot.workflows.demo import RESULTS, run_demo

    model, results = load_model(method=method), out / RESULTS
    try:
        with progress_display() as progress:
            outcome = run_demo(out, model, cases=cases, small=small, seed=seed, progress=progress)
    except OSError as error:
        raise InputError(f"cannot write to {out} ({error.strerror or error}); choose another --out") from None
    if not outcome.run.complete:
        print_summary(outcome.run, results)
        raise typer.Exit(1)

    tallies = outcome.tallies
    rows = [[each.image, str(each.known), str(each.found), str(each.false)] for each in tallies]
    print_table(["Image", "Known clusters", "Found", "False clusters"], rows)
    found, known = sum(each.found for each in tallies), sum(each.known for each in tallies)
    say(f"The {model.description.method} method found {found} of {known} known clusters.")
    lesions = [(patient, lesion) for patient, own in outcome.lesions.items() for lesion in own]
    say(f"Its marks make {counted(len(lesions), 'lesion')}, of which lesions.csv has the details.")
    for patient, lesion in lesions[:_LESIONS_PRINTED]:
        say(f"  {patient}, lesion {lesion.number}: {describe(lesion)}")
    say("These are simulated images, and tell nothing of its accuracy on real ones.")
    say(RESEARCH_NOTICE)

    quoted_out, quoted_results = shlex.quote(str(out)), shlex.quote(str(results))
    typer.echo(
        f"\nThe report is {results / 'index.html'}. To go on:\n"
        f"  calcspot review {quoted_out} --results {quoted_results}\n"
        f"  calcspot evaluate {quoted_out} --results {quoted_results} --out evaluation\n"
        "  calcspot detect path/to/your/mammograms --out results"
    )
