"""The command line. Each command imports its work when it runs, so that `--help` is instant."""

import sys
from typing import Annotated

import typer

from calcspot import InputError, __version__
from calcspot.cli import demo, detect, diagnose, evaluate, models, node, review, train

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    demo.demo,
    detect.detect,
    diagnose.diagnose,
    train.train,
    evaluate.evaluate,
    review.review,
    node.node,
    models.models,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"calcspot {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find microcalcification clusters in mammograms. Research software, not a medical device."""


def main() -> None:
    try:
        app(prog_name="calcspot")
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
