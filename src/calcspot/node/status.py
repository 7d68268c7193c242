"""What a node has done and has still to do, read from its folder whether or not it is running."""

import sqlite3
import time
from contextlib import closing, suppress
from typing import Any

from calcspot.errors import InputError
from calcspot.node.config import Config
from calcspot.node.database import connect
from calcspot.node.spool import Spool

FORMAT = 1

_DAY_S = 86_400
_COUNTS = {
    "studies": {
        "in_progress": "closed IS NULL",
        "reported": "closed IS NOT NULL AND revision > 0",
        "without_mammograms": "closed IS NOT NULL AND revision = 0",
    },
    "images": {
        "received": "TRUE",
        "analysed": "status = 'analysed'",
        "not_analysed": "status != 'analysed' AND kind != 'aside'",
        "set_aside": "kind = 'aside'",
        "on_disk": "held",
    },
    "reports": {"waiting": "state = 'waiting'", "delivered": "state = 'delivered'", "kept": "state = 'kept'"},
}


def read_status(config: Config) -> dict[str, Any]:
    """Counts since the folder was made, and `problems`: what needs someone's attention now."""
    spool = Spool(config.storage.folder)
    try:
        running = spool.is_claimed()
    except OSError as error:
        raise InputError(
            f"{spool.folder}: no node has run here that this user can see ({error.strerror}); check 'storage.folder'"
        ) from None
    status: dict[str, Any] = {
        "format": FORMAT,
        "running": running,
        "trial_folder": None if config.destination else str(spool.trial),
        "free_gb": round(spool.free_gb, 1),
    }
    problems = [] if running else ["the node is not running"]
    if spool.free_gb < config.storage.min_free_gb:
        problems.append("the disk is low, so new images are refused")
    with suppress(FileNotFoundError):
        problems.append(f"new images are refused: {spool.store_failure.read_text()}")
    with closing(connect(spool.database, read_only=True)) as database:
        database.execute("BEGIN")  # one moment for all counts
        for table, conditions in _COUNTS.items():
            columns = ", ".join(f"count(*) FILTER (WHERE {rule}) AS {name}" for name, rule in conditions.items())
            status[table] = dict(database.execute(f"SELECT {columns} FROM {table}").fetchone())
        oldest = database.execute("SELECT min(since) FROM reports WHERE state = 'waiting'").fetchone()[0]
        status["longest_wait_seconds"] = max(0, round(time.time() - oldest)) if oldest else 0
        for table in ("studies", "reports"):
            errors = database.execute(f"SELECT count(*), error FROM {table} WHERE error NOT NULL GROUP BY 2 LIMIT 10")
            problems += [f"{table} held up ({count}): {error}" for count, error in errors]
        problems += _missing_reports(database)
    return status | {"problems": problems}


def _missing_reports(database: sqlite3.Connection) -> list[str]:
    """The studies of the last day that got only some of their reports."""
    if database.execute("PRAGMA user_version").fetchone()[0] == 1:  # no node of this release has started here yet
        return []
    rows = database.execute(
        "SELECT name, missing_reports FROM studies WHERE missing_reports NOT NULL AND closed > ? "
        "ORDER BY closed DESC LIMIT 10",
        [time.time() - _DAY_S],
    )
    return [f"study {name} lacks a report: {cause}" for name, cause in rows]


def status_lines(status: dict[str, Any]) -> list[str]:
    trial = f", silent trial in {status['trial_folder']}" if status["trial_folder"] else ""
    return [
        f"Node: {'running' if status['running'] else 'stopped'}{trial}",
        *(
            f"{table.title()}: " + ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in status[table].items())
            for table in _COUNTS
        ),
        *([f"Longest wait: {status['longest_wait_seconds']:,} s"] if status["reports"]["waiting"] else []),
        f"Disk: {status['free_gb']} GB free",
        *(f"Problem: {problem}" for problem in status["problems"]),
    ]
