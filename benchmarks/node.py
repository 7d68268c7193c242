"""The node on loopback: how soon an idle one reports, then four senders at once, with its CPU time and memory.

    python benchmarks/node.py [--image path/to/mammogram.dcm] [--studies 100] [--formats sr] [--against OTHER/src]

Each study is the image as four views under new UIDs; by default, a generated one. Senders and destination run in this
process, on the node's cores. `--against` first runs the node of another checkout, and gives the ratio of CPU times.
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
QUIET_S = 3
VIEWS = [(side, view) for side in "RL" for view in ("CC", "MLO")]


def send_study(node, image):
    study = uid.generate_uid()
    views = [
        change(
            deepcopy(image),
            StudyInstanceUID=study,
            SOPInstanceUID=uid.generate_uid(),
            ImageLaterality=side,
            ViewPosition=view,
            ViewCodeSequence=None,
        )
        for side, view in VIEWS
    ]
    assert node.send(*views) == [0] * len(VIEWS)
    return study


def idle_delays_s(node, destination, image, count):
    """From each study's closing to its reports."""
    delays_s = []
    for _ in range(count):
        study = send_study(node, image)
        acknowledged = time.monotonic()
        wait_for(lambda study=study: destination.reports(study))
        delays_s.append(destination.times[-1] - acknowledged - QUIET_S)
    return delays_s


def usage(node):
    """The resident memory in MB and the CPU seconds so far: of the node itself, then of its workers together."""
    process, workers_mb, workers_s = psutil.Process(node.process.pid), 0, 0
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            workers_mb += child.memory_info().rss / 1e6
            workers_s += sum(child.cpu_times()[:2])
    return (process.memory_info().rss / 1e6, workers_mb), (sum(process.cpu_times()[:2]), workers_s)


def load(node, destination, image, count):
    """Prints what it measures, and gives the CPU seconds an image."""
    node.settle()
    before, start, samples, cpu_before_s = node.status()["studies"]["reported"], time.monotonic(), [], usage(node)[1]
    with ThreadPoolExecutor(SENDERS) as senders:
        sent = [senders.submit(lambda: (send_study(node, image), time.monotonic())) for _ in range(count)]
        while (done := node.status()["studies"]["reported"] - before) < count:
            assert time.monotonic() < start + 60 * count, "the reports did not come"
            samples.append((4 * done // count, *usage(node)[0]))
            time.sleep(0.25)
    studies, times = zip(*(future.result() for future in sent), strict=True)
    node.settle()
    for study in studies:
        (report,) = destination.reports(study)
        assert (len(listed(report)), summary(report)[1]) == (len(VIEWS), "111222")

    images, total_s = len(VIEWS) * count, destination.times[-1] - start
    own_s, workers_s = ((now - then) / images for now, then in zip(usage(node)[1], cpu_before_s, strict=True))
    print(f"  {SENDERS} senders, {count} four-view studies: all acknowledged in {max(times) - start:.0f} s")
    print(f"  all reports delivered in {total_s:.0f} s: {images / total_s:.2f} images a second")
    print(f"  CPU time an image: node {1000 * own_s:.0f} ms, workers {1000 * workers_s:.0f} ms")
    for quarter in sorted({sample[0] for sample in samples}):
        own, workers = zip(*(sample[1:] for sample in samples if sample[0] == quarter), strict=True)
        print(f"  peak memory in quarter {quarter + 1}: node {max(own):.0f} MB, workers {max(workers):.0f} MB")
    return own_s + workers_s


def measure(image, raw_image, options, environment=()):
    analysis = {"quiet_seconds": QUIET_S, "jobs": options.jobs, "method": options.method, "formats": options.formats}
    tables = {"analysis": analysis, "storage": {"keep_hours": 0}}
    with (
        tempfile.TemporaryDirectory() as folder,
        Destination() as destination,
        Node(Path(folder), environment, destination=destination.table, **tables) as node,
    ):
        # Raw images alone are the worst case: their analysis starts only when the study closes.
        for kind, each in ("as given", image), ("raw", raw_image):
            delays_s = idle_delays_s(node, destination, each, options.idle_studies)
            print(
                f"  idle, {len(delays_s)} studies {kind}: closing to report, "
                f"median {statistics.median(delays_s):.2f} s, longest {max(delays_s):.2f} s"
            )
        return load(node, destination, image, options.studies)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", type=Path)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--idle-studies", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--method", default="network")
    parser.add_argument("--formats", type=lambda names: names.split(","), default=["sr"], help="sr, and any others")
    parser.add_argument("--against", type=Path, help="the src folder of another checkout")
    options = parser.parse_args()
    shown = read(options.image) if options.image else phantom_case()[0].image
    image = dcmread(options.image) if options.image else make_dataset(shown.pixels, syntax=uid.JPEGLosslessSV1)
    raw_image = make_raw_dataset(shown.pixels, shown.spacing_mm[0])
    print(f"{image.Columns} x {image.Rows} pixels, {len(image.PixelData) / 1e6:.1f} MB, {options.method} method")

    if options.against:
        print(options.against)
        other_s = measure(image, raw_image, options, {"PYTHONPATH": str(options.against)})
    print("This checkout")
    own_s = measure(image, raw_image, options)
    if options.against:
        print(f"CPU time an image: {own_s / other_s:.2f} times the other's")


if __name__ == "__main__":
    main()
