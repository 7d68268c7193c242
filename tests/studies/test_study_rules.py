from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from calcspot.findings import Cluster, Findings
from calcspot.mammogram import Header
from calcspot.storage.results import Result
from calcspot.studies.study import Study, studies_of, study_id

MARKED = Findings(all_clusters=(Cluster((0, 0, 9, 9), 0.9, True),))


def header(view, **facts):
    return Header(**{"patient_id": "P1", "study_uid": "1", "laterality": view[0], "view": view[1:]} | facts)


def analysed(name, view="LCC", pixels=None, **facts):
    hashes = {"input_sha256": f"file {name}", "content_hash": pixels or f"pixels {name}"}
    return Result(name, "analysed", findings=MARKED, header=header(view, **facts), **hashes)


def refused(name, view="LCC", code="damaged", **facts):
    unsupported = code == "synthetic"
    return Result(
        name, "refused", "why", input_sha256=name, header=header(view, **facts), code=code, unsupported=unsupported
    )


def unread(name, **facts):
    return Result(name, "refused", "it is empty", code="damaged", header=Header(**facts))


def screening(folder, patient, views="LCC LMLO RCC RMLO"):
    return [analysed(f"{folder}{patient}-{view}", view, patient_id=patient) for view in views.split()]


@pytest.mark.parametrize("fact", ["patient_id", "patient_check", "study_uid", "study_date", "accession_number"])
def test_any_difference_in_patient_or_exam_parts_two_studies(fact):
    assert study_id("a", header("LCC")) == study_id("b", header("RMLO")) != study_id("a", header("LCC", **{fact: "x"}))


def test_images_without_ids_stand_alone():
    assert study_id("a", Header(study_date="2020-01-01")) != study_id("b", Header(study_date="2020-01-01"))


RAW = {"image_uid": "r", "raw": True}
SHOWN = {"image_uid": "p", "source_uid": "r"}


@pytest.mark.parametrize(
    ("results", "duplicates"),
    [
        pytest.param([analysed("a", image_uid="1"), analysed("b", image_uid="1")], {}, id="one UID, other pixels"),
        pytest.param(
            [analysed("a", pixels="x", image_uid="1"), analysed("b", pixels="x", image_uid="2")], {"b": "a"}, id="copy"
        ),
        pytest.param([analysed("a", "LCC", "x"), analysed("b", "RCC", "x")], {}, id="equal pixels, other side"),
        pytest.param(
            [analysed("a", "LCC", "x", image_uid="1"), analysed("b", "RCC", "x", image_uid="1")],
            {"b": "a"},
            id="corrected side",
        ),
        pytest.param(
            [refused("a", image_uid="1"), analysed("b", image_uid="1")], {"a": "b"}, id="good copy after damaged"
        ),
        pytest.param(
            [refused("a", code="no_spacing", image_uid="1"), analysed("b", image_uid="1")], {"a": "b"}, id="mended"
        ),
        pytest.param([refused("a", "RCC", image_uid="1"), analysed("b", image_uid="1")], {}, id="damaged, other view"),
        pytest.param(
            [refused("a", code="noise", image_uid="1"), analysed("b", image_uid="1")], {}, id="refused for its pixels"
        ),
        pytest.param([analysed("a", **RAW), analysed("b", **SHOWN)], {"a": "b"}, id="raw twin"),
        pytest.param([analysed("a", **RAW), refused("b", **SHOWN)], {"b": "a"}, id="damaged presentation"),
        pytest.param(
            [analysed("a", **RAW), analysed("c", **RAW), analysed("b", **SHOWN)], {"a": "b"}, id="two raws, one UID"
        ),
        pytest.param(
            [analysed("a", pixels="x", **RAW), analysed("c", pixels="x", **RAW), analysed("b", **SHOWN)],
            {"a": "b", "c": "b"},
            id="copied raw",
        ),
        pytest.param([analysed("a", **RAW), refused("b", code="synthetic", **SHOWN)], {}, id="synthetic is no twin"),
        pytest.param([analysed("a", raw=True), analysed("b")], {}, id="a shared view is no pair"),
    ],
)
def test_a_duplicate_is_known_by_its_content(results, duplicates):
    assert Study.of(results).duplicates == duplicates


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_the_later_of_two_files_of_one_image_is_its_correction(names):
    first = analysed(names[0], "RCC", "x", image_uid="1", revised="20240101120000")
    second = analysed(names[1], "LCC", "x", image_uid="1", revised="20240102080000")
    study = Study.of(sorted([first, second], key=lambda result: result.image))
    assert (study.views, study.warnings, study.status) == ((second,), [], "analysed")
    assert study.gaps == ["The right breast was not examined."]


