"""The public names, and the module paths that the manuals of earlier releases teach."""

import importlib
import inspect
import subprocess
import sys

import pytest

import calcspot

RELEASED_NAMES = {
    "calcspot": "Calcification Cluster Findings InputError Mammogram detect diagnose load_model read",
    "calcspot.datasets": "load_dataset load_datasets read_image write_dataset",
    "calcspot.evaluation": "evaluate",
    "calcspot.imaging.breast": "prepare",
    "calcspot.imaging.dtcwt": "forward inverse",
    "calcspot.imaging.frame": "Frame",
    "calcspot.imaging.glcm": "FEATURES glcm_features",
    "calcspot.learning.selector": "SvmFeatureSelector",
    "calcspot.methods": "METHODS",
    "calcspot.methods.interface": "Detector Fitted Training",
    "calcspot.methods.texture": "fit load",
    "calcspot.reading": "read",
    "calcspot.simulation.calcifications": "Exposure draw_cluster",
    "calcspot.simulation.distractors": "add_artery draw_path",
    "calcspot.simulation.phantom": "phantom_case",
    "calcspot.workflows.archive": "detect_archive",
    "calcspot.workflows.detect": "analyse",
    "calcspot.workflows.region_table": "diagnose_table",
    "calcspot.workflows.train": "Recipe train",
}


def python(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


@pytest.mark.parametrize("module", RELEASED_NAMES)
def test_a_program_can_import_the_names_that_the_manual_taught(module):
    assert all(hasattr(importlib.import_module(module), name) for name in RELEASED_NAMES[module].split())


def test_every_public_name_is_listed_loads_and_is_documented():
    assert {"detect_archive", "detect_study", "evaluate", "train"} <= set(dir(calcspot))
    for name in dir(calcspot):
        public = getattr(calcspot, name)
        assert inspect.isclass(public) or inspect.isfunction(public), name
        assert public.__doc__, name
        assert not public.__doc__.startswith(f"{name}("), f"{name} has only a dataclass's own docstring"


def test_importing_the_package_loads_no_heavy_library():
    script = "import sys, calcspot; print({'numpy', 'cv2', 'pydicom', 'pydantic'} & sys.modules.keys())"
    assert python(script).stdout == "set()\n"


def test_a_system_without_file_locks_gets_a_plain_message():
    script = "import sys; sys.modules['fcntl'] = None; sys.argv[1:] = ['demo']; from calcspot.cli import main; main()"
    done = python(script)
    assert done.returncode == 2
    assert done.stderr == "Error: calcspot's commands run on Linux and macOS; on Windows, run them inside WSL\n"
