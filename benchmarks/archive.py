"""Time `detect` on a folder: one core against two, resuming, memory, and the handling of 10,000 studies.

    python benchmarks/archive.py [DICOM_IMAGE] [--images N] [--files N]

Without DICOM_IMAGE a phantom is used. The folder holds copies of it. For the large archive, one real result is
filed under every name, in studies of four, so that only listing, resuming, lesions and the tables are timed.
"""

import argparse
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from time import perf_counter

from timed_command import calcspot, usual_image

from calcspot import load_model
from calcspot.results.folder import Output, ResultsFolder
from calcspot.results.settings import Settings
from calcspot.sources.inputs import list_inputs
from calcspot.storage.index import open_index
from calcspot.storage.stamps import stamp_of
from calcspot.workflows.detect import analyse


def throughput(image, folder, count):
    for name, copies in (("few", count // 10), ("all", count)):
        (folder / name).mkdir()
        for number in range(copies):
            shutil.copy(image, folder / name / f"{number}.dcm")
    print("| Run | Images | Seconds | Images a second | Largest process, MB |\n|---|---|---|---|---|")

    def run(name, images, out, jobs, formats="json"):
        cost = calcspot("detect", folder / images, "--out", folder / out, "--jobs", jobs, "--format", formats)
        done = len(list((folder / out).glob("*.json")))
        print(f"| {name} | {done} | {cost.seconds:.2f} | {done / cost.seconds:.2f} | {cost.peak_mb:.0f} |", flush=True)
        return cost.seconds

    run("Two cores, a tenth of the images", "few", "short", 2)
    one, two = run("One core", "all", "one", 1), run("Two cores", "all", "two", 2)
    run("Two cores, with pictures", "all", "pictures", 2, "json,png")
    again = run("Resumed, all done", "all", "two", 2)
    for path in (*folder.glob("one/*.json"), *folder.glob("one/*.csv")):
        assert path.read_bytes() == (folder / "two" / path.name).read_bytes()
    print(f"\nTwo cores are {one / two:.2f} times as fast as one, with equal results.")
    print(f"Resuming takes 1/{two / again:.0f} of the time.\n")


def large_archive(result, model, folder, count):
    images, out = folder / f"images-{count}", folder / f"results-{count}"
    for number in range(count):
        (images / str(number // 4)).mkdir(parents=True, exist_ok=True)
        (images / f"{number // 4}/{number % 4}.dcm").touch()
    start = perf_counter()
    inputs = list_inputs([images])
    listing_s = perf_counter() - start
    with open_index(out) as index:
        results = ResultsFolder(out, index, Settings(model))
        for source in inputs:
            study, view = map(int, source.name.removesuffix(".dcm").split("/"))
            side, projection = "LR"[view % 2], ("CC", "MLO")[view // 2]
            header = replace(result.header, patient_id=f"P{study}", study_uid=str(study), image_uid=source.name)
            filed = replace(result, image=source.name, header=replace(header, laterality=side, view=projection))
            results.keep(source, Output.of(stamp_of(source.location), filed))
    cost, again = (calcspot("detect", images, "--out", out, "--format", "json") for _ in range(2))
    assert len((out / "summary.csv").read_text().splitlines()) == 1 + count
    seconds = f"{listing_s:.2f} | {cost.cpu_seconds:.1f} | {again.cpu_seconds:.1f}"
    print(f"| {count:,} | {seconds} | {cost.peak_mb:.0f} |", flush=True)


def with_one_mark(findings):
    """Every cluster, the best one marked. Only its members are kept, without outlines, which would fill the disk."""
    best, *others = findings.all_clusters
    members = tuple(replace(speck, outline=None, marked=True) for speck in best.calcifications)
    others = (replace(cluster, marked=False, calcifications=()) for cluster in others)
    best = replace(best, marked=True, calcifications=members)
    return replace(findings, all_calcifications=members, all_clusters=(best, *others))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path)
    parser.add_argument("--images", type=int, default=100, help="0 leaves this part out")
    parser.add_argument("--files", type=int, default=40_000, help="0 leaves this part out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        image = usual_image(options.image, folder)
        if options.images:
            throughput(image, folder, options.images)
        if options.files:
            model = load_model()
            result = analyse(image, model)
            result = replace(result, findings=with_one_mark(result.findings))
            print("| Files | Listing, s | Resuming, lesions and tables, CPU s | Resuming again, CPU s | Memory, MB |")
            print("|---|---|---|---|---|")
            for count in (options.files // 10, options.files):
                large_archive(result, model, folder, count)


if __name__ == "__main__":
    main()
