"""What `detect_archive` makes of whole studies, and of a change of threshold."""

import shutil

import numpy as np
import pytest
from helpers.archive_bench import in_process_bench, with_cluster
from helpers.dicom_files import plain_breast, write_dicom
from helpers.public_layouts import add_cbis_finding
from PIL import Image

from calcspot import InputError, load_model
from calcspot.methods import marking_threshold
from calcspot.storage.results import read_result
from calcspot.workflows.archive import detect_archive


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = in_process_bench(tmp_path, monkeypatch)
    shutil.rmtree(bench.images)
    return bench


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_new_threshold_analyses_nothing_and_gives_what_a_first_run_would(bench, tmp_path):
    write_dicom(bench.images / "a.dcm", with_cluster())
    formats = ["png", "mask", "insets", "html"]
    bench.run(formats=formats, threshold=2)
    assert bench.table("clusters.csv") == bench.table("lesions.csv") == []
    assert (bench.run(formats=formats, threshold=0.01).reused, bench.analysed) == (1, 0)
    assert bench.table("lesions.csv") and bench.table()[0]["threshold"] == "0.01"
    assert (bench.out / "a.dcm.cluster-1.png").exists()
    changed, bench.out = bench.out, tmp_path / "first"
    bench.run(formats=formats, threshold=0.01)
    assert contents(changed) == contents(bench.out) and contents(changed / "cases") == contents(bench.out / "cases")
    bench.run(formats=formats, threshold=2)
    assert not list(bench.out.glob("*.cluster-*"))


def test_false_marks_picks_a_measured_threshold_and_the_result_records_it(bench):
    write_dicom(bench.images / "a.dcm")
    for options in ({"false_marks": 1}, {}):
        bench.run(formats=["json"], **options)
        assert read_result(bench.out / "a.dcm.json").findings.threshold == marking_threshold(load_model(), **options)
    with pytest.raises(InputError, match="only one"):
        bench.run(threshold=0.5, false_marks=1)


def test_a_mask_is_added_without_analysis_and_its_labels_are_the_rows_of_calcifications(bench):
    write_dicom(bench.images / "a.dcm", with_cluster())
    bench.run(threshold=0.01)
    bench.run(formats=["mask"], threshold=0.01)
    labels, rows = np.asarray(Image.open(bench.out / "a.dcm.mask.png")), bench.table("calcifications.csv")
    assert (bench.analysed, labels.shape, labels.max()) == (0, (500, 400), len(rows)) and len(rows) >= 10
    assert all(labels[round(float(row["y"])), round(float(row["x"]))] == int(row["calcification"]) for row in rows)
    assert (bench.out / "a.dcm.png").exists()


def test_two_images_under_one_uid_both_count_and_a_copy_does_not(bench):
    uids = {"StudyInstanceUID": "1.2.3", "SOPInstanceUID": "1.2.4"}
    write_dicom(bench.images / "a.dcm", **uids)
    write_dicom(bench.images / "b.dcm", with_cluster(), **uids)
    write_dicom(bench.images / "copy.dcm", with_cluster(), StudyInstanceUID="1.2.3")
    write_dicom(bench.images / "hers.dcm", with_cluster(), PatientID="P2", **uids)
    bench.run(formats=["json"], threshold=0.01)
    assert [row["duplicate_of"] for row in bench.table()] == ["", "", "b.dcm", ""]
    first, second = bench.table("studies.csv")
    assert (first["analysed"], second["analysed"]) == ("2", "1") and int(first["clusters"]) >= int(
        second["clusters"]
    ) > 0


@pytest.mark.parametrize("kept_bytes", [0, 700])
def test_a_study_says_that_a_file_beside_it_was_not_analysed_until_it_is_mended(bench, kept_bytes):
    write_dicom(bench.images / "hers/RMLO.dcm", plain_breast(seed=2), 0.1, "R", "MLO", StudyInstanceUID="1.2.3")
    lost = write_dicom(bench.images / "hers/LCC.dcm", StudyInstanceUID="1.2.3")
    whole = lost.read_bytes()
    for content, status in ((whole[:kept_bytes], "partly analysed"), (whole, "analysed")):
        lost.write_bytes(content)
        bench.run(formats=["html"], threshold=2)
        (study,) = (row for row in bench.table("studies.csv") if row["study_uid"] == "1.2.3")
        page = (bench.out / f"cases/{study['case']}.html").read_text()
        assert study["status"] == status
        assert ("beside these images" in page) == ("No calcification" not in page) == (status != "analysed")
    assert len(list(bench.out.glob("cases/*"))) == 1


def test_a_datasets_dates_part_exams_its_columns_reach_the_summary_and_rows_are_in_order(bench):
    bench.images.mkdir()
    for seed, name in enumerate("abcd"):
        Image.fromarray(plain_breast(seed=seed)).save(bench.images / f"{name}.png")
    for site in ("north", "south"):
        rows = ["a.png,Q,2021-03-04,", "b.png,P,2022/1/9,", "c.png,P,20200131,7", "d.png,P,20200131,8"]
        lines = ["image,patient,study_date,accession_number,spacing_mm,site", *(f"{row},0.1,{site}" for row in rows)]
        (bench.images / "images.csv").write_text("\n".join(lines))
        bench.run(formats=["json"])
        assert [(row["image"][0], row["site"]) for row in bench.table()] == [(name, site) for name in "cdba"]
    assert bench.analysed == 0
    shutil.copy(bench.images / "a.png", bench.images / "forgotten.png")
    assert (
        bench.run(formats=["json"]).unlisted
        == bench.run(formats=["json"], only="patient=Q").unlisted
        == ["forgotten.png"]
    )
    dates = [row["study_date"] for row in bench.table("studies.csv")]
    assert dates == ["2020-01-31", "2020-01-31", "2022-01-09", "2021-03-04"]


def test_a_segmentation_follows_the_threshold(bench):
    write_dicom(bench.images / "a.dcm", with_cluster())
    marked = []
    for threshold in (0.01, 2):
        assert bench.run(formats=["seg", "sr"], threshold=threshold).complete
        marked.append([path.read_bytes() for path in bench.out.glob("dicom-reports/*/seg*.dcm")])
    assert len(marked[0]) == 1 and marked[0] != marked[1] and bench.analysed == 0


def test_every_film_of_cbis_ddsm_as_downloaded_is_analysed_with_or_without_a_mask(bench):
    add_cbis_finding(bench.images, 1, "MALIGNANT", whole=with_cluster(1))
    add_cbis_finding(bench.images, 2, "BENIGN", whole=with_cluster(2), box=(100, 200, 180, 300))
    assert bench.run(formats=["json"]).complete
    assert [row["patient_id"] for row in bench.table()] == ["P_00001", "P_00002"]


def test_paths_may_be_text(bench):
    write_dicom(bench.images / "a.dcm")
    assert detect_archive([str(bench.images)], str(bench.out), load_model(), formats=["json"]).count("analysed") == 1
    assert detect_archive(str(bench.images), str(bench.out), formats="json").reused == 1
