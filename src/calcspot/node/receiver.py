"""The listening side: C-ECHO and C-STORE from listed senders."""

import logging
import socket
import socketserver
import sqlite3
import ssl
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydicom import Dataset
from pynetdicom import AE, _config, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from calcspot.node.arrivals import OUT_OF_RESOURCES, STORED, RefusedObjectError, read_arrival
from calcspot.node.config import Config
from calcspot.node.queue import Queue
from calcspot.node.records import RejectionNote
from calcspot.node.rejections import record_rejections
from calcspot.node.spool import Spool
from calcspot.node.transfers import Transfers
from calcspot.pacs.connection import SettingError, tls_context
from calcspot.pacs.dimse import LOSSLESS_SYNTAXES, PDU_BYTES, limit_waiting
from calcspot.reports.dicom.objects import item
from calcspot.storage.atomic import sync

_CALLING_TITLE_UNKNOWN = (1, 1, 3)  # PS3.8 table 9-21

log = logging.getLogger(__name__)


@contextmanager
def receiving(config: Config, spool: Spool, queue: Queue, transfers: Transfers) -> Iterator[int]:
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
    tls = tls_context("listen.tls.", **dict(listen.tls), listening=True) if listen.tls else None
    handlers: list[Any] = [
        (evt.EVT_REQUESTED, receiver.negotiate),
        (evt.EVT_REJECTED, _log_rejection),
        (evt.EVT_C_STORE, receiver.store),
        (evt.EVT_PDU_RECV, transfers.on_pdu),
        (evt.EVT_DIMSE_SENT, transfers.on_response),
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

    def finish_request(self, request: Any, client_address: Any) -> None:
        """The address is checked here, in the peer's own thread, as looking up a sender's name may be slow."""
        senders = sorted(self._config.senders, key=lambda sender: isinstance(sender.address, str))
        if not any(sender.is_at(client_address[0]) for sender in senders):
            log.warning("closed a connection from %s, which is no listed sender's address", client_address[0])
            request.close()
            return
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
            context.transfer_syntax = sorted(
                context.transfer_syntax, key=lambda syntax: syntax not in LOSSLESS_SYNTAXES
            )

    def store(self, event: evt.Event) -> int | Dataset:
        """Success is answered only when the file and its row are on the disk."""
        try:
            self._store(event.dataset_path)
        except RefusedObjectError as refusal:
            log.warning("refused an object from %s: %s", event.assoc.requestor.ae_title, refusal)
            return item(Status=refusal.status, ErrorComment=str(refusal))
        return STORED

    def _store(self, received: Path) -> None:
        try:
            if self._spool.free_gb < self._config.storage.min_free_gb:
                raise RefusedObjectError(OUT_OF_RESOURCES, "the disk is low (storage.min_free_gb)")
            if (arrival := read_arrival(received)) is None:
                log.info("ignored one of our own reports")
                return
            if isinstance(arrival, RejectionNote):
                with self._queue.transaction() as database:
                    record_rejections(database, arrival)
                return
            sync(received)
            kept = self._queue.admit(received, arrival)
            self._spool.store_failure.unlink(missing_ok=True)
        except (OSError, sqlite3.Error) as error:
            cause = f"the {'disk' if isinstance(error, OSError) else 'queue'} cannot be written"
            log.error("%s: %s", cause, error)
            with suppress(OSError):
                self._spool.store_failure.write_text(f"{cause} ({error})")
            raise RefusedObjectError(OUT_OF_RESOURCES, cause) from None
        log.info("study %s: %s %s", kept.study, "ignored the duplicate" if kept.duplicate else "received", kept.image)


def _log_rejection(event: evt.Event) -> None:
    request: Any = event.assoc.requestor.primitive
    answer: Any = event.assoc.acceptor.primitive
    peer = event.assoc.requestor.address
    log.warning(
        "rejected %r at %s, calling %r: %s", request.calling_ae_title, peer, request.called_ae_title, answer.reason_str
    )
