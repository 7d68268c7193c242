"""A silent trial, and the commands that open its folder."""

import json
import subprocess
import sys

import httpx2
from helpers.dicom_files import make_dataset
from helpers.report_content import listed
from helpers.running_node import Node, wait_for
from pydicom import dcmread, uid

CALCSPOT = [sys.executable, "-m", "calcspot"]


def test_a_trial_sends_nothing_and_keeps_a_folder_that_review_and_evaluate_open(tmp_path):
    studies = [uid.generate_uid() for _ in range(4)]
    images = [
        make_dataset(StudyInstanceUID=study, PatientID=study[-9:], syntax=uid.JPEGLSLossless) for study in studies
    ]
    with Node(tmp_path, storage={"keep_hours": 0}, analysis={"formats": ["sr", "sc"]}) as node:
        assert node.send(*images, make_dataset(StudyInstanceUID=studies[0], NumberOfFrames=2)) == [0] * 5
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
