import re
from base64 import b64decode
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers.dicom_files import plain_breast, write_dicom
from helpers.made_results import MODEL, analysed, cluster_at, refused

from calcspot.findings import NOTHING_MARKED, RESEARCH_NOTICE
from calcspot.mammogram import Header
from calcspot.methods import load_model
from calcspot.reports.html import case_page, write_html, write_index
from calcspot.storage.results import Result
from calcspot.studies.study import Study, short_id

MARKUP = "<script>alert(1)</script>"


def image(path, *clusters, pixels=None, side="L", **attributes):
    pixels = plain_breast(600, 500) if pixels is None else pixels
    attributes = {"PatientID": "P1", "StudyInstanceUID": "1.2.3"} | attributes
    _, result = analysed(write_dicom(path, pixels, 0.1, side, "CC", **attributes), *clusters)
    return replace(result, width=pixels.shape[1], height=pixels.shape[0]), path


def page(folder, *case, **options):
    return write_page(folder, case, **options).read_text()


def write_page(folder, case, unread_beside=(), **options):
    study = Study.of((result for result, _ in case), unread_beside)
    return write_html(folder, study, {result.image: path for result, path in case}, MODEL, **options)


def index_of(folder, *cases, **options):
    pages = [(Study.of(result for result, _ in case), write_page(folder, case, **options)) for case in cases]
    return write_index(
        folder, [(study, path.relative_to(folder).as_posix()) for study, path in pages], **options
    ).read_text()


def damaged(path):
    return replace(refused(path, f"{path.name} is cut")[1], code="damaged"), path


def pictures(html):
    found = re.findall(r'src="data:image/jpeg;base64,([^"]+)"', html)
    return [cv2.imdecode(np.frombuffer(b64decode(one), np.uint8), cv2.IMREAD_COLOR) for one in found]


def test_a_page_holds_its_views_clusters_measurements_model_and_notice_and_loads_nothing(tmp_path):
    left = image(tmp_path / "l.dcm", cluster_at(100, 300, 0.7), cluster_at(200, 250, 0.3))
    html = page(tmp_path, left, image(tmp_path / "r.dcm", cluster_at(150, 200, 0.9), side="R"))
    assert re.findall("<figcaption>(. CC)</figcaption>", html) == ["R CC", "L CC"]
    assert re.findall("<h3>(.*?) <span", html) == ["R CC", "L CC"]
    assert (
        html.index("2 lesions")
        < html.index("in the right breast")
        < html.index("in the left breast")
        < html.index("<img")
    )
    assert len(pictures(html)) == 2 + 2 * 2
    assert f"{left[0].findings.clusters[0].measurements.extent_mm} mm" in html
    assert "Model: test" in html
    assert html.count(RESEARCH_NOTICE) == 1
    assert set(re.findall(r'(?:src|href)="([^";]*)', html)) == {"data:image/jpeg", "../index.html"}


