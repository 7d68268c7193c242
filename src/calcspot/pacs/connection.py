"""Where a PACS is, how it is reached, and what either protocol can ask of it."""

import re
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

from calcspot.errors import InputError

if TYPE_CHECKING:
    from pydicom import Dataset

Level = Literal["STUDY", "SERIES", "IMAGE"]

DIMSE_SCHEMES = ("dicom", "dicoms")
_FORMS = "give a DICOMweb address such as https://HOST/dicom-web, or dicom://TITLE@HOST:PORT (dicoms:// for TLS)"


class PacsError(Exception):
    """One request failed. The message quotes nothing that was sent or answered, as that may name a patient."""


class PacsUnavailableError(PacsError):
    """The PACS is away or busy, so the same request may succeed later."""


class PacsAccessError(PacsError):
    """The PACS and calcspot do not accept each other, so no request will succeed until a setting is changed."""


class SettingError(InputError):
    """A setting whose value proves unusable once it is tried, such as a port that is taken."""

    def __init__(self, key: str, cause: object) -> None:
        super().__init__(f"'{key}' cannot be used: {cause}")


class Matches(NamedTuple):
    """A query's answers, and whether the PACS said that it left some out."""

    rows: "list[Dataset]"
    cut_short: bool = False


class Pacs(Protocol):
    """An open PACS, for one thread. Every method may raise `PacsError`."""

    def connect(self) -> None:
        """Open the link now, if the protocol has one. The other methods do so when they need it."""

    def find(self, level: Level, matching: Mapping[str, str], returning: Sequence[str]) -> Matches:
        """Ask by DICOM keywords. Below the study, `matching` holds the UIDs of the levels above."""

    def retrieve(self, study_uid: str, series_uid: str, image_uid: str) -> bytes:
        """One object as a DICOM file, in the transfer syntax in which it is stored."""

    def store(self, path: Path, sop_class: str) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Connection:
    """How to reach a PACS.

    Attributes:
        address: A DICOMweb address, or dicom://TITLE@HOST:PORT; dicoms:// for TLS.
        own_title: The AE title by which the PACS knows calcspot.
        tls: From `tls_context`. By default the PACS's certificate is checked against the system's authorities.
        credentials: A file that stands in for the environment's CALCSPOT_PACS_USER, _PASSWORD and _TOKEN.
        move_port: Retrieve by C-MOVE to this port, and not by C-GET.
        page_size: The matches that one DICOMweb request asks for.
    """

    address: str
    own_title: str = "CALCSPOT"
    timeout_s: float = 60
    tls: ssl.SSLContext | None = None
    credentials: Path | None = None
    move_port: int | None = None
    page_size: int = 100


def checked_address(address: str) -> str:
    """The messages never repeat the address, in case it holds a password."""
    try:
        parts = urlsplit(address)
        is_dimse, port = parts.scheme in DIMSE_SCHEMES, parts.port
    except ValueError:
        raise InputError(f"the PACS's host or port cannot be read; {_FORMS}") from None
    if parts.password is not None or parts.query or (parts.username and not is_dimse):
        raise InputError(
            "the PACS's address must hold no user, password or query; set CALCSPOT_PACS_USER and "
            "CALCSPOT_PACS_PASSWORD, or CALCSPOT_PACS_TOKEN"
        )
    complete = bool(parts.username and port) if is_dimse else address.startswith(("http://", "https://"))
    if not (complete and parts.hostname and address.isprintable()):
        raise InputError(f"the PACS's address is incomplete; {_FORMS}")
    if is_dimse:
        checked_title(unquote(parts.username or ""))
    return address.rstrip("/")


def checked_title(title: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title.strip()):
        raise InputError("an AE title is 1 to 16 ASCII characters, with no backslash")
    return title.strip()


def is_uid(text: str) -> bool:
    """Whether it is digits and dots, and so safe as a name. Leading zeros are forbidden, but scanners write them."""
    return len(text) <= 64 and re.fullmatch(r"[0-9]+(\.[0-9]+)*", text) is not None


def tls_context(
    prefix: str,
    trust: Path | None = None,
    certificate: Path | None = None,
    key: Path | None = None,
    *,
    listening: bool = False,
) -> ssl.SSLContext:
    """TLS 1.2 or later. `prefix` comes before a setting's name in an error, such as "--" or "listen.tls.".

    A client always checks the server's certificate and name: against `trust`, or else the system's authorities. A
    server with `trust` demands a certificate that it vouches for.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if listening else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    if trust:
        context.verify_mode = ssl.CERT_REQUIRED
        with _naming(f"{prefix}trust"):
            context.load_verify_locations(trust)
    elif not listening:
        context.load_default_certs()
    if certificate:
        with _naming(f"{prefix}certificate' or '{prefix}key"):
            context.load_cert_chain(certificate, key, password="")  # or OpenSSL would prompt
    elif key:
        raise SettingError(f"{prefix}key", f"it needs '{prefix}certificate' too")
    return context


@contextmanager
def _naming(key: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SettingError(key, f"{error.strerror}; give a readable PEM file, with no password") from None
