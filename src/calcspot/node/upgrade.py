"""Finishing the move from format 1 of the queue, which did not record whose each study is.

Each step may be done again, so a kill in the middle loses nothing.
"""

import logging
import shutil
from contextlib import suppress

from calcspot.errors import InputError
from calcspot.node.arrivals import RefusedObjectError, read_arrival
from calcspot.node.queue import Queue
from calcspot.node.records import Arrival, fingerprint
from calcspot.node.spool import FILE_MODE, Spool
from calcspot.storage.atomic import sync
from calcspot.storage.results import read_result
from calcspot.storage.stamps import file_sha256

log = logging.getLogger(__name__)


def identify_older_studies(queue: Queue, spool: Spool) -> None:
    """Read the patient of each study whose files are still here. A second patient under its UID gets her own study.

    A study whose files are gone stays without a patient, so an image that comes for it later starts a new one.
    """
    with queue.transaction() as database:
        studies = database.execute("SELECT name, held FROM studies WHERE study_id IS NULL").fetchall()
    for study, held in studies:
        for path in (spool.trial / study).glob("*.dcm"):
            path.chmod(FILE_MODE)  # format 1 kept them from the node's group
        if held and (arrivals := _arrivals(queue, spool, study)):
            _identify(queue, spool, study, arrivals)
    with queue.transaction() as database:  # a name is no patient's hash, and marks the study as done
        database.execute("UPDATE studies SET study_id = name WHERE study_id IS NULL")


def _arrivals(queue: Queue, spool: Spool, study: str) -> dict[str, Arrival]:
    with queue.transaction() as database:
        rows = database.execute("SELECT name FROM images WHERE study = ? AND held ORDER BY rowid", [study]).fetchall()
    arrivals = {}
    for (image,) in rows:
        try:
            if isinstance(arrival := read_arrival(spool.image(study, image)), Arrival):
                arrivals[image] = arrival
        except RefusedObjectError as error:
            log.warning("study %s: cannot tell whose image %s is: %s", study, image, error)
    return arrivals


def _identify(queue: Queue, spool: Spool, study: str, arrivals: dict[str, Arrival]) -> None:
    hashes = {image: file_sha256(spool.image(study, image)) for image in arrivals}
    study_id = next(iter(arrivals.values())).study_id
    strangers = [image for image, arrival in arrivals.items() if arrival.study_id != study_id]
    for image in strangers:
        copy = shutil.copyfile(spool.image(study, image), spool.incoming / "moved.dcm")
        sync(copy)
        queue.admit(copy, arrivals[image])
        log.warning("study %s: image %s is of another patient or exam, and gets a report of its own", study, image)
    with queue.transaction() as database:
        database.execute("UPDATE studies SET study_id = ? WHERE name = ?", [study_id, study])
        database.executemany(
            "UPDATE images SET sha256 = ?, side_and_view = ? WHERE study = ? AND name = ?",
            [(hashes[image], arrival.side_and_view, study, image) for image, arrival in arrivals.items()],
        )
        rows = database.execute("SELECT name FROM images WHERE study = ? AND reported", [study])
        reported = {row["name"] for row in rows}
        database.executemany("DELETE FROM images WHERE study = ? AND name = ?", [(study, name) for name in strangers])
        if reported.intersection(strangers):  # the report that two patients shared is replaced
            database.execute("UPDATE studies SET closed = NULL WHERE name = ?", [study])
            return
        for image in reported:
            with suppress(InputError):  # without its result, it is reported again if the study is opened again
                said = fingerprint(read_result(spool.result(study, image)))
                database.execute("UPDATE images SET fingerprint = ? WHERE study = ? AND name = ?", [said, study, image])
