"""No output outlives its result."""

import random
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from helpers.archive_bench import in_process_bench, with_cluster
from helpers.dicom_files import plain_breast, write_dicom

from calcspot import Model, load_model
from calcspot.findings import NOTHING_MARKED
from calcspot.reports.formats import FORMATS
from calcspot.results.store import ResultStore
from calcspot.storage.results import read_result

RELEASED = Path(__file__).parents[1] / "released/0.2.0"
MODEL = RELEASED / "models/network.calcspot"
MARK_ALL, MARK_NONE = 0.0, 1.5


@pytest.fixture
def bench(tmp_path, monkeypatch):
    return in_process_bench(tmp_path, monkeypatch)


def outputs(bench):
    files = (path for path in bench.out.rglob("*") if path.is_file() and path.suffix != ".csv")
    return {name for path in files if not (name := path.relative_to(bench.out).as_posix()).startswith(".calcspot")}


def what_the_tables_say_of(bench, name):
    """The rows that a file is about. Those of the list of cases are the rows of every page that it links to."""
    rows = bench.table()
    if name == "index.html":
        text = (bench.out / name).read_text()
        linked = {part.split(".html")[0] for part in text.split("cases/")[1:]}
        assert all((bench.out / f"cases/{case}.html").exists() for case in linked)
        rows = [row for row in rows if row["case"] in linked]
    elif name.startswith("cases/"):
        rows = [row for row in rows if row["case"] == Path(name).stem]
    elif name.startswith("dicom-reports/"):
        rows = [row for row in rows if Path(name).parent.name.endswith(row["case"][:8])]
    else:
        rows = [row for row in rows if name.startswith(f"{row['image']}.")]
    return [[row[key] for key in ("image", "image_uid", "status", "clusters", "threshold")] for row in rows]


def change_the_images(bench, choose):
    path = bench.images / choose(["a.dcm", "c.dcm", "deep/b", "pack.zip"])
    image = path.with_name("packed") if path.suffix == ".zip" else path
    action = choose(["normal", "cluster", "cluster", "delete", "cut", "text"])
    write_dicom(
        image, with_cluster() if action == "cluster" else plain_breast(), StudyInstanceUID=choose(["1.1", "1.2"])
    )
    if path != image:
        with zipfile.ZipFile(path, "w") as pack:
            pack.write(image, choose(["x.dcm", "y.dcm"]))
        image.unlink()
    if action == "delete":
        path.unlink()
    elif action in ("cut", "text"):
        path.write_bytes(path.read_bytes()[:-9000] if action == "cut" else b"no image")


@pytest.mark.parametrize("seed", range(3))
def test_after_any_sequence_of_runs_no_file_contradicts_the_tables(bench, seed):
    chance, written_beside = random.Random(seed), {}
    anchor = write_dicom(bench.images / "anchor.dcm", StudyInstanceUID="1.1")
    for step in range(6):
        for _ in range(chance.randint(0, 2)):
            change_the_images(bench, chance.choice)
        formats = chance.sample(FORMATS, chance.randint(1, 2)) if step else ["png", "mask", "insets", "html", "sr"]
        place = chance.choice([bench.images, bench.images, anchor]) if step else bench.images
        bench.run(place, model=MODEL, formats=formats, threshold=chance.choice([MARK_ALL, MARK_ALL, MARK_NONE]))

        present = outputs(bench)
        for name in present:
            rows, status = what_the_tables_say_of(bench, name), (bench.out / name).stat()
            assert rows, f"{name} is of nothing in the tables"
            assert written_beside.setdefault((name, status.st_ino, status.st_mtime_ns), rows) == rows, name
        for row in bench.table():
            result = read_result(bench.out / f"{row['image']}.json")
            assert (result.status, result.counts.clusters) == (row["status"], int(row["clusters"] or 0))
        for row in bench.table("studies.csv"):
            if (page := f"cases/{row['case']}.html") in present and row["lesions"] not in ("", "0"):
                assert "Lesion 1" in (bench.out / page).read_text()


