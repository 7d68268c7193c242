import json
import os
import resource
import signal
import subprocess
import sys

import psutil
import pytest
from helpers.dicom_files import plain_breast, write_dicom
from helpers.processes import wait_until
from PIL import Image

from calcspot import load_model
from calcspot.methods import DEFAULT_METHOD
from calcspot.storage.model_file import Card, Description, Figure, Model, OperatingPoint

IMAGES = 16


@pytest.fixture
def command(tmp_path):
    for number in range(IMAGES):
        write_dicom(tmp_path / f"images/{number:02}.dcm", plain_breast(seed=number))
    return [sys.executable, "-m", "calcspot", "detect", tmp_path / "images", "--out", tmp_path / "out", "--jobs", "1"]


def whole_results(out):
    for picture in out.glob("*.png"):
        Image.open(picture).load()
    return [json.loads(path.read_text()) for path in out.glob("*.json")]


def test_the_summary_is_by_vendor_and_the_status_tells_of_refusals(calcspot, tmp_path):
    write_dicom(tmp_path / "in/good.dcm", Manufacturer="[red]Acme")
    (tmp_path / "in/notes.txt").write_text("no image")
    status, out, err = calcspot("detect", "in", "--out", "out")
    assert status == 0 and "Analysing: 2/2" in err
    assert ["[red]Acme", "1", "0", "0"] in [line.split()[:4] for line in out.splitlines()]

    for name in ("\x1b[2Ja.dcm", "b.dcm"):
        write_dicom(tmp_path / "in" / name, plain_breast(20 + len(name), 20), Manufacturer="Other")
    status, out, err = calcspot("detect", "in", "--out", "out")
    assert status == 1 and "kept: 1" in out and "No calcification" not in out
    assert "Studies in the tables: 3" in out and "2 not analysed." in out
    assert "Other, 2 refused: such as \\x1b[2Ja.dcm: the image is too small" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.dcm"], "no such file"),
        (["empty"], "no image was found"),
        (["a.dcm", "--format", "json,pdf"], "unknown format 'pdf'"),
        (["a.dcm", "--method", "magic"], "unknown method"),
        (["a.dcm", "--model", "a.dcm"], "not a model file"),
        (["a.dcm", "--spacing", "70"], "millimetres"),
        (["a.dcm", "--force-spacing", "0"], "millimetres"),
        (["a.dcm", "--spacing", "0.1", "--force-spacing", "0.1"], "give one of them"),
        (["a.dcm", "--jobs", "0"], "--jobs"),
        (["a.dcm", "--out", "a.dcm/out"], "cannot write there"),
    ],
)
def test_a_wrong_call_has_status_2_and_writes_nothing(calcspot, tmp_path, arguments, cause):
    write_dicom(tmp_path / "a.dcm")
    (tmp_path / "empty").mkdir()
    status, _, err = calcspot("detect", "--out", "out", *arguments)
    assert status == 2 and cause in err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_leaves_whole_files_and_no_process_and_resumes(command, tmp_path, stop, status):
    out = tmp_path / "out"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        wait_until(lambda: len(list(out.glob("*.png"))) >= 3)
        children = psutil.Process(run.pid).children()
        (os.killpg if stop == signal.SIGINT else os.kill)(run.pid, stop)  # Ctrl-C reaches the whole group
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == status and 3 <= len(whole_results(out)) < IMAGES
    wait_until(lambda: all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children))
    if stop == signal.SIGKILL:
        (out / f".{'0' * 16}.partial").touch()

    resumed = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Done before" in resumed.stdout and len(whole_results(out)) == IMAGES
    assert not list(out.glob(".*.partial"))


@pytest.mark.parametrize("limit_bytes", [4096, 60_000])
def test_a_full_disk_gives_a_message_and_only_whole_files(command, tmp_path, limit_bytes):
    write_dicom(tmp_path / "images/03.dcm", plain_breast(900, 700))  # its picture is over either limit

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit_bytes, limit_bytes))

    run = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files)
    assert run.returncode == 1 and "cannot write to" in run.stderr and "Traceback" not in run.stderr
    assert len(whole_results(tmp_path / "out")) < IMAGES and not list((tmp_path / "out").glob(".*.partial"))


def test_help_loads_no_heavy_library():
    script = "import sys, calcspot.cli; print(*{'numpy', 'pydantic', 'cv2', 'rich.progress'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split() == []


def test_real_dicom_files_are_analysed_or_refused_with_their_causes(calcspot, shared, tmp_path):
    assert calcspot("detect", shared / "data/dicom", "--out", "out")[0] == 1
    results = {result["image"]: result for result in whole_results(tmp_path / "out")}
    assert results["GH133.dcm"]["spacing_mm"] == pytest.approx([0.0941, 0.0941], abs=1e-4)
    assert (results["GH133.dcm"]["laterality"], results["GH133.dcm"]["view"]) == ("R", "MLO")
    assert "--spacing" in results["MG1_JPLY.dcm"]["reason"]
    assert "tomosynthesis" in results["hologic-tomo.dcm"]["reason"]


@pytest.mark.parametrize("arguments", [[], [DEFAULT_METHOD]])
def test_models_shows_the_bundled_model(calcspot, arguments):
    status, out, _ = calcspot("models", *arguments)
    assert status == 0 and load_model().sha256 in out


def test_models_shows_a_files_card_with_its_default_point(calcspot, tmp_path):
    figure = Figure(name="Found", value=0.8, low=0.6, high=0.9, sample="20 clusters")
    card = Card(training_data=["40 phantoms"], terms="For research", figures=[figure])
    points = [OperatingPoint(threshold=step, sensitivity=None, false_per_image=step / 10) for step in range(40)]
    description = Description(method="texture", name="mine", threshold=7, operating_points=points, card=card)
    Model(description, {}).save(tmp_path / "mine.calcspot")
    out = " ".join(calcspot("models", "mine.calcspot")[1].split())
    for fact in ("40 phantoms", "For research", "Found 0.8 0.6 to 0.9 20 clusters", "default 7 not measured 0.70"):
        assert fact in out
