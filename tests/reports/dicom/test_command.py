"""DICOM reports as `detect --format` writes them."""

import subprocess
import sys

import cv2
from helpers.dicom_files import plain_breast, write_dicom
from helpers.report_content import summary
from pydicom import dcmread


def test_detect_writes_one_set_a_study_and_says_why_a_png_has_none(tmp_path):
    write_dicom(tmp_path / "in/left.dcm", StudyInstanceUID="1.1")
    write_dicom(tmp_path / "in/cut.dcm", StudyInstanceUID="1.1", PixelData=bytes(100))
    write_dicom(tmp_path / "in/other.dcm", StudyInstanceUID="1.2")
    cv2.imwrite(tmp_path / "in/scan.png", plain_breast())
    options = ["--out", tmp_path / "out", "--spacing", "0.1", "--jobs", "1", "--format", "sr,gsps,tid1500,sc,seg"]
    done = subprocess.run(
        [sys.executable, "-m", "calcspot", "detect", tmp_path / "in", *options], capture_output=True, text=True
    )

    assert done.returncode == 1
    assert "scan.png: a DICOM report refers to DICOM images" in done.stdout + done.stderr
    partly, whole = sorted((tmp_path / "out").rglob("sr.dcm"))
    assert [summary(dcmread(path))[1] for path in (partly, whole)] == ["111223", "111222"]
    assert sorted(path.stem for path in whole.parent.iterdir()) == ["gsps-1", "sc-1", "sr", "tid1500-1"]
