"""No edit is lost, and nothing is locked unasked, when the server or a request fails. In Chromium."""

import re
import signal
from urllib.parse import urlsplit

import pytest
from helpers.processes import wait_until
from helpers.workstation import (
    Api,
    intercept,
    on_page,
    point,
    ready,
    review_process,
    saved,
    sign_in,
    verdict,
    write_study,
)
from playwright.sync_api import expect

IMAGE = "B/L-CC.dcm"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("interruptions")
    study = write_study(folder)
    with review_process(study.images, "--results", study.results, "--store", folder / "store", "--blind") as process:
        process.api = Api.at(process.address)
        yield process


def add_point(page, row):
    page.keyboard.press("p")
    page.mouse.click(*on_page(page.locator("#panes .pane"), 400, row))


def test_edits_outlive_a_restarted_server_and_a_closed_tab(study, tmp_path, visit):
    arguments = study.images, "--results", study.results, "--store", tmp_path / "store"
    with review_process(*arguments) as first:
        staying = visit(first.address, "one", "B")
        closing = visit(first.address, "two", "B")
        for page in (staying, closing):
            ready(page, IMAGE)
    for page in (staying, closing):
        add_point(page, 300)
        page.keyboard.press("c")
        expect(page.locator("#alert")).to_contain_text("2 edits not saved")
    closing.close()

    with review_process(*arguments) as second:
        assert second.address.partition("?")[0] == first.address.partition("?")[0]
        expect(staying.locator("#alert")).to_contain_text("started again")
        staying.get_by_label("New address").fill(second.address)
        saved(staying)
        ready(staying, IMAGE)
        expect(staying.get_by_role("button", name="Undo")).to_be_enabled()
        ready(reopened := visit(second.address, "two", "B", beside=closing), IMAGE)
        saved(reopened)
        for reader in ("one", "two"):
            assert [item["kind"] for item in Api.at(second.address).items(IMAGE, reader).values()] == [
                "point",
                "verdict",
            ]
        for key in ("Control+z", "Control+y"):
            staying.keyboard.press(key)
            saved(staying)
            assert ("verdict" in Api.at(second.address).items(IMAGE, "one")) == (key == "Control+y")
        staying.reload()
        expect(ready(staying, IMAGE)).to_contain_text("Complete")


def test_a_hung_server_is_reported_and_a_cancelled_lock_is_never_sent(server, visit):
    page = visit(server.address, "waiter", "B")
    ready(page, IMAGE)
    server.send_signal(signal.SIGSTOP)
    try:
        add_point(page, 300)
        page.keyboard.press("Shift+L")
        page.get_by_role("button", name="Lock", exact=True).click()
        expect(page.locator("#alert")).to_contain_text("the server does not answer")
        expect(page.locator("#saved")).to_have_text("Not saved")
        page.get_by_role("button", name="Cancel").click()
    finally:
        server.send_signal(signal.SIGCONT)
    saved(page)
    add_point(page, 400)
    saved(page)
    read = server.api.read(IMAGE, "waiter")
    assert (len(read["items"]), read["locked"]) == (2, False)


def test_a_lock_takes_in_another_tabs_waiting_edits_and_that_tab_learns_of_it(server, visit):
    locking = visit(server.address, "twice", "B")
    other = visit(server.address, "twice", "B", beside=locking)
    for page in (locking, other):
        ready(page, IMAGE)
    intercept(other, "**/reads/own?*", lambda route: route.abort())
    add_point(other, 300)
    expect(locking.locator("#outcome")).to_contain_text("1 calcification")
    locking.keyboard.press("Shift+L")
    locking.get_by_role("button", name="Lock", exact=True).click()
    expect(other.locator("#panes")).to_contain_text("1 cluster marked")
    assert len(server.api.items(IMAGE, "twice", "blind")) == 1


def test_drawing_goes_on_while_the_next_case_cannot_be_had_and_a_refused_key_is_told(server, visit):
    page = visit(server.address, "stayer", "B")
    ready(page, IMAGE)
    expect(page.locator("#position")).to_have_text("2 / 3")
    intercept(page, "**/api/**", lambda route: route.abort())
    add_point(page, 200)
    page.keyboard.type(".c")
    for words in ("Kept in this browser", "Nothing was changed"):
        expect(page.locator("#alert")).to_contain_text(words)
    add_point(page, 300)
    page.keyboard.press("c")
    page.unroute("**/api/**")
    saved(page)
    assert [item["kind"] for item in server.api.items(IMAGE, "stayer").values()] == ["point", "point", "verdict"]
    expect(page.locator("#case-title")).to_have_text("B")


def test_a_new_reader_sees_nothing_of_the_last_in_any_tab_and_her_refused_edit_waits_for_her(server, visit):
    page = visit(server.address, "Leaver", "B")
    other = visit(server.address, "Leaver", "B", beside=page)
    for tab in (page, other):
        ready(tab, IMAGE)
        intercept(
            tab, "**/revisions?*", lambda route: route.fulfill(json={"withheld": True, "locked": 0, "revisions": {}})
        )
    server.api.edit(IMAGE, "Leaver", "verdict", verdict("clusters"))
    page.keyboard.type("cio")
    expect(other.locator("#alert")).to_contain_text("1 edit not saved, on L CC of B")
    page.keyboard.press("u")
    sign_in(page, "Follower")
    expect(other.locator("#reader")).to_have_text("Sign in")
    for tab in (page, other):
        expect(tab.locator("#alert")).to_be_hidden()
        assert (tab.locator("canvas").count(), "L CC of B" in tab.content()) == (0, False)
    page.get_by_text("B", exact=True).click()
    expect(ready(page, IMAGE)).not_to_contain_text(re.compile("inverted|hidden"))

    page.keyboard.press("Shift+U")
    sign_in(page, "Leaver")
    page.get_by_role("button", name="Try again").click()
    wait_until(lambda: server.api.items(IMAGE, "Leaver")["verdict"]["marking"] == "complete")


def test_an_adjudicator_does_not_become_a_reader_of_the_next_study_on_that_port(study, tmp_path, serve, listen, visit):
    address = listen(serve(study.images, results=study.results, blind=True))
    page = visit(address)
    sign_in(page, "Judge", adjudicator=True)
    listen.stop()
    following = serve(study.images, results=study.results, store=tmp_path / "following")
    listen(following, urlsplit(address).port)
    page.reload()
    expect(page.locator("#rows tr")).to_have_count(3)
    expect(page.locator("#reader")).to_have_text("Sign in")
    assert following.workstation.store.person("Judge") is None


def test_every_failed_load_is_tried_again_and_never_looks_like_an_empty_image(server, visit):
    server.api.edit(IMAGE, "loader", "p", point(40, 120))
    server.api.lock("B", "loader")
    page = visit(server.address, "loader")
    for route in ("cases/*", "images/*/pixels?*", "images/*/marks/*", "cases/*/lesions/*"):
        intercept(page, f"**/api/{route}", lambda route: route.abort(), times=1)
    intercept(page, "**/reads/own?*", lambda route: route.fulfill(status=500))
    page.get_by_text("B", exact=True).click()
    expect(page.locator("#panes")).to_contain_text("Annotations not loaded yet")
    expect(page.locator("#saved")).to_have_text("Loading…")
    page.unroute("**/reads/own?*")
    expect(ready(page, IMAGE)).to_contain_text("1 cluster marked")
    expect(page.locator("#outcome")).to_contain_text("1 calcification")
    expect(page.locator("#alert")).to_be_hidden()
