"""Orthanc sends studies to a node that is killed at random, while Orthanc itself goes down for a while.

Run inside a network namespace: python -m helpers.kill_trial FOLDER [STUDIES [SEED]]
"""

import random
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

from helpers.dicom_files import make_dataset, plain_breast
from helpers.orthanc import Orthanc
from helpers.report_content import listed, summary
from helpers.running_node import LOOPBACK, Node, wait_for
from pydicom import uid

QUIET_S = 3
STEPS = [": received", ": analysed", ": closed", ": delivered"]


def new_study(orthanc):
    """Store four views. Gives the study's UID, and the images' UIDs by Orthanc's ids."""
    study, views = uid.generate_uid(), enumerate((side, view) for view in ("CC", "MLO") for side in "RL")
    images = [make_dataset(plain_breast(320, 240, seed), 0.1, *view, StudyInstanceUID=study) for seed, view in views]
    return study, dict(zip(orthanc.add(*images), (image.SOPInstanceUID for image in images), strict=True))


def main(folder, study_count=5, seed=0):
    chance = random.Random(seed)
    tables = {
        "listen": {"port": 11112},
        "senders": [{"ae_title": "ORTHANC", "address": LOOPBACK}],
        "destination": {"ae_title": "ORTHANC", "host": LOOPBACK, "port": 4242, "max_retry_seconds": 0.5},
        "analysis": {"quiet_seconds": QUIET_S},
    }
    with Orthanc(folder, Plugins=[]) as orthanc, Node(folder, **tables) as node:
        assert orthanc.ask("POST", "/modalities/node/echo", json={})
        studies = dict(new_study(orthanc) for _ in range(study_count))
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
