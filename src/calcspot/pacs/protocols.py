"""Choosing a PACS's protocol by its address. Each one's library is slow to import, so only that one is."""

from collections.abc import Collection
from urllib.parse import unquote, urlsplit

from calcspot.errors import InputError
from calcspot.pacs.connection import DIMSE_SCHEMES, Connection, Pacs, checked_address, tls_context


def open_pacs(connection: Connection, sends: Collection[str] = ()) -> Pacs:
    """`sends` are the SOP classes that will be stored. Nothing is contacted yet."""
    parts = urlsplit(checked_address(connection.address))
    if connection.tls and parts.scheme in ("http", "dicom"):
        raise InputError(f"certificates are given, but {parts.scheme}:// is not encrypted; use {parts.scheme}s://")
    if connection.move_port and parts.scheme != "dicom":
        raise InputError("C-MOVE works only with dicom://, and is not encrypted; give no port for it")
    tls = (connection.tls or tls_context("")) if parts.scheme in ("https", "dicoms") else None
    if parts.scheme in DIMSE_SCHEMES:
        from calcspot.pacs.dimse import DimsePacs

        return DimsePacs(connection, unquote(parts.username or ""), parts.hostname or "", parts.port or 0, tls, sends)
    from calcspot.pacs.dicomweb import DicomWebPacs

    return DicomWebPacs(connection, tls)
