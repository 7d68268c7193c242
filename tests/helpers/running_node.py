"""A real node in a process of its own, with a sender and a destination on loopback."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

from helpers.dicom_validators import run
from pydicom import uid
from pynetdicom import AE, AllStoragePresentationContexts, build_context, evt

from calcspot.node.config import read_config
from calcspot.node.status import read_status

LOOPBACK = "127.0.0.1"


def wait_for(condition, timeout_s=90, poll_s=0.05):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(poll_s)
    return value


def write_config(folder, **tables):
    """A configuration for loopback, with these tables' keys changed. A dotted name makes a table within a table."""
    defaults = {
        "listen": {"port": 0},
        "analysis": {"quiet_seconds": 0.7, "jobs": 1},
        "storage": {"folder": "spool", "min_free_gb": 0},
    }
    senders = tables.pop("senders", [{"ae_title": "PACS", "address": LOOPBACK}])
    sections = [(f"[{name}]", defaults.get(name, {}) | tables.get(name, {})) for name in defaults | tables]
    lines = []
    for title, keys in sections + [("[[senders]]", sender) for sender in senders]:
        lines += [title, *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "node.toml").write_text("\n".join(lines))
    return folder / "node.toml"


class Node:
    """`with Node(folder, **tables) as node` starts it and waits until it listens."""

    def __init__(self, folder, environment=(), **tables):
        self.config, self.spool = write_config(folder, **tables), folder / "spool"
        self._log, self._environment = folder / "node.log", os.environ | dict(environment)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self._log.open("a") as log:
            start = log.tell()
            command = [sys.executable, "-m", "calcspot", "node", self.config]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self._environment)

        def listening():
            assert self.process.poll() is None, self.log
            return re.search(r"listening on [\d.]+:(\d+)", self.log[start:])

        try:
            self.port = int(wait_for(listening)[1])
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    def status(self):
        return read_status(read_config(self.config))

    def settle(self, timeout_s=90):
        """Wait until no study is in progress and no report is waiting, and give the status."""

        def settled():
            status = self.status()
            return not (status["studies"]["in_progress"] or status["reports"]["waiting"]) and status

        return wait_for(settled, timeout_s)

    @contextmanager
    def association(self, contexts, calling="PACS", called="CALCSPOT", **options):
        association = AE(calling).associate(LOOPBACK, self.port, contexts, ae_title=called, **options)
        try:
            yield association
        finally:
            association.release()

    def send(self, *datasets, **options):
        """Each one's status."""
        kinds = {(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID) for dataset in datasets}
        with self.association([build_context(*kind) for kind in kinds], **options) as association:
            return [association.send_c_store(dataset).get("Status") for dataset in datasets]


def certificate(folder, name):
    """The keys of a TLS table, for a new self-signed certificate."""
    files = {"certificate": str(folder / f"{name}.crt"), "key": str(folder / f"{name}.key")}
    kind = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", 2]
    names = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{LOOPBACK}"]
    assert run("openssl", *kind, *names, "-out", files["certificate"], "-keyout", files["key"])[0] == 0
    return files


class Destination:
    """Keeps every report that it is offered, with the time. It answers with `answers` first, then with success."""

    def __init__(self, contexts=AllStoragePresentationContexts, ssl_context=None):
        self.offered, self.times, self.answers = [], [], []
        self._entity = AE("ARCHIVE")
        server = self._entity.start_server(
            (LOOPBACK, 0), False, ssl_context, [(evt.EVT_C_STORE, self._store)], contexts=contexts
        )
        self.table = {"ae_title": "ARCHIVE", "host": LOOPBACK, "port": server.server_address[1]}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._entity.shutdown()

    def reports(self, study, kind=uid.MammographyCADSRStorage):
        return [report for report in self.offered if (report.StudyInstanceUID, report.SOPClassUID) == (study, kind)]

    def _store(self, event):
        report = event.dataset
        report.file_meta = event.file_meta
        self.times.append(time.monotonic())
        self.offered.append(report)
        answer = self.answers.pop(0) if self.answers else 0
        if answer == "abort":
            event.assoc.abort()
            return 0xC000
        return answer
