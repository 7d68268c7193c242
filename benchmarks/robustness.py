"""How a model holds on images unlike those it was trained on.

python benchmarks/robustness.py degraded DATASET ONLY [MODEL]
    Scores the chosen rows of a dataset as other detectors and vendors might have recorded them.
python benchmarks/robustness.py finer SPACING_MM IMAGE...
    Plants the same clusters in full-size images, and detects them at that size and after reducing it.
"""

import sys

import cv2
import numpy as np

import calcspot
from calcspot.datasets import load_dataset, read_image
from calcspot.evaluation import evaluate
from calcspot.evaluation.intervals import Bootstrap, Sample
from calcspot.imaging.breast import stored_breast_mask
from calcspot.imaging.filters import local_deviation, resize
from calcspot.imaging.frame import Frame
from calcspot.simulation.calcifications import MORPHOLOGIES, Exposure, draw_cluster

CONTRASTS = (32, 64)  # grey values a millimetre of calcium, in deviations of the noise
FIGURES = ("calc@1", "calc@10", "cluster@0.2", "default_sensitivity", "default_false", "benign_marks")


def unit_range(pixels):
    return (pixels - pixels.min()) / np.ptp(pixels)


def detail(pixels, spacing_mm, sigma_mm):
    return pixels - cv2.GaussianBlur(pixels, (0, 0), sigma_mm / spacing_mm)


def noisier(pixels, spacing_mm):
    """Twice the variance of the noise, as at half the dose."""
    tissue = pixels > 0
    noise = local_deviation(detail(pixels, spacing_mm, 0.15), tissue, 20)
    return pixels + tissue * noise * np.random.default_rng(0).standard_normal(pixels.shape, np.float32)


def from_raw(pixels, spacing_mm):
    return -np.log(np.rint(16383 * np.exp(-4 * unit_range(pixels))))


def jpeg(pixels, spacing_mm):
    return cv2.imdecode(cv2.imencode(".jpg", np.uint8(255 * unit_range(pixels)), (cv2.IMWRITE_JPEG_QUALITY, 90))[1], 0)


# The grey values' change, and the new spacing.
CHANGES = {
    "As stored": (lambda pixels, mm: pixels, None),
    "Enlarged to 50 um": (lambda pixels, mm: pixels, 0.05),
    "Reduced to 150 um": (lambda pixels, mm: pixels, 0.15),
    "Reduced to 200 um": (lambda pixels, mm: pixels, 0.2),
    "Raw, 14 bits": (from_raw, None),
    "Gamma 0.5, 8 bits": (lambda pixels, mm: np.rint(255 * unit_range(pixels) ** 0.5), None),
    "Gamma 2, 16 bits": (lambda pixels, mm: np.rint(65535 * unit_range(pixels) ** 2), None),
    "Sigmoid": (lambda pixels, mm: np.tanh(4 * (unit_range(pixels) - np.median(unit_range(pixels)[pixels > 0]))), None),
    "Sharpened": (lambda pixels, mm: (pixels + 1.5 * detail(pixels, mm, 0.3)).clip(0), None),
    "Blurred by 0.08 mm": (lambda pixels, mm: pixels - detail(pixels, mm, 0.08), None),
    "Twice the noise variance": (noisier, None),
    "JPEG, quality 90": (jpeg, None),
}


def detect_at(pixels, spacing_mm, new_mm, model=None):
    """Findings on the image resampled to `new_mm`, in the pixels of the image as given."""
    size = np.array(pixels.shape[::-1])
    new_size = np.rint(size * spacing_mm / new_mm).astype(int)
    findings = calcspot.detect(calcspot.Mammogram(resize(np.float32(pixels), *new_size), new_mm), model=model)
    return Frame.of_resize(size, new_size).findings_to_stored(findings, *size)


def with_interval(estimate):
    return f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})"


def degraded(dataset, only, model=None):
    pairs = {name: [] for name in CHANGES}
    for labelled in load_dataset(dataset, only):
        image = read_image(labelled)
        spacing_mm = image.spacing_mm[0]
        for name, (change, new_mm) in CHANGES.items():
            pixels = change(np.float32(image.pixels), spacing_mm)
            pairs[name].append((labelled, detect_at(pixels, spacing_mm, new_mm or spacing_mm, model)))
    print(f"| Version | {' | '.join(FIGURES)} |\n|---|{'---|' * len(FIGURES)}")
    for name, found in pairs.items():
        figures = evaluate(found, resamples=1000).figures
        print(f"| {name} | {' | '.join(with_interval(figures[figure]) for figure in FIGURES)} |")


def finer(spacing_mm, *paths, rounds=8):
    rng, spacing_mm = np.random.default_rng(0), float(spacing_mm)
    spacings_mm = (spacing_mm, 0.114, 0.14)
    found = {(new_mm, contrast): [] for new_mm in spacings_mm for contrast in CONTRASTS}
    for path in paths:
        image = calcspot.read(path, force_spacing_mm=spacing_mm)
        pixels, mask = np.float32(image.pixels), stored_breast_mask(image)
        noise = local_deviation(detail(pixels, spacing_mm, 0.15), mask, 2 / spacing_mm)
        inside = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1] * spacing_mm > 8
        stride = round(30 / spacing_mm)
        for _ in range(rounds):
            shift = rng.integers(stride, size=2)
            centres = (np.argwhere(inside[shift[0] :: stride, shift[1] :: stride]) * stride + shift)[:, ::-1]
            centres = rng.permutation(centres)[:4]
            exposure = Exposure(pixels.shape, spacing_mm)
            for centre in centres:
                kind, count = MORPHOLOGIES[rng.integers(3)], rng.integers(5, 12)
                exposure.add_specks(draw_cluster(rng, centre * spacing_mm, kind, count=count, size=rng.uniform(0.6, 1)))
            for (new_mm, contrast), hits in found.items():
                planted = np.rint(pixels + contrast * noise * exposure.thickness_mm)
                boxes = np.reshape([each.box for each in detect_at(planted, spacing_mm, new_mm).clusters], (-1, 2, 2))
                near = np.linalg.norm(centres[:, None] - boxes.mean(axis=1), axis=2) * spacing_mm < 5
                hits.extend(near.any(axis=1).tolist())
    print(f"| Pixels, um | {' | '.join(f'Marked at contrast {each}' for each in CONTRASTS)} | Clusters |")
    print("|---" * (2 + len(CONTRASTS)) + "|")
    for new_mm in spacings_mm:
        outcomes = [np.array(found[new_mm, contrast], float) for contrast in CONTRASTS]
        ids = range(len(outcomes[0]))
        shares = [with_interval(Bootstrap(ids).mean(Sample(hits, ids), share=True)) for hits in outcomes]
        print(f"| {1000 * new_mm:.0f} | {' | '.join(shares)} | {len(ids)} |")


if __name__ == "__main__":
    {"degraded": degraded, "finer": finer}[sys.argv[1]](*sys.argv[2:])
