"""The node's TOML file. example.toml explains each key."""

import difflib
import re
import tomllib
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo

from calcspot.errors import InputError
from calcspot.mammogram import MAX_SPACING_MM, MIN_SPACING_MM
from calcspot.reports.formats import DicomFormat

FORMAT = 1
MAX_BYTES = 100_000
MAX_LINE = 1000  # tomllib's memory grows with the square of a dotted key's length


def _title(title: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title.strip()):
        raise ValueError("an AE title is 1 to 16 ASCII characters, with no backslash")
    return title.strip()


def _host(host: str) -> str:
    if not re.fullmatch(r"([\w-]{1,63}\.?){1,20}+|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]{0,40}", host, re.ASCII):
        raise ValueError("give a host name or an IP address, without a port")
    return host


def _network(address: object) -> IPv4Network | IPv6Network:
    if not isinstance(address, str):
        raise ValueError("give an IP address or a network in quotes")
    return ip_network(address)


def _place(name: object, info: ValidationInfo) -> Path:
    if not isinstance(name, str) or not name.strip() or "\0" in name:
        raise ValueError("give a path in quotes")
    return (info.context or Path()) / Path(name)


Title = Annotated[str, AfterValidator(_title)]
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
    address: Annotated[IPv4Network | IPv6Network, BeforeValidator(_network)]

    def is_at(self, address: str) -> bool:
        found = ip_address(address)
        return (getattr(found, "ipv4_mapped", None) or found) in self.address


class DestinationTls(_Table):
    certificate: Place | None = None
    key: Place | None = None
    trust: Place | None = None


class Destination(_Table):
    ae_title: Title
    host: Host
    port: int = Field(ge=1, le=65535)
    timeout_seconds: Seconds = 30
    first_retry_seconds: Seconds = 5
    max_retry_seconds: Seconds = 300
    tls: DestinationTls | None = None


class Analysis(_Table):
    method: str | None = None
    model: Place | None = None
    threshold: float | None = None
    false_marks: float | None = Field(default=None, ge=0)
    formats: list[DicomFormat] = Field(default=["sr"], min_length=1)
    quiet_seconds: Seconds = 60
    timeout_seconds: Seconds = 300
    jobs: int = Field(default=2, ge=1, le=256)
    spacing_mm: float | None = Field(default=None, ge=MIN_SPACING_MM, le=MAX_SPACING_MM)


class Storage(_Table):
    folder: Place
    keep_hours: float = Field(default=24, ge=0, le=1e6)
    min_free_gb: float = Field(default=5, ge=0, le=1e9)


class Config(_Table):
    """The whole file. With no destination the node runs a silent trial."""

    format: Literal[1] = 1
    listen: Listen = Listen()
    senders: list[Sender] = Field(min_length=1)
    destination: Destination | None = None
    analysis: Analysis = Analysis()
    storage: Storage


class SettingError(InputError):
    """A key whose value proves unusable once it is tried, such as a port that is taken."""

    def __init__(self, key: str, cause: object) -> None:
        super().__init__(f"'{key}' cannot be used: {cause}")


def read_config(path: Path) -> Config:
    """Open a configuration. Paths in it count from its own folder."""
    document = _document(path)
    version = document.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{path}: 'format' is newer than this release reads; upgrade calcspot")
    try:
        return Config.model_validate(document, context=path.absolute().parent)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the better hint.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(
            f"{path}: {'; '.join(map(_explained, faults[:5]))}. `calcspot node --example` shows every key"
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
        line = f", in `{lines[int(place[1]) - 1].strip()[:80]}`" if place else ""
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
    shown = "" if isinstance(value, dict | list) else f" is {value!r:.60} and"
    return f"'{key}'{shown} cannot be used ({cause})"
