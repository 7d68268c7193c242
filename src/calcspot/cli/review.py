"""`calcspot review`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calcspot.cli.common import ForceSpacing, Kind, Method, ModelFile, Spacing
from calcspot.errors import InputError

if TYPE_CHECKING:
    from calcspot.review.workstation import Workstation

LOOPBACK = "127.0.0.1"


def review(
    path: Annotated[
        str, typer.Argument(metavar="PATH", help="An image, a folder, a dataset, a zip, a DICOMDIR or a URL.")
    ],
    results: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Show the marks of an earlier `detect` of the same PATH.")
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port; 0 takes the last one, or any free.")
    ] = 0,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = LOOPBACK,
    blind: Annotated[
        bool | None,
        typer.Option(help="Withhold marks and others' work until a reader locks a case. The store remembers it."),
    ] = None,
    store: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep annotations here [default: under ~/.local/share/calcspot].")
    ] = None,
    method: Method = None,
    model: ModelFile = None,
    spacing: Spacing = None,
    force_spacing: ForceSpacing = None,
    image_kind: Kind = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Do not serve: write the annotations as a dataset folder.")
    ] = None,
    reader: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --export: this reader's [default: the consensus].")
    ] = None,
    before_lock: Annotated[bool, typer.Option("--before-lock", help="With --export: the blind reads.")] = False,
    no_copy: Annotated[
        bool, typer.Option("--no-copy", help="With --export: name the images where they lie, and copy none.")
    ] = False,
) -> None:
    """Read and annotate mammograms in the browser."""
    from calcspot.mammogram import checked_image_kind
    from calcspot.review.web.server import serve
    from calcspot.review.workstation import ReviewOptions, open_workstation

    if export is None and (reader or before_lock or no_copy):
        raise InputError("--reader, --before-lock and --no-copy choose how to export; give --export DIR too")
    kind = checked_image_kind(image_kind)
    options = ReviewOptions(path, results, store, blind, method, model, spacing, force_spacing, kind)
    with open_workstation(options) as workstation:
        if export is None:
            last_port = workstation.store.port
            serve(workstation, host, port, lambda address: _announce(workstation, address, host, last_port))
        else:
            _export(workstation, export, reader, before_lock, copy_images=not no_copy)


def _announce(workstation: "Workstation", address: str, host: str, last_port: int | None) -> None:
    lines = [address, f"Annotations are kept in {workstation.store.path}"]
    if not workstation.first.runs:
        lines.append(f"Marks come from {workstation.first.store.folder}")
    if workstation.store.blind:
        lines.append("The study is blind.")
    if last_port not in (None, workstation.store.port):
        lines.append(f"If a browser still holds unsaved edits from the last run, start with --port {last_port}.")
    if host not in (LOOPBACK, "localhost", "::1"):
        lines.append("Warning: other machines may connect, and the connection is not encrypted.")
    typer.echo("\n".join([*lines, "Open the address in a browser. Ctrl-C stops the server."]))


def _export(workstation: "Workstation", folder: Path, reader: str | None, before_lock: bool, copy_images: bool) -> None:
    from calcspot.review.annotations.export import export
    from calcspot.review.annotations.items import CONSENSUS

    store = workstation.store
    person = None if reader in (None, CONSENSUS) else store.person(reader or "")
    if person is None and reader not in (None, CONSENSUS):
        raise InputError(
            f"{store.path}: no reader is named '{reader}'; it has {', '.join(store.annotators()) or 'none'}"
        )
    workstation.list_cases()
    read = person.name if person else CONSENSUS
    done = export(store, workstation.catalogue, read, folder, before_lock=before_lock, copy_images=copy_images)
    typer.echo(f"Images: {done.images}, calcifications: {done.calcifications}, clusters: {done.clusters}")
    typer.echo(f"The dataset is in {done.folder}.")
    for note in done.notes:
        typer.echo(note)
    for reason in done.left_out:
        typer.echo(f"Left out: {reason}", err=True)
    if done.left_out:
        raise typer.Exit(1)
