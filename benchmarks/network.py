"""Checks of the network's cluster stage that `calcspot evaluate` does not make. Intervals are by patient.

python benchmarks/network.py steady ONLY DATASET...
    Trims three pixels from each side of each image, and compares the marks, their extents and their words.
python benchmarks/network.py words ONLY CROPS
    Compares the BI-RADS words of marks, and the presence of a calcified artery, with the radiologists' terms.
python benchmarks/network.py sites ONLY CROPS DIGITAL SITES [MODEL...]
    Counts the marks on each site's images without a cluster, and pastes real cancers' calcifications into them and into
    masses. Other models get the same images.
"""

import sys
from collections import defaultdict
from itertools import cycle, permutations

import cv2
import numpy as np

import calcspot
from calcspot.datasets import load_dataset, read_image
from calcspot.evaluation.intervals import Bootstrap, Sample
from calcspot.evaluation.matching import centres, within
from calcspot.imaging.breast import prepare
from calcspot.imaging.filters import local_deviation
from calcspot.methods import detector_for, prepare_for
from calcspot.methods.network.normalise import normalise
from calcspot.methods.network.settings import CURRENT_INPUTS
from calcspot.methods.network.training.pasting import cut_out, paste
from calcspot.methods.network.training.words import word_flags

TRIM = 3
PASTED_IN_AN_IMAGE = 3
FEWEST_PASTED_SPECKS = 5
FALSE_PER_IMAGE = 0.15


class Shares(defaultdict):
    """Named lists of outcomes, each with its patient."""

    def __init__(self):
        super().__init__(list)

    def add(self, name, labelled, outcome):
        self[name].append((float(outcome), labelled.patient))

    def print(self):
        print("| | Share or mean | Cases | Women |\n|---|---|---|---|")
        for name, cases in sorted(self.items()):
            values, patients = zip(*cases, strict=True)
            estimate = Bootstrap(patients).mean(Sample(np.array(values), patients), share=max(values) <= 1)
            interval = "" if estimate.low is None else f" ({estimate.low:.2f} to {estimate.high:.2f})"
            figure = f"{estimate.value:.2f}{interval}"
            print(f"| {name} | {figure} | {len(values)} | {len(set(patients))} |")


def boxes_of(clusters):
    return np.reshape([cluster.box for cluster in clusters], (-1, 4))


def encloses_another(cluster):
    return any(
        cv2.pointPolygonTest(np.float32(one.outline), (other.x, other.y), False) > 0
        for one, other in permutations(cluster.calcifications, 2)
    )


def steady(only, *datasets):
    shares = Shares()
    for labelled in (image for dataset in datasets for image in load_dataset(dataset, only)):
        if labelled.marking == "normal" or labelled.left_alone:
            continue
        image, kind = read_image(labelled), "Crops" if labelled.crop else "Whole images"
        if not (before := calcspot.detect(image).clusters):
            continue
        after = calcspot.detect(
            calcspot.Mammogram(image.pixels[TRIM:-TRIM, TRIM:-TRIM], image.spacing_mm, header=image.header)
        ).clusters
        holds = within(centres(boxes_of(before)) - TRIM, boxes_of(after))
        for cluster, matches in zip(before, holds, strict=True):
            inside = within(np.reshape(cluster.box, (2, 2)), boxes_of(before)).all(axis=0).sum() > 1
            shares.add(f"{kind}: marks inside another mark", labelled, inside)
            shares.add(f"{kind}: marks with an outline round another member", labelled, encloses_another(cluster))
            shares.add(f"{kind}: marks kept", labelled, matches.any())
            if matches.any():
                old, new = cluster.measurements, after[matches.argmax()].measurements
                shares.add(f"{kind}: extents within 10%", labelled, abs(new.extent_mm / old.extent_mm - 1) <= 0.1)
                for was, now in ((old.morphology, new.morphology), (old.distribution, new.distribution)):
                    if was:
                        shares.add(f"{kind}: words kept", labelled, was == now)
    shares.print()


