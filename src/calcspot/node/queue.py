"""All that the node must not forget: what arrived, what is still to do, and what is still to send.

A file reaches the disk before the row that speaks of it. So a kill at any moment leaves work to be done again,
and never a row without its file. A report's UIDs count from the commit that queues it, and never change.
"""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from calcspot.node.database import connect
from calcspot.node.spool import Spool
from calcspot.reports.dicom import Reference

Kind = Literal["presentation", "raw", "aside"]


@dataclass(frozen=True)
class Job:
    """An image to analyse or, with no image, a study to close."""

    study: str
    image: str | None = None


@dataclass(frozen=True)
class Closing:
    """A study as it stood when its quiet period ended. `images` is empty if there is nothing new to report."""

    study: str
    last_arrival: float
    revision: int
    images: Sequence[str]
    replaces: Sequence[Reference]


@dataclass(frozen=True)
class Outgoing:
    uid: str
    sop_class: str
    study: str
    path: Path


class Queue:
    """Safe to share among threads."""

    def __init__(self, spool: Spool) -> None:
        self._spool, self._database = spool, connect(spool.database)
        self._lock = threading.Lock()
        self._claimed: set[Job] = set()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def recover(self) -> None:
        """After a stop: drop what was never acknowledged, and give interrupted senders a whole quiet period again."""
        self._spool.sweep_incoming(0)
        with self._transaction() as database:
            database.execute("UPDATE studies SET last_arrival = ?, next_try = 0 WHERE closed IS NULL", [time.time()])
            database.execute("UPDATE reports SET next_try = 0 WHERE state = 'waiting'")

    def admit(self, received: Path, study: str, image: str, kind: Kind, source: str | None) -> bool:
        """Keep a received file and open its study. Returns False for a duplicate, which is not kept."""
        with self._transaction() as database:
            if database.execute("SELECT 1 FROM images WHERE study = ? AND uid = ?", [study, image]).fetchone():
                database.execute(
                    "UPDATE studies SET last_arrival = ? WHERE uid = ? AND closed IS NULL", [time.time(), study]
                )
                return False
            database.execute(
                "INSERT INTO studies (uid, last_arrival) VALUES (?, ?) "
                "ON CONFLICT DO UPDATE SET last_arrival = excluded.last_arrival, closed = NULL, held = 1",
                [study, time.time()],
            )
            database.commit()  # a file always has its study's row, by which it is deleted in time
            self._spool.keep(received, study, image)
            database.execute(
                "INSERT INTO images (study, uid, kind, source) VALUES (?, ?, ?, ?)", [study, image, kind, source]
            )
        return True

    @contextmanager
    def next_job(self, quiet_s: float) -> Iterator[Job | None]:
        """The oldest study's next job, which no other thread gets until the block ends.

        A presentation image is analysed as soon as it is here. A raw one waits until its study is quiet, as its
        presentation image may yet come.
        """
        now = time.time()
        with self._transaction() as database:
            rows = database.execute(
                "SELECT studies.uid, wanted.uid FROM studies "
                "LEFT JOIN wanted ON study = studies.uid AND status IS NULL "
                "WHERE closed IS NULL AND next_try <= ? AND (last_arrival <= ? OR kind = 'presentation') "
                "ORDER BY last_arrival LIMIT ?",
                [now, now - quiet_s, len(self._claimed) + 1],
            ).fetchall()
            job = next((Job(*row) for row in rows if Job(*row) not in self._claimed), None)
            if job:
                self._claimed.add(job)
        try:
            yield job
        finally:
            if job:
                with self._lock:
                    self._claimed.remove(job)

    def record_result(self, job: Job, status: str) -> None:
        with self._transaction() as database:
            database.execute("UPDATE images SET status = ? WHERE study = ? AND uid = ?", [status, job.study, job.image])

    def closing(self, study: str, quiet_s: float) -> Closing | None:
        """What the study's next reports are made from; None if more has arrived since its job was given out."""
        with self._transaction() as database:
            row = database.execute("SELECT * FROM studies WHERE uid = ?", [study]).fetchone()
            images = database.execute("SELECT * FROM wanted WHERE study = ? ORDER BY position", [study]).fetchall()
            if row["last_arrival"] > time.time() - quiet_s or not all(image["status"] for image in images):
                return None
            # Once earlier images are deleted, a new report adds to theirs: to replace it would withdraw their marks.
            covers_earlier = database.execute(
                "SELECT 1 FROM images WHERE study = ? AND reported AND held", [study]
            ).fetchone()
            earlier = database.execute(
                "SELECT sop_class, series, uid FROM reports WHERE study = ? AND revision = ?", [study, row["revision"]]
            ).fetchall()
        return Closing(
            study,
            row["last_arrival"],
            row["revision"] + 1,
            [] if all(image["reported"] for image in images) else [image["uid"] for image in images],
            [Reference(*report) for report in earlier if covers_earlier],
        )

    def close_study(self, closing: Closing, reports: Mapping[str, tuple[Reference, bytes]], *, trial: bool) -> bool:
        """Keep and queue the reports, all or none. Returns False if something arrived while they were made."""
        now, spool, study = time.time(), self._spool, closing.study
        with self._transaction() as database:
            if not database.execute(
                "UPDATE studies SET closed = ?, revision = revision + ?, attempts = 0, error = NULL "
                "WHERE uid = ? AND last_arrival = ?",
                [now, bool(reports), study, closing.last_arrival],
            ).rowcount:
                return False
            for image in closing.images:
                database.execute("UPDATE images SET reported = 1 WHERE study = ? AND uid = ?", [study, image])
                if trial:
                    spool.keep_for_trial(spool.image(study, image))
                    spool.keep_for_trial(spool.result(study, image))
            for name, (reference, content) in reports.items():
                spool.keep_report(spool.report(study, closing.revision, name), content, trial=trial)
                database.execute(
                    "INSERT INTO reports (sop_class, series, uid, study, revision, name, state, since) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    [*reference, study, closing.revision, name, "kept" if trial else "waiting", now],
                )
        return True

    def due_reports(self, limit: int) -> list[Outgoing]:
        """Oldest first. A report never overtakes the one that it replaces."""
        with self._transaction() as database:
            rows = database.execute(
                "SELECT * FROM reports AS this WHERE state = 'waiting' AND next_try <= ? AND NOT EXISTS ("
                "SELECT 1 FROM reports INDEXED BY study_reports WHERE study = this.study "
                "AND sop_class = this.sop_class AND revision < this.revision AND state = 'waiting'"
                ") ORDER BY since LIMIT ?",
                [time.time(), limit],
            ).fetchall()
        return [
            Outgoing(uid, sop_class, study, self._spool.report(study, revision, name))
            for uid, _, sop_class, study, revision, name, *_ in rows
        ]

    def record_delivery(self, report: Outgoing) -> None:
        with self._transaction() as database:
            database.execute(
                "UPDATE reports SET state = 'delivered', since = ?, error = NULL WHERE uid = ?",
                [time.time(), report.uid],
            )

    def postpone(
        self, table: Literal["studies", "reports"], uids: Sequence[str], error: str, first_s: float, max_s: float
    ) -> None:
        """Try these again later. The wait doubles with each failure, up to `max_s`."""
        with self._transaction() as database:
            database.executemany(
                f"UPDATE {table} SET next_try = ? + min(? * (1 << min(attempts, 30)), ?), "
                "attempts = attempts + 1, error = ? WHERE uid = ?",
                [(time.time(), first_s, max_s, error, uid) for uid in uids],
            )

    def delete_one_expired(self, keep_s: float) -> str | None:
        """Delete the files of a study that was closed, and all its reports delivered, at least this long ago."""
        with self._transaction() as database:
            row = database.execute(
                "SELECT uid FROM studies WHERE held AND closed <= :time AND NOT EXISTS ("
                "SELECT 1 FROM reports WHERE study = studies.uid AND (state = 'waiting' OR since > :time)) LIMIT 1",
                {"time": time.time() - keep_s},
            ).fetchone()
            if row is None:
                return None
            database.execute("UPDATE images SET held = 0 WHERE study = ?", row)
            database.commit()
            self._spool.delete(row["uid"])
            database.execute("UPDATE studies SET held = 0 WHERE uid = ?", row)
        return row["uid"]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._database:
            yield self._database
