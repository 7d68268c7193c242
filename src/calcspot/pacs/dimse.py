"""A PACS by C-FIND, C-GET or C-MOVE in the study root model, and C-STORE (PS3.4 annexes B and C)."""

import socket
import ssl
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import AE, Association, _config, build_context, build_role, evt
from pynetdicom.status import STATUS_PENDING, STATUS_SUCCESS, STATUS_WARNING, code_to_category

from calcspot.pacs.connection import (
    Connection,
    Level,
    Matches,
    PacsAccessError,
    PacsError,
    PacsUnavailableError,
)
from calcspot.reading.refusals import ACCEPTED_CLASSES

PDU_BYTES = 2**20

_PLAIN: list[str | uid.UID] = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
LOSSLESS_SYNTAXES = [
    *_PLAIN,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.RLELossless,
]
# With one context for each, a PACS sends an image as it is stored. An association holds 128 contexts.
_SYNTAXES: list[str | uid.UID] = [
    *LOSSLESS_SYNTAXES,
    uid.JPEGBaseline8Bit,
    uid.JPEGExtended12Bit,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
]
_IMAGE_CLASSES = [*ACCEPTED_CLASSES, uid.BreastTomosynthesisImageStorage]  # the last may hold a synthetic view

_FIND, _MOVE, _GET = (uid.UID(f"1.2.840.10008.5.1.4.1.2.2.{number}") for number in (1, 2, 3))
_OUT_OF_RESOURCES, _CANCELLED, _UNKNOWN_DESTINATION, _NOT_WANTED = 0xA700, 0xFE00, 0xA801, 0x0124
_REJECTED_FOR_NOW = 2  # PS3.8 table 9-21

# pynetdicom would write out every message and identifier for its log, which is slow and holds names.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False