def words(only, crops):
    shares = Shares()
    for labelled in load_dataset(crops, only):
        findings = calcspot.detect(read_image(labelled))
        group = "vascular crops" if "vascular" in labelled.calc_type else "other crops"
        shares.add(f"Artery found, {group}", labelled, bool(findings.artery_length_mm))
        if not findings.clusters:
            continue
        best = findings.clusters[0].measurements
        for name, terms, vocabulary, commonest in (
            ("morphology", labelled.calc_type, CURRENT_INPUTS.clusters.morphologies, "fine pleomorphic"),
            ("distribution", labelled.calc_distribution, CURRENT_INPUTS.clusters.distributions, "grouped"),
        ):
            if said := np.array(vocabulary)[word_flags(terms, vocabulary)].tolist():
                word = getattr(best, name)
                if {"amorphous", "punctate"} & {*said} and commonest not in said:
                    shares.add(f"{name}: '{commonest}', of amorphous or punctate", labelled, word == commonest)
                shares.add(f"{name}: a word is given", labelled, bool(word))
                shares.add(f"{name}: always '{commonest}' agrees, of all", labelled, commonest in said)
                if word:
                    shares.add(f"{name}: it agrees", labelled, word in said)
                    shares.add(f"{name}: always '{commonest}' agrees, of those", labelled, commonest in said)
    shares.print()


def plain_cancers(crops):
    """The best cluster of each malignant crop, marked or not, if it has enough sure calcifications."""
    detector = detector_for(calcspot.load_model())
    for labelled in crops:
        if labelled.pathology == "malignant":
            breast = prepare_for(detector, read_image(labelled))
            best = max(detector.detect(breast).all_clusters, key=lambda cluster: cluster.score, default=None)
            if best and sum(speck.score > 0.5 for speck in best.calcifications) >= FEWEST_PASTED_SPECKS:
                outlines = [np.array(speck.outline) for speck in best.calcifications]
                yield labelled, cut_out(normalise(breast, detector.inputs), outlines)


def with_pasted(image, cutouts, rng):
    """The image with the cutouts, and their boxes: NaN where one does not fit."""
    breast = prepare(image, max(image.spacing_mm))
    detail = breast.pixels - cv2.GaussianBlur(breast.pixels, (0, 0), 0.15 / breast.spacing_mm)
    boxes, added = paste(breast, local_deviation(detail, breast.mask, 2 / breast.spacing_mm), cutouts, rng)
    pixels = np.where(breast.mask, breast.pixels + added, breast.pixels.min() - 0.2)
    return calcspot.Mammogram(pixels, breast.spacing_mm, header=image.header, tissue_bright=True), boxes


def sites(only, crops, digital, others, *models):
    crops, rng = load_dataset(crops, only), np.random.default_rng(0)
    cancers = cycle(plain_cancers(crops))
    hosts = [("Masses", image) for image in crops if image.marking == "normal"][::3]
    hosts += [("INbreast", image) for image in load_dataset(digital, only) if image.marking == "normal"]
    for image in load_dataset(others):
        hosts.append((f"Other sites, {image.image_kind}: {image.columns['site']}", image))

    models = [calcspot.load_model(model) for model in (None, *models)]
    shares, false_scores, pasted = ([kind() for _ in models] for kind in (Shares, list, list))
    for site, host in hosts:
        image = read_image(host)
        donors, cutouts = zip(*(next(cancers) for _ in range(1 if host.crop else PASTED_IN_AN_IMAGE)), strict=True)
        altered, boxes = with_pasted(image, cutouts, rng)
        for number, model in enumerate(models):
            plain, found = (calcspot.detect(one, model=model) for one in (image, altered))
            inside = within(centres(boxes_of(found.all_clusters)), boxes)
            best = [
                max((one.score for one, on in zip(found.all_clusters, column, strict=True) if on), default=0)
                for column in inside.T
            ]
            scored = [
                (donor, score) for donor, score, box in zip(donors, best, boxes, strict=True) if np.isfinite(box).all()
            ]
            for name in {site, site.partition(":")[0]}:
                shares[number].add(f"{name}: marks", host, len(plain.clusters))
                for donor, score in scored:
                    shares[number].add(f"{name}: cancers marked", donor, score >= found.threshold)
            if site.startswith("Other"):
                false_scores[number].append([one.score for one in plain.all_clusters])
                pasted[number] += scored
    for model, own, false, scored in zip(models, shares, false_scores, pasted, strict=True):
        limit = np.sort(np.concatenate(false))[::-1][int(FALSE_PER_IMAGE * len(false))]
        for donor, score in scored:
            own.add(f"Other sites: cancers found at {FALSE_PER_IMAGE} false marks", donor, score > limit)
        print(f"\n{model.description.name} ({model.sha256[:12]})")
        own.print()


if __name__ == "__main__":
    {"steady": steady, "words": words, "sites": sites}[sys.argv[1]](*sys.argv[2:])
