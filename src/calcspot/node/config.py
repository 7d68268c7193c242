"""The node's settings, from a TOML file and the environment. example.toml explains each key."""

import difflib
import os
import re
import socket
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from calcspot.errors import InputError
from calcspot.mammogram import MAX_SPACING_MM, MIN_SPACING_MM, ImageKind
from calcspot.node.environment import PREFIX, override
from calcspot.pacs.connection import Connection, checked_address, checked_title, tls_context
from calcspot.reports.dicom.options import CodeScheme
from calcspot.reports.formats import DicomFormat

FORMAT = 1
MAX_BYTES = 100_000
MAX_LINE = 1000  # tomllib's memory grows with the square of a dotted key's length


_MAY_BE_SECRET = re.compile("://|@|credentials|password|token", re.IGNORECASE)


def _host(host: str) -> str:
    if not re.fullmatch(r"([\w-]{1,63}\.?){1,20}+|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]{0,40}", host, re.ASCII):
        raise ValueError("give a host name or an IP address, without a port")
    return host


def _network_or_name(address: object) -> IPv4Network | IPv6Network | str:
    if not isinstance(address, str):
        raise ValueError("give an IP address, a network or a host name in quotes")
    is_name = re.search("[A-Za-z]", address) and not re.search("[:/]", address)
    return _host(address) if is_name else ip_network(address)


def _dicomweb_address(address: str) -> str:
    if not checked_address(address).startswith("http"):
        raise ValueError("give a DICOMweb address, or ae_title, host and port in its place")
    return address


def _place(name: object, info: ValidationInfo) -> Path:
    if not isinstance(name, str) or not name.strip() or "\0" in name:
        raise ValueError("give a path in quotes")
    return (info.context or Path()) / Path(name)


Title = Annotated[str, AfterValidator(checked_title)]
Host = Annotated[str, AfterValidator(_host)]
Place = Annotated[Path, BeforeValidator(_place)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)


class ListenTls(_Table):
    certificate: Place
    key: Place | None = None
    trust: Place | None = None


class Listen(_Table):
    ae_title: Title = "CALCSPOT"
    host: Host = "127.0.0.1"
    port: int = Field(default=11112, ge=0, le=65535)
    max_associations: int = Field(default=10, ge=1, le=200)
    timeout_seconds: Seconds = 60
    tls: ListenTls | None = None


class Sender(_Table):
    ae_title: Title
    address: Annotated[IPv4Network | IPv6Network | str, BeforeValidator(_network_or_name)]

    def is_at(self, address: str) -> bool:
        """A name is looked up each time, as its address may change. That can be slow."""
        found = ip_address(address)
        found = getattr(found, "ipv4_mapped", None) or found
        if not isinstance(self.address, str):
            return found in self.address
        with suppress(OSError):
            return any(ip_address(place[0]) == found for *_, place in socket.getaddrinfo(self.address, None))
        return False


class ClientTls(_Table):
    certificate: Place | None = None
    key: Place | None = None
    trust: Place | None = None


class Destination(_Table):
    ae_title: Title | None = None
    host: Host | None = None
    port: int | None = Field(default=None, ge=1, le=65535)
    url: Annotated[str, AfterValidator(_dicomweb_address)] | None = None
    credentials: Place | None = None
    timeout_seconds: Seconds = 30
    first_retry_seconds: Seconds = 5
    max_retry_seconds: Seconds = 300
    tls: ClientTls | None = None

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        for key in ("ae_title", "host", "port"):
            if self.url and getattr(self, key):
                raise ValueError(f"'destination.url' takes the place of 'destination.{key}'; give one of them")
            if not (self.url or getattr(self, key)):
                raise ValueError(f"'destination.{key}' is missing; give ae_title, host and port, or else url")
        return self

    @property
    def address(self) -> str:
        host = f"[{self.host}]" if ":" in (self.host or "") else self.host
        return self.url or f"dicom{'s' if self.tls else ''}://{quote(self.ae_title or '', safe='')}@{host}:{self.port}"


class Priors(_Table):
    pacs: Annotated[str, AfterValidator(checked_address)] | None = None
    ae_title: Title | None = None
    move_port: int | None = Field(default=None, ge=1, le=65535)
    credentials: Place | None = None
    wait_seconds: Seconds = 30
    timeout_seconds: Seconds = 30
    tls: ClientTls | None = None


class Analysis(_Table):
    method: str | None = None
    model: Place | None = None
    threshold: float | None = None
    false_marks: float | None = Field(default=None, ge=0)
    formats: list[DicomFormat] = Field(default=["sr"], min_length=1)
    codes: CodeScheme = "sct"
    optional_marks: bool = False
    quiet_seconds: Seconds = 60
    timeout_seconds: Seconds = 300
    jobs: int = Field(default=2, ge=1, le=256)
    spacing_mm: float | None = Field(default=None, ge=MIN_SPACING_MM, le=MAX_SPACING_MM)
    image_kind: ImageKind | None = None


