"""The sending side: queued reports to the destination, until it has taken each."""

import logging
from collections.abc import Sequence
from typing import Any

from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, Association, build_context, evt
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from calcspot.node.config import Destination
from calcspot.node.processor import safe_cause
from calcspot.node.queue import Queue, WaitingReport
from calcspot.node.receiver import limit_waiting
from calcspot.node.tls import sending_context

_REPORTS_AN_ASSOCIATION = 100

log = logging.getLogger(__name__)


class StorageSender:
    """The Storage SCU. One thread calls `step`."""

    def __init__(self, own_title: str, destination: Destination, queue: Queue) -> None:
        self._destination, self._queue = destination, queue
        self._tls = (sending_context(destination.tls), destination.host) if destination.tls else None
        self._entity = AE(own_title)
        for timeout in ("connection_timeout", "acse_timeout", "dimse_timeout", "network_timeout"):
            setattr(self._entity, timeout, destination.timeout_seconds)

    def step(self) -> bool:
        """Send the reports that are due. Returns False if none is."""
        reports = self._queue.due_reports(_REPORTS_AN_ASSOCIATION)
        if not reports:
            return False
        try:
            association = self._associate({report.sop_class for report in reports})
        except OSError as error:
            self._postpone(reports, f"cannot reach the destination: {error}")
            return True
        try:
            for report in reports:
                if cause := _send(association, report):
                    self._postpone([report], cause)
                else:
                    self._queue.record_delivery(report)
                    log.info("study %s: delivered %s as %s", report.study, report.path.name, report.uid)
                if not association.is_established:  # the rest are still due, and get a new association
                    break
        finally:
            association.release()
        return True

    def _associate(self, classes: set[str]) -> Association:
        destination = self._destination

        def on_connection(event: Any) -> None:
            limit_waiting(event.assoc.dul.socket.socket, destination.timeout_seconds)

        association = self._entity.associate(
            destination.host,
            destination.port,
            [build_context(kind, [ExplicitVRLittleEndian, ImplicitVRLittleEndian]) for kind in classes],
            ae_title=destination.ae_title,
            tls_args=self._tls,
            evt_handlers=[(evt.EVT_CONN_OPEN, on_connection)],
        )
        if association.is_established:
            return association
        if association.is_rejected:
            answer: Any = association.acceptor.primitive
            raise ConnectionError(f"it rejected the association ({answer.reason_str})")
        if association.rejected_contexts:
            raise ConnectionError("it takes none of these kinds of report (analysis.formats)")
        raise ConnectionError(f"no association with {destination.host}:{destination.port}")

    def _postpone(self, reports: Sequence[WaitingReport], cause: str) -> None:
        waits_s = self._destination.first_retry_seconds, self._destination.max_retry_seconds
        self._queue.postpone_reports([report.uid for report in reports], cause, *waits_s)
        log.warning("%d reports will be sent later: %s", len(reports), cause)


def _send(association: Association, report: WaitingReport) -> str | None:
    """Why the report was not delivered; None if it was."""
    if report.sop_class not in {context.abstract_syntax for context in association.accepted_contexts}:
        return f"the destination does not take the class {report.sop_class} (analysis.formats)"
    try:
        status = association.send_c_store(report.path).get("Status")
    except Exception as error:  # such as a file that was deleted by hand; the others must still go
        return safe_cause(error)
    if status is None:
        return "the destination did not answer"
    delivered = code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING)
    return None if delivered else f"the destination answered with status 0x{status:04X}"
