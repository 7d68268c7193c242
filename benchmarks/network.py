"""Checks of the network's cluster stage that `calcspot evaluate` does not make. Intervals are by patient.

python benchmarks/network.py steady ONLY DATASET...
    Trims three pixels from each side of each image, and compares the marks, their extents and their words.
python benchmarks/network.py words ONLY CROPS
    Compares the BI-RADS words, and the presence of a calcified artery, with the radiologists' terms.
python benchmarks/network.py shortcuts ONLY CROPS DIGITAL
    Pastes real cancers' calcifications into masses and into normal digital images, and compresses normal images.
"""

import sys
from collections import defaultdict
from itertools import permutations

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
from calcspot.methods.network.settings import CURRENT_CLUSTER_INPUTS
from calcspot.methods.network.training.pasting import cut_out, paste
from calcspot.methods.network.training.words import word_flags

TRIM = 3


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
            figure = f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})"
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
        after = calcspot.detect(calcspot.Mammogram(image.pixels[TRIM:-TRIM, TRIM:-TRIM], image.spacing_mm)).clusters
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
        shares.add(f"Artery found, {group}", labelled, findings.artery_length_mm > 0)
        best = findings.all_clusters[0].measurements if findings.all_clusters else None
        for name, terms, vocabulary, commonest in (
            ("morphology", labelled.calc_type, CURRENT_CLUSTER_INPUTS.morphologies, "fine pleomorphic"),
            ("distribution", labelled.calc_distribution, CURRENT_CLUSTER_INPUTS.distributions, "grouped"),
        ):
            if said := np.array(vocabulary)[word_flags(terms, vocabulary)].tolist():
                word = best and getattr(best, name)
                shares.add(f"{name}: a word is given", labelled, bool(word))
                shares.add(f"{name}: always '{commonest}' agrees, of all", labelled, commonest in said)
                if word:
                    shares.add(f"{name}: it agrees", labelled, word in said)
                    shares.add(f"{name}: always '{commonest}' agrees, of those", labelled, commonest in said)
    shares.print()


def marked_cancers(crops):
    """The calcifications of each malignant crop's best mark."""
    detector = detector_for(calcspot.load_model())
    for labelled in crops:
        if labelled.pathology == "malignant":
            breast = prepare_for(detector, read_image(labelled))
            if marks := sorted(detector.detect(breast).clusters, key=lambda cluster: -cluster.score):
                outlines = [np.array(speck.outline) for speck in marks[0].calcifications]
                yield labelled, cut_out(normalise(breast, detector.inputs), outlines)


def stays_marked(host, cutout, rng):
    """Whether the cutout is marked in the host image, or None if it does not fit."""
    image = read_image(host)
    breast = prepare(image, max(image.spacing_mm))
    detail = breast.pixels - cv2.GaussianBlur(breast.pixels, (0, 0), 0.15 / breast.spacing_mm)
    boxes, added = paste(breast, local_deviation(detail, breast.mask, 2 / breast.spacing_mm), [cutout], rng)
    if np.isnan(boxes).any():
        return None
    pixels = np.where(breast.mask, breast.pixels + added, breast.pixels.min() - 0.2)
    marks = calcspot.detect(calcspot.Mammogram(pixels, breast.spacing_mm, tissue_bright=True)).clusters
    return within(centres(boxes_of(marks)), boxes).any()


def shortcuts(only, crops, digital):
    shares, rng, crops = Shares(), np.random.default_rng(0), load_dataset(crops, only)
    masses, normals = (
        [image for image in images if image.marking == "normal"] for images in (crops, load_dataset(digital, only))
    )
    for labelled, cutout in marked_cancers(crops):
        for name, hosts in (("a mass", masses), ("a normal digital image", normals)):
            if (marked := stays_marked(hosts[rng.integers(len(hosts))], cutout, rng)) is not None:
                shares.add(f"Marked cancers that stay marked in {name}", labelled, marked)
    for labelled in normals:
        image = read_image(labelled)
        encoded = cv2.imencode(".jpg", image.pixels, (cv2.IMWRITE_JPEG_QUALITY, 75))[1]
        compressed = calcspot.Mammogram(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE), image.spacing_mm)
        shares.add("Marks per normal digital image", labelled, len(calcspot.detect(image).clusters))
        shares.add("The same as JPEG of quality 75", labelled, len(calcspot.detect(compressed).clusters))
    shares.print()


if __name__ == "__main__":
    {"steady": steady, "words": words, "shortcuts": shortcuts}[sys.argv[1]](*sys.argv[2:])
