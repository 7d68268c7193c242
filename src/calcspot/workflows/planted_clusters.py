"""Simulated clusters added to a site's own images, to measure sensitivity where the site has few true ones."""

from dataclasses import replace
from statistics import fmean

import cv2
import numpy as np

from calcspot.datasets import LabelledImage, TrueCluster
from calcspot.evaluation.labels import true_boxes
from calcspot.evaluation.matching import centres
from calcspot.imaging.breast import stored_breast_mask
from calcspot.mammogram import Mammogram
from calcspot.simulation.calcifications import Exposure, Morphology, draw_cluster

CLUSTERS_PER_IMAGE = 3

# Each range runs from subtle to plain, so that a model which has lost a little sensitivity shows it.
_CONTRAST_PER_MM_IN_NOISES = (25, 70)
_CALCIFICATIONS = (6, 20)
_EXTENT_MM = (5.0, 10.0)
_MORPHOLOGIES: tuple[Morphology, ...] = ("pleomorphic", "amorphous", "linear")

_NOISE_BLUR_MM = 0.15  # the noise is what this blur removes
_NOISE_WINDOW_MM = 10
_DEPTH_MM = 7  # from the skin and the image's edge, so that the whole cluster lies in tissue
_APART_MM = 25  # so that no two merge into one mark
_GRID_MM = 1.0
# Calcifications that can be seen in large pixels are larger ones.
_LARGEST_FINE_SPACING_MM = 0.15


def plant_clusters(
    labelled: LabelledImage, image: Mammogram, random: np.random.Generator
) -> tuple[LabelledImage, Mammogram]:
    """The image with up to three simulated clusters away from its true ones, and a truth that holds only those."""
    spacing_mm = fmean(image.spacing_mm)
    pixels, clusters = image.pixels.astype(np.float32), []
    for centre_mm in _free_places_mm(labelled, image, spacing_mm, random):
        specks = draw_cluster(
            random,
            centre_mm,
            _MORPHOLOGIES[random.integers(len(_MORPHOLOGIES))],
            count=int(random.integers(*_CALCIFICATIONS)),
            extent_mm=random.uniform(*_EXTENT_MM),
            size=max(1.0, spacing_mm / _LARGEST_FINE_SPACING_MM),
        )
        exposure = Exposure(pixels.shape, spacing_mm)
        exposure.add_specks(specks)
        noise = _noise_round(image.pixels, centre_mm, spacing_mm)
        pixels += np.float32(random.uniform(*_CONTRAST_PER_MM_IN_NOISES) * noise) * exposure.thickness_mm
        points = np.array([(speck.x_mm, speck.y_mm) for speck in specks]) / spacing_mm
        (x0, y0), (x1, y1) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        clusters.append(TrueCluster((x0, y0, x1, y1)))
    truth = replace(labelled, marking="partial", crop=False, calcifications=(), clusters=tuple(clusters))
    return truth, Mammogram(pixels, image.spacing_mm, padding=image.padding, header=image.header, tissue_bright=True)


def _free_places_mm(
    labelled: LabelledImage, image: Mammogram, spacing_mm: float, random: np.random.Generator
) -> list[np.ndarray]:
    step = max(1, round(_GRID_MM / spacing_mm))
    tissue = np.pad(stored_breast_mask(image)[::step, ::step], 1).astype(np.uint8)
    depths_mm = cv2.distanceTransform(tissue, cv2.DIST_L2, 3)[1:-1, 1:-1] * step * spacing_mm
    free_mm = np.argwhere(depths_mm >= _DEPTH_MM)[:, ::-1] * step * spacing_mm
    for taken_mm in centres(true_boxes(labelled, spacing_mm)):
        free_mm = _away_from(taken_mm, free_mm)
    places_mm: list[np.ndarray] = []
    while len(free_mm) and len(places_mm) < CLUSTERS_PER_IMAGE:
        places_mm.append(free_mm[random.integers(len(free_mm))])
        free_mm = _away_from(places_mm[-1], free_mm)
    return places_mm


def _away_from(point_mm: np.ndarray, places_mm: np.ndarray) -> np.ndarray:
    return places_mm[np.linalg.norm(places_mm - point_mm, axis=1) >= _APART_MM]


def _noise_round(pixels: np.ndarray, centre_mm: np.ndarray, spacing_mm: float) -> float:
    """The standard deviation of the finest detail, in grey levels."""
    (x, y), half = np.rint(centre_mm / spacing_mm).astype(int), round(_NOISE_WINDOW_MM / 2 / spacing_mm)
    window = pixels[max(y - half, 0) : y + half, max(x - half, 0) : x + half].astype(np.float32)
    return float(np.std(window - cv2.GaussianBlur(window, (0, 0), _NOISE_BLUR_MM / spacing_mm)))