class DimsePacs:
    """A `Pacs`. It keeps one association, and makes another when that is lost."""

    def __init__(
        self,
        connection: Connection,
        title: str,
        host: str,
        port: int,
        tls: ssl.SSLContext | None,
        sends: Collection[str],
    ) -> None:
        self._connection, self._title, self._host, self._port, self._tls = connection, title, host, port, tls
        self._sends = sends
        self._entity = AE(connection.own_title)
        self._entity.connection_timeout = self._entity.acse_timeout = connection.timeout_s
        self._entity.dimse_timeout = self._entity.network_timeout = connection.timeout_s
        self._entity.maximum_pdu_size = PDU_BYTES
        self._association: Association | None = None
        self._is_listening = False
        self._awaited: dict[str, bytes] = {}

    def connect(self) -> None:
        self._established()

    def close(self) -> None:
        if self._association:
            self._association.release()
        self._entity.shutdown()

    def find(self, level: Level, matching: Mapping[str, str], returning: Sequence[str]) -> Matches:
        query, rows = _identifier(level, dict.fromkeys(returning, "") | dict(matching)), []
        association = self._offering(_FIND, "it answers no queries (C-FIND) from this title")
        for status, row in association.send_c_find(query, _FIND):
            if code_to_category(code := _code_of(status)) == STATUS_PENDING and row is not None:
                rows.append(row)
        if code != 0 and not rows and code != _CANCELLED:
            raise _status_error(code)
        return Matches(rows, cut_short=code != 0)

    def retrieve(self, study_uid: str, series_uid: str, image_uid: str) -> bytes:
        uids = {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series_uid, "SOPInstanceUID": image_uid}
        query, self._awaited = _identifier("IMAGE", uids), {image_uid: b""}
        if port := self._connection.move_port:
            association = self._offering(_MOVE, "it does not offer C-MOVE; give no port for it, to use C-GET")
            self._listen(association, port)
            answers = association.send_c_move(query, self._connection.own_title, _MOVE)
        else:
            answers = self._offering(_GET, "it does not offer C-GET; give a port for C-MOVE").send_c_get(query, _GET)
        code = [_code_of(status) for status, _ in answers][-1]
        if content := self._awaited.pop(image_uid):
            return content
        if code == _UNKNOWN_DESTINATION:
            raise PacsAccessError(f"it knows no destination {self._connection.own_title}; add that, with port {port}")
        hint = f"; check that it sends to {self._connection.own_title} on port {port}" if port else ""
        raise _status_error(code, f"it did not send an image (status 0x{code:04X}){hint}")

    def store(self, path: Path, sop_class: str) -> None:
        association = self._offering(sop_class, f"it does not take the class {sop_class} (analysis.formats)")
        code = _code_of(association.send_c_store(path))
        if code_to_category(code) not in (STATUS_SUCCESS, STATUS_WARNING):
            raise PacsError(f"it answered with status 0x{code:04X}")

    def _offering(self, sop_class: str, refusal: str) -> Association:
        association = self._established()
        if sop_class not in {context.abstract_syntax for context in association.accepted_contexts}:
            raise PacsAccessError(refusal)
        return association

    def _established(self) -> Association:
        if self._association and self._association.is_established:
            return self._association
        moves = self._connection.move_port
        contexts = [build_context(kind, _PLAIN) for kind in self._sends or (_FIND, _MOVE if moves else _GET)]
        arriving = [] if self._sends or moves else _IMAGE_CLASSES
        try:
            association = self._association = self._entity.associate(
                self._host,
                self._port,
                contexts + [build_context(kind, syntax) for kind in arriving for syntax in _SYNTAXES],
                ae_title=self._title,
                max_pdu=PDU_BYTES,
                ext_neg=[build_role(kind, scp_role=True) for kind in arriving],
                tls_args=(self._tls, self._host) if self._tls else None,
                evt_handlers=[(evt.EVT_CONN_OPEN, self._on_connection), (evt.EVT_C_STORE, self._on_image)],
            )
        except OSError as error:
            raise PacsUnavailableError(f"cannot reach {self._host}: {error.strerror}") from None
        if association.is_established:
            return association
        if association.is_rejected:
            answer: Any = association.acceptor.primitive
            kind = PacsUnavailableError if answer.result == _REJECTED_FOR_NOW else PacsAccessError
            titles = f"check its title, and that it knows {self._connection.own_title}"
            raise kind(f"it rejected the association ({answer.reason_str}); {titles}")
        if association.rejected_contexts:
            wanted = "these kinds of report (analysis.formats)" if self._sends else "the queries"
            raise PacsAccessError(f"it takes none of {wanted}")
        check = "; check that it is running, and that its certificate is trusted" if self._tls else ""
        raise PacsUnavailableError(f"no association with {self._host}:{self._port}{check}")

    def _on_connection(self, event: Any) -> None:
        limit_waiting(event.assoc.dul.socket.socket, self._connection.timeout_s)

    def _listen(self, association: Association, port: int) -> None:
        """Only on the address by which the PACS was reached."""
        if self._is_listening:
            return
        link: Any = association.dul.socket
        contexts = [build_context(kind, _SYNTAXES) for kind in _IMAGE_CLASSES]
        handlers: list[Any] = [(evt.EVT_CONN_OPEN, self._on_connection), (evt.EVT_C_STORE, self._on_image)]
        try:
            self._entity.start_server((link.socket.getsockname()[0], port), False, None, handlers, contexts=contexts)
        except OSError as error:
            raise PacsAccessError(f"cannot listen for C-MOVE on port {port} ({error.strerror}); give another") from None
        self._is_listening = True

    def _on_image(self, event: evt.Event) -> int:
        """Take the image that was asked for, and no other."""
        request: Any = event.request
        if request.AffectedSOPInstanceUID not in self._awaited:
            return _NOT_WANTED
        in_file = _config.STORE_RECV_CHUNKED_DATASET  # as in the node; the setting is the whole process's
        content = event.dataset_path.read_bytes() if in_file else event.encoded_dataset()
        self._awaited[request.AffectedSOPInstanceUID] = content
        return 0


def limit_waiting(connection: socket.socket, timeout_s: float) -> None:
    """Give up on a silent peer, and send each short message at once."""
    connection.settimeout(timeout_s)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _identifier(level: Level, keys: Mapping[str, str]) -> Dataset:
    query = Dataset()
    query.QueryRetrieveLevel = level
    if not all(value.isascii() for value in keys.values()):
        query.SpecificCharacterSet = "ISO_IR 192"
    for keyword, value in keys.items():
        setattr(query, keyword, value or None)
    return query


def _code_of(status: Dataset) -> int:
    if "Status" not in status:
        raise PacsUnavailableError("it broke off, or did not answer in time")
    return int(status.Status)


def _status_error(code: int, message: str = "") -> PacsError:
    kind = PacsUnavailableError if code == _OUT_OF_RESOURCES else PacsError
    return kind(message or f"it answered with status 0x{code:04X}")
