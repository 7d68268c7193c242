"""No edit is lost, and nothing is locked unasked, when the server or a request fails. In Chromium."""

import signal

import pytest
from helpers.workstation import Api, on_page, point, ready, review_process, saved, write_study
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
        ready(reopened := visit(second.address, "two", "B", beside=closing), IMAGE)
        saved(reopened)
        for reader in ("one", "two"):
            assert [item["kind"] for item in Api.at(second.address).items(IMAGE, reader).values()] == [
                "point",
                "verdict",
            ]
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
    other.route("**/reads/own?*", lambda route: route.abort())
    add_point(other, 300)
    expect(locking.locator("#outcome")).to_contain_text("1 calcification")
    locking.keyboard.press("Shift+L")
    locking.get_by_role("button", name="Lock", exact=True).click()
    expect(other.locator("#panes")).to_contain_text("1 cluster marked")
    assert len(server.api.items(IMAGE, "twice", "blind")) == 1


def test_every_failed_load_is_tried_again_and_never_looks_like_an_empty_image(server, visit):
    server.api.edit(IMAGE, "loader", "p", point(40, 120))
    server.api.lock("B", "loader")
    page = visit(server.address, "loader")
    for route in ("cases/*", "images/*/pixels?*", "images/*/marks/*", "cases/*/lesions/*"):
        page.route(f"**/api/{route}", lambda route: route.abort(), times=1)
    page.route("**/reads/own?*", lambda route: route.fulfill(status=500))
    page.get_by_text("B", exact=True).click()
    expect(page.locator("#panes")).to_contain_text("Annotations not loaded yet")
    expect(page.locator("#saved")).to_have_text("Loading…")
    page.unroute("**/reads/own?*")
    expect(ready(page, IMAGE)).to_contain_text("1 cluster marked")
    expect(page.locator("#outcome")).to_contain_text("1 calcification")
    expect(page.locator("#alert")).to_be_hidden()
