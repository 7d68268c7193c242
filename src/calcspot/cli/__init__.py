"""The command line. Each command imports its work when it runs, so that `--help` is instant."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Annotated

import typer

from calcspot import InputError, __version__
from calcspot.cli import demo, detect, diagnose, evaluate, fetch, models, node, review, train

_PLOTTING_COMMANDS = ("evaluate", "train")
_GC_ALLOCATIONS = 50_000  # at Python's 700, collecting while libraries load is a tenth of a short command

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    demo.demo,
    detect.detect,
    fetch.fetch,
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
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find microcalcification clusters in mammograms. Research software, not a medical device."""
    if find_spec("fcntl") is None:  # its file locks keep two runs out of one folder
        raise InputError("calcspot's commands run on Linux and macOS; on Windows, run them inside WSL")
    if context.invoked_subcommand in _PLOTTING_COMMANDS and "MPLCONFIGDIR" not in os.environ:
        context.with_resource(_temporary_font_cache())


@contextmanager
def _temporary_font_cache() -> Iterator[None]:
    """Matplotlib would list every font of the system in the home folder. Our plots use the fonts that it brings."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="calcspot-") as folder:
        before = os.environ.copy()
        os.environ.update(MPLCONFIGDIR=folder, MPL_IGNORE_SYSTEM_FONTS="1")
        try:
            yield
        finally:
            for name in os.environ.keys() - before.keys():
                del os.environ[name]


def main() -> None:
    gc.set_threshold(_GC_ALLOCATIONS)
    atexit.register(gc.freeze)  # or Python would search all the libraries' objects for garbage as it ends
    try:
        app(prog_name="calcspot")
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
