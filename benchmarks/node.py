"""The node on loopback: how soon an idle one reports, then four senders at once, with its memory.

    python benchmarks/node.py [--image path/to/mammogram.dcm] [--studies 100] [--method network]

Each study is four copies of the image under new UIDs; by default, of a generated one. Senders and destination run in
this process, on the node's cores.
"""

import argparse
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import psutil
from pydicom import dcmread, uid

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers.dicom_files import change, make_dataset, make_raw_dataset
from helpers.report_content import listed, summary
from helpers.running_node import Destination, Node, wait_for

from calcspot import read
from calcspot.simulation.phantom import phantom_case

SENDERS = 4
IDLE_STUDIES = 5
QUIET_S = 3


def send_study(node, image):
    study = uid.generate_uid()
    views = [change(deepcopy(image), StudyInstanceUID=study, SOPInstanceUID=uid.generate_uid()) for _ in range(4)]
    assert node.send(*views) == [0] * 4
    return study


def idle_delays_s(node, destination, image):
    """From each study's last acknowledgement to its report."""
    delays_s = []
    for _ in range(IDLE_STUDIES):
        study = send_study(node, image)
        acknowledged = time.monotonic()
        wait_for(lambda study=study: destination.reports(study))
        delays_s.append(destination.times[-1] - acknowledged)
    return delays_s


def memory_mb(node):
    """The node's own resident memory, and its workers'."""
    process, workers = psutil.Process(node.process.pid), 0
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            workers += child.memory_info().rss
    return process.memory_info().rss / 1e6, workers / 1e6


def load(node, destination, image, count):
    before, start, samples = len(destination.offered), time.monotonic(), []
    with ThreadPoolExecutor(SENDERS) as senders:
        sent = [senders.submit(lambda: (send_study(node, image), time.monotonic())) for _ in range(count)]
        while (done := len(destination.offered) - before) < count:
            assert time.monotonic() < start + 60 * count, "the reports did not come"
            samples.append((4 * done // count, *memory_mb(node)))
            time.sleep(0.25)
    studies, times = zip(*(future.result() for future in sent), strict=True)
    node.settle()
    for study in studies:
        (report,) = destination.reports(study)
        assert (len(listed(report)), summary(report)[1]) == (4, "111222")

    total_s = destination.times[-1] - start
    print(f"{SENDERS} senders, {count} four-view studies: all acknowledged in {max(times) - start:.0f} s")
    print(f"  one whole report each in {total_s:.0f} s: {4 * count / total_s:.2f} images a second")
    for quarter in sorted({sample[0] for sample in samples}):
        own, workers = zip(*(sample[1:] for sample in samples if sample[0] == quarter), strict=True)
        print(f"  peak memory in quarter {quarter + 1}: node {max(own):.0f} MB, workers {max(workers):.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", type=Path)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--method", default="network")
    options = parser.parse_args()
    shown = read(options.image) if options.image else phantom_case()[0].image
    image = dcmread(options.image) if options.image else make_dataset(shown.pixels, syntax=uid.JPEGLosslessSV1)
    print(f"{image.Columns} x {image.Rows} pixels, {len(image.PixelData) / 1e6:.1f} MB, {options.method} method")

    analysis = {"quiet_seconds": QUIET_S, "jobs": 2, "method": options.method}
    with (
        tempfile.TemporaryDirectory() as folder,
        Destination() as destination,
        Node(Path(folder), destination=destination.table, analysis=analysis, storage={"keep_hours": 0}) as node,
    ):
        # Raw images alone are the worst case: their analysis starts only when the study closes.
        for kind, each in ("as given", image), ("raw", make_raw_dataset(shown.pixels, shown.spacing_mm[0])):
            delays_s = [delay_s - QUIET_S for delay_s in idle_delays_s(node, destination, each)]
            print(
                f"idle, {IDLE_STUDIES} studies {kind}, closing {QUIET_S} s after the last image: closing to report, "
                f"median {statistics.median(delays_s):.2f} s, longest {max(delays_s):.2f} s"
            )
        load(node, destination, image, options.studies)


if __name__ == "__main__":
    main()
