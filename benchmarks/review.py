"""Time the workstation in Chromium: opening a case of four 13-megapixel views, and a worklist of 100,000 files.

    python benchmarks/review.py [pictures|worklist] [--repeats N] [--files N] [--jpeg] [--against CHECKOUT]

The pictures are phantoms, enlarged to 3328 x 4084 pixels: two exams of one woman, analysed before the timing begins.
The baseline is what a simple viewer does: pydicom windows the image, Pillow writes a PNG, and Chromium decodes it.
`--against` also times another checkout of calcspot, such as the last release, in alternate runs.
"""

import argparse
import os
import sys
import tempfile
from base64 import b64encode
from contextlib import ExitStack
from dataclasses import replace
from io import BytesIO
from itertools import product
from pathlib import Path
from statistics import median
from time import perf_counter, sleep

import cv2
import numpy as np
import psutil
from PIL import Image
from pydicom import dcmread, uid
from pydicom.pixels import apply_voi_lut

from calcspot import load_model
from calcspot.results.folder import Output, ResultsFolder
from calcspot.results.settings import Settings
from calcspot.simulation.dicom_image import encoded
from calcspot.simulation.phantom import phantom_case
from calcspot.sources.inputs import list_inputs
from calcspot.storage.index import open_index

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers.dicom_files import make_dataset, plain_breast, write_dicom
from helpers.made_results import analysed, cluster_at
from helpers.workstation import Api, chromium, review_process

HERE = Path(__file__).parents[1]
SIZE = 3328, 4084
SCREEN = {"width": 1920, "height": 1080}
# Seconds from `act` until `count` panes of a patient are painted, and that frame is on its way to the screen.
PAINTED = """async ([act, patient, count]) => {
    const start = performance.now();
    if (act === "click") document.querySelector("#rows tr").click();
    if (act === "next") document.querySelector("[data-command=nextCase]").click();
    const frame = () => new Promise(requestAnimationFrame);
    while (document.querySelectorAll(`#panes [data-painted^="${patient}/"]`).length < count) await frame();
    await frame();
    return [start / 1000, performance.now() / 1000];
}"""
FRAME = """async (keys) => {
    const start = performance.now();
    for (const key of keys) {
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
        await new Promise(requestAnimationFrame);
    }
    return (performance.now() - start) / keys.length / 1000;
}"""


def spread(seconds):
    return f"{median(seconds):.2f} ({min(seconds):.2f} to {max(seconds):.2f})"


def serving(checkout, *arguments):
    return review_process(*arguments, env=os.environ | {"PYTHONPATH": str(checkout / "src")})


def write_cases(folder, syntax):
    random = np.random.default_rng(0)
    for view in phantom_case(1):
        large = cv2.resize(view.image.pixels, SIZE)
        pixels = np.where(large > 0, (large + random.integers(0, 16, large.shape)).clip(0, 4095), 0).astype(np.uint16)
        for patient in "12":
            attributes = {"StudyDate": f"202{patient}0301", "StudyInstanceUID": f"1.{patient}", "syntax": syntax}
            write_dicom(folder / patient / f"{view.name}.dcm", pixels, 0.07, *view.name.split("-"), **attributes)


def open_case(browser, address):
    """In a fresh browser, seconds to the first picture, to all four, to the next case, and for a zoom step."""
    with browser.new_context(viewport=SCREEN) as context:
        page, pictures_sent = context.new_page(), []
        page.on("requestfinished", lambda request: "/pixels" in request.url and pictures_sent.append(request))
        page.goto(address)
        page.wait_for_selector("#rows tr")
        start, first = page.evaluate(PAINTED, ["click", "1", 1])
        _, fourth = page.evaluate(PAINTED, [None, "1", 4])
        while len(pictures_sent) < 8:  # the next case is loaded while this one is read
            page.wait_for_timeout(100)
        page.wait_for_timeout(500)
        before, after = page.evaluate(PAINTED, ["next", "2", 4])
        page.wait_for_selector("#case[aria-busy=false]")
        page.keyboard.press("Enter")
        return first - start, fourth - start, after - before, page.evaluate(FRAME, "++++----")


def ratio(ours, theirs):
    """The median ratio of runs that were made one after the other, with its 95% interval."""
    ratios = np.divide(ours, theirs)
    medians = np.median(np.random.default_rng(0).choice(ratios, (2000, len(ratios))), axis=1)
    return "{:.2f} ({:.2f} to {:.2f})".format(np.median(ratios), *np.percentile(medians, (2.5, 97.5)))


