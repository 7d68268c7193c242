import json
import math
from dataclasses import fields, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calcspot import InputError
from calcspot.findings import Calcification, Cluster, Findings, Landmarks, Measurements
from calcspot.mammogram import Header
from calcspot.storage import findings_json, results
from calcspot.storage.results import (
    AnalysisOptions,
    ModelIdentity,
    Result,
    ResultSummary,
    read_result,
    result_path,
    result_to_dict,
    write_result,
)

SPECKS = (
    Calcification(10.5, 20, 0.9, True, 0.3, 6.0, ((10, 19), (11, 19), (11, 21))),
    Calcification(30, 25, 0.8, True),
    Calcification(31, 27, 0.3, True, marked_as_member=True),
    Calcification(15, 40, 0.2, False, type="arterial"),
)
ANALYSED = Result(
    "a/b \udcff.dcm",
    "analysed",
    findings=Findings(
        SPECKS,
        (Cluster((5, 5, 40, 40), 0.7, True, SPECKS[::2], None, Measurements(2, 3, 4, 0.3, 0.1, 1, "amorphous"), 0.4),),
        threshold=0.5,
        shape=(200, 100),
        spacing_mm=(0.1, 0.05),
        warnings=("lossy",),
        searched_area_cm2=0.9,
        artery_length_mm=12.5,
        landmarks=Landmarks((90, 100), ((0, 50), (30, 0)), "right", 99),
    ),
    width=100,
    height=200,
    spacing_mm=(0.1, 0.05),
    input_sha256="ab",
    header=Header("P1", "A1", "1.2.3", "1.2.4", "2020-01-31", "L", "MLO", "GE", ("A", "FR"), age_years=61),
    warnings=("lossy",),
    model=ModelIdentity("network", "one", "cd"),
    content_hash="ef",
    options=AnalysisOptions("1.0", None, 0.1, ("P1", "L"), None, 0.5),
)


def read_document(folder, document):
    (folder / "scan.dcm.json").write_text(json.dumps(document))
    return read_result(folder / "scan.dcm.json")


@pytest.mark.parametrize("result", [ANALYSED, Result("x", "refused", "a specimen", unsupported=True, code="specimen")])
def test_a_result_reads_back_as_it_was_written(tmp_path, result):
    write_result(tmp_path / "r.json", result)
    assert read_result(tmp_path / "r.json") == result


def test_a_summary_keeps_the_counts_and_clusters_and_reads_back():
    summary = ResultSummary.of(ANALYSED)
    assert summary.counts == ANALYSED.counts == (3, 1, 0.7)
    assert (summary.findings.all_calcifications, summary.findings.clusters[0].malignancy) == ((), 0.4)
    assert ResultSummary.from_json(summary.to_json()) == summary == ResultSummary.of(summary)
    brief = ResultSummary.from_json(summary.to_json(), clusters=False)
    assert brief == replace(summary, findings=replace(summary.findings, all_clusters=()))


@pytest.mark.parametrize(
    ("kind", "stored"),
    [
        (Header, {*findings_json.HEADER_KEYS, "study_uid"}),
        (Calcification, {*findings_json.CALCIFICATION_KEYS, "marked_as_member"}),
        (Cluster, {*findings_json.CLUSTER_KEYS, "calcifications", "measurements"}),
        (Measurements, {*findings_json.MEASUREMENT_KEYS}),
        (Landmarks, {*findings_json.LANDMARK_KEYS}),
        (Findings, {*findings_json.StoredFindings.model_fields, "all_calcifications", "all_clusters", "shape"}),
    ],
)
def test_every_field_is_stored(kind, stored):
    assert {field.name for field in fields(kind)} <= stored


