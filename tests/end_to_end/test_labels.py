"""Burned-in labels, film edges and markers get no marks from any bundled model."""

import cv2
import numpy as np
import pytest

from calcspot import Mammogram, detect, read
from calcspot.methods import METHODS
from calcspot.simulation.phantom import SPACING_MM, phantom_case

WHITE = 4095

pytestmark = pytest.mark.parametrize("method", METHODS)


@pytest.fixture(scope="module")
def breast():
    """A left CC view with no calcifications, and room beside it."""
    return np.pad(phantom_case(3, small=True, normal=True)[1].image.pixels, ((0, 0), (0, 300)))


def lettering(stencil, x, y):
    for row, line in enumerate(("L CC  i.j.", "28 kV : 1.2", "Doe, J.")):
        cv2.putText(stencil, line, (x, y + 38 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (255,), 2, cv2.LINE_AA)


def film_edge(stencil):
    stencil[:25] = stencil[-25:] = stencil[:, -30:] = 255
    for x, y in np.random.default_rng(0).integers((20, 26), (850, 45), (60, 2)).tolist():
        cv2.circle(stencil, (x, y), 2, (255,), cv2.FILLED)


ADDITIONS = {
    "label beside the breast": lambda stencil: lettering(stencil, 560, 120),
    "label across the skin": lambda stencil: lettering(stencil, 250, 170),
    "label on the breast": lambda stencil: lettering(stencil, 60, 400),
    "film edge": film_edge,
    "bead on the nipple": lambda stencil: cv2.circle(stencil, (400, 445), 10, (255,), cv2.FILLED, cv2.LINE_AA),
    "ring round a mole": lambda stencil: cv2.circle(stencil, (150, 500), 60, (255,), 4, cv2.LINE_AA),
    "scar wire": lambda stencil: cv2.ellipse(stencil, (100, 450), (180, 120), 0, -60, 60, (255,), 4, cv2.LINE_AA),
}


def marks_on(region, findings):
    centres = [np.reshape(cluster.box, (2, 2)).mean(axis=0) for cluster in findings.clusters]
    points = [(speck.x, speck.y) for speck in findings.calcifications] + centres
    return [(x, y) for x, y in points if region[round(y), round(x)]]


@pytest.mark.parametrize("addition", ADDITIONS)
def test_what_is_added_to_an_image_gets_no_marks(breast, method, addition):
    stencil = np.zeros(breast.shape, np.uint8)
    ADDITIONS[addition](stencil)
    pixels = np.rint(breast + stencil / 255 * (WHITE - breast)).astype(np.uint16)
    findings = detect(Mammogram(pixels, SPACING_MM), method=method)
    assert marks_on(cv2.dilate(stencil, np.ones((15, 15), np.uint8)), findings) == []


@pytest.mark.parametrize(
    ("name", "spacing_mm", "boxes"),  # boxes as shares of the width and height
    [
        ("dicom/MG1_JPLY.dcm", 0.05, [(0.72, 0, 1, 1), (0, 0.98, 1, 1), (0, 0, 1, 0.008)]),
        ("unlabelled/nyu_1_R_CC.png", 0.07, [(0.4, 0.08, 0.62, 0.18), (0.56, 0.535, 0.58, 0.55)]),
        ("mias/images/mdb057.png", 0.2, [(0.15, 0, 0.38, 0.3)]),
        ("mias/images/mdb129.png", 0.2, [(0.15, 0, 0.38, 0.2)]),
        ("mias/images/mdb232.png", 0.2, [(0.64, 0, 0.85, 0.18)]),
    ],
)
def test_real_labels_and_film_edges_get_no_marks(shared, method, name, spacing_mm, boxes):
    image = read(shared / "data" / name, spacing_mm)
    region = np.zeros(image.pixels.shape, bool)
    for x0, y0, x1, y1 in (np.array(boxes) * ((image.width, image.height) * 2)).astype(int):
        region[y0:y1, x0:x1] = True
    assert marks_on(region, detect(image, method=method)) == []
