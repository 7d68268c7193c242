"""What `detect_archive` says of a woman with several exams."""

import re
import shutil

import pytest
from helpers.archive_bench import in_process_bench
from helpers.dicom_files import write_dicom
from helpers.other_exams import erased

import calcspot
from calcspot.priors import comparing
from calcspot.simulation.phantom import phantom_case


@pytest.fixture(scope="module")
def exams():
    """A left CC view with a cluster, and the same without it."""
    image = phantom_case(0, small=True)[1].image
    return {"with": image, "without": erased(image, calcspot.detect(image).calcifications)}


@pytest.fixture
def bench(tmp_path, monkeypatch, exams):
    bench = in_process_bench(tmp_path, monkeypatch)
    shutil.rmtree(bench.images)

    def add(year, which, patient="P"):
        ids = {"PatientID": patient, "StudyInstanceUID": f"1.2.{year}", "StudyDate": f"{year}0301"}
        pixels, path = exams[which].pixels.clip(0).astype("uint16"), bench.images / f"{patient}{year}.dcm"
        return write_dicom(path, pixels, exams[which].spacing_mm[0], "L", "CC", **ids)

    bench.add = add
    return bench


def changes(bench):
    return [(row["study_date"][:4], row["change"], row["prior_date"][:4]) for row in bench.table("lesions.csv")]


def pages(bench):
    return "".join(page.read_text() for page in bench.out.glob("cases/*.html"))


def test_each_study_is_compared_with_her_last_one_and_only_once(bench):
    for exam in ((2021, "without"), (2022, "with"), (2023, "with"), (2024, "with", "Q")):
        bench.add(*exam)
    assert bench.run().complete
    assert changes(bench) == [("2022", "new", "2021"), ("2023", "seen before", "2022"), ("2024", "", "")]
    new, old, _ = bench.table("lesions.csv")
    assert (new["prior_calcifications"], new["prior_extent_mm"]) == ("0", "")
    assert "new since 2021-03-01" in new["description"]
    assert (old["prior_calcifications"], old["prior_extent_mm"]) == (old["calcifications"], old["extent_mm"])
    bench.add(2020, "without", "R")
    bench.run()
    assert bench.worked_on == ["R2020.dcm"] and changes(bench)[0] == ("2022", "new", "2021")


def test_an_earlier_exam_that_comes_or_goes_later_updates_the_table_and_the_page(bench):
    bench.add(2024, "with")
    bench.run(formats=["html"])
    assert changes(bench) == [("2024", "", "")] and "last exam" not in pages(bench)
    bench.run(bench.add(2020, "without"), formats=["html"])
    assert changes(bench) == [("2024", "new", "2020")]
    assert "Against the last exam: 1 new." in pages(bench)
    assert re.findall("<b>((?:Then|Now).*?)</b>", pages(bench)) == ["Then · 2020-03-01", "Now · 2024-03-01"]
    between = bench.add(2022, "with")
    bench.run(between)
    assert changes(bench)[1] == ("2024", "seen before", "2022") and "new since" not in pages(bench)
    for path in (between, bench.images / "P2020.dcm"):
        path.unlink()
    bench.run()
    assert changes(bench) == [("2024", "", "")]


def test_an_earlier_image_that_is_away_is_not_comparable_until_it_is_back(bench, tmp_path):
    earlier = bench.add(2020, "without")
    bench.run(earlier)
    earlier.rename(tmp_path / "away")
    later = bench.add(2024, "with")
    assert bench.run(later, formats=["html"]).complete
    assert bench.table("lesions.csv")[0]["change_reason"] == "an image could not be read again"
    (tmp_path / "away").rename(earlier)
    bench.run(later)
    assert changes(bench) == [("2024", "new", "2020")]


def test_a_comparison_that_fails_is_a_problem_and_leaves_the_mark(bench, monkeypatch):
    bench.add(2020, "without"), bench.add(2024, "with")
    monkeypatch.setattr(comparing, "register", lambda *_: 1 / 0)
    [problem] = bench.run().problems
    assert problem.startswith("P2024.dcm: ") and changes(bench) == [("2024", "not comparable", "2020")]
