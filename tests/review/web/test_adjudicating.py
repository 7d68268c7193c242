"""Settling readers' differences, in Chromium."""

import pytest
from helpers.workstation import box, point, ready, saved, verdict
from playwright.sync_api import expect

IMAGE = "B/L-CC.dcm"


@pytest.fixture
def api(serve, study):
    api = serve(study.images, results=study.results)
    api.post("readers", {"name": "Judge", "adjudicator": True})
    return api


def open_case(visit, address, reader):
    page = visit(address, reader, "B", viewport={"width": 1280, "height": 720})
    ready(page, IMAGE)
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        saved(page)


def test_rejecting_a_box_takes_back_only_what_was_accepted_with_it(api, listen, visit):
    for reader in ("Ann", "Bo"):
        api.edit(IMAGE, reader, "both", point(100, 200, origin={"model": "test", "score": 0.9}))
    api.edit(IMAGE, "Ann", "hers", point(120, 220))
    api.edit(IMAGE, "Ann", "box", box(80, 180, 140, 240))
    page = open_case(visit, listen(api), "Judge")
    press(page, "Space", "Shift+A")
    expect(page.locator("#outcome")).to_contain_text("1 cluster, 2 calcifications")
    press(page, "r")
    states = {one["mark"].get("x"): one["state"] for one in api.read(IMAGE, "Judge", "consensus")["findings"]}
    assert states == {None: "rejected", 100: "agreed", 120: "disputed"}


def test_space_reaches_differing_pathology_and_birads_and_shows_each_opinion(api, listen, visit):
    long_name = "W" * 60
    for reader, pathology, birads in (("Ann", "malignant", "4A"), (long_name, "benign", "2")):
        api.edit(IMAGE, reader, "box", box(80, 180, 140, 240, pathology=pathology))
        api.edit(IMAGE, reader, "verdict", verdict("complete", birads=birads))
    page = open_case(visit, listen(api), "Judge")
    panel = page.locator("#finding")
    expect(panel).to_have_text("0 agreed, 2 disputed, 0 settled.")
    press(page, "Space")
    expect(panel).to_contain_text(f"Ann (malignant), {long_name} (benign)")
    expect(page.get_by_role("button", name="Undo")).to_be_in_viewport(ratio=1)
    page.get_by_label("Cluster’s pathology").select_option("Malignant")
    expect(panel).to_contain_text("Settled byJudge")
    press(page, "Space")
    expect(panel).to_contain_text(f"Ann4A{long_name}2")
    panel.get_by_role("button", name="BI-RADS 4A").click()
    expect(panel).to_contain_text("4A, ruled by Judge")
    image = api.export("consensus")[1][IMAGE]
    assert (image.clusters[0].pathology, image.columns["birads"]) == ("malignant", "4a")
    assert [image.columns[name] for name in ("open_disputes", "settled_by", "unfinished")] == ["0", "Judge", ""]


def test_what_a_reader_settled_stays_on_the_adjudicators_list_until_she_confirms_it(api, listen, visit):
    api.edit(IMAGE, "Ann", "hers", point(120, 220))
    for reader, birads in {"Ann": "3", "Bo": "2"}.items():
        api.edit(IMAGE, reader, "verdict", verdict("complete", birads=birads))
    [dispute] = api.read(IMAGE, "Ann", "consensus")["findings"]
    api.edit(IMAGE, "Ann", dispute["id"], dispute["mark"], mode="consensus")
    api.edit(IMAGE, "Ann", "verdict", {"kind": "ruling", "birads": "3"}, mode="consensus")
    assert api.rows(reader="Judge", show="disputed")["B"]["disputes"] == "2 settled by a reader"
    assert "settled by one of its own readers" in api.export("consensus")[0]["notes"][0]
    page = open_case(visit, listen(api), "Judge")
    press(page, "Space")
    expect(page.locator("#finding")).to_contain_text("Ann, one of its readers")
    press(page, "a", "Space")
    page.locator("#finding").get_by_role("button", name="BI-RADS 3").click()
    saved(page)
    assert api.rows(reader="Judge", show="disputed") == {}
