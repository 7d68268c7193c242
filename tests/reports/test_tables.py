import pandas as pd
import pytest

from calcspot.findings import Calcification, Findings
from calcspot.imaging.clusters import make_cluster
from calcspot.mammogram import Header
from calcspot.reports.cases import counted_once
from calcspot.reports.tables import write_tables
from calcspot.reports.vendors import by_vendor
from calcspot.storage.index import Entry, Receipt, open_index, read_index
from calcspot.storage.results import Result

SPECKS = tuple(Calcification(10.0 * number, 5.0 * number**2, 0.9, True) for number in range(3))


def analysed(name, *scores, **header):
    clusters = tuple(make_cluster(SPECKS, score, 0.5, 0.1) for score in scores)
    findings = Findings(SPECKS if scores else (), clusters)
    return Result(name, "analysed", findings=findings, spacing_mm=(0.1, 0.1), header=Header(**header))


def refused(name, reason="cut; copy it again", **header):
    return Result(name, "refused", reason, header=Header(**header))


RESULTS = [
    analysed("1-lcc", 0.9, 0.6, 0.2, study_uid="s1", laterality="L", view="CC", image_uid="p", source_uid="r"),
    analysed("1-lcc-raw", 0.99, study_uid="s1", laterality="L", view="CC", image_uid="r", raw=True),
    analysed("1-lmlo", 0.7, study_uid="s1", laterality="L", view="MLO", orientation=("A", "FR")),
    refused("1-rcc", study_uid="s1", laterality="R", view="CC"),
    analysed("2-lcc", study_uid="s2", laterality="L", view="CC"),
    refused("3-lcc", study_uid="s3", laterality="L", view="CC"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    with open_index(folder) as index:
        for result in RESULTS:
            receipt = Receipt(result.image, "place", "", "", "", "", "", result.status)
            index.add(receipt, Entry.of(result, "place"), result.header.study_uid)
        write_tables(folder, index)
    return folder


def rows(path, *columns):
    return pd.read_csv(path, dtype=str, keep_default_na=False)[list(columns)].to_numpy().tolist()


def test_the_index_gives_back_what_it_was_given(folder, tmp_path):
    assert read_index(folder) == [Entry.of(result, "place") for result in RESULTS]
    assert read_index(tmp_path) == []


def test_every_image_has_a_row_and_an_unanalysed_one_has_no_counts(folder):
    assert rows(folder / "summary.csv", "image", "clusters", "best_score", "counted") == [
        ["1-lcc", "2", "0.9", "True"],
        ["1-lcc-raw", "1", "0.99", "False"],
        ["1-lmlo", "1", "0.7", "True"],
        ["1-rcc", "", "", "True"],
        ["2-lcc", "0", "", "True"],
        ["3-lcc", "", "", "True"],
    ]


def test_each_marked_cluster_has_a_row_and_a_pair_counts_once(folder):
    assert rows(folder / "clusters.csv", "image", "cluster", "score", "x1", "count") == [
        ["1-lcc", "1", "0.9", "30.0", "3"],
        ["1-lcc", "2", "0.6", "30.0", "3"],
        ["1-lmlo", "1", "0.7", "30.0", "3"],
    ]


def test_breasts_and_studies_tell_no_marks_from_not_analysed(folder):
    assert rows(folder / "breasts.csv", "study_uid", "laterality", "status", "clusters", "best_score") == [
        ["s1", "L", "analysed", "3", "0.9"],
        ["s1", "R", "not analysed", "", ""],
        ["s2", "L", "analysed", "0", ""],
        ["s3", "L", "not analysed", "", ""],
    ]
    assert rows(folder / "studies.csv", "status", "views", "images", "refused", "clusters", "best_image") == [
        ["partly analysed", "LCC LMLO", "3", "1", "3", "1-lcc"],
        ["analysed", "LCC", "1", "0", "0", "2-lcc"],
        ["not analysed", "", "1", "1", "", ""],
    ]


def test_a_raw_image_stands_in_for_a_refused_presentation_and_a_repeated_view_is_no_pair():
    raw, again = analysed("raw", image_uid="r", raw=True, view="CC"), analysed("again", image_uid="q", view="CC")
    copy = analysed("copy", image_uid="q", view="CC")
    assert counted_once([refused("shown", image_uid="p", source_uid="r"), raw, again, copy]) == [raw, again]


def test_refusals_of_one_cause_are_counted_together():
    results = [
        refused("a", "it is 3 x 4 pixels (odd); enlarge it", vendor="A"),
        refused("b", "it is 10 x 20 pixels; enlarge it", vendor="A"),
        refused("c", "it is flat; export it", vendor="A"),
        analysed("d", 0.9, 0.8, 0.1, vendor="B"),
    ]
    vendors = by_vendor(Entry.of(result, "") for result in results)
    assert vendors["A"].causes == {("refused", "it is N x N pixels"): 2, ("refused", "it is flat"): 1}
    assert (vendors["B"].statuses, vendors["B"].clusters, vendors["B"].calcifications) == ({"analysed": 1}, 2, 3)
