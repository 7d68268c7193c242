"""How many of an image's best 20 marks stay among the best 40 of its raw, 8-bit and differently curved versions.

    python benchmarks/versions.py METHOD SPACING_MM IMAGE...

SPACING_MM is for files that state none.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import calcspot

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers.versions import VERSIONS, best_marks, marks_kept


def main(method, spacing_mm, *paths):
    print(f"| Image | {' | '.join(VERSIONS)} |\n|---|{'---|' * len(VERSIONS)}")
    counts = []
    with tempfile.TemporaryDirectory() as folder:
        for path in paths:
            image = calcspot.read(path, float(spacing_mm))
            best = best_marks(image, method, 20)
            counts.append([marks_kept(best, image, version, method, Path(folder)) for version in VERSIONS])
            print(f"| {Path(path).name} | {' | '.join(map(str, counts[-1]))} |", flush=True)
    print(f"| Least | {' | '.join(map(str, np.min(counts, axis=0)))} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
