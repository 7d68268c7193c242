"""Fit the likeness of `calcspot.lesions` to CBIS-DDSM's pairs of crops, and see what a second view adds to a score.

python benchmarks/lesion_likeness.py CROPS CACHE [--fold-0]

CROPS is a dataset of crops with `lesion`, `finding` and `fold` columns. Fold 0 is never fitted to, and is scored only
if asked for. Each crop is represented by its best cluster. The weights that this prints go in lesions/likeness.py.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from cached_findings import dataset_view
from scipy.optimize import minimize
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import calcspot
from calcspot.datasets import load_dataset
from calcspot.findings import Cluster
from calcspot.lesions.likeness import TRAIT_WEIGHTS, likeness, traits

SCORE_RULES = {
    "the CC view alone": lambda scores: scores[:, 0],
    "the mean of the logits": lambda scores: logit(scores).mean(axis=1),
    "the noisy OR": lambda scores: 1 - (1 - scores).prod(axis=1),
}


@dataclass(frozen=True)
class Pair:
    patient: str
    fold: int
    finding: str
    malignant: bool
    cc: Cluster
    mlo: Cluster


def load_pairs(images, model, cache):
    crops = defaultdict(dict)
    for image in images:
        lesion = image.patient, *(image.columns[name] for name in ("finding", "laterality", "lesion"))
        crops[lesion][image.columns["view"]] = image
    for lesion in (lesion for lesion in crops.values() if len(lesion) == 2):
        crop, views = lesion["CC"], [dataset_view(lesion[view], model, cache) for view in ("CC", "MLO")]
        if all(view and view.findings.all_clusters for view in views):
            facts = int(crop.columns["fold"]), crop.columns["finding"], crop.pathology == "malignant"
            yield Pair(crop.patient, *facts, *(view.findings.all_clusters[0] for view in views))


def view_traits(pairs):
    return traits([pair.cc for pair in pairs]), traits([pair.mlo for pair in pairs])


def fit(pairs):
    """A logistic regression with balanced classes, so that it gives a likelihood ratio. No weight is negative."""
    cc, mlo = view_traits(pairs)
    differences, same = np.nan_to_num(np.abs(cc[:, None] - mlo)), np.eye(len(pairs), dtype=bool)

    def loss(values):
        ratios = values[0] - differences @ values[1:]
        return np.logaddexp(0, -ratios[same]).mean() + np.logaddexp(0, ratios[~same]).mean()

    start = np.zeros(1 + len(TRAIT_WEIGHTS))
    return minimize(loss, start, bounds=[(0, None)] * len(start)).x


def with_interval(measure, pairs):
    """The measure of these pairs, with a 95% interval from resampling their women."""
    by_patient = defaultdict(list)
    for pair in pairs:
        by_patient[pair.patient].append(pair)
    women, rng = list(by_patient.values()), np.random.default_rng(0)
    draws = [
        measure([pair for index in rng.integers(len(women), size=len(women)) for pair in women[index]])
        for _ in range(200)
    ]
    low, high = np.percentile(draws, (2.5, 97.5))
    return f"{measure(pairs):.3f} ({low:.3f} to {high:.3f}), {len(pairs)} lesions of {len(women)} women"


def likeness_auc(pairs):
    """How often a CC crop is more like its own MLO crop than another lesion's."""
    ratios = likeness(*view_traits(pairs))
    others = np.array([[one is not other for other in pairs] for one in pairs])
    return ((np.sign(ratios.diagonal()[:, None] - ratios) + 1) / 2)[others].mean()


def gain(rule, pairs):
    """A rule's AUC less that of the better view's score, for calcified cancers against masses and those left alone."""
    truth = [pair.finding == "worked up" for pair in pairs]
    scores = np.clip([(pair.cc.score, pair.mlo.score) for pair in pairs], 1e-6, 1 - 1e-6)
    return roc_auc_score(truth, rule(scores)) - roc_auc_score(truth, scores.max(axis=1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crops", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--fold-0", action="store_true")
    arguments = parser.parse_args()
    # Masses serve only as negatives for the scores, which are in-sample outside fold 0.
    images = [
        image
        for image in load_dataset(arguments.crops)
        if (arguments.fold_0 if image.columns["fold"] == "0" else image.columns["finding"] != "mass")
    ]
    pairs = list(load_pairs(images, calcspot.load_model(), arguments.cache))
    marked = [pair for pair in pairs if pair.cc.marked and pair.mlo.marked and pair.finding != "mass"]
    intercept, *weights = fit([pair for pair in marked if pair.fold]).round(2).tolist()
    print(f"IDENTICAL_LOG_RATIO = {intercept}\nTRAIT_WEIGHTS = {dict(zip(TRAIT_WEIGHTS, weights, strict=True))}")

    def scored(pairs):
        return [pair for pair in pairs if (pair.fold == 0) == arguments.fold_0]

    print("AUC of the likeness in use:", with_interval(likeness_auc, scored(marked)))
    contrasted = [pair for pair in pairs if pair.malignant or pair.finding != "worked up"]
    for name, rule in SCORE_RULES.items():
        print(f"AUC gained over the better view by {name}:", with_interval(partial(gain, rule), scored(contrasted)))


if __name__ == "__main__":
    main()
