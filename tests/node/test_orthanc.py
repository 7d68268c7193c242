"""The node against Orthanc, and its reports in OHIF."""

import shutil
from pathlib import Path

import pytest
from helpers.orthanc import run_isolated

OHIF = Path(__file__).parents[2] / "build/ohif"


def test_every_acknowledged_study_gets_its_one_report_through_kills_and_an_outage(tmp_path):
    assert "every study has its one report" in run_isolated("helpers.kill_trial", tmp_path)


def test_ohif_draws_the_boxes_and_the_mask_on_the_right_pixels_of_both_views(tmp_path):
    if not ((OHIF / "index.html").exists() and shutil.which("chromium")):
        pytest.skip("needs chromium, and OHIF in build/ohif, which .ci/run fetches")
    drawn = run_isolated("helpers.viewer_trial", tmp_path, OHIF)
    assert all(f"L {view}: {what}" in drawn for view in ("CC", "MLO") for what in ("box", "mask"))
