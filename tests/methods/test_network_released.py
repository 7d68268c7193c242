"""A network model that version 0.1.0 wrote, with the findings that 0.1.0 gave on a phantom.

To be small, it has one member of the patch classifier's ensemble, and no weights for adapting.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers.made_candidates import SQUARE, candidates

import calcspot
from calcspot.methods import legacy
from calcspot.methods.legacy.network.rule_scoring import score_by_rule
from calcspot.simulation.phantom import phantom_case
from calcspot.storage.model_file import Model

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0" / "network"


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


def test_training_starts_from_a_released_model_s_own_calcification_networks():
    own = {"first_pass/members.0.layers.0.bias": np.ones(128), "second_look/members.3.head.0.bias": np.ones(48)}
    start = legacy.as_start(
        Model(calcspot.load_model(RELEASED / "network.calcspot").description, own), calcspot.load_model()
    )
    bundled = calcspot.load_model().arrays
    assert start.arrays.keys() == bundled.keys()
    assert [
        key for key in bundled if start.arrays[key] is not bundled[key] and (start.arrays[key] != bundled[key]).any()
    ] == ["candidate_net/layers.0.bias"]


def test_by_rule_groups_all_over_a_breast_lower_each_other_but_strong_ones_stay_marked():
    def marked(count, logit):
        centres = np.concatenate([SQUARE + np.array((0, 300 * row)) for row in range(count)])
        return sum(group.score >= 0.3 for group in score_by_rule(candidates(centres, member=logit), 0.1, 0.3, 0))

    assert (marked(4, -1), marked(8, -1), marked(12, 2)) == (4, 0, 12)


@pytest.mark.parametrize(
    ("given", "lift", "marked", "kind"),
    [
        (candidates(member=1), 0, True, None),
        (candidates(member=-1), 0, False, "scattered"),
        (candidates(member=-1, diameter_mm=2), 0, False, "coarse"),
        (candidates(member=-1), 1.5, True, None),
    ],
)
def test_by_rule_a_group_is_marked_or_else_given_its_benign_type(given, lift, marked, kind):
    (group,) = score_by_rule(given, 0.1, 0.5, lift)
    assert (group.score >= 0.5, group.type, len(group.members)) == (marked, kind, 4)
