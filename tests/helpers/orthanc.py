"""Orthanc as a PACS. It listens on every address, so it runs only in a namespace with loopback alone."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import httpx2
import pytest
from helpers.running_node import LOOPBACK, wait_for
from pydicom import dcmread

from calcspot.simulation.dicom_image import encoded

DICOMWEB_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
HTTP = f"http://{LOOPBACK}:8042"
DICOMWEB, DIMSE = f"{HTTP}/dicom-web", f"dicom://ORTHANC@{LOOPBACK}:4242"


def run_isolated(module, *arguments):
    """Run a helper module in a namespace, and give what it prints. It must succeed."""
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    if not (DICOMWEB_PLUGIN.exists() and all(shutil.which(name, path=path) for name in ("Orthanc", "unshare", "ip"))):
        pytest.skip("needs Orthanc with its DICOMweb plugin, unshare and ip")
    # Its own process ids too, so that whatever it starts ends with it.
    isolated = [
        "unshare",
        *(["--user", "--map-root-user"] if os.geteuid() else []),
        "--net",
        "--pid",
        "--kill-child",
        "--mount-proc",
    ]
    if subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("needs the right to make a network namespace")
    done = subprocess.run(
        [*isolated, sys.executable, "-m", module, *arguments],
        env=os.environ | {"PATH": path, "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])},
        capture_output=True,
        text=True,
        timeout=400,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Orthanc:
    """`with Orthanc(folder) as orthanc` starts it. It knows the node as CALCSPOT on port 11112."""

    def __init__(self, folder, **settings):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "this is no namespace with loopback alone"
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        self._config = folder / "orthanc.json"
        defaults = {
            "StorageDirectory": str(folder / "orthanc"),
            "IndexDirectory": str(folder / "orthanc"),
            "SyncStorageArea": False,
            "Plugins": [str(DICOMWEB_PLUGIN)],
            "RemoteAccessAllowed": False,
            "AuthenticationEnabled": False,
            "DicomModalities": {"node": ["CALCSPOT", LOOPBACK, 11112]},
        }
        self._config.write_text(json.dumps(defaults | settings))
        user = next(iter(settings.get("RegisteredUsers", {}).items()), None)
        self._web = httpx2.Client(base_url=HTTP, timeout=60, trust_env=False, auth=user)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._process = subprocess.Popen(["Orthanc", f"--logfile={self._config}.log", self._config])
        wait_for(lambda: self.ask("GET", "/system"))

    def stop(self):
        self._process.kill()
        self._process.wait()

    def ask(self, method, path, **body):
        """The answer, or None if it failed."""
        with suppress(httpx2.HTTPError):
            return self._web.request(method, path, **body).raise_for_status()
        return None

    def add(self, *images):
        """Store datasets, and give Orthanc's ids for them."""
        return [self.ask("POST", "/instances", content=encoded(image)).json()["ID"] for image in images]

    def send(self, images):
        """To the node, as a PACS does: each image until it is acknowledged, and never again."""
        for image in images:
            wait_for(lambda image=image: self.ask("POST", "/modalities/node/store", json=[image]))

    def reports(self, study, modality="SR"):
        query = {"Level": "Instance", "Query": {"StudyInstanceUID": study, "Modality": modality}}
        found = self.ask("POST", "/tools/find", json=query).json()
        return [dcmread(BytesIO(self.ask("GET", f"/instances/{report}/file").content)) for report in found]
