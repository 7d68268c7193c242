"""The cluster networks: steady marks, no shortcuts, and training on crops."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import calcspot
from calcspot.datasets import LabelledImage
from calcspot.methods import detector_for, network, prepare_for
from calcspot.methods.interface import Training
from calcspot.methods.network.normalise import normalise
from calcspot.methods.network.training.pasting import cut_out, paste
from calcspot.simulation.phantom import phantom_case


@pytest.fixture(scope="module")
def view():
    return phantom_case(2, small=True)[1]


def marks(pixels, spacing_mm=0.1):
    return calcspot.detect(calcspot.Mammogram(pixels, spacing_mm)).clusters


@pytest.mark.parametrize("spacing_mm", [0.085, 0.114])
def test_trimming_three_pixels_changes_no_mark_extent_or_word(view, spacing_mm):
    (whole,), (trimmed,) = marks(view.image.pixels, spacing_mm), marks(view.image.pixels[3:-3, 3:-3], spacing_mm)
    assert trimmed.score == pytest.approx(whole.score, abs=0.02)
    assert trimmed.measurements.extent_mm == pytest.approx(whole.measurements.extent_mm, rel=0.1)
    assert trimmed.measurements.morphology == whole.measurements.morphology


def test_a_cluster_inside_a_mass_keeps_its_mark(view):
    y, x = np.indices(view.image.pixels.shape)
    centre_x, centre_y = np.reshape(view.clusters[0].box, (2, 2)).mean(axis=0)
    dome = np.sqrt((1 - (np.hypot(x - centre_x, y - centre_y) / 80) ** 2).clip(0))
    (mark,) = marks(view.image.pixels + 0.15 * np.ptp(view.image.pixels) * dome)
    assert mark.centre == pytest.approx((centre_x, centre_y), abs=30)


def test_compression_alone_earns_no_mark():
    for normal in phantom_case(4, small=True, normal=True):
        greys = cv2.normalize(normal.image.pixels, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        assert marks(cv2.imdecode(cv2.imencode(".jpg", greys, (cv2.IMWRITE_JPEG_QUALITY, 75))[1], 0)) == []


def test_a_cluster_pasted_into_another_breast_keeps_its_mark(view):
    detector = detector_for(calcspot.load_model())
    donor = prepare_for(detector, view.image)
    (cluster,) = detector.detect(donor).clusters
    cutout = cut_out(normalise(donor, detector.inputs), [np.array(speck.outline) for speck in cluster.calcifications])
    host = prepare_for(detector, phantom_case(4, small=True, normal=True)[0].image)

    (box,), added = paste(host, normalise(host, detector.inputs).noise, [cutout], np.random.default_rng(0))

    (mark,) = detector.detect(replace(host, pixels=host.pixels + added)).clusters
    assert mark.centre == pytest.approx((box[:2] + box[2:]) / 2, abs=20)


def test_a_cluster_has_the_malignancy_that_diagnose_gives_it(view):
    (mark,) = calcspot.detect(view.image).clusters
    logit = calcspot.diagnose(view.image, at=mark.centre).pathology.score
    assert 1 / (1 + np.exp(-logit)) == pytest.approx(mark.malignancy, abs=0.02)


def test_crops_alone_train_new_cluster_networks_on_kept_calcification_networks(tmp_path):
    crops = []
    for seed in range(4):
        for number, view in enumerate(phantom_case(seed, small=True)[:2]):
            x, y = np.reshape(view.clusters[0].box, (2, 2)).mean(axis=0).astype(int)
            pixels = view.image.pixels.astype(np.uint16)
            for marking, top in (("partial", y - 70), ("normal", (y + 120) if y < len(pixels) / 2 else (y - 260))):
                path = tmp_path / f"{seed}-{number}-{marking}.png"
                left = max(x - 70, 0) if marking == "partial" else 0 if x < pixels.shape[1] / 2 else -140
                cv2.imwrite(str(path), pixels[max(top, 0) :, left:][:140, :140])
                crops.append(LabelledImage(path.name, path, f"P{seed}", 0.1, marking, crop=True))
    start = calcspot.load_model()

    fitted = network.fit(Training(crops, options={"effort": "0.2", "keep": "calcifications"}, start=start))

    def unchanged(prefix):
        return all(
            np.array_equal(fitted.arrays[key], start.arrays[key]) for key in start.arrays if key.startswith(prefix)
        )

    assert (unchanged("patch_classifier/"), unchanged("picture_net/")) == (True, False)
    best = {"partial": [], "normal": []}
    for crop, findings in fitted.validation:
        best[crop.marking].append(max((cluster.score for cluster in findings.all_clusters), default=0))
    assert np.median(best["partial"]) > max(best["normal"])
    assert (fitted.settings["judges_malignancy"], fitted.diagnosis) == (False, None)
