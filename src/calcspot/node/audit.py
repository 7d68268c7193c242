"""The tables that `detect` writes, for every study that the node has reported. They outlive the images.

Each set of reports leaves its rows in a file of its own, so a kill loses none. The tables are those files joined.
"""

import json
import time
from contextlib import ExitStack, suppress
from io import StringIO
from pathlib import Path

from calcspot.node.records import QuietStudy
from calcspot.node.spool import Spool
from calcspot.reports.tables import TABLES, Tables, calcification_rows
from calcspot.storage.atomic import open_atomically, write_atomically
from calcspot.studies.study import Study

_REST_OVER_WORK = 50  # so that rewriting years of tables takes a fiftieth of a core


def keep_rows(spool: Spool, quiet: QuietStudy, study: Study) -> None:
    """Keep the study's rows, in place of those of the reports that its new ones replace. It may be done twice."""
    texts = {name: StringIO() for name in TABLES}
    findings = {view.image: view.findings for view in study.views if view.findings}
    Tables(texts, ()).add(study, {}, lambda image: calcification_rows(findings[image]))
    rows = {name: text.getvalue().partition("\n")[2] for name, text in texts.items()}
    write_atomically(_rows_folder(spool) / f"{quiet.name}_{quiet.revision}.json", json.dumps(rows), durable=True)
    if quiet.replaces:
        (_rows_folder(spool) / f"{quiet.name}_{quiet.revision - 1}.json").unlink(missing_ok=True)


class TableWriter:
    """One thread calls `step`."""

    def __init__(self, spool: Spool) -> None:
        self._spool, self._due, self._written_for = spool, 0.0, -1
        _rows_folder(spool).mkdir(parents=True, exist_ok=True)

    def step(self) -> bool:
        if time.monotonic() >= self._due:
            self.write()
        return False

    def write(self) -> None:
        """Join the rows, unless none has changed."""
        began, folder = time.monotonic(), _rows_folder(self._spool)
        changed_at, now = folder.stat().st_mtime_ns, time.time_ns()
        if changed_at == self._written_for:
            return
        with ExitStack() as stack:
            tables = {name: stack.enter_context(open_atomically(self._spool.tables / name)) for name in TABLES}
            Tables(tables, ())  # the headings
            for path in sorted(folder.glob("*.json")):
                with suppress(FileNotFoundError):  # replaced just now
                    for name, rows in json.loads(path.read_text()).items():
                        tables[name].write(rows)
        # A file system's clock is coarse, so a change may yet come that bears the same time.
        self._written_for = changed_at if now - changed_at > 2e9 else -1
        self._due = began + _REST_OVER_WORK * (time.monotonic() - began)


def _rows_folder(spool: Spool) -> Path:
    return spool.tables / ".rows"
