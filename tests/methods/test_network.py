"""The bundled network on generated breasts."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

import calcspot
from calcspot.imaging.breast import prepare
from calcspot.methods.network.clustering import Thresholds, Verdicts, assemble
from calcspot.methods.network.detector import NetworkDetector
from calcspot.methods.network.normalise import normalise
from calcspot.methods.network.outlines import outline_all
from calcspot.simulation.calcifications import Exposure, Speck
from calcspot.simulation.phantom import phantom_case


@pytest.fixture(scope="module")
def case():
    return phantom_case(3, small=True)


def holds(box, other):
    return box[0] <= (other[0] + other[2]) / 2 <= box[2] and box[1] <= (other[1] + other[3]) / 2 <= box[3]


def test_it_marks_each_planted_cluster_and_nothing_else(case):
    for view in case:
        clusters = calcspot.detect(view.image).clusters
        assert [holds(view.clusters[0].box, cluster.box) for cluster in clusters] == [True]
        assert all(speck.outline and speck.diameter_mm < 1.5 for speck in clusters[0].calcifications)


def test_a_breast_without_calcifications_gets_no_marked_cluster():
    assert [calcspot.detect(view.image).clusters for view in phantom_case(4, small=True, normal=True)] == [[]] * 4


def test_an_artery_is_listed_with_its_type_and_not_marked(case):
    view = next(view for view in case if view.artery is not None)
    findings = calcspot.detect(view.image)
    on_artery = [
        speck
        for speck in findings.all_calcifications
        if np.hypot(*(view.artery - (speck.x, speck.y)).T).min() < 10  # a millimetre
    ]
    assert np.mean([speck.type == "arterial" for speck in on_artery]) > 0.7
    assert [cluster.marked for cluster in findings.all_clusters if cluster.type == "arterial"][:1] == [False]


def test_threads_and_batches_change_no_mark(case):
    breast, threads, found = prepare(case[1].image, 0.1), cv2.getNumThreads(), []
    try:
        for count, batch_size in ((1, 7), (2, 500)):
            cv2.setNumThreads(count)
            detector = NetworkDetector(calcspot.load_model())
            for stage in (detector.first_pass, detector.second_look, detector.cluster_stage):
                stage.batch_size = batch_size
            found.append(detector.detect(breast))
    finally:
        cv2.setNumThreads(threads)
    assert found[0] == found[1]


def test_detection_loads_no_training_or_table_library():
    program = (
        "import sys, numpy, calcspot;"
        "calcspot.detect(calcspot.Mammogram(numpy.random.default_rng(0).random((200, 200)), 0.1));"
        "print(sorted({'torch', 'onnx', 'scipy', 'sklearn', 'numba', 'pandas', 'pydicom'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "[]\n"


@pytest.mark.parametrize("pixels", [np.tile(np.arange(300.0), (300, 1)), np.kron(np.eye(2), np.ones((16, 16)))])
def test_an_image_without_peaks_has_no_clusters(pixels):
    assert calcspot.detect(calcspot.Mammogram(pixels, 0.1)).clusters == []


def test_a_damaged_graph_is_a_clear_error():
    model = calcspot.load_model()
    damaged = replace(model, arrays=model.arrays | {"second_look.onnx": np.zeros(99, np.uint8)})
    with pytest.raises(calcspot.InputError, match="cannot be used"):
        calcspot.detect(calcspot.Mammogram(np.eye(64), 0.1), model=damaged)


@pytest.mark.parametrize(("diameter_mm", "hollow"), [(0.5, 0), (0.9, 0), (3.0, 0.8)])
def test_a_calcification_is_outlined_once_at_its_size(diameter_mm, hollow):
    exposure = Exposure((200, 200), 0.1)
    exposure.add_specks(
        [Speck(10, 10, diameter_mm, np.array([[0, 0, diameter_mm / 2, diameter_mm / 2, 0]]), 1, hollow)]
    )
    pixels = np.random.default_rng(0).normal(100, 1, (200, 200)) + 60 * exposure.thickness_mm
    breast = prepare(calcspot.Mammogram(pixels, 0.1), 0.1)
    offset = round(diameter_mm * hollow * 5)
    points = np.rint(breast.frame.to_working([(100 - offset, 100), (100 + offset, 100)])).astype(int)

    shapes = outline_all(normalise(breast), points)

    assert shapes.peaks.tolist() == [0]
    assert shapes.sizes[0, 0] == pytest.approx(diameter_mm, rel=0.2)
    assert breast.frame.to_stored(shapes.centres)[0] == pytest.approx((100, 100), abs=1)


def test_groups_all_over_a_breast_lower_each_other_but_strong_ones_stay_marked():
    def scores(count, logit):
        one = verdicts(logit)
        centres = np.concatenate([one.centres + np.array((0, 300 * row)) for row in range(count)])
        many = Verdicts(centres, np.tile(one.logits, (count, 1)), np.tile(one.sizes, (count, 1)), 0.1)
        return [cluster.score for cluster in assemble(many, Thresholds(0.3)).clusters]

    assert len(scores(4, -1)) == 4
    assert scores(8, -1) == []
    assert len(scores(12, 2)) == 12


def verdicts(member_logit, spacing_mm=0.1, diameter_mm=0.3):
    centres = np.array([(100.0, 100), (120, 100), (110, 125), (130, 120)])
    return Verdicts(centres, np.tile((3.0, -5, member_logit), (4, 1)), np.tile((diameter_mm, 9, 1), (4, 1)), spacing_mm)


@pytest.mark.parametrize(
    ("given", "marked", "kind"),
    [
        (verdicts(1), True, None),
        (verdicts(-1), False, "scattered"),
        (verdicts(-1, diameter_mm=2), False, "coarse"),
        (verdicts(-1, spacing_mm=0.2), True, None),
    ],
)
def test_a_group_is_marked_or_else_given_its_benign_type(given, marked, kind):
    (cluster,) = assemble(given, Thresholds(0.5, coarse_lift=1.5)).all_clusters
    assert (cluster.marked, cluster.type, len(cluster.calcifications)) == (marked, kind, 4)
