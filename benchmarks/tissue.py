"""The breast mask on real images: what it covers and warns of, and what it withstands.

python benchmarks/tissue.py clean DATASET...
    Counts refusals, warnings, and the true calcifications that lie in the mask.
python benchmarks/tissue.py altered DATASET...
    Alters the image of each true cluster that the bundled network marks, once in each way, and counts the outcomes.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

import calcspot
from calcspot.datasets import load_dataset, read_image
from calcspot.imaging.breast import prepare

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers.alterations import ALTERATIONS, Sample, outcome

WORKING_MM = 0.1
OUTCOMES = ("marked", "refused", "warned", "lost")


def clean(*datasets):
    print("| Dataset | Images | Refused | Warned of | Calcifications in the mask |\n|---|---|---|---|---|")
    for folder in map(Path, datasets):
        images, counts = load_dataset(folder), Counter()
        for labelled in images:
            try:
                breast = prepare(read_image(labelled), WORKING_MM, anchored=True)
            except calcspot.InputError as error:
                counts["refused"] += 1
                print(labelled.name, error, file=sys.stderr)
                continue
            if breast.warnings:
                counts["warned"] += 1
                print(labelled.name, *breast.warnings, file=sys.stderr)
            points = breast.frame.to_working([(speck.x, speck.y) for speck in labelled.calcifications])
            x, y = np.rint(points).astype(int).clip(-1, breast.mask.shape[::-1]).T
            counts["covered"] += np.pad(breast.mask, 1)[y + 1, x + 1].sum() if len(points) else 0
        covered = f"{counts['covered']} of {sum(len(labelled.calcifications) for labelled in images)}"
        print(f"| {folder.name} | {len(images)} | {counts['refused']} | {counts['warned']} | {covered} |", flush=True)


def marked_samples(folder):
    """A sample for each true cluster that is marked, centred on the best mark in it."""
    for labelled in [labelled for labelled in load_dataset(folder) if labelled.clusters]:
        image = read_image(labelled)
        centres = [np.reshape(mark.box, (2, 2)).mean(axis=0) for mark in calcspot.detect(image).clusters]
        for cluster in labelled.clusters:
            x0, y0, x1, y1 = cluster.box
            inside = [centre for centre in centres if x0 <= centre[0] <= x1 and y0 <= centre[1] <= y1]
            if inside:
                yield labelled.name, Sample(image.pixels, image.spacing_mm[0], inside[0])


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


if __name__ == "__main__":
    {"clean": clean, "altered": altered}[sys.argv[1]](*sys.argv[2:])
