"""What is sent to a DICOMweb server, and what is made of its odd answers."""

import json
import ssl
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from helpers.running_node import LOOPBACK, certificate

from calcspot.pacs.connection import Connection, PacsAccessError, PacsError, PacsUnavailableError, tls_context
from calcspot.pacs.protocols import open_pacs

JSON = "application/dicom+json"


@contextmanager
def server(status=204, kind=JSON, body="", tls=None):
    """Gives one answer to everything. Yields its address, and a list of the requests."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer((LOOPBACK, 0), Handler) as running:
        if tls:
            running.socket = tls.wrap_socket(running.socket, server_side=True)
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        try:
            yield f"http{'s' if tls else ''}://{LOOPBACK}:{running.server_port}/web", heard
        finally:
            running.shutdown()


def search(address, **options):
    with closing(open_pacs(Connection(address, **options))) as pacs:
        return pacs.find("STUDY", {"PatientID": "P-4711"}, ["StudyDate"])


def test_a_token_goes_only_to_a_server_whose_certificate_is_trusted(tmp_path):
    theirs, stranger = certificate(tmp_path, "pacs"), certificate(tmp_path, "stranger")
    (file := tmp_path / "pacs.env").write_text("# ours\r\nCALCSPOT_PACS_TOKEN = abc==\r\n")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(theirs["certificate"], theirs["key"])
    with server(tls=context) as (address, heard):
        for tls in (None, tls_context("", stranger["certificate"])):
            with pytest.raises(PacsAccessError, match="certificate is not trusted"):
                search(address, credentials=file, tls=tls)
        search(address, credentials=file, tls=tls_context("", theirs["certificate"]))
    assert [request.headers["Authorization"] for request in heard] == ["Bearer abc=="]


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        ((401,), PacsAccessError),
        ((429,), PacsUnavailableError),
        ((500,), PacsError),
        ((200, "text/html", "<p>P-4711"), PacsError),
    ],
)
def test_an_error_says_whether_to_wait_and_holds_no_id(answer, kind):
    with server(*answer) as (address, _), pytest.raises(PacsError) as raised:
        search(address)
    assert (raised.type, "4711" in str(raised.value)) == (kind, False)


def test_a_server_that_ignores_the_offset_is_asked_for_longer_pages_and_a_bad_value_loses_no_row():
    page = [{"0020000D": {"vr": "UI", "Value": [f"1.{n}"]}, "00201208": {"vr": "IS", "Value": ["?"]}} for n in (1, 2)]
    with server(200, JSON, json.dumps(page)) as (address, heard):
        assert [row.StudyInstanceUID for row in search(address, page_size=2).rows] == ["1.1", "1.2"]
    assert "limit=8" in heard[-1].path


@pytest.mark.parametrize(
    "answer",
    [
        (202, f"{JSON}; charset=utf-8", '{"00081198": {"vr": "SQ", "Value": [{}]}}'),
        (409,),
        (302,),
        (200, "text/html", "Sign in"),
    ],
)
def test_a_report_that_was_not_stored_never_counts_as_delivered(tmp_path, answer):
    (report := tmp_path / "sr.dcm").write_bytes(b"report")
    with server(*answer) as (address, _), closing(open_pacs(Connection(address))) as pacs, pytest.raises(PacsError):
        pacs.store(report, "1.2")
