"""Any threshold can be applied afterwards, with every bundled model."""

from dataclasses import replace

import pytest

import calcspot
from calcspot.methods import METHODS
from calcspot.simulation.phantom import phantom_case


@pytest.fixture(scope="module")
def image():
    return phantom_case(0, small=True)[1].image


@pytest.mark.parametrize("method", METHODS)
def test_marking_anew_is_what_a_model_with_that_threshold_finds(method, image):
    model = calcspot.load_model(method)
    findings = calcspot.detect(image, model=model)
    assert findings.threshold == model.description.threshold
    lowest, over_all = findings.all_clusters[-1].score, findings.all_clusters[0].score + 1e-6
    assert calcspot.detect(image, model=model, threshold=lowest) == findings.at_threshold(lowest)
    assert findings.at_threshold(lowest).at_threshold(findings.threshold) == findings
    strict = replace(model, description=model.description.model_copy(update={"threshold": over_all}))
    assert findings.at_threshold(over_all).calcifications == calcspot.detect(image, model=strict).calcifications
    assert calcspot.detect(image, model=model) == findings


@pytest.mark.parametrize("method", METHODS)
def test_every_marked_calcification_has_an_outline_and_a_label(method, image):
    findings = calcspot.detect(image, method=method, threshold=0)
    assert findings.calcifications and all(speck.outline for speck in findings.calcifications)
    assert len(set(findings.mask().flat)) == len(findings.calcifications) + 1
