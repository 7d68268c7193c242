"""The sending side: queued reports to the destination, until it has taken each."""

import logging
from collections.abc import Sequence
from contextlib import closing

from calcspot.node.config import Destination
from calcspot.node.log import safe_cause
from calcspot.node.queue import Queue
from calcspot.node.records import WaitingReport
from calcspot.pacs.connection import Connection, PacsError, PacsUnavailableError
from calcspot.pacs.protocols import open_pacs

_REPORTS_AT_ONCE = 100

log = logging.getLogger(__name__)


def deliver(connection: Connection, settings: Destination, queue: Queue) -> bool:
    """Send the reports that are due, by C-STORE or STOW-RS. Returns False if none is."""

    def postpone(reports: Sequence[WaitingReport], cause: str) -> None:
        waits_s = settings.first_retry_seconds, settings.max_retry_seconds
        queue.postpone_reports([report.uid for report in reports], cause, *waits_s)
        log.warning("%d reports will be sent later: %s", len(reports), cause)

    reports = queue.due_reports(_REPORTS_AT_ONCE)
    if not reports:
        return False
    with closing(open_pacs(connection, sends={report.sop_class for report in reports})) as pacs:
        try:
            pacs.connect()
        except PacsError as error:
            postpone(reports, f"cannot reach the destination: {error}")
            return True
        for report in reports:
            try:
                pacs.store(report.path, report.sop_class)
            except PacsUnavailableError as error:  # this report may be the cause, so the others are still due
                postpone([report], f"cannot reach the destination: {error}")
                break
            except Exception as error:  # such as a file that was deleted by hand; the others must still go
                postpone([report], f"the destination did not get it: {safe_cause(error)}")
            else:
                queue.record_delivery(report)
                log.info("study %s: delivered %s as %s", report.study, report.path.name, report.uid)
    return True
