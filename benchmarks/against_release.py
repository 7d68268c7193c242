"""Time `calcspot detect` in this checkout and in another, turn about, on the same files.

    python benchmarks/against_release.py OTHER_CHECKOUT [--images FOLDER] [--crops FOLDER] [--count N] [--repeats N]

Each FOLDER is a dataset, such as INbreast and the CBIS-DDSM crops; --dicom names one image to copy instead. Without
any, phantoms are used. Times are the least of the repeats, start-up included, on one core. CPU time counts the workers.
"""

import argparse
import csv
import os
import shutil
import tempfile
from pathlib import Path

from timed_command import calcspot, usual_image

from calcspot.datasets import load_dataset

THIS_CHECKOUT = Path(__file__).parents[1]
CROPS_PER_IMAGE = 5


def sample_of(dataset, count, folder):
    """A dataset of evenly spaced rows of another."""
    images = load_dataset(dataset)
    folder.mkdir()
    with (folder / "images.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["image", "patient", "spacing_mm", "laterality", "view"])
        for number, image in enumerate(images[:: max(1, len(images) // count)][:count]):
            name = Path(shutil.copy(image.path, folder / f"{number}{image.path.suffix}")).name
            table.writerow([name, image.patient, image.spacing_mm, *map(image.columns.get, ("laterality", "view"))])
    return folder


def copies_of(image, count, folder):
    folder.mkdir()
    for number in range(count):
        shutil.copy(image, folder / f"{number}.dcm")
    return folder


def compare(name, source, formats, other, repeats, scratch, *, resumed=False):
    costs = {other: [], THIS_CHECKOUT: []}
    for _ in range(repeats):
        for checkout, runs in costs.items():
            command = "detect", source, "--out", scratch / "out", "--jobs", 1, "--format", formats
            runs.append([calcspot(*command, checkout=checkout) for _ in range(1 + resumed)][-1])
            shutil.rmtree(scratch / "out")
    before, now = (min(cost.cpu_seconds for cost in runs) for runs in costs.values())
    wall_before, wall_now = (min(cost.seconds for cost in runs) for runs in costs.values())
    print(
        f"| {name} | {formats} | {before:.2f} | {now:.2f} | {before / now:.2f} | {wall_before / wall_now:.2f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, metavar="OTHER_CHECKOUT")
    parser.add_argument("--images", type=Path, metavar="FOLDER")
    parser.add_argument("--crops", type=Path, metavar="FOLDER")
    parser.add_argument("--dicom", type=Path, metavar="FILE")
    parser.add_argument("--count", type=int, default=40, help=f"of images; {CROPS_PER_IMAGE} times as many crops")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--formats", nargs="+", default=["json,png", "json"], metavar="LIST")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch, count, sets = Path(temporary), options.count, {}
        # Both get compiled bytecode, as an installed package has. The first run of each writes it.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(scratch / "bytecode"))
        image = usual_image(options.dicom, scratch)
        if options.images:
            sets[f"{count} images"] = sample_of(options.images, count, scratch / "images")
        if options.crops:
            sets[f"{CROPS_PER_IMAGE * count} crops"] = sample_of(
                options.crops, CROPS_PER_IMAGE * count, scratch / "crops"
            )
        if options.dicom or not sets:
            sets[f"{count} DICOM images"] = copies_of(image, count, scratch / "dicom")
        print("| Input | Formats | Other, CPU s | This, CPU s | Times as fast, CPU | Times as fast, wall |")
        print("|---|---|---|---|---|---|")
        common = options.other, options.repeats, scratch
        compare("One image", image, "json,png", options.other, 1 + options.repeats, scratch)
        for name, folder in sets.items():
            for formats in options.formats:
                compare(name, folder, formats, *common)
        compare("One image, done already", image, "json,png", *common, resumed=True)


if __name__ == "__main__":
    main()
