import shutil
import socket
import threading
from types import SimpleNamespace

import pytest
import uvicorn
from fastapi.testclient import TestClient
from helpers.processes import wait_until
from helpers.workstation import TOKEN, Api, chromium, write_study

from calcspot.review.web.server import create_app
from calcspot.review.workstation import ReviewOptions, Workstation

# Decoding in this process spares each test the start of a worker.
INLINE = SimpleNamespace(call=lambda function, item, timeout_s=None: function(item))


@pytest.fixture(scope="session")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens an address as a reader, if one is named, in a new browser or in a tab `beside` another.

    An uncaught error or rejection in any tab, or a foreign request, fails the test.
    """
    contexts, faults = [], []

    def open_tab(address, reader=None, case=None, beside=None, **options):
        if beside is None:
            contexts.append(browser.new_context(**{"viewport": {"width": 1300, "height": 860}} | options))
            contexts[-1].on("weberror", lambda event: faults.append(event.error.stack))
        page = (beside.context if beside else contexts[-1]).new_page()
        page.set_default_timeout(60_000)
        own = ("data:", address.partition("/?")[0])
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        if reader:
            page.add_init_script(f"if (!window.name) sessionStorage.setItem('reader', window.name = {reader!r})")
        page.goto(address)
        if case:
            page.locator("#rows tr").filter(has=page.get_by_text(case, exact=True)).click()
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def study(tmp_path):
    """Three cases with earlier results: see `write_study`."""
    return write_study(tmp_path)


@pytest.fixture
def serve(tmp_path):
    """Starts the application in this process, and gives its `Api`."""
    started = []

    def start(path, wait=True, **options):
        started.append(Workstation(ReviewOptions(path, **{"store": tmp_path / "store"} | options), INLINE, INLINE))
        workstation = started[-1]
        workstation.start()
        wait_until(lambda: not (workstation.activity if wait else workstation.is_scanning))
        return Api(TestClient(create_app(workstation, TOKEN), "http://127.0.0.1:8000"), TOKEN, workstation)

    yield start
    for workstation in started:
        workstation.close()


@pytest.fixture
def listen():
    """Lets a browser reach an `Api` from `serve`, and gives the address. It is much quicker than a process."""
    running = []

    def start(api, port=0):
        listener = socket.create_server(("127.0.0.1", port))
        server = uvicorn.Server(uvicorn.Config(api.client.app, log_config=None, lifespan="off", ws="none"))
        running.append((server, threading.Thread(target=server.run, args=([listener],), daemon=True)))
        running[-1][1].start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}/?token={TOKEN}"

    def stop():
        for server, thread in running:
            server.should_exit = server.force_exit = True
            thread.join()

    start.stop = stop
    yield start
    stop()
