"""The configuration: the example is true, and every fault gets a message that names its key."""

import codecs
import re
import socket
import subprocess
import sys
import tomllib
from contextlib import suppress
from importlib.resources import files

import pytest
from helpers.running_node import LOOPBACK, write_config
from hypothesis import given, settings
from hypothesis import strategies as st

from calcspot import InputError
from calcspot.node.config import Config, Destination, Priors, read_config
from calcspot.node.spool import Spool

EXAMPLE = files("calcspot.node").joinpath("example.toml").read_text()
EVERY_KEY = re.sub(r"^# (\[|\w+ = )", r"\1", EXAMPLE.replace("# url", "## url"), flags=re.MULTILINE)
KEY_LINES = [number for number, line in enumerate(EVERY_KEY.split("\n")) if re.match(r"\w+ = ", line)]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "node.toml"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_config(path)

    return read


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "calcspot", "node", *arguments], capture_output=True, text=True, timeout=90, check=False
    )


def test_the_example_shows_every_key_and_the_true_defaults(read):
    least = read('storage.folder = "spool"\n[[senders]]\nae_title = "PACS"\naddress = "127.0.0.1"')
    assert read(EXAMPLE) == least
    assert (least.listen.host, least.destination) == (LOOPBACK, None)
    assert least.storage.folder.is_absolute()

    full = read(EVERY_KEY)
    unset = {"destination": {"url"}}  # the one key that excludes others
    assert full.model_dump(exclude_unset=True) == full.model_dump(exclude=unset)
    plain = full.destination.model_copy(update={"tls": None, "credentials": None})
    assert plain == Destination(ae_title="PACS", host=LOOPBACK, port=4242)
    assert (full.priors.wait_seconds, full.priors.timeout_seconds) == (Priors().wait_seconds, Priors().timeout_seconds)


@pytest.mark.parametrize(("option", "text"), [("--example", "[[senders]]"), ("--systemd-unit", "ExecStart=")])
def test_the_command_prints_files_to_start_from(calcspot, option, text):
    assert text in calcspot("node", option)[1]


def test_the_environment_overrides_the_file_or_stands_in_for_it(tmp_path):
    variables = {
        "CALCSPOT_LISTEN_PORT": "104",
        "CALCSPOT_LISTEN_AE_TITLE": "123",
        "CALCSPOT_SENDERS": "PACS@pacs.example, UNIT@192.0.2.0/24",
        "CALCSPOT_ANALYSIS_FORMATS": "sr,gsps",
        "CALCSPOT_ANALYSIS_THRESHOLD": "",
        "CALCSPOT_DESTINATION_URL": "https://pacs.example/web",
        "CALCSPOT_DESTINATION_TLS_TRUST": "/ca.crt",
        "CALCSPOT_STORAGE_FOLDER": "/spool",
        "CALCSPOT_STORAGE_TABLES": "true",
        "CALCSPOT_PACS_TOKEN": "no setting of the node",
    }
    alone, over = read_config(None, variables), read_config(write_config(tmp_path), variables)
    for config in (alone, over):
        assert (config.listen.port, config.listen.ae_title, config.analysis.formats) == (104, "123", ["sr", "gsps"])
        assert [str(sender.address) for sender in config.senders] == ["pacs.example", "192.0.2.0/24"]
        assert (str(config.destination.tls.trust), config.storage.tables) == ("/ca.crt", True)
    assert (alone.analysis.jobs, over.analysis.jobs) == (2, 1)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("CALCSPOT_LISTEN_PROT", "104", "did you mean CALCSPOT_LISTEN_PORT"),
        ("CALCSPOT_LISTEN_PORT", "many", r"environment.*'listen\.port' is 'many'"),
        ("CALCSPOT_SENDERS", "PACS", r"'senders\[1\]\.address' is missing"),
        ("CALCSPOT_DESTINATION_HOST", "pacs", r"'destination\.ae_title' is missing"),
        ("CALCSPOT_DESTINATION_URL", "https://me:hunter2@pacs.example", "CALCSPOT_PACS_PASSWORD"),
        ("CALCSPOT_PRIORS_WAIT_SECONDS", "5", r"'priors\.pacs' is missing"),
    ],
)
def test_a_fault_in_the_environment_is_named_and_no_password_is_repeated(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message) as raised:
        read_config(write_config(tmp_path), {name: text})
    assert "hunter2" not in str(raised.value)


