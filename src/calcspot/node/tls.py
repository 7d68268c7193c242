"""TLS 1.2 or later, for each direction."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from calcspot.node.config import DestinationTls, ListenTls, SettingError


def listening_context(settings: ListenTls) -> ssl.SSLContext:
    """With `trust`, each sender must show a certificate that it vouches for."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if settings.trust:
        context.verify_mode = ssl.CERT_REQUIRED
    return _loaded(context, settings, "listen.tls")


def sending_context(settings: DestinationTls) -> ssl.SSLContext:
    """The destination's certificate and name are always checked: against `trust`, or else the system's authorities."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not settings.trust:
        context.load_default_certs()
    return _loaded(context, settings, "destination.tls")


def _loaded(context: ssl.SSLContext, settings: ListenTls | DestinationTls, table: str) -> ssl.SSLContext:
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    if settings.trust:
        with _naming(f"{table}.trust"):
            context.load_verify_locations(settings.trust)
    if settings.certificate:
        with _naming(f"{table}.certificate' or '{table}.key"):
            context.load_cert_chain(settings.certificate, settings.key, password="")  # or OpenSSL would prompt
    elif settings.key:
        raise SettingError(f"{table}.key", f"it needs '{table}.certificate' too")
    return context


@contextmanager
def _naming(key: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SettingError(key, f"{error.strerror}; give a readable PEM file, with no password") from None
