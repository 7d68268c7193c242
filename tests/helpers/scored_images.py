"""Made-up truth and findings, for testing how they are scored."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from calcspot.datasets import LabelledImage, TrueCalcification, TrueCluster
from calcspot.findings import Calcification, Cluster, Findings


def truth(marking, points=(), boxes=(), patient="p", **fields):
    """An image at 0.1 mm. A point is (x, y) or (x, y, diameter_mm)."""
    specks, clusters = tuple(TrueCalcification(*point) for point in points), tuple(map(TrueCluster, boxes))
    return LabelledImage("a.png", Path("a.png"), patient, 0.1, marking, None, specks, clusters, **fields)


def crop(finding, pathology=None, patient="p", **fields):
    """A crop of a finding that is "worked up", "left alone" or a "mass"."""
    marking = "normal" if finding == "mass" else "partial"
    return replace(truth(marking, patient=patient, crop=True, finding=finding, **fields), pathology=pathology)


def found(points=(), boxes=()):
    """Findings from (x, y, score) and (box, score). Scores from 0.5 up are marked."""
    return Findings(
        tuple(Calcification(x, y, score, score >= 0.5) for x, y, score in points),
        tuple(Cluster(box, score, score >= 0.5) for box, score in boxes),
    )


def noisy_findings(image, random, false_points=70):
    """Findings near most of an image's marks, some just out of reach, and false ones. Scores have ties."""
    reach = 0.5 / image.spacing_mm
    points = [np.add((speck.x, speck.y), random.normal(0, reach / 2, 2)) for speck in image.calcifications * 2]
    boxes = [cluster.box + np.tile(random.normal(0, 6 * reach, 2), 2) for cluster in image.clusters * 2]
    boxes = [box + random.choice([0, 4, 20]) * reach * np.array([-1, -1, 1, 1]) for box in boxes]
    stray_boxes = np.tile(random.uniform(0, 900, (3, 2)), 2) + np.array([0, 0, 60, 60])

    def scored(places, top):
        return [(tuple(place.tolist()), round(random.uniform(0, top), 2)) for place in places]

    specks = scored(points, 1) + scored(random.uniform(0, 900, (false_points, 2)), 0.6)
    return found([(*point, score) for point, score in specks], scored(boxes, 1) + scored(stray_boxes, 0.7))
