from dataclasses import replace

import pandas as pd
import pytest
from helpers.made_views import made_view, spot

from calcspot.findings import Calcification, Findings
from calcspot.grouping.clusters import make_cluster
from calcspot.mammogram import Header
from calcspot.reports.run_summary import RunSummary
from calcspot.reports.tables import TABLES, calcification_rows, is_our_table, open_tables
from calcspot.storage.results import AnalysisOptions, ModelIdentity, Result
from calcspot.studies.study import studies_of

SPECKS = tuple(Calcification(10.0 * number, 5.0 * number**2, 0.9, True) for number in range(3))


def analysed(name, *scores, artery_mm=None, **header):
    clusters = tuple(make_cluster(SPECKS, score, 0.5, 0.1) for score in scores)
    findings = Findings(
        (*SPECKS, Calcification(1, 2, 0.8, True)) if scores else (), clusters, artery_length_mm=artery_mm
    )
    return Result(name, "analysed", findings=findings, spacing_mm=(0.1, 0.1), header=Header(**header))


def refused(name, reason="cut; copy it again", code="damaged", **header):
    return Result(name, "refused", reason, header=Header(**header), code=code)


RESULTS = [
    analysed(
        "1-lcc", 0.9, 0.6, 0.2, artery_mm=20, study_uid="s1", laterality="L", view="CC", image_uid="p", source_uid="r"
    ),
    analysed("1-lcc-raw", 0.99, study_uid="s1", laterality="L", view="CC", image_uid="r", raw=True),
    analysed("1-lmlo", 0.7, artery_mm=31.5, study_uid="s1", laterality="L", view="MLO", orientation=("A", "FR")),
    refused("1-rcc", study_uid="s1", laterality="R", view="CC"),
    replace(analysed("2-lcc", study_uid="s2", laterality="L", view="CC", age_years=61), warnings=("clipped",)),
    refused("3-lcc", study_uid="s3", laterality="L", view="CC"),
]


def write(folder, results, dataset_rows=None):
    findings = {result.image: result.findings for result in results}
    with open_tables(folder, [column for row in (dataset_rows or {}).values() for column in row]) as tables:
        for study in studies_of(results):
            tables.add(study, dataset_rows or {}, lambda name: calcification_rows(findings[name]))
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("results"), RESULTS, {"2-lcc": {"view": "CC", "site": "=A", "status": "new"}})


def rows(path, *columns):
    return pd.read_csv(path, dtype=str, keep_default_na=False)[list(columns)].to_numpy().tolist()


def test_every_image_has_a_row_and_an_unanalysed_one_has_no_counts(folder):
    assert rows(folder / "summary.csv", "image", "clusters", "best_score", "counted", "duplicate_of", "code") == [
        ["1-lcc", "2", "0.9", "True", "", ""],
        ["1-lcc-raw", "1", "0.99", "False", "1-lcc", ""],
        ["1-lmlo", "1", "0.7", "True", "", ""],
        ["1-rcc", "", "", "True", "", "damaged"],
        ["2-lcc", "0", "", "True", "", ""],
        ["3-lcc", "", "", "True", "", "damaged"],
    ]
    assert all(is_our_table(folder / name) for name in TABLES)


def test_a_datasets_columns_reach_the_summary_as_text_and_replace_none_of_ours(folder):
    assert rows(folder / "summary.csv", "age_years", "site", "status", "dataset_status")[4] == [
        "61",
        "'=A",
        "analysed",
        "new",
    ]


def test_each_marked_cluster_and_calcification_has_a_row_and_a_pair_counts_once(folder):
    assert rows(folder / "clusters.csv", "image", "cluster", "score", "count", "lesion") == [
        ["1-lcc", "1", "0.9", "3", "1"],
        ["1-lcc", "2", "0.6", "3", "3"],
        ["1-lmlo", "1", "0.7", "3", "2"],
    ]
    specks = rows(folder / "calcifications.csv", "image", "calcification", "x", "cluster", "lesion")
    assert len(specks) == 8 and specks[-2:] == [["1-lmlo", "3", "20.0", "1", "2"], ["1-lmlo", "4", "1", "", ""]]