def test_an_all_clear_goes_when_her_cancer_is_added_and_other_studies_keep_their_reports(bench):
    write_dicom(bench.images / "c.dcm", StudyInstanceUID="1.1")
    bench.run(model=MODEL, formats=["html", "sr"])
    (case,) = (row["case"] for row in bench.table() if row["image"] == "c.dcm")
    before, page = outputs(bench), bench.out / f"cases/{case}.html"
    assert NOTHING_MARKED in page.read_text()
    write_dicom(bench.images / "d.dcm", with_cluster(), view="MLO", StudyInstanceUID="1.1")
    assert bench.run(model=MODEL, formats=["json"]).outdated == 1
    assert before - outputs(bench) == {"index.html", f"cases/{case}.html", f"dicom-reports/1.1-{case[:8]}/sr.dcm"}
    bench.run(model=MODEL, formats=["html"])
    assert bench.worked_on == ["report"] and "Lesion 1" in page.read_text()


def test_an_interrupted_run_leaves_nothing_stale_and_a_users_own_files_stay(bench):
    bench.run(formats=["html"])
    (bench.out / "cases/notes.html").write_text("mine")

    def stop(stage, done, total):
        if done == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bench.run(formats=["json"], threshold=MARK_NONE, progress=stop)
    (kept,) = (row["case"] for row in bench.table() if float(row["threshold"]) != MARK_NONE)
    assert {name for name in outputs(bench) if name.endswith(".html")} == {f"cases/{kept}.html", "cases/notes.html"}


def test_the_list_of_cases_does_not_outlive_a_study_whose_page_was_deleted_by_hand(bench):
    bench.run(formats=["html"])
    shutil.rmtree(bench.out / "cases")
    bench.run(formats=["json"], threshold=MARK_NONE)
    assert not (bench.out / "index.html").exists()


def test_outputs_that_a_deleted_index_knew_do_not_outlive_their_results(bench):
    bench.run(formats=["png", "html", "sr"])
    shutil.rmtree(bench.out / ".calcspot")
    bench.run(formats=["json"], threshold=MARK_NONE)
    assert outputs(bench) == {"a.dcm.json", "deep/b.json"}


def test_a_folder_of_release_0_2_opens_whole_and_its_tables_tell_the_models_apart(bench):
    shutil.copytree(RELEASED / "results", bench.out)
    before, rows = outputs(bench), bench.table()
    with ResultStore(bench.out) as store:
        assert len(store.summaries()) == len(rows) == 4
    model = load_model()
    other = Model(model.description.model_copy(update={"threshold": 0.5}), model.arrays)
    assert len(bench.run(model=other, formats=["json"]).studies.models) == 2
    assert outputs(bench) == before | {"a.dcm.json", "deep/b.json"}
    now = {row["image"]: row for row in bench.table()}
    assert all(row.items() <= now[row["image"]].items() for row in rows)
    assert now["a.dcm"]["model"] == now["A/L-CC.dcm"]["model"]
    assert now["a.dcm"]["model_sha256"] != now["A/L-CC.dcm"]["model_sha256"]
    assert [row["views"] for row in bench.table("lesions.csv") if "A/" in row["images"]] == ["CC MLO"]


def test_a_report_that_release_0_2_left_stale_is_not_taken_over(bench):
    shutil.copytree(RELEASED / "results", bench.out)
    (case,) = (row["case"] for row in bench.table() if row["image"] == "B/R-CC.dcm")
    with closing(sqlite3.connect(bench.out / ".calcspot/index.sqlite")) as database, database:
        database.execute("UPDATE results SET result_sha256 = 'made later' WHERE study_id = ?", (case,))
    before = outputs(bench)
    bench.run(formats=["json"])
    assert {Path(name).name for name in before - outputs(bench)} == {"index.html", f"{case}.html", "sr.dcm"}
