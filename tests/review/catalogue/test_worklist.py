import json
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import cv2
import fsspec
import numpy as np
import pytest
from helpers.dicom_files import made_from, make_raw_dataset, plain_breast, save, write_dicom
from helpers.made_results import cluster_at
from helpers.processes import wait_until
from helpers.workstation import Api, point, review_process, verdict, write_made_result
from pydicom.fileset import FileSet

from calcspot.errors import InputError
from calcspot.mammogram import SYNTHETIC
from calcspot.methods import load_model
from calcspot.reading import read
from calcspot.review.catalogue import scanning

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
    monkeypatch.setattr(scanning, "check_header", None)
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


def test_find_knows_accession_numbers_and_dates_and_puts_an_exact_match_first(serve, study):
    for patient, accession in (("10Z", "X7"), ("0110Z", "X77")):
        attributes = {"PatientID": patient, "AccessionNumber": accession, "StudyDate": f"2019{patient[:2]}05"}
        write_dicom(study.images / f"{accession}.dcm", **attributes)
    api = serve(study.images, results=study.results)
    found = {text: list(api.rows(find=text)) for text in ("10z", "x77", "2019-01-05", "20191005")}
    assert found == {"10z": ["10Z", "0110Z"], "x77": ["0110Z"], "2019-01-05": ["0110Z"], "20191005": ["10Z"]}


def test_copies_raw_twins_and_synthetic_views_hang_last_and_do_not_count(serve, study):
    of_b = {"PatientID": "B", "StudyInstanceUID": "1.2.66"}
    raw = make_raw_dataset(plain_breast(400, 300), 0.1, "L", "MLO", **of_b)
    save(raw, study.images / "B/0-raw.dcm")
    write_dicom(study.images / "B/L-MLO.dcm", plain_breast(400, 300), 0.1, "L", "MLO", **of_b | made_from(raw))
    write_dicom(study.images / "B/0-synthetic.dcm", ImageType=["DERIVED", "PRIMARY", "", "GENERATED_2D"], **of_b)
    shutil.copy(study.images / IMAGE, study.images / "B/copy.dcm")
    for name, score in {"B/0-raw.dcm": 0.99, "B/L-MLO.dcm": 0.62, "B/copy.dcm": 0.9}.items():
        write_made_result(study.images, study.results, name, cluster_at(100, 200, score))
    api = serve(study.images, results=study.results)
    row, case = api.rows()["B"], api.case("B").json()
    assert (row["views"], row["not_counted"], row["clusters"], row["score"]) == (["L CC", "L MLO"], 3, 2, 0.9)
    hung = [case["images"][position] for pair in case["pairs"] for position in pair]
    assert [image["name"] for image in hung[:2]] == [IMAGE, "B/L-MLO.dcm"]
    assert [bool(image["not_counted"]) for image in hung] == [False, False, True, True, True]
    for name in (IMAGE, "B/L-MLO.dcm"):
        api.edit(name, "one", "verdict", verdict("normal"))
    assert api.rows(reader="one")["B"]["read"] == "done"


def test_a_synthetic_view_by_itself_counts_and_is_shown_with_its_warning(serve, study):
    write_dicom(study.images / "S.dcm", PatientID="S", ImageType=["DERIVED", "PRIMARY", "", "GENERATED_2D"])
    write_made_result(study.images, study.results, "S.dcm", cluster_at(50, 50))
    api = serve(study.images, results=study.results)
    assert (api.rows()["S"]["views"], api.rows()["S"]["lesions"]) == (["L CC synthetic"], 1)
    assert SYNTHETIC in api.image("S.dcm").json()["warnings"]


@pytest.mark.parametrize(("detector", "is_shown"), [("FILM", True), ("DIRECT", False)])
def test_malignancy_is_shown_only_on_the_kind_of_image_that_it_was_measured_on(serve, tmp_path, detector, is_shown):
    images, results = tmp_path / "images", tmp_path / "results"
    write_dicom(images / "one.dcm", DetectorType=detector)
    write_made_result(images, results, "one.dcm", replace(cluster_at(50, 50), malignancy=0.77), model=load_model())
    api = serve(images, results=results)
    answers = api.case("P1", "/lesions/results").text + api.image("one.dcm", "/marks/results").text
    assert ("0.77" in answers, "not a probability" in answers) == (is_shown, is_shown)