def test_breasts_and_studies_tell_no_marks_from_not_analysed(folder):
    columns = "study_uid", "laterality", "status", "clusters", "lesions", "artery_length_mm", "warnings"
    assert rows(folder / "breasts.csv", *columns) == [
        ["s1", "L", "analysed", "3", "3", "31.5", ""],
        ["s1", "R", "not analysed", "", "", "", ""],
        ["s2", "L", "analysed", "0", "0", "", "clipped"],
        ["s3", "L", "not analysed", "", "", "", ""],
    ]
    columns = "status", "views", "images", "refused", "clusters", "lesions", "best_image", "not_examined", "warnings"
    assert rows(folder / "studies.csv", *columns) == [
        ["partly analysed", "LCC LMLO", "3", "1", "3", "3", "1-lcc", "R", ""],
        ["analysed", "LCC", "1", "0", "0", "0", "2-lcc", "R", "clipped"],
        ["not analysed", "", "1", "1", "", "", "", "R L", ""],
    ]


def test_a_lesion_in_two_views_has_one_row_and_one_view_leaves_its_quadrant_empty(tmp_path):
    views = (
        made_view("L CC", spot(50, 20), spot(10, 0, 0.6), patient_id="P"),
        made_view("L MLO", spot(50, 25), patient_id="P"),
    )
    write(tmp_path, [Result(view.image, "analysed", findings=view.findings, header=view.header) for view in views])
    assert rows(tmp_path / "lesions.csv", "patient_id", "laterality", "lesion", "views", "depth", "quadrant") == [
        ["P", "L", "1", "CC MLO", "middle", "upper outer"],
        ["P", "L", "2", "CC", "anterior", ""],
    ]
    assert rows(tmp_path / "lesions.csv", "behind_nipple_mm", "outer_mm") == [["50.0", "20.0"], ["10.0", ""]]
    assert rows(tmp_path / "clusters.csv", "view", "lesion") == [["CC", "1"], ["CC", "2"], ["MLO", "1"]]
    assert rows(tmp_path / "studies.csv", "clusters", "lesions") == [["3", "2"]]


def test_results_of_two_models_of_one_name_are_told_apart_in_every_table(tmp_path):
    old = replace(analysed("old", 0.9, patient_id="A"), model=ModelIdentity("network", "network", "a" * 64))
    new = replace(analysed("new", 0.9, patient_id="B"), model=ModelIdentity("network", "network", "b" * 64))
    write(tmp_path, [old, replace(new, options=AnalysisOptions("0.3.0"))])
    for name in TABLES:
        assert {*map(tuple, rows(tmp_path / name, "model_sha256", "release"))} == {("a" * 12, ""), ("b" * 12, "0.3.0")}


def test_a_lesion_has_its_calcified_area_and_the_spread_of_its_members_and_an_image_its_kind(tmp_path):
    sizes = (0.2, 4), (0.4, 6), (0.6, 8)
    specks = tuple(Calcification(9.0 * contrast, 5, 0.9, True, size_mm, contrast) for size_mm, contrast in sizes)
    square = Calcification(300, 5, 0.9, True, 2.0, 50, outline=((295, 0), (305, 0), (305, 10), (295, 10)))
    findings = Findings((*specks, square), (make_cluster(specks, 0.9, 0.5, 0.1),), spacing_mm=(0.1, 0.1))
    write(tmp_path, [Result("a", "analysed", findings=findings, header=Header(image_kind="film"))])
    columns = "calcified_area_mm2", "diameter_sd_mm", "contrast_sd", "change"
    assert rows(tmp_path / "lesions.csv", *columns) == [["0.44", "0.2", "2.0", ""]]
    assert rows(tmp_path / "calcifications.csv", "area_mm2")[2:] == [["0.283"], ["1.208"]]
    assert rows(tmp_path / "summary.csv", "image_kind") == [["film"]]


def test_refusals_of_one_code_and_warnings_of_one_wording_are_counted_together():
    summary = RunSummary()
    summary.add(refused("b", "it is 10 x 20 pixels", "too_small", vendor="A"))
    summary.add(refused("a", "it is tiny", "too_small", vendor="A"))
    summary.add(refused("c", "it is flat", "flat", vendor="A"))
    for share in (9, 31):
        summary.add(replace(analysed("d", 0.9, 0.8, 0.1, vendor="B"), warnings=(f"{share}% is clipped",)))
    first, second = summary.vendors().values()
    assert [(problem.count, problem.image) for problem in first.causes.values()] == [(2, "a"), (1, "c")]
    assert (second.clusters, second.calcifications, second.images_with_warnings, len(second.warnings)) == (4, 8, 2, 1)
