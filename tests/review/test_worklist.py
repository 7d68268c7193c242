import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from helpers.dicom_files import make_raw_dataset, plain_breast, save, write_dicom
from helpers.processes import wait_until
from helpers.workstation import Api, review_process

from calcspot.errors import InputError
from calcspot.reading import read
from calcspot.review import scanning

IMAGE = "B/L-CC.dcm"


def write_png(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), plain_breast(300, 200, seed))


def test_cases_sort_by_score_and_can_be_found_and_paged(serve, study):
    (study.images / "notes.txt").write_text("no image")
    api = serve(study.images, results=study.results)
    rows = api.rows(sort="score")
    assert [(title, row["score"], row["clusters"]) for title, row in rows.items()] == [
        ("B", 0.9, 1),
        ("A", 0.7, 2),
        ("C", None, 0),
    ]
    assert rows["A"]["views"] == ["R CC", "L CC", "R MLO", "L MLO"]
    assert list(api.rows(find="r-mlo")) == ["A"]
    assert list(api.rows(offset=1, limit=1)) == ["B"]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda study: write_dicom(study.images / IMAGE, PatientID="B"), "has changed"),
        (lambda study: (study.results / f"{IMAGE}.json").unlink(), "has nothing"),
        (lambda study: (study.results / f"{IMAGE}.json").write_text("{"), "damaged"),
    ],
)
def test_a_result_that_is_not_of_the_present_file_gives_no_marks_and_says_why(serve, study, spoil, reason):
    serve(study.images, results=study.results)
    spoil(study)
    api = serve(study.images, results=study.results)
    row, marks = api.rows()["B"], api.image(IMAGE, "/marks/results").json()
    assert (row["score"], row["clusters"]) == (None, None)
    assert reason in row["problems"][0]
    assert reason in marks["reason"]
    assert "clusters" not in marks
    assert api.image(IMAGE).status_code == 200


def test_another_detectors_marks_are_shown_with_a_warning(serve, study):
    (study.results / f"{IMAGE}.json").write_text(json.dumps({"clusters": [{"box": [1, 2, 30, 40], "score": 3}]}))
    marks = serve(study.images, results=study.results).image(IMAGE, "/marks/results").json()
    assert marks["clusters"][0]["box"] == [1, 2, 30, 40]
    assert "no hash" in marks["warnings"][0]


def test_results_beside_their_images_are_found_as_in_a_silent_trial(serve, study):
    shutil.copytree(study.results, study.images, dirs_exist_ok=True)
    assert {title: row["score"] for title, row in serve(study.images).rows().items()} == {"A": 0.7, "B": 0.9, "C": None}


def test_results_of_another_folder_are_refused(serve, study):
    with pytest.raises(InputError, match="no result for these images"):
        serve(study.images / "A", results=study.results)


def test_a_file_that_was_away_is_shown_again_when_it_is_back(serve, study):
    api = serve(study.images, results=study.results)
    (study.images / IMAGE).rename(study.images / "away")
    assert api.image(IMAGE).status_code == 422
    row = api.rows()["B"]
    assert "cannot be opened" in row["problems"][0]
    (study.images / "away").rename(study.images / IMAGE)
    assert api.get(f"cases/{row['id']}").json()["images"][0]["refusal"] is None


def test_headers_are_read_once(serve, study, monkeypatch):
    before = serve(study.images, results=study.results).rows()
    monkeypatch.setattr(scanning, "read_header", None)
    assert serve(study.images, results=study.results).rows() == before


def test_a_dataset_gives_patient_side_view_and_spacing(serve, study):
    for name in "ab":
        write_png(study.images / f"{name}.png")
    rows = ["image,patient,spacing_mm,laterality,view", "a.png,7,0.2,L,CC", "b.png,7,0.2,R,CC", f"{IMAGE},8,,,"]
    (study.images / "images.csv").write_text("\n".join(rows))
    api = serve(study.images, results=study.results)
    assert api.rows()["7"]["views"] == ["R CC", "L CC"]
    facts = api.image("b.png").json()
    assert (facts["spacing_mm"], facts["hanging"]["flip_x"], facts["hanging"]["wall_right"]) == ([0.2, 0.2], True, True)


def test_a_real_detect_run_gives_its_marks_and_its_spacing(serve, tmp_path):
    for index in range(2):
        write_png(tmp_path / f"images/{index}.png", index)
    detect = ["detect", tmp_path / "images", "--out", tmp_path / "images/results", "--spacing", "0.1"]
    subprocess.run([sys.executable, "-m", "calcspot", *detect], check=True)
    write_png(tmp_path / "images/1.png", seed=5)
    api = serve(tmp_path / "images")
    assert {title: bool(row["problems"]) for title, row in api.rows().items()} == {"0.png": False, "1.png": True}
    assert api.image("0.png", "/marks/results").json()["status"] == "analysed"
    assert api.image("0.png").json()["spacing_mm"] == [0.1, 0.1]
    assert "--spacing" in api.image("1.png").json()["detail"]


def test_detection_runs_in_the_background_and_goes_on_past_a_damaged_file(tmp_path):
    write_png(tmp_path / "images/good.png")
    (tmp_path / "images/bad.png").write_bytes((tmp_path / "images/good.png").read_bytes()[:500])
    with review_process(tmp_path / "images", "--spacing", 0.1, "--store", tmp_path / "store") as process:
        api = Api.at(process.address)
        wait_until(lambda: [row["waiting"] for row in api.rows().values()] == [False, False])
        rows = api.rows()
    assert "damaged" in rows["bad.png"]["problems"][0]
    assert (rows["bad.png"]["clusters"], rows["good.png"]["problems"]) == (None, [])
    assert rows["good.png"]["clusters"] is not None


@pytest.mark.parametrize("kind", ["unsigned", "signed", "raw"])
def test_pixels_reach_the_browser_at_full_depth(serve, study, kind):
    path = study.images / "image.dcm"
    if kind == "raw":
        save(make_raw_dataset(), path)
    else:
        pixels = (plain_breast().astype(np.int16) - 1000).tobytes() if kind == "signed" else plain_breast().tobytes()
        write_dicom(path, PixelData=pixels, PixelRepresentation=int(kind == "signed"), BitsStored=16, HighBit=15)
    api = serve(study.images, results=study.results)
    facts = api.image("image.dcm").json()
    codes = np.frombuffer(api.image("image.dcm", "/pixels", sha256=facts["sha256"]).content, "<u2")
    assert codes.min() == 1
    assert np.abs(facts["offset"] + codes * float(facts["step"]) - read(path).pixels.ravel()).max() < 1e-4