def test_a_lesion_without_a_place_says_why(serve, study):
    [lesion] = serve(study.images, results=study.results).case("B", "/lesions/results").json()["lesions"]
    assert "no place is given, as no whole breast with its nipple was found" in lesion["sentence"]


def test_the_kind_that_is_given_holds_for_files_that_state_none(serve, tmp_path):
    write_png(tmp_path / "images/one.png")
    api = serve(tmp_path / "images", spacing_mm=0.1, method="wavelet", image_kind="synthetic")
    marks = api.image("one.png", "/marks/wavelet").json()
    assert (marks["kind"], SYNTHETIC in marks["warnings"]) == ("synthetic", True)


@pytest.mark.parametrize(("name", "is_prior"), [("Doe^Jane", True), ("Roe^Mary", False)])
def test_another_womans_exam_under_her_id_is_no_earlier_exam(serve, study, name, is_prior):
    for date, patient in {"20240301": "Doe^Jane", "20220301": name}.items():
        write_dicom(study.images / f"{date}.dcm", PatientID="1", PatientName=patient, StudyDate=date)
    assert bool(serve(study.images, results=study.results).case("1").json()["earlier"]) == is_prior


@pytest.mark.parametrize("form", ["zip", "zip in a folder", "DICOMDIR", "URL"])
def test_a_zip_a_dicomdir_and_a_url_are_read_annotated_and_exported_as_a_folder_is(serve, tmp_path, form):
    path = write_dicom(
        tmp_path / "images/one.dcm",
        plain_breast(400, 300),
        PatientID="B",
        StudyID="1",
        StudyDate="20240301",
        StudyTime="1200",
        SeriesNumber=1,
        InstanceNumber=1,
    )
    place = tmp_path / "packed"
    place.mkdir()
    if form == "DICOMDIR":
        files = FileSet()
        files.add(path)
        files.write(place)
    elif form == "URL":
        fsspec.filesystem("memory").pipe(f"/{tmp_path.name}/one.dcm", path.read_bytes())
    else:
        with zipfile.ZipFile(place / "export.zip", "w") as archive:
            archive.write(path, "one.dcm")
    given = {"zip": place / "export.zip", "DICOMDIR": place / "DICOMDIR", "URL": f"memory://{tmp_path.name}"}
    api = serve(given.get(form, place), method="wavelet")
    [name] = [image["name"] for image in api.case("B").json()["images"]]
    assert api.image(name, "/marks/wavelet").json()["status"] == "analysed"
    api.edit(name, "one", "p", point(40, 120))
    [image] = api.export("one", copy_images=False)[1].values()
    assert (len(image.calcifications), "cache" in image.path.parts) == (1, False)
    assert (read(image.path).pixels == read(path).pixels).all()


def test_a_case_says_which_breast_was_not_examined_and_that_a_file_beside_it_was_not(serve, study):
    (study.images / "C/R-CC.dcm").write_bytes(b"")
    api = serve(study.images, results=study.results)
    row, summary = api.rows()["C"], api.case("C", "/lesions/results").json()
    assert (row["clusters"], summary["status"]) == (None, "partly analysed")
    assert row["warnings"] == summary["gaps"]
    assert "right breast was not examined" in row["warnings"][0]
    assert "1 file beside" in row["warnings"][1]


def test_a_spacing_clears_the_refusal_that_asked_for_it(serve, calcspot, tmp_path):
    (tmp_path / "images").mkdir()
    cv2.imwrite(str(tmp_path / "images/one.png"), plain_breast(400, 300))
    calcspot("detect", "images", "--out", "results", "--method", "wavelet", "--jobs", 1)
    assert "--spacing" in serve(tmp_path / "images", results=tmp_path / "results").rows()["one.png"]["problems"][0]
    api = serve(tmp_path / "images", results=tmp_path / "results", spacing_mm=0.1)
    wait_until(lambda: not api.rows()["one.png"]["waiting"])
    assert api.rows()["one.png"]["problems"] == []
    assert api.image("one.png", "/marks/results").json()["status"] == "analysed"
