"""All that the node must not forget: what arrived, what is still to do, and what is still to send.

A file reaches the disk before the row that speaks of it. So a kill at any moment leaves work to be done again,
and never a row without its file. A report's UIDs count from the commit that queues it, and never change.

Studies and images go by the names of their folders and files, since a UID may have been used twice.
"""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from calcspot.node.database import connect
from calcspot.node.records import Admission, Arrival, Job, QuietStudy, StudyOutput, WaitingReport
from calcspot.node.rejections import is_rejected_early
from calcspot.node.spool import Spool
from calcspot.reports.dicom import Reference
from calcspot.storage.stamps import file_sha256

_BACK_OFF = "next_try = :now + min(:first * (1 << min(attempts, 30)), :max), attempts = attempts + 1, error = :error"


class Queue:
    """Safe to share among threads.

    Args:
        spool: The node's folder.
        quiet_s: How long nothing of a study must arrive before it closes.
        is_arriving: Whether an object of the study with this UID, whose quiet period ends then, may be on its way.
    """

    def __init__(self, spool: Spool, quiet_s: float, is_arriving: Callable[[str, float], bool]) -> None:
        self._spool, self._database = spool, connect(spool.database)
        self._quiet_s, self._is_arriving = quiet_s, is_arriving
        self._lock = threading.Lock()
        self._claimed: set[Job] = set()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._database:
            yield self._database

    def recover(self) -> None:
        """After a stop: drop what was never acknowledged, and give interrupted senders a whole quiet period again."""
        self._spool.sweep_incoming(None)
        self._spool.store_failure.unlink(missing_ok=True)
        with self.transaction() as database:
            database.execute(
                "UPDATE studies SET last_arrival = ?, next_try = 0 WHERE closed IS NULL", [time.monotonic()]
            )
            database.execute("UPDATE reports SET next_try = 0 WHERE state = 'waiting'")

    def admit(self, received: Path, arrival: Arrival) -> Admission:
        """Keep a received file and open its study, unless the file has come before, byte for byte.

        One that was not analysed then is tried again, as the cause may have been mended.
        """
        with self.transaction() as database:
            namesakes = database.execute(
                "SELECT images.* FROM images JOIN studies ON study = studies.name "
                "WHERE study_id = ? AND images.uid = ?",
                [arrival.study_id, arrival.image_uid],
            ).fetchall()
        # Analysis gives the hash later, which spares the sender the wait; but a raw image may never be analysed.
        sha256 = file_sha256(received) if namesakes or arrival.raw else None
        original = next((row for row in namesakes if self._sha256_of(row) == sha256), None)
        with self.transaction() as database:
            if original and (original["kind"] == "aside" or original["status"] in (None, "analysed")):
                database.execute(
                    "UPDATE studies SET last_arrival = ? WHERE study_id = ? AND closed IS NULL",
                    [time.monotonic(), arrival.study_id],
                )
                return Admission(original["study"], original["name"], duplicate=True)
            study = _open_study(database, arrival)
            database.commit()  # a file always has its study's row, by which it is deleted in time
            taken = {row["name"] for row in database.execute("SELECT name FROM images WHERE study = ?", [study])}
            image = original["name"] if original else _unused_name(arrival.image_uid, taken.__contains__)
            self._spool.keep(received, study, image)
            kind = "raw" if arrival.raw else "presentation"
            rejected = any(row["rejected"] for row in namesakes) or is_rejected_early(database, arrival)
            database.execute(
                "INSERT INTO images (study, name, uid, kind, source, side_and_view, sha256, rejected) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?) "
                "ON CONFLICT (study, name) DO UPDATE SET status = NULL, reported = reported AND held, held = 1",
                [study, image, arrival.image_uid, kind, arrival.source_uid, arrival.side_and_view, sha256, rejected],
            )
        return Admission(study, image, duplicate=False)

    def _sha256_of(self, image: sqlite3.Row) -> str | None:
        with suppress(FileNotFoundError):
            return image["sha256"] or file_sha256(self._spool.image(image["study"], image["name"]))
        return None

    @contextmanager
    def next_job(self) -> Iterator[Job | None]:
        """The oldest study's next job, which no other thread gets until the block ends.

        A presentation image is analysed as soon as it is here. A raw one waits until its study is quiet, as its
        presentation image may yet come.
        """
        with self.transaction() as database:
            job = next((job for job in self._due_jobs(database) if job not in self._claimed), None)
            if job:
                self._claimed.add(job)
        try:
            yield job
        finally:
            if job:
                with self._lock:
                    self._claimed.remove(job)

    def _due_jobs(self, database: sqlite3.Connection) -> Iterator[Job]:
        rows = database.execute(
            "SELECT studies.*, wanted.name AS image, kind FROM studies "
            "LEFT JOIN wanted ON study = studies.name AND status IS NULL "
            "WHERE closed IS NULL AND next_try <= ? ORDER BY last_arrival",
            [time.monotonic()],
        )
        for row in rows:
            if row["kind"] == "presentation" or self._is_quiet(row):
                yield Job(row["name"], row["image"])

    def _is_quiet(self, study: sqlite3.Row) -> bool:
        end = study["last_arrival"] + self._quiet_s
        return end <= time.monotonic() and not self._is_arriving(study["uid"], end)

    def record_result(self, job: Job, status: str, sha256: str | None, *, set_aside: bool) -> None:
        with self.transaction() as database:
            database.execute(
                "UPDATE images SET status = :status, sha256 = :sha256, kind = CASE WHEN :set_aside THEN 'aside' "
                "WHEN kind = 'aside' THEN 'presentation' ELSE kind END WHERE study = :study AND name = :image",
                {"status": status, "sha256": sha256, "set_aside": set_aside, "study": job.study, "image": job.image},
            )

    def quiet_study(self, study: str) -> QuietStudy | None:
        """What the study's next reports are made from; None if more has come since its job was given out."""
        with self.transaction() as database:
            row = database.execute("SELECT * FROM studies WHERE name = ?", [study]).fetchone()
            images = database.execute("SELECT * FROM wanted WHERE study = ? ORDER BY position", [study]).fetchall()
            if not self._is_quiet(row) or not all(image["status"] for image in images):
                return None
            earlier = database.execute("SELECT * FROM images WHERE study = ?", [study]).fetchall()
            last_reports = database.execute(
                "SELECT sop_class, series, uid FROM reports WHERE study = ? AND revision = ?", [study, row["revision"]]
            ).fetchall()
        # Once earlier images are deleted, a new report adds to theirs: to replace it would withdraw their marks.
        covers_earlier = any(image["held"] and image["reported"] for image in earlier)
        wanted = {image["name"] for image in images}
        withdrawn = [
            image for image in earlier if image["held"] and image["fingerprint"] and image["name"] not in wanted
        ]
        return QuietStudy(
            name=study,
            last_arrival=row["last_arrival"],
            revision=row["revision"] + 1,
            images=[image["name"] for image in images],
            mammograms=[image["name"] for image in images if image["kind"] != "aside"],
            reported_fingerprints={image["fingerprint"] for image in earlier if image["fingerprint"]},
            withdrawn=[image["name"] for image in withdrawn],
            replaces=[Reference(*report) for report in last_reports if covers_earlier],
        )

    def close_study(self, study: QuietStudy, output: StudyOutput, *, trial: bool) -> bool:
        """Keep and queue the reports, all or none. Returns False if something came while they were made."""
        now, spool = time.time(), self._spool
        with self.transaction() as database:
            row = database.execute("SELECT * FROM studies WHERE name = ?", [study.name]).fetchone()
            if row["last_arrival"] != study.last_arrival or not self._is_quiet(row):
                return False
            database.execute(
                "UPDATE studies SET closed = ?, attempts = 0, error = NULL WHERE name = ?", [now, study.name]
            )
            if not output.reports:
                return True
            database.execute(
                "UPDATE studies SET revision = ?, missing_reports = ? WHERE name = ?",
                [study.revision, "; ".join(output.problems) or None, study.name],
            )
            for image in study.withdrawn:
                database.execute(
                    "UPDATE images SET fingerprint = NULL WHERE study = ? AND name = ?", [study.name, image]
                )
            for image in {*study.mammograms, *output.fingerprints}:
                database.execute(
                    "UPDATE images SET reported = 1, fingerprint = ifnull(?, fingerprint) WHERE study = ? AND name = ?",
                    [output.fingerprints.get(image), study.name, image],
                )
                if trial and image in study.mammograms:
                    spool.keep_for_trial(spool.image(study.name, image))
                    spool.keep_for_trial(spool.result(study.name, image))
            for report in output.reports:
                spool.keep_report(spool.report(study.name, study.revision, report.name), report.content, trial=trial)
                database.execute(
                    "INSERT INTO reports (sop_class, series, uid, study, revision, name, state, since) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    [*report.reference, study.name, study.revision, report.name, "kept" if trial else "waiting", now],
                )
        return True

    def due_reports(self, limit: int) -> list[WaitingReport]:
        """Oldest first. A report never overtakes the one that it replaces."""
        with self.transaction() as database:
            rows = database.execute(
                "SELECT * FROM reports AS this WHERE state = 'waiting' AND next_try <= ? AND NOT EXISTS ("
                "SELECT 1 FROM reports INDEXED BY study_reports WHERE study = this.study "
                "AND sop_class = this.sop_class AND revision < this.revision AND state = 'waiting'"
                ") ORDER BY since LIMIT ?",
                [time.monotonic(), limit],
            ).fetchall()
        return [
            WaitingReport(
                row["uid"],
                row["sop_class"],
                row["study"],
                self._spool.report(row["study"], row["revision"], row["name"]),
            )
            for row in rows
        ]

    def record_delivery(self, report: WaitingReport) -> None:
        with self.transaction() as database:
            database.execute(
                "UPDATE reports SET state = 'delivered', since = ?, error = NULL WHERE uid = ?",
                [time.time(), report.uid],
            )

    def postpone_study(self, study: str, error: str, first_s: float, max_s: float) -> None:
        """Try its job again later. The wait doubles with each failure, up to `max_s`."""
        self._postpone(f"UPDATE studies SET {_BACK_OFF} WHERE name = :key", [study], error, first_s, max_s)

    def defer_study(self, study: str, wait_s: float) -> None:
        """Give its next job out a little later. Nothing has failed."""
        with self.transaction() as database:
            database.execute("UPDATE studies SET next_try = ? WHERE name = ?", [time.monotonic() + wait_s, study])

    def postpone_reports(self, uids: Sequence[str], error: str, first_s: float, max_s: float) -> None:
        """Send these later. The wait doubles with each failure, up to `max_s`."""
        self._postpone(f"UPDATE reports SET {_BACK_OFF} WHERE uid = :key", uids, error, first_s, max_s)

    def _postpone(self, statement: str, keys: Sequence[str], error: str, first_s: float, max_s: float) -> None:
        values = {"now": time.monotonic(), "first": first_s, "max": max_s, "error": error}
        with self.transaction() as database:
            database.executemany(statement, [values | {"key": key} for key in keys])

    def delete_one_expired(self, keep_s: float) -> str | None:
        """Delete the files of a study that was closed, and all its reports delivered, at least this long ago."""
        with self.transaction() as database:
            row = database.execute(
                "SELECT name FROM studies WHERE held AND closed <= :time AND NOT EXISTS ("
                "SELECT 1 FROM reports WHERE study = studies.name AND (state = 'waiting' OR since > :time)) LIMIT 1",
                {"time": time.time() - keep_s},
            ).fetchone()
            if row is None:
                return None
            database.execute("UPDATE images SET held = 0 WHERE study = ?", row)
            database.commit()
            self._spool.delete(row["name"])
            database.execute("UPDATE studies SET held = 0 WHERE name = ?", row)
        return row["name"]


def _open_study(database: sqlite3.Connection, arrival: Arrival) -> str:
    """The name of the arrival's study, which is made if it is new and opened again if it had closed."""
    if known := database.execute("SELECT name FROM studies WHERE study_id = ?", [arrival.study_id]).fetchone():
        database.execute(
            "UPDATE studies SET last_arrival = ?, closed = NULL, held = 1, next_try = 0 WHERE name = ?",
            [time.monotonic(), known["name"]],
        )
        return known["name"]
    name = _unused_name(
        arrival.study_uid,
        lambda name: bool(database.execute("SELECT 1 FROM studies WHERE name = ?", [name]).fetchone()),
    )
    database.execute(
        "INSERT INTO studies (name, uid, study_id, last_arrival) VALUES (?, ?, ?, ?)",
        [name, arrival.study_uid, arrival.study_id, time.monotonic()],
    )
    return name


def _unused_name(uid: str, is_taken: Callable[[str], bool]) -> str:
    name, number = uid, 1
    while is_taken(name):
        number += 1
        name = f"{uid}-{number}"
    return name
