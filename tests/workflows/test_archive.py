import json
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.archive_bench import Bench, in_process_bench
from helpers.dicom_files import made_from, make_raw_dataset, plain_breast, save, write_dicom
from PIL import Image

from calcspot import InputError, load_model
from calcspot.reports.pictures import sheet
from calcspot.storage.index import open_index
from calcspot.storage.model_file import Model
from calcspot.storage.results import read_result
from calcspot.workflows import archive

RELEASED_MODEL = Path(__file__).parents[1] / "released/0.2.0/models/network.calcspot"


@pytest.fixture
def bench(tmp_path, monkeypatch):
    return in_process_bench(tmp_path, monkeypatch)


def test_bad_images_are_refused_other_files_skipped_and_the_rest_analysed(bench):
    (bench.images / "cut.dcm").write_bytes((bench.images / "a.dcm").read_bytes()[:-9000])
    (bench.images / "notes.txt").write_text("no image")
    bench.add_png("bare.png")
    run = bench.run()
    assert (run.count("analysed"), run.count("refused"), run.skipped, run.complete) == (2, 2, 1, False)
    rows = {row["image"]: row for row in bench.table()}
    assert "--spacing" in rows["bare.png"]["reason"] and rows["bare.png"]["clusters"] == ""
    assert rows["cut.dcm"]["patient_id"] == "P1" and rows["a.dcm"]["clusters"].isdigit()
    for name, row in rows.items():
        assert read_result(bench.out / f"{name}.json").status == row["status"]
        assert (bench.out / f"{name}.png").exists() == (row["status"] == "analysed")


def test_a_named_file_that_is_no_image_is_refused(bench):
    (bench.images / "notes.txt").write_text("no image")
    bench.run()
    assert bench.run(bench.images / "notes.txt").count("refused") == 1


def test_a_second_run_does_no_work_and_gives_the_same_tables(bench):
    (bench.images / "notes.txt").write_text("no image")
    bench.add_png("bare.png")
    first, rows = bench.run(), bench.table()
    assert bench.run() == replace(first, reused=3)
    assert (bench.worked_on, bench.table()) == ([], rows)
    (bench.out / "summary.csv").write_text("spoilt")
    bench.run()
    assert (bench.worked_on, bench.table()) == ([], rows)


def test_a_changed_file_is_redone_even_with_its_size_and_date_kept(bench):
    bench.run()
    path = bench.images / "a.dcm"
    before = path.stat()
    path.write_bytes(path.read_bytes()[:-2] + b"\x01\x00")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    bench.run()
    assert bench.worked_on == ["a.dcm"]


def test_a_copied_archive_and_copied_results_are_not_redone(bench, tmp_path):
    bench.run()
    bench.out = shutil.copytree(bench.out, tmp_path / "out2", copy_function=shutil.copy)
    assert bench.run(shutil.copytree(bench.images, tmp_path / "copy")).reused == 2


@pytest.mark.parametrize(("name", "harm"), [("a.dcm.json", "delete"), ("a.dcm.json", "cut"), ("a.dcm.png", "delete")])
def test_a_lost_or_damaged_output_is_made_again(bench, name, harm):
    bench.run()
    whole = (bench.out / name).read_bytes()
    (bench.out / name).unlink() if harm == "delete" else (bench.out / name).write_bytes(whole[:50])
    bench.run()
    assert (bench.worked_on, (bench.out / name).read_bytes()) == (["a.dcm"], whole)


def test_another_model_redoes_all_and_leaves_no_old_picture(bench):
    bench.run()
    model = load_model()
    bench.run(model=Model(model.description.model_copy(update={"name": "other"}), model.arrays), formats=["json"])
    assert {row["model"] for row in bench.table()} == {"other"}
    assert not list(bench.out.rglob("*.png"))


def test_a_spacing_redoes_only_the_files_that_it_applies_to(bench):
    bench.add_png("bare.png")
    bench.run()
    for spacing_mm in (0.14, 0.12):
        assert bench.run(spacing_mm=spacing_mm).complete and bench.worked_on == ["bare.png"]
        assert read_result(bench.out / "bare.png.json").spacing_mm == (spacing_mm, spacing_mm)
    assert read_result(bench.out / "a.dcm.json").spacing_mm == (0.1, 0.1)
    bench.run(force_spacing_mm=0.2)
    assert read_result(bench.out / "a.dcm.json").spacing_mm == (0.2, 0.2)
    assert bench.run().count("refused") == 1


