"""No command opens a connection or leaves a file that was not asked for, in any of its processes."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from calcspot.reports.formats import FORMATS

# A network of its own, with no address at all. The kernel counts every attempt to send from it.
EMPTY_NETWORK = ["unshare", "--user", "--map-root-user", "--net"]
COUNT_ATTEMPTS = """
import json, subprocess, sys
from pathlib import Path

status = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
counters = dict(zip(names, values))
if Path("/proc/net/snmp6").exists():
    counters |= dict(line.split() for line in Path("/proc/net/snmp6").read_text().splitlines())
attempts = sum(int(value) for name, value in counters.items() if name.endswith(("OutRequests", "OutNoRoutes")))
print(json.dumps([status, attempts]))
"""


@pytest.fixture(scope="module")
def phantoms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private") / "phantoms"
    subprocess.run([sys.executable, "-m", "calcspot", "demo", "--out", folder, "--cases", "1", "--small"], check=True)
    return folder


@pytest.fixture
def traces_of(tmp_path):
    """Run Python in a fresh account and an empty network. It gives the attempts to send, and the stray files."""
    if not shutil.which("unshare") or subprocess.run([*EMPTY_NETWORK, "true"]).returncode:
        pytest.skip("needs `unshare` and user namespaces")
    for name in ("home", "tmp", "work"):
        (tmp_path / name).mkdir()
    # Nothing is inherited that could silence a library on our behalf, as CI=true or ORT_DISABLE_TELEMETRY would.
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ}
    environment |= {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "tmp")}

    def run(*arguments):
        command = [*EMPTY_NETWORK, sys.executable, "-c", COUNT_ATTEMPTS, sys.executable, *arguments]
        done = subprocess.run(command, cwd=tmp_path / "work", env=environment, capture_output=True, text=True)
        status, attempts = json.loads(done.stdout)
        assert status == 0, done.stderr
        paths = (path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("*/**/*"))
        return attempts, [path for path in paths if not path.startswith("work/out")]

    return run


def test_an_attempt_to_send_and_a_stray_file_are_noticed(traces_of):
    script = """
import contextlib, pathlib, socket
with socket.socket(type=socket.SOCK_DGRAM) as own, contextlib.suppress(OSError):
    own.bind(("", 0))
    own.sendto(b"", ("127.0.0.1", own.getsockname()[1]))
(pathlib.Path.home() / "id").touch()
"""
    assert traces_of("-c", script) == (1, ["home/id"])


def test_detect_leaves_no_trace(traces_of, phantoms, tmp_path):
    formats = ",".join(FORMATS)
    arguments = "detect", phantoms / "images", "--out", "out", "--method", "network", "--jobs", "2", "--format", formats
    assert traces_of("-m", "calcspot", *arguments) == (0, [])
    assert len(list((tmp_path / "work/out").rglob("*.dcm.json"))) == 4


def test_evaluate_and_its_plots_leave_no_trace(traces_of, phantoms, tmp_path):
    assert traces_of("-m", "calcspot", "evaluate", phantoms, "--out", "out", "--jobs", "1") == (0, [])
    assert list((tmp_path / "work/out").glob("*.png"))


def test_detection_from_python_leaves_no_trace(traces_of, phantoms):
    script = "import sys, calcspot; calcspot.detect(calcspot.read(sys.argv[1])).to_frame()"
    assert traces_of("-c", script, phantoms / "images/phantom-1/L-CC.dcm") == (0, [])
