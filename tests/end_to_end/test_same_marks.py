"""One breast, saved in different ways, through the real readers and the bundled models."""

from functools import cache

import cv2
import numpy as np
import pytest
from helpers.dicom_files import write_dicom
from helpers.picture_files import write_picture
from helpers.versions import VERSIONS, best_marks, marks_kept
from pydicom import uid

from calcspot import Mammogram, detect, read
from calcspot.methods import METHODS
from calcspot.simulation.phantom import SPACING_MM, phantom_case

PIXELS = phantom_case(5, small=True)[3].image.pixels

pytestmark = pytest.mark.parametrize("method", METHODS)


@cache
def reference(method):
    findings = detect(Mammogram(PIXELS, SPACING_MM), method=method)
    assert len(findings.all_calcifications) >= 10
    return findings


def table(findings):
    return np.array([(speck.x, speck.y, speck.score, speck.marked) for speck in findings.all_calcifications])


LOSSLESS_FORMS = {
    "jpeg-lossless": lambda path: write_dicom(path, PIXELS, syntax=uid.JPEGLosslessSV1),
    "monochrome1": lambda path: write_dicom(
        path, 4095 - PIXELS, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape="INVERSE"
    ),
    "rescaled": lambda path: write_dicom(path, PIXELS, RescaleSlope=2, RescaleIntercept=-1024),
    "png-rgb": lambda path: write_picture(path, "png-rgb", PIXELS),
    "tiff-stretched-to-16-bits": lambda path: write_picture(path, "tiff", PIXELS << 4),
}


@pytest.mark.parametrize("form", LOSSLESS_FORMS)
def test_a_lossless_form_gives_the_same_marks(tmp_path, method, form):
    findings = detect(read(LOSSLESS_FORMS[form](tmp_path / "scan"), SPACING_MM), method=method)
    depth = 40 if form == "rescaled" else None  # its rounding can swap near ties far down the list
    np.testing.assert_allclose(table(findings)[:depth], table(reference(method))[:depth], atol=0.011)
    assert [cluster.box for cluster in findings.clusters] == [cluster.box for cluster in reference(method).clusters]


def test_a_mirror_image_gives_the_same_marks_mirrored(method):
    marks = table(detect(Mammogram(PIXELS[:, ::-1], SPACING_MM), method=method))
    marks[:, 0] = PIXELS.shape[1] - 1 - marks[:, 0]
    np.testing.assert_allclose(marks, table(reference(method)), atol=0.011)


def test_pixels_that_are_not_square_give_the_cluster_in_its_place(method):
    stretched = cv2.resize(PIXELS, None, fx=2, fy=1, interpolation=cv2.INTER_CUBIC)
    best = detect(Mammogram(stretched, (SPACING_MM / 2, SPACING_MM)), method=method).all_clusters[0]
    np.testing.assert_allclose(np.divide(best.box, (2, 1, 2, 1)), reference(method).all_clusters[0].box, atol=30)


@cache
def real_reference(path, method):
    image = read(path, 0.07)
    return image, best_marks(image, method, 20)


@pytest.mark.parametrize("version", VERSIONS)
def test_another_version_of_a_real_image_keeps_its_best_marks(shared, tmp_path, method, version):
    image, best = real_reference(shared / "data/inbreast-native/images/20587226.tif", method)
    assert marks_kept(best, image, version, method, tmp_path) >= 16
