"""The objects that are on their way in, so that no study closes while one of its images is still arriving."""

import threading
import time
from dataclasses import dataclass, field

from pynetdicom import Association, evt
from pynetdicom.pdu import P_DATA_TF

_HEADER_BYTES = 2**17  # the Study Instance UID comes within the first few kilobytes of a mammogram
_STUDY_UID_TAG = b"\x20\x00\x0d\x00"  # (0020,000D), little endian


@dataclass
class _Transfer:
    began: float
    start: bytearray = field(default_factory=bytearray)

    @property
    def shows_its_study(self) -> bool:
        """Not before its header has come, and never in a deflated or big-endian syntax."""
        return len(self.start) >= _HEADER_BYTES and _STUDY_UID_TAG in self.start


class Transfers:
    """Safe to share among threads. `on_pdu` and `on_response` are handlers of pynetdicom's events."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._under_way: dict[Association, _Transfer] = {}

    def on_pdu(self, event: evt.Event) -> None:
        if isinstance(event.pdu, P_DATA_TF):
            with self._lock:
                start = self._under_way.setdefault(event.assoc, _Transfer(time.monotonic())).start
                for fragment in event.pdu.presentation_data_value_items:
                    start += (fragment.presentation_data_value or b"")[1 : 1 + _HEADER_BYTES - len(start)]

    def on_response(self, event: evt.Event) -> None:
        with self._lock:
            self._under_way.pop(event.assoc, None)

    def may_belong_to(self, study_uid: str, quiet_period_end: float) -> bool:
        """Whether an object of this study may be arriving.

        One whose study cannot be told yet counts only if it began before `quiet_period_end`, a reading of the
        monotonic clock. Otherwise a node that is never idle would close no study.
        """
        with self._lock:
            self._under_way = {link: transfer for link, transfer in self._under_way.items() if link.is_alive()}
            return any(
                study_uid.encode() in transfer.start
                or (transfer.began <= quiet_period_end and not transfer.shows_its_study)
                for transfer in self._under_way.values()
            )
