"""Rejection notes in the queue. A rejected image is not reported, and a report that counted it is replaced."""

import logging
import sqlite3
import time

from calcspot.node.records import Arrival, RejectionNote

_TOO_LATE = "an image of its report was rejected after its files were deleted; withdraw that report in the PACS"

log = logging.getLogger(__name__)


def record_rejections(database: sqlite3.Connection, note: RejectionNote) -> None:
    """Where several patients have an image under the UIDs, the note's own patient is meant, if she is among them."""
    for study_uid, image_uid in note.images:
        rows = database.execute(
            "SELECT study, study_id, images.held, fingerprint, rejected FROM images JOIN studies "
            "ON study = studies.name WHERE studies.uid = ? AND images.uid = ?",
            [study_uid, image_uid],
        ).fetchall()
        if not rows:
            database.execute("INSERT OR IGNORE INTO early_rejections VALUES (?, ?)", [study_uid, image_uid])
        for row in [row for row in rows if row["study_id"] == note.study_id] or rows:
            if not row["rejected"]:
                _reject(database, row, image_uid)


def is_rejected_early(database: sqlite3.Connection, arrival: Arrival) -> bool:
    uids = [arrival.study_uid, arrival.image_uid]
    return bool(
        database.execute("SELECT 1 FROM early_rejections WHERE study_uid = ? AND image_uid = ?", uids).fetchone()
    )


def _reject(database: sqlite3.Connection, image: sqlite3.Row, uid: str) -> None:
    study = image["study"]
    database.execute("UPDATE images SET rejected = 1 WHERE study = ? AND uid = ?", [study, uid])
    log.info("study %s: a note rejected %s", study, uid)
    if image["held"]:  # a new quiet period, in which a repeat of the view may come
        database.execute(
            "UPDATE studies SET last_arrival = ?, closed = NULL, next_try = 0 WHERE name = ?", [time.monotonic(), study]
        )
    elif image["fingerprint"]:
        log.error("study %s: %s", study, _TOO_LATE)
        database.execute(
            "UPDATE studies SET missing_reports = ?, closed = CASE WHEN closed THEN ? END WHERE name = ?",
            [_TOO_LATE, time.time(), study],
        )
