"""Reading a lesion with the earlier exam, in Chromium."""

from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers.dicom_files import write_dicom
from helpers.other_exams import erased, repositioned
from helpers.workstation import greys, pane_of, ready
from playwright.sync_api import expect

import calcspot

RELEASED = Path(__file__).parents[2] / "released/0.2.0"
VIEWS = ("CC", "MLO")
NO_WINDOW = dict.fromkeys(("WindowCenter", "WindowWidth", "WindowCenterWidthExplanation", "VOILUTFunction"))


@pytest.fixture(scope="module")
def exams(tmp_path_factory):
    """Two women with one lesion. In the earlier exam, repositioned and regraded, "Old" had it and "Recent" did not."""
    folder, model = tmp_path_factory.mktemp("priors"), RELEASED / "models/network.calcspot"
    for view in VIEWS:
        image = calcspot.read(RELEASED / f"images/A/L-{view}.dcm")
        specks = calcspot.detect(image, model=model).clusters[0].calcifications
        for patient, before in {"Old": image, "Recent": erased(image, specks)}.items():
            for year, shown in {2024: image, 2022: repositioned(before, np.random.default_rng(0)).image}.items():
                exam = {
                    "PatientID": patient,
                    "StudyDate": f"{year}0301",
                    "StudyInstanceUID": f"1.{year}.{len(patient)}",
                }
                path = folder / f"images/{patient}/{year}-{view}.dcm"
                write_dicom(path, shown.pixels.astype(np.uint16), shown.spacing_mm[0], "L", view, **exam | NO_WINDOW)
    calcspot.detect_archive(folder / "images", out=folder / "results", model=model, jobs=1)
    return SimpleNamespace(images=folder / "images", results=folder / "results")


def likeness(one, other):
    """The correlation of the tissue's pattern in the middle of two panes."""
    height, width = np.minimum(one.shape, other.shape) // 3
    middles = [
        grey[grey.shape[0] // 2 - height :, grey.shape[1] // 2 - width :][: 2 * height, : 2 * width]
        for grey in (one, other)
    ]
    patterns = [cv2.GaussianBlur(grey, (0, 0), 5) - cv2.GaussianBlur(grey, (0, 0), 25) for grey in np.float32(middles)]
    return np.corrcoef(np.reshape(patterns, (2, -1)))[0, 1]


def test_new_lesions_sort_first_and_one_key_shows_the_place_now_and_then_and_another_flickers(
    exams, serve, listen, visit
):
    page = visit(listen(serve(exams.images, results=exams.results)))
    page.get_by_role("button", name="New lesions first").click()
    expect(page.locator("#rows tr").first).to_contain_text("1 new")
    expect(page.locator("#rows tr").nth(1)).to_contain_text("1 seen before")
    page.keyboard.press("Enter")
    ready(page, "Recent/2024-CC.dcm")
    page.keyboard.press("Space")
    zoom = ready(page, "2024-CC.dcm").locator(".zoom").inner_text()
    page.keyboard.press("h")
    expect(page.locator("#finding .change")).to_have_text("New since 2022-03-01")
    for view in VIEWS:
        now, then = (ready(page, f"{year}-{view}.dcm") for year in (2024, 2022))
        expect(now.locator(".zoom")).to_have_text(zoom)
        expect(then).to_contain_text("Earlier exam, 2022-03-01")
        expect(then.locator(".window")).to_have_text(now.locator(".window").inner_text())
        assert np.median(greys(then)) == pytest.approx(np.median(greys(now)), abs=8)
        assert likeness(greys(now), greys(then)) > 0.3

    page.keyboard.press("h")
    pane = ready(page, "2024-CC.dcm")
    present = greys(pane)
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 1)
    page.keyboard.press("j")
    page.clock.run_for(600)
    expect(pane).to_contain_text("Earlier exam, 2022-03-01")
    earlier = greys(pane, wait=False)
    assert (np.abs(earlier - present).max() > 30, likeness(present, earlier) > 0.6) == (True, True)
    page.keyboard.press("j")
    page.clock.resume()
    assert (greys(pane) == present).all()


def test_a_blind_reader_sees_the_earlier_images_but_nothing_that_the_detector_made_of_them(exams, serve, listen, visit):
    api = serve(exams.images, results=exams.results, blind=True)
    earlier, present = api.get("order", find="Old").json()
    api.post("readers", {"name": "Ann"})

    def told():
        routes = "worklist", f"cases/{present}/changes/results", f"cases/{present}/report/results"
        return ["seen before" in api.get(route, reader="Ann", sort="new").text for route in routes]

    assert "affine" in api.image("Old/2024-CC.dcm", "/earlier-place", x=100, y=100, reader="Ann").json()
    api.post(f"cases/{present}/lock", reader="Ann")
    assert told() == [False] * 3
    page = visit(f"{listen(api)}#{present}", "Ann")
    ready(page, "Old/2024-CC.dcm")
    page.keyboard.type(" h")
    expect(ready(page, "Old/2022-CC.dcm")).to_contain_text("Marks hidden")
    expect(page.locator("#finding .change")).to_contain_text("hidden until that case is locked")
    assert not greys(pane_of(page, "Old/2022-CC.dcm"), "overlay")[:-60].any()
    api.post(f"cases/{earlier}/lock", reader="Ann")
    assert told() == [True] * 3
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#finding .change")).to_have_text("Seen before on 2022-03-01")
