"""Lesions, the matching arc, arteries and the earlier exam, in Chromium."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.dicom_files import plain_breast, write_dicom
from helpers.made_results import MODEL, analysed, cluster_at
from helpers.workstation import Api, brightest, greys, on_page, pane_of, ready, review_process, saved
from playwright.sync_api import expect

from calcspot.findings import Calcification, Landmarks
from calcspot.storage.results import result_path, write_result
from calcspot.storage.stamps import file_sha256

NIPPLE, SPACING_MM = (400, 400), 0.2
PLACES = {"CC": [(200, 300, 0.9), (360, 420, 0.7)], "MLO": [(190, 330, 0.8)]}

HAS_COLOUR = """(canvas, colour) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some((_, at) => at % 4 === 0 && colour.every((value, part) => Math.abs(data[at + part] - value) < 20));
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One lesion is in both views, and one in the CC alone. The earlier exam has other pixels, of another size."""
    folder = tmp_path_factory.mktemp("lesions")
    for view, places in PLACES.items():
        pixels = plain_breast(800, 500)
        pixels[places[0][1], places[0][0]] = 4095
        exam = {"StudyDate": "20240301", "StudyInstanceUID": "1.2.1", "WindowCenter": 2048, "WindowWidth": 4096}
        path = write_dicom(folder / f"images/{view}.dcm", pixels, SPACING_MM, "L", view, **exam)
        clusters = [replace(cluster_at(*place), malignancy=0.77) for place in places]
        _, result = analysed(path, *clusters, spacing_mm=(SPACING_MM,) * 2, warnings=("Much tissue is clipped.",))
        artery = tuple(Calcification(60 + 10 * step, 600, 0.5, False, type="arterial") for step in range(12))
        findings = replace(
            result.findings,
            all_calcifications=result.findings.all_calcifications + artery,
            landmarks=Landmarks(NIPPLE),
            artery_length_mm=22.0,
            threshold=MODEL.description.threshold,
        )
        result = replace(result, findings=findings, width=500, height=800, input_sha256=file_sha256(path))
        write_result(result_path(folder / "results", path.name), result)
    write_dicom(folder / "images/old.dcm", plain_breast(400, 250), 0.4, "L", "CC", StudyDate="20220301")
    with review_process(folder / "images", "--results", folder / "results", "--store", folder / "store") as process:
        yield process.address


def open_exam(visit, server, reader=None):
    page = visit(server, reader)
    page.get_by_text("2024-03-01").click()
    ready(page, "CC.dcm")
    return page


def test_a_key_steps_through_lesions_with_both_views_magnified(server, visit):
    page = open_exam(visit, server, "stepper")
    expect(page.locator("#finding")).to_contain_text("2 lesions")
    for caption in ("Calcified artery: 22 mm", "Much tissue is clipped."):
        expect(pane_of(page, "CC.dcm")).to_contain_text(caption)
    assert pane_of(page, "CC.dcm").locator(".overlay").evaluate(HAS_COLOUR, [240, 140, 160])
    page.keyboard.press("Space")
    expect(page.locator("#finding-title")).to_have_text("Lesion 1 of 2")
    for words in ("left breast", "seen in the CC and MLO views", "Malignancy score0.77", "not a probability"):
        expect(page.locator("#finding")).to_contain_text(words)
    expect(page.get_by_role("img", name="Left breast from the front")).to_be_visible()
    for view in PLACES:
        pane = pane_of(page, f"{view}.dcm")
        assert np.abs(np.subtract(brightest(pane), np.divide(greys(pane).shape[::-1], 2))).max() < 30
    assert len(set(page.locator("#panes .zoom").all_inner_texts())) == 1
    page.keyboard.press("a")
    saved(page)
    assert [len(Api.at(server).items(f"{view}.dcm", "stepper")) for view in PLACES] == [1, 1]
    page.keyboard.press("Space")
    expect(page.locator("#finding")).to_contain_text("seen in the CC view only")


def test_pointing_at_a_spot_draws_the_arc_through_its_partner(server, visit):
    page = open_exam(visit, server)
    source, target = (pane_of(page, f"{view}.dcm") for view in PLACES)
    before = greys(target, "overlay")
    with page.expect_response("**/arcs/**") as answer:
        page.mouse.move(*on_page(source, *brightest(source)))
    [arc] = answer.value.json().values()
    assert np.linalg.norm(np.subtract(arc, NIPPLE), axis=1) == pytest.approx(np.hypot(200, 100), abs=3)
    rows, columns = np.nonzero(greys(target, "overlay") > before)
    column, row = brightest(target)
    assert np.hypot(columns - column, rows - row).min() < 10


def test_the_earlier_exam_hangs_beside_this_one_at_one_scale(server, visit):
    page = open_exam(visit, server, "comparer")
    page.keyboard.press("h")
    old, new = pane_of(page, "old.dcm"), pane_of(page, "CC.dcm")
    expect(old).to_contain_text("Earlier exam, 2022-03-01")
    for keys in ("", "--"):
        page.keyboard.type(keys)
        heights = [(greys(pane) > 20).sum(axis=0).max() for pane in (old, new)]
        assert heights[0] == pytest.approx(heights[1], abs=4)
    old.click()
    page.keyboard.press("c")
    expect(page.locator("#alert")).to_contain_text("earlier exam")