def test_a_dataset_gives_spacing_patient_and_side_and_a_change_in_them_counts(bench):
    for spacing_mm, patient in ((0.14, "p7"), (0.12, "p7"), (0.12, "p8")):
        (bench.images / "images.csv").write_text(f"image,patient,spacing_mm,laterality\na.dcm,{patient},{spacing_mm},r")
        assert bench.run().count("analysed") == 1
        result = read_result(bench.out / "a.dcm.json")
        assert (result.spacing_mm[0], result.header.patient_id, result.header.laterality) == (spacing_mm, patient, "R")


def test_results_inside_the_archive_are_not_read_as_images(bench):
    for name in ("first", "first", "second"):
        bench.out = bench.images / name
        assert bench.run(spacing_mm=0.1, formats=["png", "sc"]).complete
        assert bench.statuses() == {"a.dcm": "analysed", "deep/b": "analysed"}


def test_the_tables_keep_earlier_runs_and_forget_deleted_images(bench, tmp_path):
    bench.run(write_dicom(tmp_path / "single.dcm"))
    bench.run()
    (bench.images / "a.dcm").unlink()
    assert bench.run().count("analysed") == 1
    assert list(bench.statuses()) == ["deep/b", "single.dcm"]


def test_another_file_of_the_same_name_does_not_replace_a_result(bench, tmp_path):
    bench.run()
    with pytest.raises(InputError, match="would replace"):
        bench.run(write_dicom(tmp_path / "elsewhere/a.dcm"))


@pytest.mark.parametrize("name", ["clusters.csv", "a.dcm.json"])
def test_a_users_own_file_is_not_replaced(bench, name):
    bench.out.mkdir()
    (bench.out / name).write_text('"mine"')
    with pytest.raises(InputError, match="not ours"):
        bench.run()
    assert (bench.out / name).read_text() == '"mine"'


def test_no_image_is_replaced_by_a_picture_or_hidden_by_the_results(bench):
    bench.add_png("a.dcm.png")
    bench.out = bench.images
    with pytest.raises(InputError, match="would replace it"):
        bench.run(bench.images / "a.dcm", bench.images / "a.dcm.png")
    with pytest.raises(InputError, match="folder of its own"):
        bench.run()
    bench.out = write_dicom(bench.images / "site/c.dcm").parent
    with pytest.raises(InputError, match="would not be analysed"):
        bench.run()


def test_a_result_whose_name_is_too_long_or_taken_fails_alone(bench):
    long_name = "n" * 253
    write_dicom(bench.images / long_name)
    write_dicom(bench.images / "a.dcm.json/c.dcm")
    for _ in range(2):
        bench.run(formats=["json", "html"])
        failed = [name for name, status in bench.statuses().items() if status == "failed"]
        assert failed == ["a.dcm.json/c.dcm", long_name]


def test_odd_names_and_header_text_stay_text_and_no_name_is_kept(bench):
    write_dicom(bench.images / '=1+1,"x"\n\udcff.dcm', PatientID="@SUM(A1)", PatientName="Doe^Jane")
    assert bench.run().complete and bench.run().reused == 3
    row = pd.read_csv(bench.out / "summary.csv").iloc[0]
    assert (row.image, row.patient_id) == ('\'=1+1,"x"\n\\udcff.dcm', "'@SUM(A1)")
    assert not any(b"Doe^" in file.read_bytes() for file in bench.out.rglob("*") if file.is_file())


def test_a_raw_and_presentation_pair_counts_once_and_tomosynthesis_is_set_aside(bench):
    raw = make_raw_dataset()
    save(raw, bench.images / "raw.dcm")
    write_dicom(bench.images / "shown.dcm", **made_from(raw))
    write_dicom(
        bench.images / "tomo.dcm", StudyInstanceUID=raw.StudyInstanceUID, ImageType=["ORIGINAL", "PRIMARY", "TOMO_PROJ"]
    )
    assert bench.run().count("analysed") == 4
    (study,) = (row for row in bench.table("studies.csv") if row["study_uid"] == raw.StudyInstanceUID)
    assert (study["status"], study["analysed"], study["set_aside"]) == ("analysed", "1", "1")


def test_case_reports_are_written_once_and_again_when_their_case_changes(bench):
    formats = ["html", "sr"]
    assert bench.run(formats=formats).complete
    reports = [*bench.out.glob("cases/*.html"), *bench.out.glob("dicom-reports/*/sr.dcm")]
    assert len(reports) == 4 and (bench.out / "index.html").exists()
    bench.run(formats=formats)
    assert bench.worked_on == []
    reports[-1].unlink()
    bench.run(formats=formats)
    assert bench.worked_on == ["report"] and reports[-1].exists()
    write_dicom(bench.images / "c.dcm", StudyInstanceUID=read_result(bench.out / "a.dcm.json").header.study_uid)
    bench.run(formats=formats)
    assert bench.worked_on == ["c.dcm", "report"]