class Storage(_Table):
    folder: Place
    keep_hours: float = Field(default=24, ge=0, le=1e6)
    min_free_gb: float = Field(default=5, ge=0, le=1e9)
    tables: bool = False


class Config(_Table):
    """The whole file. With no destination the node runs a silent trial."""

    format: Literal[1] = 1
    listen: Listen = Listen()
    senders: list[Sender] = Field(min_length=1)
    destination: Destination | None = None
    priors: Priors | None = None
    analysis: Analysis = Analysis()
    storage: Storage

    @model_validator(mode="after")
    def _can_ask_for_priors(self) -> Self:
        if self.priors and not (self.priors.pacs or self.destination):
            raise ValueError("'priors.pacs' is missing, and there is no destination to ask in its place")
        if self.priors and self.priors.move_port and self.priors.ae_title in (None, self.listen.ae_title):
            raise ValueError("'priors.move_port' needs a 'priors.ae_title' that is not the node's own")
        return self

    def destination_connection(self) -> Connection | None:
        if (table := self.destination) is None:
            return None
        tls = tls_context("destination.tls.", **dict(table.tls)) if table.tls else None
        return Connection(table.address, self.listen.ae_title, table.timeout_seconds, tls, table.credentials)

    def priors_connection(self) -> Connection | None:
        """With no PACS of its own, that of the destination, with its certificates and credentials."""
        if (table := self.priors) is None:
            return None
        base = Connection(table.pacs) if table.pacs else self.destination_connection()
        assert base
        return Connection(
            base.address,
            table.ae_title or self.listen.ae_title,
            table.timeout_seconds,
            tls_context("priors.tls.", **dict(table.tls)) if table.tls else base.tls,
            table.credentials or base.credentials,
            table.move_port,
        )


def read_config(path: Path | None, environment: Mapping[str, str] = os.environ) -> Config:
    """Open a configuration. Variables such as CALCSPOT_LISTEN_PORT override their keys, or stand in for the file.

    Paths count from the file's folder, or without one from the working folder.
    """
    document = _document(path) if path else {}
    overridden = override(document, environment, Config)
    if not (path or overridden):
        raise InputError("give a configuration; to start one, run: calcspot node --example > node.toml")
    source = " and ".join([str(path)] * bool(path) + [f"the environment ({PREFIX}...)"] * overridden)
    version = document.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{source}: 'format' is newer than this release reads; upgrade calcspot")
    try:
        return Config.model_validate(document, context=path.absolute().parent if path else Path.cwd())
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the better hint.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(
            f"{source}: {'; '.join(map(_explained, faults[:5]))}. `calcspot node --example` shows every key"
        ) from None


def _document(path: Path) -> dict[str, Any]:
    lines: list[str] = []
    try:
        if not path.is_file():
            raise InputError("there is no such file")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than {MAX_BYTES // 1000} kB")
        lines = path.read_text("utf-8-sig").split("\n")
        if max(map(len, lines)) > MAX_LINE:
            raise InputError(f"a line is longer than {MAX_LINE} characters")
        return tomllib.loads("\n".join(lines))
    except (OSError, ValueError, RecursionError) as error:
        place = re.search(r"\(at line (\d+), column \d+\)$", str(error))
        quoted = lines[int(place[1]) - 1].strip()[:80] if place else ""
        line = f", in `{quoted}`" if quoted and not _MAY_BE_SECRET.search(quoted) else ""
        raise InputError(
            f"{path}: cannot read the configuration: {error}{line}; "
            "give a TOML file in UTF-8, such as `calcspot node --example` prints"
        ) from None


def _explained(fault: Any) -> str:
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])[1:]
    if fault["type"] == "missing":
        return f"'{key}' is missing"
    if fault["type"] == "extra_forbidden":
        known = {name for table in _Table.__subclasses__() for name in table.model_fields}
        name = fault["loc"][-1]
        if name in known:
            return f"'{key}' is in the wrong table"
        alike = difflib.get_close_matches(name.lower(), sorted(known), 1)
        return f"'{key}' is not a known key" + (f" (did you mean '{alike[0]}'?)" if alike else "")
    cause = "give a table" if fault["type"] == "model_type" else fault["msg"].removeprefix("Value error, ")
    value = fault["input"]
    if fault["type"] == "value_error" and cause.startswith(
        ("'destination.", "'priors.")
    ):  # a rule over several keys, which names them
        return cause
    shown = (
        "" if isinstance(value, dict | list) or _MAY_BE_SECRET.search(f"{key} {value}") else f" is {value!r:.60} and"
    )
    return f"'{key}'{shown} cannot be used ({cause})"