def simple_viewer(page, path):
    start = perf_counter()
    dataset, png = dcmread(path), BytesIO()
    grey = apply_voi_lut(dataset.pixel_array, dataset)
    Image.fromarray((grey / grey.max() * 255).astype(np.uint8)).save(png, "PNG", compress_level=1)
    encoding_s = perf_counter() - start
    decode = """async (src) => {
        const blob = await (await fetch(src)).blob(), start = performance.now();
        await createImageBitmap(blob);
        return (performance.now() - start) / 1000;
    }"""
    return encoding_s + page.evaluate(decode, f"data:image/png;base64,{b64encode(png.getvalue()).decode()}")


def pictures(folder, repeats, checkouts, syntax):
    write_cases(folder / "cases", syntax)
    runs = {version: [] for version in checkouts}
    with chromium() as browser, ExitStack() as servers:
        addresses = {}
        for version, checkout in checkouts.items():
            server = servers.enter_context(serving(checkout, folder / "cases", "--store", folder / f"store {version}"))
            addresses[version] = server.address
            while Api.at(server.address).get("worklist").json()["activity"]:
                sleep(1)
            open_case(browser, server.address)
        for run in range(repeats):
            for version in sorted(checkouts, reverse=run % 2):
                runs[version].append(open_case(browser, addresses[version]))
        page = browser.new_page()
        baseline = [simple_viewer(page, folder / "cases/1/R-CC.dcm") for _ in range(3)]
    print(f"Seconds: median (range) of {repeats} runs.\n")
    print("| Version | First picture | All four views | Next case | A zoom step |\n|---|---|---|---|---|")
    for version, times in runs.items():
        print(f"| {version} | {' | '.join(map(spread, np.transpose(times)))} |")
    if len(runs) == 2:
        print(f"| Ratio (95% interval) | {' | '.join(map(ratio, *map(np.transpose, runs.values())))} |")
    print(f"| As an 8-bit PNG (baseline) | {spread(baseline)} | | | |\n")


def write_archive(images, results, count):
    """Tiny DICOM files in studies of four, and a results folder as `detect` leaves it."""
    template = encoded(make_dataset(plain_breast(32, 32), PatientID="P0000000", StudyInstanceUID="1.2.3"))
    for number in range(count):
        path = images / f"{number // 4}/{number % 4}.dcm"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(template.replace(b"P0000000", b"P%07d" % (number // 4)))
    made = [analysed(path, cluster_at(9, 9, score))[1] for score in np.linspace(0.01, 0.99, 997).tolist()]
    with open_index(results) as index:
        settings = Settings(load_model())
        folder = ResultsFolder(results, index, settings)
        for number, source in enumerate(list_inputs([images])):
            result = made[number * 7919 % len(made)]
            header = replace(result.header, patient_id=f"P{int(source.name.partition('/')[0]):07}")
            result = replace(result, image=source.name, header=header, options=settings.options_for(source))
            folder.keep(source, Output.of(source.stamp(), result))


def open_worklist(name, cases, checkout, *arguments):
    start = perf_counter()
    with serving(checkout, *arguments) as server:
        api = Api.at(server.address)
        waits = []
        for wanted in (1, cases):
            while api.get("worklist").json()["cases"] < wanted:
                sleep(0.1 if wanted == 1 else 0.5)
            waits.append(f"{perf_counter() - start:.1f}")
        for query in ({"sort": "name"}, {"sort": "score"}, {"find": "P00123"}):
            waits.append(f"{median(api.get('worklist', **query).elapsed.total_seconds() for _ in range(5)):.2f}")
        print(f"| {name} | {' | '.join(waits)} | {psutil.Process(server.pid).memory_info().rss // 10**6} |", flush=True)


def worklist(folder, count, checkouts):
    images, results = folder / "images", folder / "results"
    write_archive(images, results, count)
    print(f"Seconds, for {count:,} files.\n")
    print(
        "| Start | First rows | All listed | A page by name | By score | A search | Server, MB |\n" + "|---" * 7 + "|"
    )
    open_worklist("With --results", count // 4, HERE, images, "--results", results, "--store", folder / "one")
    for version, name in product(checkouts, ("No results, first time", "No results, again")):
        open_worklist(f"{name}, {version}", count // 4, checkouts[version], images, "--store", folder / version)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("pictures", "worklist"))
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--jpeg", action="store_true", help="store the pictures as JPEG lossless")
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    checkouts = {"this version": HERE} | ({"the other": options.against} if options.against else {})
    with tempfile.TemporaryDirectory() as scratch:
        if options.part != "worklist":
            pictures(Path(scratch), options.repeats, checkouts, uid.JPEGLosslessSV1 if options.jpeg else None)
        if options.part != "pictures":
            worklist(Path(scratch), options.files, checkouts)
