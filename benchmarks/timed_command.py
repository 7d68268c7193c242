"""What the benchmarks of whole commands share."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from pydicom import uid

from calcspot.simulation.phantom import phantom_case

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers.dicom_files import write_dicom

# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print("", time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float  # of the largest process


def calcspot(*arguments, checkout=None):
    """Run the installed command, or that of another checkout. It must succeed."""
    environment = os.environ | {"PYTHONPATH": str(Path(checkout, "src"))} if checkout else None
    command = [sys.executable, "-c", _MEASURE, Path(sys.executable).with_name("calcspot"), *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, text=True, env=environment)
    if run.returncode:
        sys.exit(run.stderr)
    return Cost(*map(float, run.stdout.split()[-3:]))


def usual_image(given, folder):
    """The image that was given, or else a phantom in JPEG lossless."""
    return given or write_dicom(folder / "phantom.dcm", phantom_case()[1].image.pixels, syntax=uid.JPEGLosslessSV1)
