from dataclasses import replace

import pytest

import calcspot
from calcspot.methods import marking_threshold
from calcspot.storage.model_file import OperatingPoint

DIGITAL = [(0.9, 0.05, "digital"), (0.5, 0.2, "digital"), (0.1, 2.0, "digital")]
FILM = [(0.8, 0.2, "film"), (0.5, 0.7, "film")]


def with_points(model, points):
    measured = tuple(
        OperatingPoint(threshold=score, sensitivity=None, false_per_image=rate, kind=kind)
        for score, rate, kind in points
    )
    return replace(model, description=model.description.model_copy(update={"operating_points": measured}))


@pytest.fixture(scope="module")
def model():
    return calcspot.load_model("wavelet")


@pytest.mark.parametrize(
    ("points", "false_marks", "kind", "expected"),
    [
        (DIGITAL + FILM, 0.2, "digital", 0.5),
        (DIGITAL + FILM, 0.19, "digital", 0.9),
        (DIGITAL + FILM, 0.2, "film", 0.8),
        (DIGITAL + FILM, 100, None, 0.1),
        (DIGITAL + FILM, 0.2, None, 0.5),
        (DIGITAL + FILM, 0.2, "synthetic", 0.5),
        ([*FILM, (0.3, 0.2, None)], 0.2, "digital", 0.3),
        (FILM, 1, "digital", 0.5),
    ],
)
def test_a_rate_picks_the_lowest_threshold_within_it_for_the_kind_of_image(model, points, false_marks, kind, expected):
    assert marking_threshold(with_points(model, points), false_marks=false_marks, kind=kind) == expected


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (DIGITAL, {"threshold": 0.5, "false_marks": 1}, "only one of them"),
        (DIGITAL, {"threshold": float("nan")}, "finite number"),
        (DIGITAL, {"false_marks": -1}, "its strictest gives 0.05"),
        ([(0.5, None, None)], {"false_marks": 1}, "no measured rates"),
    ],
)
def test_wrong_options_are_refused(model, points, options, message):
    with pytest.raises(calcspot.InputError, match=message):
        marking_threshold(with_points(model, points), **options)


@pytest.mark.parametrize("method", ["network", "texture", "wavelet"])
@pytest.mark.parametrize(("threshold", "effect"), [(50, "nothing"), (-0.5, "everything")])
def test_a_threshold_outside_the_bundled_models_scale_is_refused(method, threshold, effect):
    with pytest.raises(calcspot.InputError, match=f"would mark {effect}"):
        marking_threshold(calcspot.load_model(method), threshold=threshold)
