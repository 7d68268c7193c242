"""`calcspot fetch`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from calcspot.cli.common import Out, progress_display, resumable, say
from calcspot.errors import InputError, warnings_ignored
from calcspot.wording import counted

_MAX_REASONS = 5


def fetch(
    pacs: Annotated[
        str, typer.Argument(metavar="PACS", help="A DICOMweb address, or dicom://TITLE@HOST:PORT (dicoms:// for TLS).")
    ],
    out: Out,
    dates: Annotated[str | None, typer.Option(metavar="FIRST:LAST", help="Such as 2024-01-01:2024-12-31.")] = None,
    accessions: Annotated[
        str | None,
        typer.Option(metavar="FILE|A,B", help="Accession numbers: a table with that column, a list, or with commas."),
    ] = None,
    priors: Annotated[bool, typer.Option("--priors", help="Also fetch each woman's last earlier exam.")] = False,
    ae_title: Annotated[str, typer.Option(metavar="TITLE", help="The title by which the PACS knows us.")] = "CALCSPOT",
    move_port: Annotated[
        int | None,
        typer.Option(metavar="PORT", min=1, max=65535, help="Retrieve by C-MOVE to this port, not by C-GET."),
    ] = None,
    credentials: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Sets CALCSPOT_PACS_USER and _PASSWORD, or _TOKEN.")
    ] = None,
    trust: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The PACS's authority, in PEM [default: the system's].")
    ] = None,
    certificate: Annotated[Path | None, typer.Option(metavar="FILE", help="Ours, if the PACS asks for one.")] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="That certificate's key.")] = None,
    pause: Annotated[float, typer.Option(metavar="S", min=0, max=3600, help="The rest after each study.")] = 0.2,
    wait: Annotated[float, typer.Option(metavar="S", min=0, max=86_400, help="The longest outage to sit out.")] = 120,
    timeout: Annotated[float, typer.Option(metavar="S", min=0.1, max=3600, help="The wait for one answer.")] = 60,
    page_size: Annotated[int, typer.Option(metavar="N", min=1, help="The matches in one DICOMweb answer.")] = 100,
) -> None:
    """Copy mammograms from a PACS into a folder. Run it again to go on. Exits with 1 if a study is missing."""
    if (dates is None) == (accessions is None):
        raise InputError("give either --dates FIRST:LAST or --accessions FILE")

    from calcspot.pacs import fetch as fetching
    from calcspot.pacs.connection import Connection, checked_title, tls_context

    tls = tls_context("--", trust, certificate, key) if trust or certificate or key else None
    connection = Connection(pacs, checked_title(ae_title), timeout, tls, credentials, move_port, page_size)
    # pydicom warns of each irregular value, and quotes it: it could be a name.
    with warnings_ignored(), resumable(out), progress_display() as progress:
        entries = fetching.fetch(
            connection,
            out,
            dates=None if dates is None else fetching.parse_dates(dates),
            accessions=() if accessions is None else fetching.read_accessions(accessions),
            priors=priors,
            pause_s=pause,
            wait_s=wait,
            progress=progress,
        )
    statuses = Counter(entry.status for entry in entries)
    say("Studies: " + (", ".join(f"{count:,} {status}" for status, count in statuses.items()) or "the PACS lists none"))
    say(f"{counted(sum(entry.images for entry in entries), 'image')} in {out}; see {out / fetching.ACCOUNT}")
    if reasons := Counter(entry.reason for entry in entries if entry.is_missing):
        for reason, count in reasons.most_common(_MAX_REASONS):
            say(f"Missing ({count:,}): {reason}", err=True)
        say("Run the same command again to try those once more.", err=True)
        raise typer.Exit(1)
