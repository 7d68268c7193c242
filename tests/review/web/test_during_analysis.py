"""A folder that is still being analysed, in Chromium."""

import threading

import pytest
from helpers.made_results import cluster_at
from helpers.workstation import made_result, pane_of, ready
from playwright.sync_api import expect

from calcspot.review.catalogue import analysis

SCORES = {"A": 0.7, "B": 0.9, "C": 0.95}


@pytest.fixture
def allow(study, monkeypatch):
    """Lets so many more images be analysed. Each gets a cluster with its patient's score."""
    turns = threading.Semaphore(0)

    def analyse(settings, source):
        turns.acquire()
        return made_result(
            study.images, source.name, cluster_at(100, 200, SCORES[source.name[0]]), model=settings.model
        )

    monkeypatch.setattr(analysis, "_analyse", analyse)
    monkeypatch.setattr("calcspot.results.store.staleness", lambda *_: None)
    yield turns.release
    turns.release(99)


def test_rows_stay_and_the_chosen_case_stays_chosen_while_scores_arrive(study, allow, serve, listen, visit):
    api = serve(study.images, wait=False, method="wavelet")
    page = visit(listen(api))
    page.get_by_role("button", name="By score").click()
    rows, chosen = page.locator("#rows tr strong"), page.locator("#rows [aria-current=true] strong")
    allow(1)
    expect(page.locator("#rows tr").first).to_contain_text("Waiting for analysis0.70")
    expect(rows).to_have_text(["A", "B", "C"])
    allow(4)
    expect(rows).to_have_text(["B", "A", "C"])
    expect(chosen).to_have_text("A")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(pane_of(page, "C/L-CC.dcm")).to_contain_text("Analysing…")
    page.keyboard.press("Space")
    allow(1)
    expect(ready(page, "C/L-CC.dcm")).to_contain_text("1 cluster marked")
    expect(page.locator("#finding-title")).to_have_text("Lesion 1 of 1")
    page.keyboard.press("q")
    expect(rows).to_have_text(["C", "B", "A"])
    expect(chosen).to_have_text("C")
