"""The listening side: C-ECHO and C-STORE from listed senders."""

import logging
import socket
import socketserver
import sqlite3
import ssl
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydicom import Dataset, dcmread, uid
from pynetdicom import AE, _config, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from calcspot.node.config import Config, SettingError
from calcspot.node.queue import Kind, Queue
from calcspot.node.spool import Spool, is_uid
from calcspot.node.tls import listening_context
from calcspot.reading.dicom_header import header_of, text
from calcspot.reading.refusals import is_own_report
from calcspot.reports.dicom.study import is_mammogram, item
from calcspot.storage.atomic import sync

STORED, OUT_OF_RESOURCES, WRONG_CLASS, UNREADABLE = 0x0000, 0xA700, 0xA900, 0xC000
PDU_BYTES = 2**20

_LOSSLESS = {
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.RLELossless,
}
_CALLING_TITLE_UNKNOWN = (1, 1, 3)  # PS3.8 table 9-21

log = logging.getLogger(__name__)


@contextmanager
def receiving(config: Config, spool: Spool, queue: Queue) -> Iterator[int]:
    """Listen while the block runs, and give the port. The settings that pynetdicom keeps are the whole process's."""
    _config.UNRESTRICTED_STORAGE_SERVICE = True  # private classes too: one that is refused stalls a sender's queue
    _config.STORE_RECV_CHUNKED_DATASET = True
    tempfile.tempdir = str(spool.incoming)  # where chunks go; on the spool's file system, keeping one is a rename

    listen, receiver = config.listen, _Receiver(config, spool, queue)
    entity = AE(listen.ae_title)
    entity.add_supported_context(Verification)
    entity.require_called_aet = True
    entity.require_calling_aet = [sender.ae_title for sender in config.senders]
    entity.maximum_associations, entity.maximum_pdu_size = listen.max_associations, PDU_BYTES
    entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = listen.timeout_seconds
    tls = listening_context(listen.tls) if listen.tls else None
    handlers: list[Any] = [
        (evt.EVT_REQUESTED, receiver.negotiate),
        (evt.EVT_REJECTED, _log_rejection),
        (evt.EVT_C_STORE, receiver.store),
    ]
    try:
        server = entity.make_server(
            (listen.host, listen.port), evt_handlers=handlers, server_class=_Server, config=config, tls=tls
        )
    except OSError as error:
        raise SettingError("listen.host' or 'listen.port", f"{error.strerror} ({listen.host}:{listen.port})") from None
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    try:
        yield server.server_address[1]
    finally:
        socketserver.BaseServer.shutdown(server)  # pynetdicom's own is for servers that `start_server` made
        server.server_close()
        entity.shutdown()


class _Server(ThreadedAssociationServer):
    """pynetdicom shakes hands for TLS in the accepting thread, and reads with no time limit.

    One silent peer would shut all others out, or hold its place for ever. Here each has its own thread and a limit.
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, *arguments: Any, config: Config, tls: ssl.SSLContext | None, **options: Any) -> None:
        self._config, self._tls = config, tls
        super().__init__(*arguments, **options)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        listed = any(sender.is_at(client_address[0]) for sender in self._config.senders)
        if not listed:
            log.warning("closed a connection from %s, which is no listed sender's address", client_address[0])
        return listed

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            limit_waiting(request, self._config.listen.timeout_seconds)
            # A monitor's bare connection would count as an association until the time limit, even once it is closed.
            if request.recv(1, socket.MSG_PEEK):
                connection = self._tls.wrap_socket(request, server_side=True) if self._tls else request
                super().finish_request(connection, client_address)
                return
        except OSError as error:
            log.warning("no session with %s: %s", client_address[0], error)
        request.close()


def limit_waiting(connection: socket.socket, timeout_s: float) -> None:
    """Give up on a silent peer, and send each short message at once."""
    connection.settimeout(timeout_s)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


class _Receiver:
    def __init__(self, config: Config, spool: Spool, queue: Queue) -> None:
        self._config, self._spool, self._queue = config, spool, queue

    def negotiate(self, event: evt.Event) -> None:
        """A title counts only from its own address. Of the syntaxes offered, pynetdicom takes the first."""
        association = event.assoc
        request: Any = association.requestor.primitive
        address = association.requestor.address
        if not any(
            sender.ae_title == request.calling_ae_title and sender.is_at(address) for sender in self._config.senders
        ):
            association.acse.send_reject(*_CALLING_TITLE_UNKNOWN)
            _log_rejection(event)
            association.kill()  # waits until the rejection has left
            return
        for context in request.presentation_context_definition_list:
            context.transfer_syntax = sorted(context.transfer_syntax, key=lambda syntax: syntax not in _LOSSLESS)

    def store(self, event: evt.Event) -> int | Dataset:
        """Success is answered only when the file and its row are on the disk."""
        try:
            status, cause = self._store(event.dataset_path, event.request.AffectedSOPClassUID)
        except (OSError, sqlite3.Error) as error:
            log.error("cannot write to the node's folder: %s", error)
            status, cause = OUT_OF_RESOURCES, "the disk cannot be written"
        if status == STORED:
            return status
        log.warning("refused an object from %s: %s", event.assoc.requestor.ae_title, cause)
        return item(Status=status, ErrorComment=cause)

    def _store(self, received: Path, announced_class: str | None) -> tuple[int, str]:
        if self._spool.free_gb < self._config.storage.min_free_gb:
            return OUT_OF_RESOURCES, "the disk is low (storage.min_free_gb)"
        try:
            attributes = dcmread(received, stop_before_pixels=True, defer_size="1 MB")
            header, series = header_of(attributes), text(attributes, "SeriesInstanceUID")
            kind: Kind = "aside" if not is_mammogram(attributes) else "raw" if header.raw else "presentation"
            stated_class, ours = text(attributes, "SOPClassUID"), is_own_report(attributes)
        except Exception:  # damage raises every kind, and the message may quote a name
            return UNREADABLE, "its header cannot be read"
        study, image = header.study_uid or "", header.image_uid or ""
        if not (is_uid(study) and is_uid(image) and (series or kind == "aside")):
            return UNREADABLE, "its study, series or instance UID is missing or invalid"
        if stated_class != announced_class:
            return WRONG_CLASS, "its SOP class is not the one announced"
        if ours:
            log.info("study %s: ignored our own report %s", study, image)
            return STORED, ""
        sync(received)
        new = self._queue.admit(received, study, image, kind, header.source_uid)
        verb = "ignored the duplicate" if not new else "set aside" if kind == "aside" else "received"
        log.info("study %s: %s %s", study, verb, image)
        return STORED, ""


def _log_rejection(event: evt.Event) -> None:
    request: Any = event.assoc.requestor.primitive
    answer: Any = event.assoc.acceptor.primitive
    peer = event.assoc.requestor.address
    log.warning(
        "rejected %r at %s, calling %r: %s", request.calling_ae_title, peer, request.called_ae_title, answer.reason_str
    )
