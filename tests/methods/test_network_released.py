"""A network model that version 0.1.0 wrote, with the findings that 0.1.0 gave on a phantom.

To be small, it has one member of the patch classifier's ensemble, and no weights for adapting.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import calcspot
from calcspot.methods.network.settings import CANDIDATE_NET, CONTEXT_NET, PATCH_CLASSIFIER, arrays_of
from calcspot.simulation.phantom import phantom_case
from calcspot.storage.model_file import Model

RELEASED = Path(__file__).parents[1] / "released" / "network"


def test_a_released_model_gives_the_findings_that_it_gave():
    views = phantom_case(3, small=True)
    for view, expected in json.loads((RELEASED / "expected.json").read_text()).items():
        findings = calcspot.detect(views[int(view)].image, model=RELEASED / "network.calcspot")

        clusters = [cluster for cluster in findings.all_clusters if cluster.marked or cluster.type]
        assert [(one.marked, one.type) for one in clusters] == [
            (one["marked"], one["type"]) for one in expected["clusters"]
        ]
        for cluster, released in zip(clusters, expected["clusters"], strict=True):
            assert cluster.box == pytest.approx(released["box"], abs=0.05)
            assert cluster.score == pytest.approx(released["score"], abs=2e-3)
        specks = sorted((speck.x, speck.y, speck.score) for speck in findings.calcifications)
        assert np.array(specks) == pytest.approx(np.array(sorted(expected["calcifications"])), abs=0.02)


def test_the_weights_of_a_released_model_are_found_under_todays_names():
    keys = ["first_pass/members.0.layers.0.bias", "second_look/members.3.head.0.bias", "cluster_stage.onnx"]
    model = Model(calcspot.load_model(RELEASED / "network.calcspot").description, dict.fromkeys(keys, np.zeros(1)))
    assert list(arrays_of(model)) == [
        f"{CANDIDATE_NET}/members.0.layers.0.bias",
        f"{PATCH_CLASSIFIER}/members.3.head.0.bias",
        f"{CONTEXT_NET}.onnx",
    ]