def test_a_correction_that_cannot_be_told_is_a_warning_and_no_side():
    files = [analysed(name, view, "x", image_uid="1") for name, view in (("a", "RCC"), ("b", "LCC"))]
    study = Study.of(files)
    assert "conflict on its side (R or L)" in study.warnings[0]
    assert ([lesion.laterality for lesion in study.lesions], study.gaps) == ([None], [])
    assert Study.of(files, newest_first=True).views == (files[0],)


def test_two_spacings_of_one_image_are_a_warning():
    files = [replace(analysed(str(mm), pixels="x", image_uid="1"), spacing_mm=(mm, mm)) for mm in (0.07, 0.1)]
    assert "spacing (0.07 x 0.07 mm or 0.1 x 0.1 mm)" in Study.of(files).warnings[0]


@pytest.mark.parametrize(
    ("true", "counted"),
    [
        (analysed("true"), ["true"]),
        (refused("true"), ["made", "true"]),
        (analysed("true", "LMLO"), ["made", "true"]),
        (analysed("true", view_modifiers=("spot compression",)), ["made", "true"]),
    ],
)
def test_a_synthetic_view_counts_unless_its_true_view_does(true, counted):
    study = Study.of([analysed("made", image_kind="synthetic"), true])
    assert [view.image for view in study.views] == counted
    assert len(study.lesions) == len(study.analysed)


def test_without_hashes_of_pixels_one_uid_is_a_copy_only_with_equal_findings():
    first, second = (replace(analysed(name, image_uid="1"), content_hash=None) for name in "ab")
    assert Study.of([first, second]).duplicates == {"b": "a"}
    assert Study.of([first, replace(second, findings=Findings())]).duplicates == {}


@given(
    st.lists(
        st.tuples(st.sampled_from("xyz"), st.sampled_from("12"), st.sampled_from(["LCC", "RCC"]), st.booleans()),
        min_size=1,
        max_size=8,
    )
)
def test_whatever_the_uids_claim_each_content_is_counted(files):
    results = [
        analysed(str(name), view, pixels, image_uid=uid) if good else refused(str(name), view, image_uid=uid)
        for name, (pixels, uid, view, good) in enumerate(files)
    ]
    study = Study.of(results)
    assert {view.content_hash for view in study.analysed} == {result.content_hash for result in results} - {None}
    assert set(study.duplicates.values()) <= {view.image for view in study.views}
    assert len(study.lesions) == study.counts.clusters == len(study.analysed)


def test_a_breast_with_only_a_synthetic_view_is_named_and_the_study_is_not_whole():
    study = Study.of([analysed("a"), refused("b", "RCC", "synthetic")])
    assert (study.status, study.gaps) == ("partly analysed", ["The right breast was not examined."])
    assert (study.status_of("L"), study.status_of("R")) == ("analysed", "not analysed")
    whole = Study.of([*screening("", "P1"), refused("b", "RCC", "synthetic")])
    assert (whole.status, whole.gaps, len(whole.set_aside)) == ("analysed", [], 1)


def test_a_study_of_one_breast_is_whole_and_names_the_other():
    study = Study.of([analysed("a")])
    assert (study.status, study.not_examined) == ("analysed", ("R",))
    assert Study.of([analysed("a", laterality=None)]).not_examined == ()


@pytest.mark.parametrize(
    ("results", "told"),
    [
        pytest.param([*screening("a/", "A"), *screening("b/", "B"), unread("a/x")], {"A"}, id="a folder a study"),
        pytest.param([*screening("", "A", "LMLO RCC RMLO"), *screening("", "B"), unread("x")], {"A"}, id="one folder"),
        pytest.param(
            [*screening("a/1/", "A"), *screening("b/1/", "B"), unread("a/2/x")], {"A"}, id="a folder a series"
        ),
        pytest.param(
            [*screening("", "A", "LCC"), *screening("", "B", "LCC"), unread("z/x", patient_id="B")], {"B"}, id="her id"
        ),
        pytest.param(
            [analysed("a", study_date="2020"), unread("x", patient_id="P1", study_date="2021")], set(), id="other exam"
        ),
        pytest.param([*screening("", "A"), unread("logo.jpg")], set(), id="a picture"),
    ],
)
def test_an_unread_file_is_noted_in_the_studies_that_it_may_belong_to(results, told):
    noted = [study for study in studies_of(results) if study.unread_beside]
    assert {study.header.patient_id for study in noted} == told
    assert all(study.status == "partly analysed" and "beside" in study.gaps[-1] for study in noted)
