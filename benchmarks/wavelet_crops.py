"""Rebuild the wavelet paper's Table 1 on a dataset of crops, such as CBIS-DDSM's, by patient.

    python benchmarks/wavelet_crops.py path/to/cbis [--only COLUMN=VALUE] [--jobs N]

It is the method as published, on the 25.6 mm square at the middle of each crop; a smaller crop is mirrored out to
that size. Each of five folds is scored by a classifier whose level, degree, C and components come from the other four.
Benign or malignant uses every crop with a pathology. Normal or abnormal sets those that were worked up against the
normal crops, which in CBIS-DDSM are masses.
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from calcspot.datasets import load_dataset, patient_folds, read_image
from calcspot.methods.diagnosis.figures import score_figures
from calcspot.methods.diagnosis.labelled import ScoredRegion
from calcspot.methods.diagnosis.regions import as_all_tissue, whole_region
from calcspot.methods.diagnosis.wording import FINDING, PATHOLOGY
from calcspot.methods.interface import RegionScores
from calcspot.methods.wavelet.classification import PcaSvm
from calcspot.methods.wavelet.paper_features import WAVELETS, cut_out, describe_regions, wavelet_values
from calcspot.methods.wavelet.segmentation import stretch
from calcspot.methods.wavelet.settings import NEW_MODELS
from calcspot.parallel.pool import open_pool

PUBLISHED = NEW_MODELS["published"]
NAMES = dict(zip(WAVELETS, ("No wavelet", "Haar", "DB4", "DT-CWT"), strict=True))
FOLDS = 5
GRID = tuple(product((2, 3), (0.1, 1.0)))  # on this many regions a fit with C = 10 takes very long


def describe(crop):
    """For each wavelet, the 16 features at each level. The last two are the area and the Euler number."""
    breast = as_all_tissue(read_image(crop), PUBLISHED.spacing_mm)
    square = cut_out(breast, whole_region(breast))
    plain, shape = np.split(describe_regions(square, "none", PUBLISHED)[0, 0], [-2])
    return {
        wavelet: np.array([np.hstack([plain, level[0], shape]) for level in wavelet_values(stretch(square), wavelet)])
        for wavelet in WAVELETS
    }


def cross_validated(labels, folds, features):
    scores = np.zeros(len(labels))
    for fold in range(FOLDS):
        held = folds == fold
        step = PcaSvm.fit(features[~held], labels[~held], folds[~held] % 2, GRID)
        scores[held] = step.scores(features[held])
    return scores


def column(question, crops, described, pool):
    """One step's two cells in each row of the table."""
    if question == FINDING:
        used = [index for index, crop in enumerate(crops) if not crop.left_alone]
        truths = ["unproven" if crops[index].has_cluster else "normal" for index in used]
    else:
        used = [index for index, crop in enumerate(crops) if crop.pathology and crop.marking != "normal"]
        truths = [crops[index].pathology for index in used]
    own, labels = [crops[index] for index in used], np.isin(truths, ("unproven", "malignant"))
    tables = [
        np.array([described[index][wavelet][:, :end] for index in used])
        for end, wavelet in product((-2, None), WAVELETS)
    ]
    cells = []
    for scores in pool.map(partial(cross_validated, labels, patient_folds(own, FOLDS, 0)), tables):
        regions = list(map(ScoredRegion, own, truths, map(RegionScores, scores, scores)))
        figures = [one for one in score_figures(regions) if one.key in (question.accuracy_key, question.auc_key)]
        cells.append(" | ".join(f"{one.value:.2f} ({one.low:.2f} to {one.high:.2f})" for one in figures))
    print(f"{question}: {figures[0].sample}.", flush=True)
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("crops", type=Path)
    parser.add_argument("--only", metavar="COLUMN=VALUE,...", help="use only these rows")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    crops = [image for image in load_dataset(arguments.crops, arguments.only) if image.crop]
    questions = [FINDING, PATHOLOGY] if any(crop.marking == "normal" for crop in crops) else [PATHOLOGY]
    with open_pool(arguments.jobs) as pool:
        described = list(pool.map(describe, crops))
        columns = [column(question, crops, described, pool) for question in questions]
    print("\n| Wavelet | Features |" + "".join(f" {question}: balanced accuracy | AUC |" for question in questions))
    print("|---" * (2 + 2 * len(questions)) + "|")
    for (count, wavelet), *cells in zip(product((14, 16), WAVELETS), *columns, strict=True):
        print(f"| {NAMES[wavelet]} | {count - 3 * (wavelet == 'none')} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
