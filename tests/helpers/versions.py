"""Raw, 8-bit and differently curved versions of an image, and how its best marks fare in them."""

import numpy as np
from helpers.dicom_files import make_raw_dataset, save, write_dicom
from helpers.picture_files import write_picture

from calcspot import detect, read


def _curved(pixels, curve):
    return np.rint(4095 * curve(pixels / pixels.max())).astype(np.uint16)


VERSIONS = {
    "raw": lambda path, pixels: save(make_raw_dataset(pixels), path),
    "8-bit": lambda path, pixels: write_picture(path, "pgm", (_curved(pixels, np.positive) >> 4).astype(np.uint8)),
    "gamma 0.6": lambda path, pixels: write_dicom(path, _curved(pixels, lambda value: value**0.6)),
    "gamma 1.8": lambda path, pixels: write_dicom(path, _curved(pixels, lambda value: value**1.8)),
    "S-curve": lambda path, pixels: write_dicom(path, _curved(pixels, lambda value: value**2 * (3 - 2 * value))),
}


def best_marks(image, method, count):
    """The (x, y), in mm, of the best scored calcifications."""
    specks = detect(image, method=method).all_calcifications[:count]
    return np.reshape([(speck.x, speck.y) for speck in specks], (-1, 2)) * image.spacing_mm


def marks_kept(best_mm, image, version, method, folder):
    """How many of these marks lie within 0.5 mm of one of the best 40 in a version of the image."""
    other = read(VERSIONS[version](folder / "version", image.pixels), force_spacing_mm=image.spacing_mm)
    distances_mm = np.linalg.norm(best_mm[:, None] - best_marks(other, method, 40), axis=2)
    return int((distances_mm < 0.5).any(axis=1).sum())
