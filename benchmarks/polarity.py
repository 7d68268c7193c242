"""How often the polarity rule is right on real images, upright and as negatives, whole and cropped.

    python benchmarks/polarity.py ../shared/data

It uses the rows that `train_polarity.py` leaves out: `fold` 0, and films of `role` test.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers.surrounds import UPRIGHT_FORMS, raw

from calcspot import Mammogram
from calcspot.datasets import load_dataset, read_image
from calcspot.mammogram import MAYBE_NEGATIVE

HELD_OUT = {"inbreast": "fold=0", "mias": "role=test", "cbis": "fold=0"}
CROP_SIDES_MM = (80, 40, 20)


def forms(pixels, spacing_mm, rng):
    """Named upright versions of a whole image."""
    for name, alter in UPRIGHT_FORMS.items():
        yield name, alter(pixels)
    yield "raw", 16383 - raw(pixels)
    tissue = 16 * np.argwhere(pixels[::16, ::16] > 0.3 * np.percentile(pixels, 99))
    for side_mm in CROP_SIDES_MM:
        side = round(side_mm / spacing_mm)
        top, left = np.clip(rng.choice(tissue) - side // 2, 0, np.subtract(pixels.shape, side))
        yield f"{side_mm} mm crop", pixels[top : top + side, left : left + side]


def outcome(pixels, spacing_mm, *, negative):
    try:
        image = Mammogram(pixels.max() - pixels if negative else pixels, spacing_mm)
    except ValueError:
        return "refused"
    if MAYBE_NEGATIVE in image.warnings:
        return "doubt"
    return "right" if image.inverted == negative else "wrong"


def main(data):
    counts = defaultdict(Counter)
    for dataset, only in HELD_OUT.items():
        for seed, labelled in enumerate(load_dataset(data / dataset, only)):
            image, rng = read_image(labelled), np.random.default_rng(seed)
            pixels, spacing_mm = image.pixels, image.spacing_mm[0]
            versions = [("CBIS-DDSM crop", pixels)] if dataset == "cbis" else forms(pixels, spacing_mm, rng)
            for name, version in versions:
                for negative in (False, True):
                    counts[name, negative][outcome(version, spacing_mm, negative=negative)] += 1
    for (name, negative), outcomes in counts.items():
        print(f"{name:36} {'negative' if negative else 'upright':9} of {outcomes.total()}: {dict(outcomes)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
