"""The breast mask on real images: what it covers and warns of, what it withstands, and how long it takes.

python benchmarks/tissue.py clean DATASET...
    Counts refusals, warnings, and the true calcifications that lie in the mask.
python benchmarks/tissue.py altered DATASET...
    Alters the image of each true cluster that the bundled network marks, once in each way, and counts the outcomes.
python benchmarks/tissue.py speed SPACING_MM IMAGE...
    Times the steps that every method shares. Run it with an older version on PYTHONPATH to compare them.
"""

import csv
import inspect
import sys
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np
from timing import least_seconds

import calcspot
from calcspot.imaging.breast import prepare, stored_breast_mask
from calcspot.imaging.filters import local_deviation, masked_mean

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers.alterations import ALTERATIONS, Sample, outcome

WORKING_MM = 0.1
OUTCOMES = ("marked", "refused", "warned", "lost")


def rows_by_image(table):
    rows = defaultdict(list)
    for row in csv.DictReader(table.read_text().splitlines()) if table.exists() else ():
        rows[row["image"]].append(row)
    return rows


def clean(*datasets):
    print("| Dataset | Images | Refused | Warned of | Calcifications in the mask |\n|---|---|---|---|---|")
    for folder in map(Path, datasets):
        images, specks, counts = (
            rows_by_image(folder / "images.csv"),
            rows_by_image(folder / "calcifications.csv"),
            Counter(),
        )
        for name, (row,) in images.items():
            try:
                breast = prepare(calcspot.read(folder / name, float(row["spacing_mm"])), WORKING_MM, anchored=True)
            except calcspot.InputError as error:
                counts["refused"] += 1
                print(name, error, file=sys.stderr)
                continue
            if breast.warnings:
                counts["warned"] += 1
                print(name, *breast.warnings, file=sys.stderr)
            points = breast.frame.to_working([(float(speck["x"]), float(speck["y"])) for speck in specks[name]])
            x, y = np.rint(points).astype(int).clip(-1, breast.mask.shape[::-1]).T
            counts["covered"] += np.pad(breast.mask, 1)[y + 1, x + 1].sum() if len(points) else 0
        covered = f"{counts['covered']} of {sum(map(len, specks.values()))}"
        print(f"| {folder.name} | {len(images)} | {counts['refused']} | {counts['warned']} | {covered} |", flush=True)


def marked_samples(folder):
    """A sample for each true cluster that is marked, centred on the best mark in it."""
    images = rows_by_image(folder / "images.csv")
    for name, clusters in rows_by_image(folder / "clusters.csv").items():
        image = calcspot.read(folder / name, float(images[name][0]["spacing_mm"]))
        centres = [np.reshape(mark.box, (2, 2)).mean(axis=0) for mark in calcspot.detect(image).clusters]
        for cluster in clusters:
            x0, y0, x1, y1 = (float(cluster[key]) for key in ("x0", "y0", "x1", "y1"))
            inside = [centre for centre in centres if x0 <= centre[0] <= x1 and y0 <= centre[1] <= y1]
            if inside:
                yield name, Sample(image.pixels, image.spacing_mm[0], inside[0])


def altered(*datasets):
    counts = {alteration: Counter() for alteration in ALTERATIONS}
    samples = (named for folder in datasets for named in marked_samples(Path(folder)))
    for seed, (name, sample) in enumerate(samples):
        for alteration, count in counts.items():
            result = outcome(alteration(sample, np.random.default_rng(seed)))
            count[result] += 1
            if result == "lost":
                print(name, alteration.__name__, f"seed {seed}: lost", file=sys.stderr, flush=True)
    print("| Alteration | Marked | Refused | Not marked, with a warning | Lost in silence |\n|---|---|---|---|---|")
    for alteration, count in counts.items():
        label = alteration.__name__.replace("_", " ").capitalize()
        print(f"| {label} | {' | '.join(str(count[result]) for result in OUTCOMES)} |")


def step_seconds(image):
    options = {"anchored": True} if "anchored" in inspect.signature(prepare).parameters else {}
    prepare_seconds, breast = least_seconds(lambda: prepare(image, WORKING_MM, **options), 9)
    detail = breast.pixels - cv2.GaussianBlur(breast.pixels, (9, 9), 1.5)
    steps = (
        lambda: masked_mean(breast.pixels, breast.mask, 8),
        lambda: local_deviation(detail, breast.mask, 20),
        lambda: stored_breast_mask(image),
    )
    return [prepare_seconds, *(least_seconds(step, 9)[0] for step in steps)]


def speed(spacing_mm, *paths):
    cv2.setNumThreads(1)
    print("| Image | `prepare`, ms | `masked_mean` | `local_deviation` | Then `stored_breast_mask` | All |")
    print("|---|---|---|---|---|---|")
    for path in paths:
        seconds = step_seconds(calcspot.read(path, float(spacing_mm)))
        print(f"| {Path(path).name} | {' | '.join(f'{1000 * each:.1f}' for each in [*seconds, sum(seconds)])} |")


if __name__ == "__main__":
    {"clean": clean, "altered": altered, "speed": speed}[sys.argv[1]](*sys.argv[2:])
