"""Ways to run a node: in a container, with priors and tables, and as a silent trial that other commands open."""

import csv
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
from helpers.dicom_files import make_dataset
from helpers.report_content import items, listed, value
from helpers.running_node import LOOPBACK, Node, wait_for
from pydicom import dcmread, uid

from calcspot.node.audit import TableWriter
from calcspot.node.config import read_config
from calcspot.node.spool import Spool
from calcspot.reports.tables import TABLES

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests/released/0.2.0"
CALCSPOT = [sys.executable, "-m", "calcspot"]


def test_a_silent_pacs_holds_no_report_for_long_and_the_tables_outlive_the_images(tmp_path, destination):
    marked, late = (dcmread(RELEASED / f"images/A/L-{view}.dcm") for view in ("CC", "MLO"))
    normal = make_dataset(PatientID="=P2")
    with socket.create_server((LOOPBACK, 0)) as silent:
        tables = {
            "destination": destination.table,
            "priors": {
                "pacs": f"http://{LOOPBACK}:{silent.getsockname()[1]}",
                "wait_seconds": 0.5,
                "timeout_seconds": 600,
            },
            "analysis": {"model": str(RELEASED / "models/network.calcspot")},
            "storage": {"tables": True},
        }
        with Node(tmp_path, **tables) as node:
            for images in ([marked, normal], [late]):
                node.send(*images)
                assert node.settle()["problems"] == []
            node.process.terminate()
            assert node.process.wait(30) == 0
    words = value(items(destination.reports(marked.StudyInstanceUID)[-1], "111033")[0])
    assert words.startswith("1 lesion")
    assert "No earlier exam was compared" in words

    shutil.rmtree(node.spool / "studies")
    TableWriter(Spool(node.spool)).write()
    rows = {name: list(csv.DictReader((node.spool / "tables" / name).read_text().splitlines())) for name in TABLES}
    assert {row["patient_id"]: row["analysed"] for row in rows["studies.csv"]} == {marked.PatientID: "2", "'=P2": "1"}
    assert (len(rows["summary.csv"]), [row["views"] for row in rows["lesions.csv"]]) == (3, ["CC MLO"])


def test_the_containers_command_and_health_check_work_with_its_environment(tmp_path):
    """All of the Containerfile that needs no container engine, but on loopback."""
    steps = [line.split(maxsplit=1) for line in (ROOT / "Containerfile").read_text().splitlines() if line[:1].isupper()]
    assert all((ROOT / name).exists() for kind, names in steps if kind == "COPY" for name in names.split()[:-1])
    last = dict(steps)
    stated = dict(pair.split("=") for pair in last["ENV"].split()) | {"CALCSPOT_SENDERS": "PACS@localhost"}
    config = read_config(None, stated)
    assert (str(config.listen.port), str(config.storage.folder)) == (last["EXPOSE"], last["VOLUME"])

    here = {"LISTEN_HOST": LOOPBACK, "LISTEN_PORT": "0", "STORAGE_FOLDER": str(tmp_path), "STORAGE_MIN_FREE_GB": "0"}
    environment = os.environ | stated | {f"CALCSPOT_{key}": text for key, text in here.items()}
    run, check = (
        [sys.executable, "-m", *json.loads(last[kind].rpartition("CMD")[2])] for kind in ("CMD", "HEALTHCHECK")
    )
    with subprocess.Popen(run, env=environment, stderr=subprocess.PIPE, text=True) as node:
        try:
            assert "is listening" in node.stderr.readline()
            assert subprocess.run(check, env=environment, check=False).returncode == 0
        finally:
            node.terminate()
    assert (node.returncode, subprocess.run(check, env=environment, check=False).returncode) == (0, 1)


def test_a_trial_sends_nothing_and_keeps_a_folder_that_review_and_evaluate_open(tmp_path):
    studies = [uid.generate_uid() for _ in range(4)]
    images = [
        make_dataset(StudyInstanceUID=study, PatientID=study[-9:], syntax=uid.JPEGLSLossless) for study in studies
    ]
    with Node(tmp_path, storage={"keep_hours": 0}, analysis={"formats": ["sr", "sc"]}) as node:
        assert (
            node.send(
                *images, make_dataset(StudyInstanceUID=studies[0], PatientID=images[0].PatientID, NumberOfFrames=2)
            )
            == [0] * 5
        )
        assert node.settle()["reports"] == {"waiting": 0, "delivered": 0, "kept": 8}
        wait_for(lambda: not list((node.spool / "studies").iterdir()))
    trial = node.spool / "trial"
    assert {path.stat().st_mode & 0o777 for path in trial.rglob("*.*") if path.is_file()} == {0o640}
    assert listed(dcmread(trial / studies[0] / "reports/1-sr.dcm")) == {images[0].SOPInstanceUID}

    (table := tmp_path / "outcomes.csv").write_text(
        "study_uid,outcome\n" + "".join(f"{study},{number % 2}\n" for number, study in enumerate(studies))
    )
    subprocess.run([*CALCSPOT, "evaluate", trial, "--outcomes", table, "--out", tmp_path / "scores"], check=True)
    scores = json.loads((tmp_path / "scores/evaluation.json").read_text())
    assert (scores["counts"]["studies"], scores["counts"]["not_analysed"]) == (4, 0)
    assert not (tmp_path / "scores/results").exists(), "the images were analysed again"

    command = [*CALCSPOT, "review", trial, "--store", tmp_path / "store"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as review:
        try:
            address = review.stdout.readline().strip().replace("?token=", "")

            def finished_cases():
                rows = httpx2.get(f"{address}/api/worklist", trust_env=False).json()["rows"]
                return len(rows) == 4 and not any(row["waiting"] for row in rows) and rows

            assert [row["problems"] for row in wait_for(finished_cases)] == [[]] * 4
        finally:
            review.terminate()
        assert f"Marks come from {trial}" in review.stdout.read()
