"""TLS in both directions, with certificates made for the test."""

import socket
import ssl

import pytest
from helpers.dicom_files import make_dataset
from helpers.running_node import LOOPBACK, Destination, Node, certificate, wait_for
from pynetdicom import build_context
from pynetdicom.sop_class import Verification

from calcspot.pacs.connection import SettingError, tls_context


def context(purpose, own, trusted):
    made = ssl.create_default_context(purpose, cafile=trusted["certificate"])
    made.verify_mode = ssl.CERT_REQUIRED
    made.load_cert_chain(own["certificate"], own["key"])
    return made


def test_images_and_reports_travel_only_between_trusted_certificates(tmp_path):
    ours, theirs, stranger = (certificate(tmp_path, name) for name in ("node", "pacs", "stranger"))
    table = ours | {"trust": theirs["certificate"]}
    archive = context(ssl.Purpose.CLIENT_AUTH, stranger, ours)
    with (
        Destination(ssl_context=archive) as destination,
        Node(
            tmp_path,
            destination=destination.table | {"first_retry_seconds": 0.2, "max_retry_seconds": 0.2},
            **{"listen.tls": table, "destination.tls": table},
        ) as node,
        socket.create_connection((LOOPBACK, node.port)) as stalled,
    ):
        stalled.sendall(b"\x16")  # a handshake that never goes on must hold up nobody
        for tls in (None, (context(ssl.Purpose.SERVER_AUTH, stranger, ours), LOOPBACK)):
            with node.association([build_context(Verification)], tls_args=tls) as association:
                assert not association.is_established
        assert node.send(make_dataset(), tls_args=(context(ssl.Purpose.SERVER_AUTH, theirs, ours), LOOPBACK)) == [0]

        wait_for(lambda: "CERTIFICATE_VERIFY_FAILED" in node.log)
        assert destination.offered == []
        archive.load_cert_chain(theirs["certificate"], theirs["key"])
        assert node.settle()["reports"]["delivered"] == len(destination.offered) == 1


@pytest.mark.parametrize(("key", "file"), [("certificate", "absent.crt"), ("trust", __file__), ("key", __file__)])
def test_an_unusable_file_names_its_key(key, file):
    with pytest.raises(SettingError, match=f"listen.tls.{key}"):
        tls_context("listen.tls.", **{key: file})
