"""What Chromium shows, judged from the canvas's own pixels. Other viewers have shipped each of these faults."""

import cv2
import numpy as np
import pytest
from helpers.dicom_files import change, plain_breast, save, write_dicom
from helpers.made_results import cluster_at
from helpers.workstation import (
    SPECK,
    Api,
    breast_with_speck,
    brightest,
    drag,
    greys,
    on_page,
    pane_of,
    review_process,
    saved,
    settle,
    write_made_result,
    write_study,
)
from playwright.sync_api import expect
from pydicom import dcmread
from pydicom.pixels import apply_voi_lut

from calcspot.reading import read

X, Y = SPECK
WHOLE_RANGE = {"WindowCenter": 2048, "WindowWidth": 4096, "VOILUTFunction": "LINEAR"}
# One left breast stored in four ways, with the stored place of its speck.
STORED = {
    "upright": (breast_with_speck(), ["A", "FR"], (X, Y)),
    "mirrored": (breast_with_speck()[:, ::-1], ["P", "FR"], (299 - X, Y)),
    "upside-down": (breast_with_speck()[::-1], ["A", "HL"], (X, 399 - Y)),
    "on-its-side": (breast_with_speck().T[::-1], ["FR", "P"], (Y, 299 - X)),
}
LONE_SPECKS = [(200 + 101 * index, 700 + 203 * index) for index in range(8)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewing")
    study = write_study(folder)

    def add(name, pixels, **attributes):
        write_dicom(study.images / f"{name}.dcm", pixels, 0.1, "L", "MLO", PatientID=name, **WHOLE_RANGE | attributes)

    for name, (pixels, orientation, (x, y)) in STORED.items():
        add(name, pixels, PatientOrientation=orientation)
        write_made_result(study.images, study.results, f"{name}.dcm", cluster_at(x, y))
    corners = breast_with_speck(50, 150)
    corners[150, 150] = corners[250, 50] = 4095
    add("oblong", corners, ImagerPixelSpacing=[0.1, 0.05], PixelSpacing=None)
    large = plain_breast(3000, 2000)
    large[tuple(np.transpose(LONE_SPECKS)[::-1])] = 4095
    add("large", large)
    add("deep", plain_breast(400, 300), WindowCenter=2150, WindowWidth=256, PixelPaddingValue=0)
    with review_process(study.images, "--results", study.results, "--store", folder / "store") as process:
        yield process.address


@pytest.mark.parametrize(("name", "ratio"), [("upright", 1), ("mirrored", 2), ("upside-down", 1), ("on-its-side", 1.5)])
def test_a_click_at_any_zoom_saves_the_stored_pixel_under_it(server, visit, name, ratio):
    page = visit(server, "clicker", name, device_scale_factor=ratio, viewport={"width": 1000, "height": 600})
    pane = pane_of(page, f"{name}.dcm")
    page.keyboard.press("p")
    for keys in ["0", "1", "++", "+++++"]:
        page.mouse.move(*on_page(pane, *brightest(pane)))
        page.keyboard.type(keys)
        page.mouse.click(*on_page(pane, *brightest(pane)))
        saved(page)
        [item] = Api.at(server).items(f"{name}.dcm", "clicker").values()
        assert (item["x"], item["y"]) == STORED[name][2], keys
        page.keyboard.press("Control+z")


def test_clicks_either_side_of_a_pixels_edge_save_neighbouring_pixels(server, visit):
    page = visit(server, "edges", "mirrored")
    pane = pane_of(page, "mirrored.dcm")
    page.mouse.move(*on_page(pane, *brightest(pane)))
    page.keyboard.type("1")
    page.mouse.move(*on_page(pane, *brightest(pane)))
    page.keyboard.type("++++++++p")
    expect(pane.locator(".zoom")).to_have_text("1600%")
    column, row = brightest(pane)
    for offset in (-10, 6, 10):
        page.mouse.click(*on_page(pane, column + offset, row))
    saved(page)
    x = STORED["mirrored"][2][0]
    assert [item["x"] for item in Api.at(server).items("mirrored.dcm", "edges").values()] == [x + 1, x, x - 1]


def test_a_left_mlo_hangs_with_its_chest_wall_at_the_left_however_it_is_stored(server, visit):
    page = visit(server, case="C")
    pane_of(page, "C/L-CC.dcm")
    page.keyboard.type("tq")
    pictures = {}
    for name, (_, _, (x, y)) in STORED.items():
        page.get_by_text(name, exact=True).click()
        pane = pane_of(page, f"{name}.dcm")
        expect(pane).to_contain_text("1 cluster marked")
        column, row = brightest(pane)
        heights = (greys(pane) > 40).sum(axis=0)
        tissue = np.flatnonzero(heights)
        assert heights[tissue[5]] > 2 * heights[tissue[-5]]
        pictures[name] = column, row
        page.mouse.click(*on_page(pane, column, row))
        expect(page.locator("#finding")).to_contain_text(f"x {x}, y {y}")
        page.keyboard.press("q")
    assert np.ptp(list(pictures.values()), axis=0).max() <= 25


def test_four_views_hang_in_pairs_back_to_back_at_one_scale(server, visit):
    page = visit(server, case="A")
    panes = [pane_of(page, f"A/{view}.dcm") for view in ("R-CC", "L-CC", "R-MLO", "L-MLO")]
    expect(page.locator("#panes .label")).to_have_text(["R CC", "L CC", "R MLO", "L MLO"])
    for pane, wall in zip(panes, (-2, 1, -2, 1), strict=True):
        heights = (greys(pane) > 0).sum(axis=0)
        assert heights[wall] > 0.95 * heights.max()
    assert len(set(page.locator("#panes .zoom").all_inner_texts())) == 1


def test_the_ruler_measures_pixels_that_are_not_square(server, visit):
    page = visit(server, case="oblong")
    pane = pane_of(page, "oblong.dcm")
    shown = greys(pane)
    rows, columns = np.nonzero(shown > 0.9 * shown.max())
    left, right = (round(columns[side].mean()) for side in (columns < columns.mean(), columns > columns.mean()))
    top, bottom = (round(rows[side].mean()) for side in (rows < rows.mean(), rows > rows.mean()))
    assert (bottom - top) / (right - left) == pytest.approx(2, abs=0.02)
    page.keyboard.press("l")
    drag(page, on_page(pane, left, top), on_page(pane, right, top))
    expect(pane.locator(".ruler")).to_have_text("Ruler 5.0 mm")
    drag(page, on_page(pane, left, top), on_page(pane, left, bottom))
    expect(pane.locator(".ruler")).to_have_text("Ruler 10.0 mm")


def test_specks_of_one_pixel_stay_white_when_zoomed_out(server, visit):
    page = visit(server, case="large")
    pane = pane_of(page, "large.dcm")
    for _ in range(4):
        assert len(np.unique(np.nonzero(greys(pane) == 255)[0] // 6)) >= len(LONE_SPECKS)
        page.keyboard.press("-")


def test_a_narrow_window_shows_every_level_and_padding_stays_black_when_inverted(server, visit):
    page = visit(server, case="deep")
    pane = pane_of(page, "deep.dcm")
    page.keyboard.press("1")
    before = greys(pane)
    assert len(np.unique(before)) == 256
    page.keyboard.press("i")
    after = greys(pane)
    assert (before + after >= 254).sum() == np.count_nonzero(plain_breast(400, 300))


def test_marks_never_cover_their_specks_and_one_key_hides_them(server, visit):
    page = visit(server, case="upright")
    pane = pane_of(page, "upright.dcm")
    expect(pane).to_contain_text("1 cluster marked")
    for keys in ("t", "---", "--"):
        page.keyboard.type(keys)
        column, row = brightest(pane)
        overlay = greys(pane, "overlay")
        assert overlay[row - 80 : row + 80, column - 80 : column + 80].any()
        assert not overlay[row - 1 : row + 2, column - 1 : column + 2].any()
    page.keyboard.press("m")
    assert not greys(pane, "overlay")[:-60].any()


def test_the_magnifier_enlarges_what_is_under_the_pointer(server, visit):
    page = visit(server, case="large")
    pane = pane_of(page, "large.dcm")
    page.keyboard.press("g")
    page.mouse.move(*on_page(pane, 400, 400))
    assert (greys(pane, "overlay")[260:540, 260:540] == 255).all()


def test_the_window_stops_short_of_no_width(server, visit):
    page = visit(server, case="deep")
    pane = pane_of(page, "deep.dcm")
    for _ in range(4):
        drag(page, (900, 400), (20, 400), button="right")
    expect(pane.locator(".window")).to_contain_text("W 2.0")


def test_the_order_outlives_a_reload_and_enter_opens_what_was_searched_for(server, visit):
    page = visit(server)
    page.get_by_role("button", name="By score").click()
    expect(page.locator("#rows tr strong").nth(5)).to_have_text("A")
    page.get_by_text("B", exact=True).click()
    expect(page.locator("#position")).to_contain_text("1 /")
    page.reload()
    expect(page.locator("#position")).to_contain_text("1 /")
    page.keyboard.press("q")
    page.get_by_label("Find", exact=True).fill("oblong")
    page.keyboard.press("Enter")
    expect(page.locator("#case-title")).to_have_text("oblong")


@pytest.mark.parametrize(("width", "pane_width"), [(1280, 200), (390, 90)])
def test_the_images_keep_their_room_on_a_small_screen(server, visit, width, pane_width):
    page = visit(server, "A reader", "A", viewport={"width": width, "height": 720})
    assert pane_of(page, "A/L-CC.dcm").bounding_box()["width"] > pane_width
    assert width < 1280 or page.locator("header").bounding_box()["height"] < 50


def test_the_next_case_is_loaded_ahead(server, visit):
    page = visit(server)
    fetched = []
    page.on("requestfinished", lambda request: "/pixels" in request.url and fetched.append(request.url))
    page.get_by_text("B", exact=True).click()
    while len(fetched) < 2:
        page.wait_for_event("requestfinished")
    page.keyboard.press("PageDown")
    pane_of(page, "C/L-CC.dcm")
    expect(page.locator("#finding")).to_contain_text("No calcification clusters marked; masses and distortion")
    expect(page.locator("#gaps")).to_have_text("The right breast was not examined.")
    assert len(set(fetched)) == len(fetched)


@pytest.fixture(scope="module")
def ge(shared, tmp_path_factory):
    """GH133.dcm, and copies of it without windows and with an empty LUT sequence."""
    folder = tmp_path_factory.mktemp("ge")
    no_windows = dict.fromkeys(("WindowCenter", "WindowWidth", "WindowCenterWidthExplanation", "VOILUTFunction"))
    original = shared / "data/dicom/GH133.dcm"
    for name, changes in {"original": {}, "tables": no_windows, "windows": {"VOILUTSequence": []}}.items():
        dataset = change(dcmread(original), PatientID=name, **changes)
        if name == "tables":  # its first table is so like its first window that only a changed one tells them apart
            table = dataset.VOILUTSequence[0]
            table.LUTData = [entry // 2 + 1500 for entry in table.LUTData]
        save(dataset, folder / "images" / f"{name}.dcm")
    write_made_result(folder / "images", folder / "results", "original.dcm")
    with review_process(folder / "images", "--results", folder / "results", "--store", folder / "store") as process:
        yield process.address, folder / "images"


def test_a_sigmoid_window_dragged_out_and_back_is_as_it_was(ge, visit):
    page = visit(ge[0], case="original")
    pane = pane_of(page, "original.dcm")
    before = greys(pane)
    expect(pane.locator(".window")).to_contain_text("C 2653 W 900")
    drag(page, (400, 400), (583, 317), button="right")
    expect(pane.locator(".window")).not_to_contain_text("2653")
    assert np.abs(greys(pane) - before).max() > 20
    drag(page, (583, 317), (200, 600), (400, 400), button="right")
    expect(pane.locator(".window")).to_contain_text("C 2653 W 900")
    assert (greys(pane) == before).all()


@pytest.mark.parametrize("name", ["tables", "windows"])
def test_the_files_own_voi_is_applied_as_pydicom_applies_it(ge, visit, name):
    address, folder = ge
    page = visit(address, case=name)
    pane = pane_of(page, f"{name}.dcm")
    page.keyboard.press("1")
    settle(page)
    shown = greys(pane)[300:364, 600:664]
    dataset = dcmread(folder / f"{name}.dcm", stop_before_pixels=True)
    expected = apply_voi_lut(read(folder / f"{name}.dcm").pixels, dataset) / 4095 * 255
    distance = cv2.matchTemplate(expected.astype(np.float32), shown.astype(np.float32), cv2.TM_SQDIFF)
    x, y = cv2.minMaxLoc(distance)[2]
    assert shown.std() > 2
    assert np.abs(expected[y : y + 64, x : x + 64] - shown).max() < 1.5
