"""Asking the PACS for a woman's last exam, in a thread of its own, so that no study waits long for it.

Nothing of this is in the queue. After a restart the PACS is asked again, for the images that are still missing.
"""

import logging
import queue
import shutil
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from pydicom.uid import DigitalMammographyXRayImageStorageForProcessing

from calcspot.mammogram import Header
from calcspot.node.log import safe_cause
from calcspot.node.spool import Spool
from calcspot.pacs.connection import Connection, PacsError
from calcspot.pacs.download import download
from calcspot.pacs.protocols import open_pacs
from calcspot.pacs.search import ListedImage, earlier_exams

NONE_FOUND = "No earlier exam was found in the PACS."
NOT_FETCHED = "No earlier exam was compared, as the PACS did not supply one in time."

log = logging.getLogger(__name__)


@dataclass
class PriorExam:
    """The files of a study's prior, or a sentence for its report on why there are none."""

    study: str
    header: Header
    files: Sequence[Path] = ()
    note: str | None = NOT_FETCHED
    deadline: float | None = None
    finished: threading.Event = field(default_factory=threading.Event)


class PriorExams:
    """Safe to share among threads. One thread calls `step`, so the PACS gets one request at a time."""

    def __init__(self, connection: Connection, wait_s: float, spool: Spool) -> None:
        self._connection, self._wait_s, self._spool = connection, wait_s, spool
        self._asked: dict[str, PriorExam] = {}
        self._waiting: queue.SimpleQueue[PriorExam] = queue.SimpleQueue()

    def ask(self, study: str, header: Header) -> PriorExam:
        """Start the search, unless it has been started."""
        prior = self._asked.setdefault(study, new := PriorExam(study, header))
        if prior is new:
            self._waiting.put(prior)
        return prior

    def answer(self, study: str, header: Header) -> tuple[Sequence[Path], str | None] | None:
        """Its files and its note; None while it is worth waiting. The wait counts from the first of these calls."""
        prior = self.ask(study, header)
        prior.deadline = prior.deadline or time.monotonic() + self._wait_s
        if prior.finished.is_set():
            return prior.files, prior.note
        if time.monotonic() < prior.deadline:
            return None
        log.warning("study %s: goes on without a prior after %g s", study, self._wait_s)
        return (), NOT_FETCHED

    def forget(self, study: str) -> None:
        self._asked.pop(study, None)

    def step(self) -> bool:
        """Fetch the next prior. Returns False if none is asked for."""
        if self._waiting.empty():
            return False
        prior = self._waiting.get()
        try:
            if self._asked.get(prior.study) is prior:
                self._fetch(prior)
        except Exception as error:  # whatever befalls it, the report goes without
            log.warning("study %s: no prior from the PACS: %s", prior.study, safe_cause(error))
        finally:
            prior.finished.set()
            if not any((self._spool.studies / prior.study).glob("*.dcm")):  # it was deleted while its prior came
                shutil.rmtree(self._spool.priors(prior.study), ignore_errors=True)
        return True

    def _fetch(self, prior: PriorExam) -> None:
        with closing(open_pacs(self._connection)) as pacs:
            for exam in earlier_exams(pacs, prior.header):
                got = download(pacs, exam, self._spool.priors(prior.study), _for_presentation)
                if got.failures and not got.files:
                    raise PacsError(got.failures[0])
                if got.files:
                    log.info("study %s: fetched its prior %s (images: %d)", prior.study, exam.uid, len(got.files))
                    prior.files, prior.note = got.files, None
                    return
        prior.note = NONE_FOUND


def _for_presentation(images: list[ListedImage]) -> list[ListedImage]:
    """Raw images would double the wait, and are needed only where the PACS has no others."""
    return [image for image in images if image.sop_class != DigitalMammographyXRayImageStorageForProcessing] or images