def test_the_file_has_the_documented_keys(tmp_path):
    write_result(tmp_path / "r.json", ANALYSED)
    document = json.loads((tmp_path / "r.json").read_text())
    expected = {"format": 1, "study": "1.2.3", "laterality": "L", "view": "MLO", "spacing_mm": [0.1, 0.05]}
    assert expected.items() <= document.items()
    assert document["calcifications"][1] == {"x": 30, "y": 25, "score": 0.8, "marked": True}
    assert document["clusters"][0]["calcifications"] == [0, 2]


def test_an_unanalysed_image_has_no_empty_lists_of_findings(tmp_path):
    assert not {"clusters", "calcifications"} & set(result_to_dict(Result("x", "failed", "crash")))
    assert read_document(tmp_path, {"status": "refused", "clusters": []}).findings is None


def test_another_detector_needs_only_places_and_scores(tmp_path):
    clusters = [{"box": [0, 0, 5, 5], "score": 1}, {"box": [1, 1, 9, 9], "score": 7, "note": "unknown key"}]
    result = read_document(tmp_path, {"calcifications": [{"x": 1, "y": 2, "score": 3}], "clusters": clusters})
    assert (result.image, result.status) == ("scan.dcm", "analysed")
    assert result.findings.calcifications == [Calcification(1, 2, 3, True)]
    assert [cluster.score for cluster in result.findings.clusters] == [7, 1]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({}, "no 'status'"),
        ([], "no JSON object"),
        ({"format": 2, "status": "analysed"}, "newer"),
        ({"status": "done"}, "'status'"),
        ({"status": "analysed", "spacing_mm": [0, 0.1]}, "'spacing_mm.0'"),
        ({"calcifications": [{"x": 1, "score": 1}]}, "'calcifications.0.y'"),
        ({"calcifications": [{"x": 1, "y": 1, "score": math.nan}]}, "finite"),
        ({"clusters": [{"box": [9, 0, 5, 5], "score": 1}]}, "x0 <= x1"),
        ({"clusters": [{"box": [0, 0, 5, 5], "score": 1, "calcifications": [0]}]}, "names calcification 0"),
    ],
)
def test_a_wrong_result_is_refused_with_file_and_cause(tmp_path, document, cause):
    with pytest.raises(InputError, match=f"scan.dcm.json: .*{cause}"):
        read_document(tmp_path, document)


def test_deep_nesting_and_a_huge_file_are_refused(tmp_path):
    path = tmp_path / "r.json"
    path.write_text("[" * 100_000)
    with pytest.raises(InputError, match="damaged"):
        read_result(path)
    with path.open("wb") as file:
        file.truncate(results.MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than 50 MB"):
        read_result(path)


@pytest.mark.parametrize("name", ["../../x.dcm", "/etc/x.dcm", "a/../../x.dcm"])
def test_no_name_leads_out_of_the_folder(tmp_path, name):
    assert result_path(tmp_path, name).resolve().is_relative_to(tmp_path.resolve())


def places(value):
    """Every (container, key) of a JSON document."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=5,
)


@settings(max_examples=400)
@given(position=st.integers(0, 10**4), value=ANY_JSON)
def test_any_value_in_any_place_gives_a_sound_result_or_a_clear_error(tmp_path_factory, position, value):
    document = json.loads(json.dumps(result_to_dict(ANALYSED)))
    spots = list(places(document))
    container, key = spots[position % len(spots)]
    container[key] = value
    folder = tmp_path_factory.getbasetemp()
    try:
        result = read_document(folder, document)
    except InputError as error:
        assert "scan.dcm.json: " in str(error)
    else:
        write_result(folder / "again.json", result)
        assert read_result(folder / "again.json") == result


@settings(max_examples=200)
@given(start=st.integers(0, 900), length=st.integers(0, 900), noise=st.binary(max_size=6))
def test_damaged_bytes_give_a_result_or_a_clear_error(tmp_path_factory, start, length, noise):
    content = results.result_to_json(ANALYSED).encode()
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_bytes(content[:start] + noise + content[start + length :])
    try:
        assert read_result(path).status == "analysed"
    except InputError as error:
        assert str(error).startswith(f"{path}: ")
