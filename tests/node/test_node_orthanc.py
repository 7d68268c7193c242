"""The node against Orthanc. Orthanc listens on every address, so it runs only in a namespace with loopback alone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]


def test_every_acknowledged_study_gets_its_one_report_through_kills_and_an_outage(tmp_path):
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    for program in ("Orthanc", "unshare", "ip"):
        if not shutil.which(program, path=path):
            pytest.skip(f"needs {program}")
    # Its own process ids too, so that whatever it starts ends with it.
    isolated = ["unshare", *(["--user", "--map-root-user"] if os.geteuid() else []), "--net", "--pid", "--kill-child"]
    if subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("needs the right to make a network namespace")

    done = subprocess.run(
        [*isolated, sys.executable, "-m", "helpers.orthanc_trial", tmp_path],
        env=os.environ | {"PATH": path, "PYTHONPATH": os.pathsep.join([str(TESTS), *sys.path])},
        capture_output=True,
        text=True,
        timeout=400,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "every study has its one report" in done.stdout
