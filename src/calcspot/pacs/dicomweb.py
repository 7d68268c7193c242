"""A PACS by QIDO-RS, WADO-RS and STOW-RS (PS3.18)."""

import logging
import os
import secrets
import ssl
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from io import BytesIO
from pathlib import Path
from typing import Any

import requests
from dicomweb_client import DICOMwebClient
from pydicom import Dataset
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth

from calcspot.errors import InputError
from calcspot.pacs.connection import (
    Connection,
    Level,
    Matches,
    PacsAccessError,
    PacsError,
    PacsUnavailableError,
)

_CREDENTIALS = _USER, _PASSWORD, _TOKEN = "CALCSPOT_PACS_USER", "CALCSPOT_PACS_PASSWORD", "CALCSPOT_PACS_TOKEN"
_MAX_CREDENTIALS_BYTES = 100_000
_FAILED_SOP_SEQUENCE = "00081198"
_REFUSED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
_BUSY = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)

logging.getLogger("dicomweb_client").addHandler(logging.NullHandler())  # or Python prints what the server warns of


class DicomWebPacs:
    """A `Pacs`."""

    def __init__(self, connection: Connection, tls: ssl.SSLContext | None) -> None:
        self._connection, self._url = connection, connection.address.rstrip("/")
        self._session = requests.Session()
        self._session.auth = _authentication(connection.credentials)
        if tls:
            self._session.mount("https://", _TlsAdapter(tls))
        self._client = DICOMwebClient(self._url, self._session, permissive_uid=True, timeout=connection.timeout_s)
        self._client.set_http_retry_params(retry=False)
        self._longest_page = 1

    def connect(self) -> None:
        """HTTP has no link to open."""

    def close(self) -> None:
        self._session.close()

    def find(self, level: Level, matching: Mapping[str, str], returning: Sequence[str]) -> Matches:
        """A server may give less than a page and still have more, so only one that is shorter than another ends it."""
        filters, client = dict(matching), self._client
        search: Callable[..., list[dict[str, dict]]] = client.search_for_studies
        if level == "SERIES":
            search = partial(client.search_for_series, filters.pop("StudyInstanceUID"))
        elif level == "IMAGE":
            uids = filters.pop("StudyInstanceUID"), filters.pop("SeriesInstanceUID")
            search = partial(client.search_for_instances, *uids)
        limit, offset = self._connection.page_size, 0
        rows: dict[str, Dataset] = {}
        with _plain_errors():
            while True:
                page = search(limit=limit, offset=offset, fields=list(returning), search_filters=filters)
                new = {repr(row): _dataset(row) for row in page if repr(row) not in rows}
                rows |= new
                if not new and offset == limit:
                    # Some servers ignore the offset, and Orthanc 1.10 mistakes it where modalities are matched.
                    limit, offset, rows = 4 * limit, 0, {}
                elif not new or len(page) < self._longest_page:
                    return Matches(list(rows.values()))
                else:
                    self._longest_page, offset = min(len(page), self._connection.page_size), offset + len(page)

    def retrieve(self, study_uid: str, series_uid: str, image_uid: str) -> bytes:
        with _plain_errors():
            file = BytesIO()
            self._client.retrieve_instance(study_uid, series_uid, image_uid).save_as(file)
            return file.getvalue()

    def store(self, path: Path, sop_class: str) -> None:
        """dicomweb-client would take a partial store, or a redirection to a login page, for a success."""
        boundary = secrets.token_hex(16)
        start, end = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n", f"\r\n--{boundary}--\r\n"
        body = start.encode() + path.read_bytes() + end.encode()
        headers = {
            "Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}',
            "Accept": "application/dicom+json",
        }
        with _plain_errors():
            answer = self._session.post(
                f"{self._url}/studies", body, headers=headers, timeout=self._connection.timeout_s, allow_redirects=False
            )
            kind = answer.headers.get("Content-Type", "")
            if answer.status_code not in (HTTPStatus.OK, HTTPStatus.ACCEPTED):
                raise _status_error(answer.status_code)
            if "json" in kind:
                stored = not answer.json().get(_FAILED_SOP_SEQUENCE, {}).get("Value")
            else:
                stored = answer.status_code == HTTPStatus.OK and "html" not in kind
            if not stored:
                raise PacsError(f"it answered HTTP {answer.status_code}, but did not store the object")


class _TlsAdapter(HTTPAdapter):
    """Trusts what the context does and no more. requests would add its own list of authorities."""

    def __init__(self, context: ssl.SSLContext) -> None:
        self._context = context
        super().__init__()

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        return super().build_connection_pool_key_attributes(request, True)[0], {"ssl_context": self._context}

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """The context verifies."""


def _dataset(row: Mapping[str, Any]) -> Dataset:
    """One malformed value, such as an age in words, must not lose the row."""
    dataset = Dataset()
    for tag, element in row.items():
        try:
            dataset.update(Dataset.from_json({tag: element}))
        except (ValueError, TypeError, KeyError):
            continue
    return dataset


@contextmanager
def _plain_errors() -> Iterator[None]:
    """The libraries' messages hold the URL, and with it a patient's id."""
    try:
        yield
    except PacsError:
        raise
    except requests.HTTPError as error:
        raise _status_error(error.response.status_code if error.response is not None else 0) from None
    except requests.Timeout:
        raise PacsUnavailableError("it did not answer in time") from None
    except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError) as error:
        cause: BaseException = error
        while not isinstance(cause, ssl.SSLCertVerificationError) and (earlier := cause.__cause__ or cause.__context__):
            cause = earlier
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise PacsAccessError(
                f"its certificate is not trusted ({cause.verify_message}); "
                "give its authority's certificate to trust, and the host name that it is made out to"
            ) from None
        reason = getattr(cause, "strerror", None) or type(cause).__name__
        raise PacsUnavailableError(f"the connection failed ({reason})") from None
    except Exception as error:  # a web page or a damaged file in place of the answer raises every kind
        raise PacsError(f"its answer is not DICOMweb's, or is damaged ({type(error).__name__})") from None


def _status_error(status: int) -> PacsError:
    if status in _REFUSED:
        return PacsAccessError(f"it refused access (HTTP {status}); check {_USER} and {_PASSWORD}, or {_TOKEN}")
    return (PacsUnavailableError if status in _BUSY else PacsError)(f"it answered HTTP {status}")


def _authentication(file: Path | None) -> Callable[[Any], Any] | None:
    stated = _read_credentials(file) if file else os.environ
    user, password, token = (stated.get(name, "") for name in _CREDENTIALS)
    if not (token := token.strip()):
        return HTTPBasicAuth(user.encode(), password.encode()) if user else None
    if not (token.isascii() and token.isprintable()):
        raise InputError(f"{_TOKEN} holds a line break or a character that is not ASCII; copy the token again")

    def with_token(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    return with_token


def _read_credentials(file: Path) -> dict[str, str]:
    remedy = f"give a text file with the lines {_USER}=... and {_PASSWORD}=..., or {_TOKEN}=..."
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as text:
            lines = [line.partition("=") for line in text.read(_MAX_CREDENTIALS_BYTES).splitlines()]
    except OSError as error:
        raise InputError(f"{file}: cannot read the credentials ({error.strerror}); {remedy}") from None
    stated = {name.strip(): value.strip() for name, _, value in lines}
    if not (stated.get(_USER) or stated.get(_TOKEN)):
        raise InputError(f"{file}: it holds no credentials; {remedy}")
    return stated