def test_other_codes_rewrite_the_dicom_reports(bench):
    for codes in ("sct", "srt"):
        bench.run(formats=["sr"], codes=codes)
        assert {b"SRT" in path.read_bytes() for path in bench.out.rglob("sr.dcm")} == {codes == "srt"}


def test_reports_are_made_for_the_cases_of_this_run_alone(bench, tmp_path):
    bench.run()
    bench.run(write_dicom(tmp_path / "single.dcm"), formats=["html"])
    (page,) = bench.out.glob("cases/*.html")
    index = (bench.out / "index.html").read_text()
    assert page.name in index and index.count("cases/") == index.count(page.name)


def test_a_picture_file_gets_a_message_for_dicom_formats_and_the_rest_go_on(bench):
    bench.add_png("bare.png")
    run = bench.run(formats=["sr"], spacing_mm=0.1)
    (problem,) = run.problems
    assert "bare.png" in problem and "DICOM" in problem and not run.complete
    assert len(list(bench.out.rglob("sr.dcm"))) == 2


def test_two_runs_cannot_share_a_folder(bench):
    with open_index(bench.out), pytest.raises(InputError, match="another run"):
        bench.run()


def test_a_model_that_cannot_run_is_a_wrong_call(bench):
    with pytest.raises(InputError, match="cannot be used"):
        bench.run(model=Model(load_model().description, {}))
    assert not list(bench.out.rglob("*.json"))


def test_a_file_that_crashes_or_hangs_its_decoder_fails_alone_and_is_tried_next_time(tmp_path, monkeypatch):
    bench = Bench(tmp_path)
    for name in ("a.dcm", "crash.dcm", "hang.dcm"):
        write_dicom(bench.images / name, StudyInstanceUID="1.2.3")

    def fragile(settings, formats, task):
        source = task.source
        if source.name == "crash.dcm":
            os.abort()
        time.sleep(600 * (source.name == "hang.dcm"))
        from calcspot.workflows.image_outputs import process_image  # the worker's own, which is not patched

        return process_image(settings, formats, task)

    with monkeypatch.context() as patch:
        patch.setattr(archive, "process_image", fragile)
        bench.run(jobs=2, timeout_s=10)
    assert bench.statuses() == {"a.dcm": "analysed", "crash.dcm": "failed", "deep/b": "analysed", "hang.dcm": "failed"}
    assert "crashed" in json.loads((bench.out / "crash.dcm.json").read_text())["reason"]
    assert {row["study_uid"]: row["status"] for row in bench.table("studies.csv")}["1.2.3"] == "partly analysed"
    run = bench.run(jobs=1)
    assert run.complete and run.reused == 2


def test_a_kind_of_image_is_given_to_files_that_state_none_and_a_dataset_comes_first(bench):
    bench.add_png("bare.png")
    for kind in ("film", "digital", None):
        bench.run(spacing_mm=0.1, image_kind=kind, formats=["json"])
        assert "bare.png" in bench.worked_on
        assert json.loads((bench.out / "bare.png.json").read_text())["image_kind"] == kind
    (bench.images / "images.csv").write_text("image,patient,image_kind\nbare.png,p,film")
    bench.run(spacing_mm=0.1, image_kind="digital", formats=["json"])
    assert read_result(bench.out / "bare.png.json").header.image_kind == "film"
    with pytest.raises(InputError, match="digital, synthetic, film"):
        bench.run(image_kind="analogue")


def test_a_picture_shows_malignancy_only_for_a_kind_of_image_on_which_it_was_measured(bench, monkeypatch):
    shown = []
    monkeypatch.setattr(sheet, "sheet", lambda *given: shown.append(given[3]) or np.zeros((2, 2), np.uint8))
    bench.add_png("bare.png")
    for kind in ("film", "digital", None):
        bench.run(bench.images / "bare.png", model=RELEASED_MODEL, spacing_mm=0.1, image_kind=kind)
    assert [bool(meaning) for meaning in shown] == [True, False, False]


def test_a_datasets_crop_is_not_judged_as_a_whole_breast(bench):
    Image.fromarray(plain_breast(500, 400)).save(bench.images / "small.png")
    for crop, doubted in (("no", True), ("yes", False)):
        (bench.images / "images.csv").write_text(f"image,patient,spacing_mm,crop\nsmall.png,p,0.1,{crop}")
        bench.run(formats=["json"])
        (row,) = bench.table()
        assert ("check the spacing" in row["reason"] + row["warnings"]) == doubted
