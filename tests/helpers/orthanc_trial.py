"""Orthanc sends studies to a node that is killed at random, while Orthanc itself goes down for a while.

Run inside a network namespace: python -m helpers.orthanc_trial FOLDER [STUDIES [SEED]]
"""

import json
import random
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from io import BytesIO
from itertools import cycle
from pathlib import Path

import httpx2
from helpers.dicom_files import make_dataset, plain_breast
from helpers.report_content import listed, summary
from helpers.running_node import LOOPBACK, Node, wait_for
from pydicom import dcmread, uid

from calcspot.simulation.dicom_image import encoded

QUIET_S = 3
STEPS = [": received", ": analysed", ": closed", ": delivered"]


class Orthanc:
    def __init__(self, folder):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "this is no namespace with loopback alone"
        self._config = folder / "orthanc.json"
        settings = {
            "StorageDirectory": str(folder / "orthanc"),
            "IndexDirectory": str(folder / "orthanc"),
            "Plugins": [],
            "RemoteAccessAllowed": False,
            "AuthenticationEnabled": False,
            "DicomModalities": {"node": ["CALCSPOT", LOOPBACK, 11112]},
        }
        self._config.write_text(json.dumps(settings))
        self._web = httpx2.Client(base_url=f"http://{LOOPBACK}:8042", timeout=60, trust_env=False)

    def start(self):
        self._process = subprocess.Popen(["Orthanc", f"--logfile={self._config}.log", self._config])
        wait_for(lambda: self.ask("GET", "/system"))

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def ask(self, method, path, **body):
        """The answer, or None if it failed."""
        with suppress(httpx2.HTTPError):
            return self._web.request(method, path, **body).raise_for_status()
        return None

    def new_study(self):
        """Store four views. Gives the study's UID, and the images' UIDs by Orthanc's ids."""
        study, images = uid.generate_uid(), {}
        for side, view in ("R", "CC"), ("L", "CC"), ("R", "MLO"), ("L", "MLO"):
            image = make_dataset(plain_breast(640, 480, seed=len(images)), 0.1, side, view, StudyInstanceUID=study)
            images[self.ask("POST", "/instances", content=encoded(image)).json()["ID"]] = image.SOPInstanceUID
        return study, images

    def send(self, images):
        """As a PACS does: each image until the node acknowledges it, and never again."""
        for image in images:
            wait_for(lambda image=image: self.ask("POST", "/modalities/node/store", json=[image]))

    def reports(self, study):
        query = {"Level": "Instance", "Query": {"StudyInstanceUID": study, "Modality": "SR"}}
        found = self.ask("POST", "/tools/find", json=query).json()
        return [dcmread(BytesIO(self.ask("GET", f"/instances/{report}/file").content)) for report in found]


def main(folder, study_count=5, seed=0):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    chance, orthanc = random.Random(seed), Orthanc(folder)
    tables = {
        "listen": {"port": 11112},
        "senders": [{"ae_title": "ORTHANC", "address": LOOPBACK}],
        "destination": {"ae_title": "ORTHANC", "host": LOOPBACK, "port": 4242, "max_retry_seconds": 0.5},
        "analysis": {"quiet_seconds": QUIET_S},
    }
    with ExitStack() as stack:
        orthanc.start()
        stack.callback(orthanc.stop)
        node = stack.enter_context(Node(folder, **tables))
        assert orthanc.ask("POST", "/modalities/node/echo", json={})
        studies = dict(orthanc.new_study() for _ in range(study_count))
        *earlier, last = studies.values()

        # Each kill follows a step of some kind by a random moment, so that it falls in work and not in idle time.
        steps = cycle(chance.sample(STEPS, len(STEPS)))
        with ThreadPoolExecutor(1) as sender:
            for images, step in zip(earlier, steps, strict=False):
                seen, sent = len(node.log), sender.submit(orthanc.send, images)
                wait_for(lambda seen=seen, step=step: step in node.log[seen:], poll_s=0.002)
                time.sleep(chance.uniform(0, 0.06))
                node.kill()
                node.start()
                sent.result()

        orthanc.send(last)
        orthanc.stop()
        wait_for(lambda: any("cannot reach the destination" in problem for problem in node.status()["problems"]))
        node.kill()
        node.start()
        assert node.status()["reports"]["waiting"]
        orthanc.start()
        node.settle()
        orthanc.send(earlier[0])  # a study sent again
        assert node.settle()["reports"]["delivered"] == study_count

        for study, images in studies.items():
            (report,) = orthanc.reports(study)
            assert (listed(report), summary(report)[1]) == (set(images.values()), "111222")
            assert set(re.findall(rf"study {study}: delivered \S+ as (\S+)", node.log)) <= {report.SOPInstanceUID}
    print(f"every study has its one report: {study_count} studies, and as many kills")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
