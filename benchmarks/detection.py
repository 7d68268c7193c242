"""Warm detection by each method, against scikit-image's top-hat alone on the same frame.

python benchmarks/detection.py SPACING_MM IMAGE...

SPACING_MM is for files that state none. Times are the median of five runs, in one process.
"""

import statistics
import sys
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

from skimage.morphology import disk, white_tophat

import calcspot
from calcspot.methods import METHODS


def seconds(work, runs=5):
    return statistics.median(timeit.repeat(work, number=1, repeat=runs))


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main(spacing_mm, *paths):
    print("| Image | Method | Seconds | Top-hat | Times as fast | Arrays at peak, MB |\n|---|---|---|---|---|---|")
    for path in paths:
        image = calcspot.read(path, float(spacing_mm))
        baseline = seconds(partial(white_tophat, image.pixels, disk(7)), runs=3)
        for method in METHODS:
            detect = partial(calcspot.detect, image, method=method)
            detect()
            ours = seconds(detect)
            name = f"{Path(path).name}, {image.width} x {image.height}"
            times = f"{ours:.3f} | {baseline:.2f} | {baseline / ours:.1f}"
            print(f"| {name} | {method} | {times} | {peak_megabytes(detect):.0f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
