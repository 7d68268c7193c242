"""`calcspot node`."""

import json
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from calcspot.errors import InputError


def node(
    config: Annotated[
        Path | None,
        typer.Argument(
            metavar="CONFIG.toml", help="The node's configuration. CALCSPOT_TABLE_KEY variables override it."
        ),
    ] = None,
    status: Annotated[
        bool, typer.Option("--status", help="Say how that node is doing. Exits with 1 if it needs attention.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Give the status as JSON.")] = False,
    example: Annotated[bool, typer.Option("--example", help="Print a commented configuration.")] = False,
    systemd_unit: Annotated[bool, typer.Option("--systemd-unit", help="Print a systemd unit.")] = False,
) -> None:
    """Run a DICOM node that takes studies and returns reports to a PACS."""
    if example or systemd_unit:
        name = "example.toml" if example else "calcspot-node.service"
        typer.echo(files("calcspot.node").joinpath(name).read_text(), nl=False)
        return

    from calcspot.node.config import read_config
    from calcspot.pacs.connection import SettingError

    settings = read_config(config)
    if status or as_json:
        from calcspot.node.status import read_status, status_lines

        found = read_status(settings)
        typer.echo(json.dumps(found) if as_json else "\n".join(status_lines(found)))
        raise typer.Exit(1 if found["problems"] else 0)

    from calcspot.node.service import serve

    try:
        serve(settings)
    except SettingError as error:
        raise InputError(f"{config or 'the environment'}: {error}") from None
