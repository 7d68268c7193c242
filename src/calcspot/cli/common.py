"""What the commands share: options, and the progress display."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

from calcspot.progress import Progress

LOG_EVERY_S = 15

Out = Annotated[Path, typer.Option("--out", metavar="DIR", file_okay=False, help="The folder to write to.")]
Method = Annotated[
    str | None,
    typer.Option("--method", metavar="texture|wavelet|network", help="The bundled model [default: network]."),
]
ModelFile = Annotated[Path | None, typer.Option("--model", metavar="FILE", help="A model made by `calcspot train`.")]
Spacing = Annotated[
    float | None, typer.Option("--spacing", metavar="MM", help="The pixel size of files that do not state one.")
]
ForceSpacing = Annotated[
    float | None,
    typer.Option("--force-spacing", metavar="MM", help="The pixel size of every file, whatever it states."),
]
Kind = Annotated[
    str | None,
    typer.Option("--image-kind", metavar="digital|synthetic|film", help="The kind of images that do not state theirs."),
]
Only = Annotated[
    str | None, typer.Option("--only", metavar="COLUMN=VALUE,...", help="Use only these rows of a dataset.")
]
Jobs = Annotated[int | None, typer.Option("--jobs", metavar="N", min=1, help="The cores to use [default: all].")]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", min=0, help="The seed of every random choice.")]


@contextmanager
def progress_display() -> Iterator[Progress]:
    """Show each stage and its time left on standard error: as bars on a terminal, and as occasional lines in a log."""
    from rich import progress as rich
    from rich.console import Console

    console = Console(stderr=True)
    bars = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeElapsedColumn(),
        rich.TextColumn("left:"),
        rich.TimeRemainingColumn(),
        console=console,
        disable=not console.is_terminal,
        refresh_per_second=4,
        speed_estimate_period=300,
        redirect_stdout=False,
    )
    tasks: dict[str, rich.Task] = {}
    logged = monotonic()

    def report(stage: str, done: int, total: int) -> None:
        nonlocal logged
        if stage not in tasks:
            bars.add_task(stage, total=total, completed=done)
            tasks[stage] = bars.tasks[-1]
        task = tasks[stage]
        if done < task.completed:  # the same stage again, as in the next fold
            bars.reset(task.id, total=total, completed=done)
        bars.update(task.id, total=total, completed=done)
        if bars.disable and (done >= total or monotonic() - logged >= LOG_EVERY_S):
            logged = monotonic()
            left = f", {timedelta(seconds=task.time_remaining)} left" if task.time_remaining else ""
            typer.echo(f"{stage}: {done}/{total}{left}", err=True)

    with bars:
        yield report


@contextmanager
def resumable(out: Path) -> Iterator[None]:
    """End a command that can resume with a plain message, on Ctrl-C, a full disk or a crashed worker."""
    from calcspot.parallel.pool import WorkerError

    advice = "What was done is kept: run the same command again to go on."
    try:
        yield
    except KeyboardInterrupt:
        say(f"Stopped. {advice}", err=True)
        raise typer.Exit(130) from None
    except OSError as error:
        say(f"Error: cannot write to {out} ({error.strerror or error}). {advice}", err=True)
        raise typer.Exit(1) from None
    except WorkerError as error:
        say(f"Error: a step failed, as {error}; fewer --jobs need less memory. {advice}", err=True)
        raise typer.Exit(1) from None


def say(text: str, *, err: bool = False) -> None:
    """Print one line. Control characters, which a file's name or header may hold, are shown and not obeyed."""
    typer.echo(_printable(text), err=err)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, left: Collection[int] = (0,)) -> None:
    """Print a table of plain text. Columns are set right, as numbers are, but for those in `left`."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, heading in enumerate(headings):
        table.add_column(heading, justify="left" if position in left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_printable, row))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table, "")


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