def test_a_file_saved_on_windows_reads_the_same(read):
    assert read(codecs.BOM_UTF8 + EXAMPLE.replace("\n", "\r\n").encode()) == read(EXAMPLE)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("port = 11112", "port = 70000", r"'listen\.port' is 70000"),
        ("port = 11112", 'port = "11112"', r"'listen\.port' is '11112'"),
        ("port = 11112", "Prot = 11112", r"'listen\.Prot' is not a known key \(did you mean 'port'"),
        ("port = 11112", "jobs = 1", r"'listen\.jobs' is in the wrong table"),
        ("[destination]", "[destinaton]", "did you mean 'destination'"),
        ('host = "127.0.0.1"', 'host = ""', r"'listen\.host'"),
        ('host = "127.0.0.1"', 'host = "127.0.0.1:104"', "without a port"),
        ('"CALCSPOT"', "CALCSPOT", "line 12.*`ae_title = CALCSPOT`"),
        ('"CALCSPOT"', '"A_TITLE_THAT_IS_TOO_LONG"', r"'listen\.ae_title'.*1 to 16"),
        ('address = "127.0.0.1"', 'address = "192.0.2.300"', r"'senders\[1\]\.address'"),
        ('address = "127.0.0.1"', "", r"'senders\[1\]\.address' is missing"),
        ("[[senders]]", "[senders]", "'senders'"),
        ('["sr"]', '["sr", "pdf"]', r"'analysis\.formats\[2\]' is 'pdf'.*'gsps'"),
        ("quiet_seconds = 60", "quiet_seconds = nan", r"'analysis\.quiet_seconds'"),
        ("format = 1", "format = 2", "newer than this release"),
        ("format = 1", "a" + ".a" * 5000 + " = 1", "longer than"),
        ("format = 1", "a = " + "[\n" * 9000, "cannot read"),
        ("format = 1", "#\n" * 60_000, "100 kB"),
    ],
    ids=lambda text: text[:24],
)
def test_a_fault_is_named(read, old, new, message):
    with pytest.raises(InputError, match=rf"node\.toml: .*{message}"):
        read(EVERY_KEY.replace(old, new, 1))


def test_no_senders_is_a_fault_and_not_an_open_door(read):
    with pytest.raises(InputError, match="'senders'"):
        read('senders = []\nstorage.folder = "spool"')


_SCALARS = st.one_of(
    st.integers().map(str),
    st.floats().map(str),
    st.text().map(lambda text: '"' + "".join(f"\\U{ord(letter):08x}" for letter in text) + '"'),
    st.sampled_from(["true", "2020-01-01", "12:00:00", "{}", "{a = 1}", "0x" + "f" * 900, '"\\u0000"', '"::/0"']),
)


@settings(max_examples=150)
@given(st.sampled_from(KEY_LINES), _SCALARS | st.lists(_SCALARS, max_size=2).map(lambda all: f"[{', '.join(all)}]"))
def test_any_value_is_taken_or_its_key_is_named(read, number, value):
    lines = EVERY_KEY.split("\n")
    key = lines[number].split()[0]
    lines[number] = f"{key} = {value}"
    tomllib.loads(lines[number])
    try:
        assert isinstance(read("\n".join(lines)), Config)
    except InputError as error:
        assert re.search(rf"[.']{key}['\[]|line is longer", str(error))


@settings(max_examples=150)
@given(
    st.integers(0, len(EVERY_KEY)),
    st.integers(0, 40),
    st.binary(max_size=8) | st.text("[]{}=.,\"'\n#a1").map(str.encode),
)
def test_a_damaged_file_is_read_or_refused_and_nothing_else(read, start, lost, inserted):
    with suppress(InputError):
        assert read(EVERY_KEY.encode()[:start] + inserted + EVERY_KEY.encode()[start + lost :]).senders


@pytest.mark.parametrize("key", ["listen.port", "storage.folder", "analysis.model", "analysis.false_marks"])
def test_a_value_that_fails_at_the_start_names_its_key(tmp_path, key):
    with socket.create_server((LOOPBACK, 0)) as taken, Spool(tmp_path / "busy").claimed():
        keys = {
            "listen.port": {"port": taken.getsockname()[1]},
            "storage.folder": {"folder": "busy"},
            "analysis.model": {"model": "node.toml"},
            "analysis.false_marks": {"false_marks": 1, "threshold": 0.5},
        }[key]
        done = command(write_config(tmp_path, **{key.split(".")[0]: keys}))
    assert done.returncode == 2
    assert f"'{key}' cannot be used" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_missing_file_is_said_to_be_missing(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_config(tmp_path / "node.toml")
