"""Views with clusters at chosen places, in a breast 100 mm deep whose nipple's axis rises 20 degrees in an MLO."""

import math

import numpy as np

from calcspot.findings import Cluster, Findings, Landmarks, Measurements
from calcspot.lesions import View
from calcspot.mammogram import Header

SPACING_MM = 0.1
SIDE = 2400
THRESHOLD = 0.5
USUAL = Measurements(12, 8.0, 20.0, 0.35, 0.25, 0.3, "amorphous", "grouped")


def spot(behind_mm, outwards_mm=0, score=0.9, measurements=USUAL, **fields):
    return behind_mm, outwards_mm, {"score": score, "measurements": measurements, **fields}


def made_view(name, *spots, mirrored=False, upside_down=False, transposed=False, **header):
    """`name` is such as "L CC", or "L CC again". The chest wall is at the left, unless the image is turned."""
    side, view = name.split()[:2]
    tilt = math.radians(20 if view == "MLO" else 0)
    backwards, outwards = np.array([[-math.cos(tilt), -math.sin(tilt)], [math.sin(tilt), -math.cos(tilt)]])

    def stored(behind_mm, outwards_mm):
        x, y = ((120 if view == "MLO" else 100, 120) + behind_mm * backwards + outwards_mm * outwards) / SPACING_MM
        x, y = SIDE - 1 - x if mirrored else x, SIDE - 1 - y if upside_down else y
        return (float(y), float(x)) if transposed else (float(x), float(y))

    clusters = []
    for behind_mm, outwards_mm, fields in spots:
        x, y = stored(behind_mm, outwards_mm)
        clusters.append(Cluster((x - 50, y - 50, x + 50, y + 50), marked=False, **fields))
    edges = ("top", "bottom") if transposed else ("left", "right")
    muscle = (stored(100, 80), stored(100, 0)) if view == "MLO" else None
    findings = Findings(
        all_clusters=tuple(sorted(clusters, key=lambda cluster: -cluster.score)),
        shape=(SIDE, SIDE),
        spacing_mm=(SPACING_MM, SPACING_MM),
        landmarks=Landmarks(stored(0, 0), muscle, edges[mirrored], SIDE - 1 if mirrored else 0),
    )
    return View(name, Header(laterality=side, view=view, **header), findings.at_threshold(THRESHOLD))
