"""Annotating in Chromium."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from helpers.dicom_files import plain_breast, write_dicom
from helpers.made_results import cluster_at
from helpers.workstation import (
    Api,
    box,
    drag,
    intercept,
    model_with,
    on_page,
    pane_of,
    point,
    ready,
    review_process,
    saved,
    sign_in,
    verdict,
    write_made_result,
    write_study,
)
from playwright.sync_api import expect

from calcspot.datasets import LabelledImage, load_dataset, write_dataset
from calcspot.storage.model_file import OperatingPoint
from calcspot.workflows.demo import write_phantom_dataset

IMAGE = "B/L-CC.dcm"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("annotating")
    study = write_study(folder)
    write_dicom(study.images / f"{MARKUP}.dcm", PatientID=MARKUP, WindowCenterWidthExplanation=MARKUP)
    write_dicom(study.images / "no-spacing.dcm", PatientID="refused", ImagerPixelSpacing=None, PixelSpacing=None)
    with review_process(study.images, "--results", study.results, "--store", folder / "store") as process:
        process.api, process.store = Api.at(process.address), folder / "store/annotations.sqlite"
        yield process


def test_points_and_boxes_are_added_moved_deleted_undone_and_redone(server, visit):
    page = visit(server.address, "drawer", "C")
    pane = ready(page, "C/L-CC.dcm")

    def items():
        saved(page)
        return {item["kind"]: item for item in server.api.items("C/L-CC.dcm", "drawer").values()}

    page.keyboard.type("1p")
    page.mouse.click(*on_page(pane, 450, 400))
    page.keyboard.press("b")
    drag(page, on_page(pane, 400, 300), on_page(pane, 460, 340))
    drawn = items()
    x0, y0, x1, y1 = drawn["box"]["box"]
    assert (x1 - x0, y1 - y0, drawn["point"]["x"] - x0, drawn["point"]["y"] - y0) == (60, 40, 50, 100)

    page.keyboard.press("v")
    drag(page, on_page(pane, 450, 400), on_page(pane, 470, 410))
    drag(page, on_page(pane, 430, 297), on_page(pane, 440, 317))
    drag(page, on_page(pane, 470, 360), on_page(pane, 490, 370))
    moved = items()
    assert (moved["point"]["x"], moved["point"]["y"]) == (x0 + 70, y0 + 110)
    assert moved["box"]["box"] == [x0 + 10, y0 + 20, x1 + 30, y1 + 30]

    page.mouse.click(*on_page(pane, 470, 410))
    page.keyboard.press("Delete")
    assert items().keys() == {"box"}
    for _ in range(4):
        page.keyboard.press("Control+z")
    assert items() == drawn
    for _ in range(3):
        page.keyboard.press("Control+y")
    assert items() == moved


def test_an_accepted_mark_is_saved_with_its_reader_time_and_origin(server, visit):
    page = visit(server.address, "judge", "A")
    ready(page, "A/L-MLO.dcm")
    page.keyboard.type(" a r")
    page.keyboard.press("Shift+Space")
    page.get_by_label("Cluster’s pathology").select_option("Malignant")
    page.get_by_label("BI-RADS").select_option("BI-RADS 4B")
    saved(page)
    page.keyboard.type("cn")
    expect(page.locator("#alert")).to_contain_text("not free of calcifications")
    saved(page)
    cluster, said = server.api.items("A/L-CC.dcm", "judge").values()
    assert (cluster["box"], cluster["pathology"]) == (list(cluster_at(100, 200).box), "malignant")
    assert said == verdict("complete", birads="4B", pathology=None)
    assert [item["rejected"] for item in server.api.items("A/L-MLO.dcm", "judge").values()] == [True]
    with closing(sqlite3.connect(server.store)) as database:
        rows = database.execute("SELECT from_model, time FROM edits WHERE reader = 'judge'").fetchall()
    assert [from_model for from_model, _ in rows] == [1, 1, 1, 0, 0]
    assert all(re.fullmatch(r"\d{4}-.*\+00:00", time) for _, time in rows)


def test_two_tabs_keep_each_others_marks_and_a_clash_is_shown(server, visit):
    pages = [visit(server.address, "twice", "B") for _ in range(2)]
    panes = [ready(page, IMAGE) for page in pages]
    intercept(
        pages[1], "**/revisions?*", lambda route: route.fulfill(json={"withheld": False, "locked": 0, "revisions": {}})
    )
    pages[0].keyboard.press("c")
    saved(pages[0])
    pages[1].keyboard.press("n")
    expect(pages[1].locator("#alert")).to_contain_text("changed in another tab")
    expect(panes[1]).to_contain_text("Complete")
    pages[1].get_by_role("button", name="Discard").click()
    expect(pages[1].locator("#alert")).to_be_hidden()
    for page, pane, row in zip(pages, panes, (200, 600), strict=True):
        page.keyboard.press("p")
        page.mouse.click(*on_page(pane, 400, row))
        saved(page)
    items = server.api.items(IMAGE, "twice")
    assert (len(items), items["verdict"]["marking"]) == (3, "complete")

    for page, label, choice in zip(pages, ("BI-RADS", "Pathology"), ("BI-RADS 3", "Benign"), strict=True):
        page.get_by_label(label, exact=True).select_option(choice)
        saved(pages[0])
    pages[1].get_by_role("button", name="Try again").click()
    saved(pages[1])
    assert server.api.items(IMAGE, "twice")["verdict"] == verdict("complete", birads="3", pathology="benign")


def test_a_failed_save_is_shown_and_made_good_when_the_server_answers_again(server, visit):
    page = visit(server.address, "patient", "B")
    ready(page, IMAGE)
    intercept(page, "**/reads/**", lambda route: route.abort())
    page.keyboard.press("c")
    expect(page.locator("#alert")).to_contain_text("1 edit not saved")
    expect(page.locator("#saved")).to_have_text("Not saved")
    assert server.api.items(IMAGE, "patient") == {}
    page.unroute("**/reads/**")
    saved(page)
    assert server.api.items(IMAGE, "patient")["verdict"]["marking"] == "complete"


def test_a_clusters_calcifications_show_when_accepted_and_go_with_it(server, visit):
    page = visit(server.address, "members", "B")
    ready(page, IMAGE)
    page.keyboard.press("Space")
    for key, kinds in (("r", ["box"]), ("Delete", [])):
        page.keyboard.press("Shift+A")
        expect(page.locator("#outcome")).to_contain_text("1 cluster, 3 calcifications")
        page.keyboard.press(key)
        expect(page.locator("#outcome")).not_to_contain_text("3 calcifications")
        assert [item["kind"] for item in server.api.items(IMAGE, "members").values()] == kinds


def test_deleting_a_box_leaves_a_calcification_that_was_not_accepted_with_it(server, visit):
    [speck, *_] = server.api.image(IMAGE, "/marks/results").json()["clusters"][0]["members"]
    server.api.edit(IMAGE, "boxer", speck["id"], point(100, 200, origin={"model": "test", "score": 0.9}))
    server.api.edit(IMAGE, "boxer", "mine", box(50, 150, 150, 250))
    page = visit(server.address, "boxer", "B")
    ready(page, IMAGE)
    for key in ("Space", "Shift+A", "r", "Space", "Delete"):
        page.keyboard.press(key)
    saved(page)
    assert [key for key, item in server.api.items(IMAGE, "boxer").items() if not item["rejected"]] == [speck["id"]]


def test_a_key_does_only_what_it_was_pressed_for(server, visit):
    page = visit(server.address, "Gail", "B")
    pane = ready(page, IMAGE)
    page.get_by_label("Pathology", exact=True).click()
    page.keyboard.press("Escape")
    page.keyboard.press("m")
    expect(pane).to_contain_text("marks off")

    page.keyboard.press("b")
    drag(page, on_page(pane, 300, 300), on_page(pane, 400, 400))
    page.keyboard.press("v")
    drag(page, on_page(pane, 403, 403), on_page(pane, 400, 300))  # to a line
    page.keyboard.press("p")
    page.mouse.click(*on_page(pane, 350, 350))
    page.keyboard.press("Delete")
    page.keyboard.type(".n")  # before the next case can have come
    saved(page)
    [(x0, y0, x1, y1)] = [item["box"] for item in server.api.items(IMAGE, "Gail").values()]
    assert x1 - x0 == pytest.approx(y1 - y0, abs=1)

    page.keyboard.type("uBen\n")
    expect(page.locator("#reader")).to_have_text("Ben")


def test_names_and_header_text_stay_text(server, visit):
    page = visit(server.address, case=MARKUP)
    pane = pane_of(page, ".dcm")
    page.keyboard.press("u")
    page.get_by_label("Your name").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_have_count(0)
    for place in (page.locator("#reader"), page.locator("#case-title"), page.locator("#image"), pane):
        expect(place).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_a_refused_image_shows_its_reason_and_never_reads_as_unmarked(server, visit):
    page = visit(server.address, case="refused")
    expect(page.locator("#panes")).to_contain_text("--spacing")
    expect(page.locator("#case")).not_to_contain_text("clusters marked")
    page.keyboard.press("q")
    expect(page.locator("#rows tr", has_text="refused")).to_contain_text("--spacing")


def test_a_blind_read_is_locked_then_compared_and_settled(study, serve, listen, visit):
    api = serve(study.images, results=study.results, blind=True)
    for item, value in {"a": point(40, 120), "b": box(90, 190, 119, 222), "verdict": verdict("complete")}.items():
        api.edit(IMAGE, "first", item, value)
    page = visit(listen(api), "second", "B")
    ready(page, IMAGE)
    page.keyboard.type(" kc")
    saved(page)
    expect(page.locator("#case")).not_to_contain_text(re.compile("0.90|cluster marked|first"))

    page.keyboard.press("Shift+L")
    page.get_by_role("button", name="Lock", exact=True).click()
    expect(page.locator("#panes")).to_contain_text("1 cluster marked")
    ready(page, IMAGE)
    page.keyboard.type(" a")
    saved(page)
    assert (len(api.items(IMAGE, "second", "blind")), len(api.items(IMAGE, "second"))) == (1, 2)

    page.keyboard.press("k")
    expect(page.locator("#finding")).to_have_text("1 agreed, 1 disputed, 0 settled.")
    expect(page.locator("#verdicts")).to_contain_text("Exported asPartial")
    page.keyboard.press("Space")
    expect(page.locator("#finding")).to_contain_text("Marked byfirstNot bysecond")
    page.keyboard.press("r")
    expect(page.locator("#verdicts")).to_contain_text("Exported asComplete")

    page.keyboard.press("k")
    ready(page, IMAGE)
    page.get_by_role("button", name="Withdraw my read").click()
    page.get_by_role("button", name="Withdraw", exact=True).click()
    expect(page.locator("#panes")).to_contain_text("Your read is withdrawn")
    page.keyboard.type("qs")
    expect(page.locator("#rows")).to_contain_text("0.90")
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("#rows tr strong")).to_have_text(["A", "B", "C"])
    expect(page.locator("#rows")).not_to_contain_text("0.90")


def test_an_adjudicator_settles_the_cases_of_her_worklist(server, visit):
    name = "A/R-CC.dcm"
    server.api.edit(name, "finder", "p", point(200, 200))
    for reader in ("finder", "doubter"):
        server.api.edit(name, reader, "verdict", verdict("complete"))
    page = visit(server.address)
    page.get_by_role("button", name="Sign in").click()
    sign_in(page, "Judy", adjudicator=True)
    expect(page.locator("#tally")).to_contain_text("with open disputes")
    page.locator("#rows").get_by_text("A", exact=True).click()
    pane = ready(page, name)
    expect(pane).to_contain_text("Disputed: 1 mark")
    page.get_by_label("BI-RADS").select_option("BI-RADS 3")
    page.keyboard.press("n")
    expect(page.locator("#alert")).to_contain_text("not free of calcifications")
    page.keyboard.type(" a")
    saved(page)
    inset = page.locator("#inset").bounding_box()
    x, y = inset["x"] + inset["width"] / 2, inset["y"] + inset["height"] / 2
    drag(page, (x, y), (x + 60, y + 60))
    saved(page)
    expect(page.locator("#outcome")).to_contain_text("Exported asComplete, BI-RADS 3; 0 clusters, 1 calcification")
    image = server.api.export("consensus")[1][name]
    assert (image.marking, image.calcifications[0].y > 210) == ("complete", True)


def test_the_slider_gives_each_kind_of_image_its_own_setting_and_held_out_rates(tmp_path, serve, listen, visit):
    images, results = tmp_path / "images", tmp_path / "results"
    measured = {"sensitivity": 0.875, "clusters": 8, "images": 26, "held_out": True, "source": "Set"}
    rates = ((0.6, 0.25, "digital"), (0.4, 1.5, "digital"), (0.6, 0.75, "film"), (0.2, 3, "film"))
    points = [OperatingPoint(threshold=at, false_per_image=rate, kind=kind, **measured) for at, rate, kind in rates]
    model = model_with(tmp_path, operating_points=tuple(points))
    clusters = cluster_at(80, 150, 0.65), cluster_at(120, 260, 0.45, "arterial"), cluster_at(60, 90, 0.3)
    for name, attributes in {"film": {"DetectorType": "FILM"}, "new": {}}.items():
        write_dicom(images / f"{name}.dcm", plain_breast(400, 300), PatientID=name, **attributes)
        write_made_result(images, results, f"{name}.dcm", *clusters, model=model)
    page = visit(listen(serve(images, results=results, model=tmp_path / "mine.calcspot")), case="film")
    pane, panel = ready(page, "film.dcm"), page.locator("#sources")
    page.keyboard.press("]")
    expect(pane).to_contain_text("3 clusters marked")
    expect(panel).to_contain_text(
        "on film images: sensitivity 0.88 (7 of 8 clusters), 3.00 false marks per image (26 images)"
    )

    page.keyboard.press("PageDown")
    pane = ready(page, "new.dcm")
    expect(pane).to_contain_text("1 cluster marked")
    expect(panel).to_contain_text(re.compile(r"0.60 \(default\).*digital images.*0.25 false marks"))
    page.get_by_role("slider").fill("1")
    expect(pane).to_contain_text("2 clusters marked")
    expect(page.locator("#finding")).to_contain_text("2 lesions")

    page.get_by_label("Wavelet", exact=True).click()
    expect(pane).to_contain_text(re.compile(r"Wavelet: \w+ clusters? marked"))
    page.keyboard.type(" f")
    expect(page.locator("dialog img").nth(1)).to_be_visible()


def test_what_is_annotated_in_the_browser_trains_a_model_that_finds_it(tmp_path, serve, listen, visit, calcspot):
    phantoms = [image for image in write_phantom_dataset(tmp_path / "images", 3, small=True) if "L-" in image.name]
    write_dataset(tmp_path / "images", [LabelledImage(image.name, image.path, image.patient) for image in phantoms])
    write_made_result(tmp_path / "images", tmp_path / "results", phantoms[0].name)
    api = serve(tmp_path / "images", results=tmp_path / "results")
    page = visit(listen(api), "reader", "phantom-1", viewport={"width": 1600, "height": 1000})
    for index, image in enumerate(phantoms):
        annotate(page, ready(page, image.name), image, api)
        if index % 2:
            page.keyboard.press("PageDown")
    page.keyboard.press("q")
    expect(page.locator("#tally")).to_have_text("3 of 3 cases read")
    page.keyboard.press("e")
    page.locator("dialog").get_by_role("button", name="Export").click()
    dataset = Path(page.locator("dialog .folder").inner_text())

    for image, truth in zip(load_dataset(dataset), phantoms, strict=True):
        assert (image.path.read_bytes(), image.marking) == (truth.path.read_bytes(), truth.marking)
        assert [one.box for one in image.clusters] == [tuple(map(round, one.box)) for one in truth.clusters]
        assert [(one.x, one.y) for one in image.calcifications] == lone_specks(truth)
    assert not calcspot("train", dataset, "--method", "wavelet", "--out", tmp_path / "model.calcspot", "--jobs", 1)[0]
    calcspot("evaluate", dataset, "--model", tmp_path / "model.calcspot", "--out", tmp_path / "figures", "--jobs", 1)
    evaluation = json.loads((tmp_path / "figures/evaluation.json").read_text())
    assert (evaluation["counts"]["clusters"], evaluation["counts"]["normal_images"]) == (4, 2)
    assert evaluation["figures"]["cluster@1.85"]["value"] >= 0.5


def lone_specks(image):
    places = [(round(speck.x), round(speck.y)) for speck in image.calcifications]
    boxes = [cluster.box for cluster in image.clusters]
    return [(x, y) for x, y in places if not any(x0 <= x <= x1 and y0 <= y <= y1 for x0, y0, x1, y1 in boxes)]


def annotate(page, pane, image, api):
    """Draw an image's truth at 1:1. A trial click tells where its pixels are on the page."""
    trial = on_page(pane, 300, 480)
    page.mouse.move(*trial)
    page.keyboard.type("1p")
    page.mouse.click(*trial)
    saved(page)
    [under] = api.items(image.name, "reader").values()
    page.keyboard.press("Control+z")

    def place(x, y):
        return trial[0] + round(x) - under["x"], trial[1] + round(y) - under["y"]

    for speck in lone_specks(image):
        page.mouse.click(*place(*speck))
    page.keyboard.press("b")
    for x0, y0, x1, y1 in (cluster.box for cluster in image.clusters):
        drag(page, place(x0, y0), place(x1, y1))
    page.keyboard.press("n" if image.marking == "normal" else "c")
    saved(page)