@pytest.mark.parametrize(
    ("turn", "orientation", "place"),
    [
        (lambda pixels: pixels[:, ::-1], ["P", "R"], (399, 200)),
        (lambda pixels: pixels[::-1], ["A", "L"], (100, 399)),
        (lambda pixels: pixels.T[::-1], ["R", "P"], (200, 399)),
    ],
)
def test_a_view_and_its_marks_hang_alike_however_they_are_stored(tmp_path, turn, orientation, place):
    pixels = plain_breast(600, 500)
    pixels[199:202, 99:102] = 4095
    cluster = replace(cluster_at(*place), box=(place[0] - 20, place[1] - 20, place[0] + 20, place[1] + 20))
    overview, inset, _ = pictures(
        page(tmp_path, image(tmp_path / "a.dcm", cluster, pixels=turn(pixels), PatientOrientation=orientation))
    )
    assert overview[:, 5].mean() > 5 * overview[:, -5].mean()
    y, x = np.argwhere(overview.min(axis=2) > 245).mean(axis=0) / overview.shape[:2]
    assert (x, y) == pytest.approx((0.23, 0.33), abs=0.04)
    assert inset[len(inset) // 2, len(inset) // 2].min() > 200


def test_the_name_is_neither_written_nor_visible_beside_the_breast_unless_asked(tmp_path):
    pixels = plain_breast(1200, 1000)
    pixels[40:110, 640:790] = 4095
    case = image(tmp_path / "Lovelace_left.dcm", pixels=pixels, PatientName="Lovelace^Ada")
    case = replace(case[0], image="Ada Lovelace/LOVELACE_left.dcm"), case[1]
    private, named = page(tmp_path, case), page(tmp_path, case, names=True)
    assert "lovelace" not in re.sub("base64,[^ ]*", "", private).lower()
    assert "lovelace" not in index_of(tmp_path, [case]).lower()
    assert "Lovelace Ada" in named
    assert [pictures(html)[0][:90, -330:].max() > 200 for html in (private, named)] == [False, True]


def test_header_text_and_file_names_stay_text(tmp_path):
    result, path = image(tmp_path / "a.dcm", PatientID=MARKUP, PatientName=MARKUP)
    result = replace(result, image='"><b>.dcm', warnings=(MARKUP,))
    for html in (page(tmp_path, (result, path), names=True), index_of(tmp_path, [(result, path)])):
        assert "&lt;script&gt;" in html
        assert not re.search("<script|<b>", html)


def test_only_a_wholly_analysed_case_reads_as_unmarked(tmp_path):
    clear = image(tmp_path / "a.dcm")
    assert NOTHING_MARKED in page(tmp_path, clear)
    html = page(tmp_path, clear, damaged(image(tmp_path / "b.dcm")[1]))
    assert NOTHING_MARKED not in html
    assert "1 of 2 images not analysed" in html
    assert "the file is damaged" in html


def test_a_file_that_has_gone_leaves_its_measurements_on_the_page(tmp_path):
    result, path = image(tmp_path / "a.dcm", cluster_at(100, 300))
    path.unlink()
    html = page(tmp_path, (result, path))
    assert ("Not shown" in html, "0.90" in html, str(tmp_path) in html, pictures(html)) == (True, True, False, [])


def test_the_index_links_to_each_page_best_score_first(tmp_path):
    scores = {"none": (), "low": (0.7,), "high": (0.65, 0.9)}
    cases = [
        [image(tmp_path / f"{name}.dcm", *(cluster_at(100, 300, score) for score in own), PatientID=name)]
        for name, own in scores.items()
    ]
    pages = {case[0][0].header.patient_id: write_page(tmp_path, case) for case in cases}
    index = index_of(tmp_path, *cases)
    links = re.findall('<a href="(.*?)">(.*?)</a>', index)
    assert [(tmp_path / link, name) for link, name in links] == [
        (pages[name], name) for name in ("high", "low", "none")
    ]


@pytest.mark.parametrize("name", ["GARCIA_MARIA_RCC.dcm", "AnnLee_RCC.dcm", "山田太郎.dcm"])
def test_no_file_name_is_on_a_page_or_in_its_links_without_names(tmp_path, name):
    shown, path = image(tmp_path / name, cluster_at(100, 300))
    bare = replace(shown, header=Header())
    lost = Result(name, "failed", f"OSError: {name}")
    for case in ([(shown, path)], [(bare, path)], [(lost, path)], [damaged(path)]):
        for html in (page(tmp_path, *case, unread_beside=[name]), index_of(tmp_path, case)):
            assert name[:4] not in re.sub("base64,[^ ]*", "", html)
        assert name in page(tmp_path, *case, names=True)
    assert short_id(name) not in write_page(tmp_path, [(bare, path)]).name


def test_gaps_and_warnings_stand_in_the_headline_of_the_page_and_of_the_index(tmp_path):
    left, path = image(tmp_path / "l.dcm")
    left = replace(left, warnings=("a third of the tissue is clipped",)), path
    synthetic, path = damaged(image(tmp_path / "r.dcm", side="R")[1])
    case = left, (replace(synthetic, unsupported=True, code="synthetic"), path)
    for html in (page(tmp_path, *case).partition("<img")[0], index_of(tmp_path, case)):
        assert "The right breast was not examined" in html and "Warning: a third" in html
        assert NOTHING_MARKED not in html
    html = page(tmp_path, left, unread_beside=["x"])
    assert "1 file beside these images was not analysed" in html and NOTHING_MARKED not in html


@pytest.mark.parametrize(
    ("kind", "own_model", "shown"),
    [("film", True, True), ("digital", True, False), (None, True, False), ("film", False, False)],
)
def test_a_malignancy_score_is_shown_only_where_its_meaning_was_measured(tmp_path, kind, own_model, shown):
    model = load_model()
    result, path = image(tmp_path / "a.dcm", replace(cluster_at(100, 300), malignancy=0.37))
    made_by = replace(result.model, sha256=model.sha256) if own_model else result.model
    study = Study.of([replace(result, header=replace(result.header, image_kind=kind), model=made_by)])
    html = case_page(study, {result.image: path}, model)
    assert ("Malignancy score 0.37" in html, "On film images" in html, "alignancy" in html) == (shown,) * 3
    assert "href" not in html


def test_a_number_does_not_hide_the_frame_above_it(tmp_path):
    html = page(tmp_path, image(tmp_path / "a.dcm", cluster_at(100, 300), cluster_at(110, 230, 0.8)))
    assert re.findall(r'class="frame (\w+)', html) == ["below", "above"]
