"""Texture and wavelet models that release 0.1.0 trained on phantoms, beside what it made of a piece of another."""

import json
import pickle
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from calcspot import InputError, Mammogram, detect, diagnose, load_model
from calcspot.imaging.breast import Breast
from calcspot.imaging.frame import Frame
from calcspot.methods import detector_for

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0" / "models"
NAMES = ["texture-refined", "texture-published", "wavelet-refined", "wavelet-published"]
PIXELS = np.asarray(Image.open(RELEASED / "phantom-tissue.png"))


def released(name):
    return load_model(RELEASED / f"{name}.calcspot")


def tissue(detector):
    return Breast(PIXELS.astype(np.float32) / 255, np.ones(PIXELS.shape, bool), detector.spacing_mm, Frame(), 0.1)


def with_inputs(model, **changes):
    inputs = detector_for(model).inputs.model_dump() | changes
    return replace(model, description=model.description.model_copy(update={"inputs": inputs}))


def scores_of(model):
    detector = detector_for(model)
    return [speck.score for speck in detector.detect(tissue(detector)).all_calcifications]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_released_model_gives_the_scores_that_the_release_gave(name, saved_again, tmp_path):
    model, expected = released(name), json.loads((RELEASED / f"{name}.json").read_text())
    assert model.sha256 == expected["sha256"]
    if saved_again:
        model.save(tmp_path / "again")
        model = load_model(tmp_path / "again")
    detector = detector_for(model)
    findings = detector.detect(tissue(detector))
    clusters = [(*one.box, one.score, one.marked) for one in findings.all_clusters]
    best = sorted(findings.all_calcifications, key=lambda one: -one.score)[:10]
    np.testing.assert_allclose(clusters, expected["clusters"], atol=0.01)
    np.testing.assert_allclose(
        [(one.x, one.y, one.score, one.marked) for one in best], expected["calcifications"], atol=0.01
    )
    if "region_scores" in expected:
        (scores,) = detector.score_regions(tissue(detector), np.array([[0.0, 0, *PIXELS.shape]]))
        assert [scores.finding, scores.pathology] == pytest.approx(expected["region_scores"], abs=0.01)


@pytest.mark.parametrize("name", NAMES)
def test_a_released_description_opens_whole_and_its_figures_gain_keys(name):
    stored = json.loads(zipfile.ZipFile(RELEASED / f"{name}.calcspot").read("content.json"))
    description = released(name).description
    added = {
        "inputs": True,
        "diagnosis": True,
        "operating_points": {"__all__": {"kind", "clusters", "images", "held_out", "source"}},
        "card": {"figures": {"__all__": {"key", "source"}}},
    }
    assert description.model_dump(mode="json", exclude=added) == stored | {"format": 3}
    assert description.card.figure("default_false", "Own data, validation")
    assert all(" " not in figure.key for figure in description.card.figures)


def test_a_released_wavelet_model_gives_no_verdict():
    diagnosis = diagnose(Mammogram(PIXELS, 0.1), model=released("wavelet-refined"))
    assert (diagnosis.finding.answer, diagnosis.pathology.answer) == ("abnormal", "undetermined")


@pytest.mark.parametrize(
    ("name", "setting"), [("texture-refined", "spot_sigma"), ("wavelet-refined", "noise_sigma_mm")]
)
def test_the_input_settings_in_the_file_are_the_ones_that_count(name, setting):
    model = released(name)
    assert scores_of(with_inputs(model)) == scores_of(model) != scores_of(with_inputs(model, **{setting: 2}))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 99}, "newer calcspot"),
        ({"spacing_mm": -1}, "spacing_mm"),
        ({"colour": "red"}, "colour"),
        ({"rings": [[2, 1], [4, 1], [6, 1]]}, "specks.vectors.* has shape"),
    ],
)
def test_input_settings_that_cannot_be_used_are_refused_at_load(changes, cause):
    with pytest.raises(InputError, match=cause):
        detector_for(with_inputs(released("wavelet-refined"), **changes))


@pytest.mark.parametrize("name", NAMES)
def test_any_array_of_another_shape_is_refused_at_load(name):
    model = released(name)
    for key, array in model.arrays.items():
        with pytest.raises(InputError, match="its array"):
            detector_for(replace(model, arrays={**model.arrays, key: np.stack([array, array])}))


@pytest.mark.parametrize("copy", [lambda model: model, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_loaded_model_cannot_be_changed_here_or_in_a_worker(copy):
    model = copy(released("wavelet-refined"))
    with pytest.raises(ValueError, match="frozen"):
        model.description.threshold = 0
    with pytest.raises(TypeError):
        model.description.settings["variant"] = "published"
    with pytest.raises(TypeError):
        del model.arrays["specks.weights"]
    with pytest.raises(ValueError, match="read-only"):
        model.arrays["specks.weights"][0] = 0
    assert model.sha256 == released("wavelet-refined").sha256


def test_a_released_wavelet_model_s_first_step_keeps_its_marks_on_the_present_scale():
    older = detector_for(released("wavelet-refined"))
    before, after = (one.detect(tissue(older)).all_clusters for one in (older, older.first_step_alone()))
    assert [(one.box, one.marked) for one in after] == [(one.box, one.marked) for one in before]
    assert min(one.score for one in before) < 0 < min(one.score for one in after) <= max(one.score for one in after) < 1
    assert detect(Mammogram(PIXELS, 0.1), model=released("wavelet-refined"), threshold=-3).threshold == -3
