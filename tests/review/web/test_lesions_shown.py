"""Lesions, the matching band, arteries and the report, in Chromium."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.dicom_files import plain_breast, write_dicom
from helpers.made_results import MODEL, analysed, cluster_at
from helpers.workstation import (
    SPECK,
    Api,
    breast_with_speck,
    brightest,
    greys,
    intercept,
    on_page,
    pane_of,
    ready,
    review_process,
    saved,
    settle,
    write_made_result,
)
from playwright.sync_api import expect

from calcspot.findings import Calcification, Landmarks
from calcspot.storage.results import result_path, write_result
from calcspot.storage.stamps import file_sha256

NIPPLE, SPACING_MM = (400, 400), 0.2
PLACES = {"CC": [(200, 300, 0.9), (360, 420, 0.7)], "MLO": [(150, 260, 0.8)]}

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
    windows = {"WindowCenter": [2048, 2000], "WindowWidth": [4096, 1000], "WindowCenterWidthExplanation": ["A", "B"]}
    write_dicom(
        folder / "images/old.dcm", breast_with_speck(width=250), 0.4, "L", "CC", StudyDate="20220301", **windows
    )
    write_made_result(folder / "images", folder / "results", "old.dcm", cluster_at(*SPECK), spacing_mm=(0.4, 0.4))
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
    for words in ("left breast", "seen in the CC and MLO views"):
        expect(page.locator("#finding")).to_contain_text(words)
    expect(page.locator("#finding")).not_to_contain_text("Malignancy")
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


def test_a_step_that_is_asked_for_before_the_lesions_have_come_magnifies_the_first(server, visit):
    page, held = visit(server), []
    intercept(page, "**/lesions/**", lambda route: held.append(route))
    page.get_by_text("2024-03-01").click()
    expect(pane_of(page, "CC.dcm")).to_contain_text("2 clusters marked")
    whole = pane_of(page, "CC.dcm").locator(".zoom").inner_text()
    page.keyboard.press("Space")
    page.unroute("**/lesions/**")
    expect(page.locator("#finding-title")).to_have_text("Lesion 1 of 2")
    expect(pane_of(page, "CC.dcm").locator(".zoom")).not_to_have_text(whole)


def test_pointing_at_a_cluster_draws_a_band_that_holds_its_partner_and_frames_that(server, visit):
    page = open_exam(visit, server)
    source, target = (pane_of(page, f"{view}.dcm") for view in PLACES)
    before = greys(target, "overlay")
    with page.expect_response("**/bands/**") as answer:
        page.mouse.move(*np.add(on_page(source, *brightest(source)), 3))
    [band] = answer.value.json().values()
    distances_mm = np.linalg.norm(np.subtract(band["outline"], NIPPLE), axis=1) * SPACING_MM
    assert distances_mm.min() < np.hypot(250, 140) * SPACING_MM < distances_mm.max()
    assert band["partner"]["cluster"]["box"] == list(cluster_at(150, 260).box)
    column, row = brightest(target)
    near = np.s_[row - 30 : row + 30, column - 30 : column + 30]
    assert (greys(target, "overlay") > before)[near].mean() > 0.7


def test_a_button_opens_the_cases_report(server, visit):
    page = open_exam(visit, server)
    with page.context.expect_page() as opened:
        page.get_by_role("button", name="Report").click()
    expect(opened.value.locator("body")).to_contain_text("seen in the CC and MLO views")
    assert opened.value.locator("img").first.evaluate("(image) => image.decode().then(() => image.naturalWidth)")


def test_the_earlier_exam_hangs_with_this_one_at_one_scale_through_every_hanging(server, visit):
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
    for key in ("ArrowDown", "Enter", "Escape", "Space", "Escape", "0"):
        page.keyboard.press(key)
        settle(page)
        assert page.locator("#panes .earlier").count() == 1, key


def test_a_cluster_of_the_earlier_exam_names_its_exam_and_goes_when_that_does(server, visit):
    page = open_exam(visit, server)
    page.keyboard.press("h")
    old = ready(page, "old.dcm")
    page.mouse.click(*np.add(on_page(old, *brightest(old)), 3))
    expect(page.locator("#finding-title")).to_contain_text("earlier exam, 2022-03-01")
    page.keyboard.press("h")
    expect(page.locator("#finding-title")).to_have_text("Findings")
    expect(page.locator("#case")).not_to_contain_text("2022")
    for key in ("h", "Shift+W"):
        page.keyboard.press(key)
    expect(pane_of(page, "old.dcm").locator(".window")).to_contain_text("W 1000")
