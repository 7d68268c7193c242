"""Models that release 0.2.0 wrote, beside what it found with them in a phantom.

They are its bundled models made small: weights are rounded, and the network keeps one member of each large ensemble
and nothing for adapting. The release scored these very files.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import calcspot

MODELS = Path(__file__).parent / "0.2.0" / "models"
PIXELS = np.asarray(Image.open(MODELS / "phantom.png"))
BY_SPACING_MM = {
    0.05: PIXELS.repeat(2, axis=0).repeat(2, axis=1),
    0.1: PIXELS,
    0.2: PIXELS.reshape(len(PIXELS) // 2, 2, -1, 2).mean(axis=(1, 3)),
}


def assert_finds_what_the_release_found(model, method, spacing_mm):
    expected = json.loads((MODELS / f"{method}.json").read_text())[str(spacing_mm)]
    findings = calcspot.detect(calcspot.Mammogram(BY_SPACING_MM[spacing_mm], spacing_mm), model=model)
    clusters = [(*cluster.box, cluster.score, cluster.marked) for cluster in findings.all_clusters]
    best = sorted(findings.all_calcifications, key=lambda speck: -speck.score)[:10]
    np.testing.assert_allclose(clusters, expected["clusters"], atol=0.01)
    np.testing.assert_allclose(
        [(speck.x, speck.y, speck.score, speck.marked) for speck in best], expected["calcifications"], atol=0.01
    )


@pytest.mark.parametrize(
    ("method", "spacing_mm"),
    [("network", 0.05), ("network", 0.1), ("network", 0.2), ("texture", 0.1), ("wavelet", 0.2)],
)
def test_a_released_model_keeps_its_scores(method, spacing_mm):
    model = calcspot.load_model(MODELS / f"{method}.calcspot")
    assert model.sha256 == json.loads((MODELS / f"{method}.json").read_text())["sha256"]
    assert_finds_what_the_release_found(model, method, spacing_mm)


@pytest.mark.parametrize(("method", "spacing_mm"), [("network", 0.05), ("texture", 0.2), ("wavelet", 0.1)])
def test_a_released_model_that_is_saved_again_keeps_its_scores(method, spacing_mm, tmp_path):
    calcspot.load_model(MODELS / f"{method}.calcspot").save(tmp_path / "again.calcspot")
    assert_finds_what_the_release_found(tmp_path / "again.calcspot", method, spacing_mm)
