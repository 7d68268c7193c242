"""A small archive on which `detect_archive` runs in this process."""

import csv
from contextlib import nullcontext

import cv2
import numpy as np
from helpers.dicom_files import plain_breast, write_dicom
from PIL import Image

from calcspot import load_model
from calcspot.workflows import archive
from calcspot.workflows.archive import detect_archive
from calcspot.workflows.image_outputs import ImageTask


class Bench:
    """An archive and its results folder. The work runs in this process, which is quicker, and is noted."""

    def __init__(self, root):
        self.images, self.out = root / "images", root / "out"
        self.worked_on, self.analysed = [], 0
        write_dicom(self.images / "a.dcm")
        write_dicom(self.images / "deep/b", plain_breast(seed=1))

    def attempts(self, function, items, timeout_s):
        for item in items:
            self.worked_on.append(item.source.name if isinstance(item, ImageTask) else "report")
            self.analysed += isinstance(item, ImageTask) and item.stored is None
            yield item, function(item)

    def run(self, *paths, model=None, **options):
        self.worked_on, self.analysed = [], 0
        return detect_archive(paths or [self.images], self.out, model or load_model(), **options)

    def table(self, name="summary.csv"):
        with (self.out / name).open(newline="") as file:
            return list(csv.DictReader(file))

    def statuses(self):
        return {row["image"]: row["status"] for row in self.table()}

    def add_png(self, name):
        Image.fromarray(plain_breast()).save(self.images / name)


def in_process_bench(root, monkeypatch):
    bench = Bench(root)
    monkeypatch.setattr(archive, "open_pool", lambda *_, **__: nullcontext(bench))
    return bench


def with_cluster(seed=1):
    """A small breast with a dozen bright specks."""
    pixels, random = plain_breast(500, 400, seed), np.random.default_rng(seed)
    specks = np.zeros(pixels.shape)
    specks[tuple((random.integers(-35, 35, (12, 2)) + np.array([250, 140])).T)] = random.uniform(900, 2200, 12)
    return (pixels + cv2.GaussianBlur(specks, (0, 0), 1.1)).astype(np.uint16)
