"""How far a finding lies from the arc that its other view gives, and how often the band holds it.

python benchmarks/band.py INBREAST DATES CACHE

INBREAST is the dataset folder, and DATES the data set's own INbreast.csv, which tells a woman's exams apart. A pair is
what radiologists marked in the CC and MLO views of a breast: as many clusters in each, taken in order of their distance
from the nipple; or else one calcification that is much the largest, or the only one. That these are one finding is
likely, not certain. The band's width was chosen on folds 1 and 2.
"""

import csv
import math
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from cached_findings import dataset_view
from scipy.stats import binomtest

import calcspot
from calcspot.datasets import load_dataset
from calcspot.lesions import NippleAxes
from calcspot.lesions.band import matching_band

COARSE_MM, MUCH_LARGER = 1.0, 1.3


def marks_of(image):
    clusters = [tuple(np.reshape(cluster.box, (2, 2)).mean(axis=0)) for cluster in image.clusters]
    largest_mm = max((speck.diameter_mm or 0 for speck in image.calcifications), default=0)
    large = [one for one in image.calcifications if MUCH_LARGER * (one.diameter_mm or 0) > largest_mm > COARSE_MM]
    return {"cluster": clusters, "coarse": alone(large), "speck": alone(image.calcifications)}


def alone(specks):
    return [(speck.x, speck.y) for speck in specks if len(specks) == 1]


def real_pairs(folder, dates):
    """Each breast's kind of finding, its two images, and the points in each."""
    rows = csv.DictReader(dates.read_text().splitlines(), delimiter=";")
    date_of = {row["File Name"]: row["Acquisition date"] for row in rows}
    breasts = defaultdict(dict)
    for image in load_dataset(folder):
        breasts[image.patient, date_of[image.path.stem], image.laterality][image.columns["view"]] = image
    for views in breasts.values():
        if len(views) == 2:
            first, second = map(marks_of, views.values())
            for kind in [kind for kind in first if len(first[kind]) == len(second[kind]) > 0][:1]:
                yield kind, list(views.values()), (first[kind], second[kind])


def main(folder, dates, cache):
    model, measured = calcspot.load_model(), defaultdict(list)
    for kind, images, points in real_pairs(folder, dates):
        views = [dataset_view(image, model, cache) for image in images]
        axes = [NippleAxes.of(view) for view in views]
        if None in axes:
            continue
        ranked = [
            sorted((math.hypot(*one.locate(at)), at) for at in own) for one, own in zip(axes, points, strict=True)
        ]
        for (distance_mm, point), (other_mm, partner) in zip(*ranked, strict=True):
            band = matching_band(point, *views).astype(np.float32)
            is_held = cv2.pointPolygonTest(band, partner, measureDist=False) >= 0
            for name in ("all", "fold 0" if images[0].columns["fold"] == "0" else "folds 1 and 2", kind):
                measured[name].append((abs(distance_mm - other_mm), is_held))
    for name, pairs in sorted(measured.items()):
        misses_mm, held = np.transpose(pairs)
        low, high = binomtest(int(held.sum()), len(held)).proportion_ci()
        print(f"{name}: the band holds {held.sum():.0f} of {len(held)} ({low:.2f} to {high:.2f});", end=" ")
        print(f"the arc misses by a median of {np.median(misses_mm):.1f} mm, and at most {misses_mm.max():.1f}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
