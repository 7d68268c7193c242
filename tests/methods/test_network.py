"""The bundled network on generated breasts."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers.made_candidates import SQUARE, candidates

import calcspot
from calcspot.imaging.breast import prepare
from calcspot.methods import detector_for, prepare_for
from calcspot.methods.assembly import ScoredGroup
from calcspot.methods.network import load
from calcspot.methods.network.arteries import artery_length_mm, confirmed_arteries
from calcspot.methods.network.calcifications import TOO_MANY_SPECKS
from calcspot.methods.network.cluster_scoring import ClusterLogits, output_count, score_groups
from calcspot.methods.network.normalise import normalise
from calcspot.methods.network.outlines import outline_all
from calcspot.methods.network.proposals import propose
from calcspot.methods.network.runtime import Network
from calcspot.methods.network.settings import CURRENT_INPUTS, NetworkSettings, inputs_of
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
    assert findings.artery_length_mm > 10


def test_threads_and_batches_change_no_mark(case):
    breast = prepare_for(detector_for(calcspot.load_model()), case[1].image)
    threads, found = cv2.getNumThreads(), []
    try:
        for count, batch_size in ((1, 7), (2, 500)):
            cv2.setNumThreads(count)
            detector = load(calcspot.load_model())
            scorer = detector.score_candidates
            for network in (
                scorer.candidate_net.network,
                scorer.patch_classifier,
                scorer.context_net,
                detector.picture_net,
            ):
                network.batch_size = batch_size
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


@pytest.mark.parametrize("pixels", [np.tile(np.arange(300.0), (300, 1)), np.kron([[1, 2], [3, 4]], np.ones((16, 16)))])
def test_an_image_without_peaks_has_no_clusters(pixels):
    assert calcspot.detect(calcspot.Mammogram(pixels, 0.1)).clusters == []


@pytest.mark.parametrize(("count", "warned"), [(20_000, True), (200, False)])
def test_more_specks_than_can_be_listed_give_a_warning(count, warned):
    rng, specks = np.random.default_rng(0), np.zeros((1300, 1300), np.float32)
    specks[tuple(rng.integers(1300, size=(2, count)))] = 500
    tissue = 1000 + 150 * cv2.resize(rng.normal(size=(9, 9)), specks.shape, interpolation=cv2.INTER_CUBIC)
    pixels = tissue + rng.normal(0, 3, specks.shape) + cv2.GaussianBlur(specks, (0, 0), 1.1)
    findings = calcspot.detect(calcspot.Mammogram(pixels, 0.1, tissue_bright=True, is_crop=True))
    assert (TOO_MANY_SPECKS in findings.warnings) == warned


def test_a_damaged_graph_is_a_clear_error():
    model = calcspot.load_model()
    damaged = {key: np.zeros(99, np.uint8) if key.endswith(".onnx") else array for key, array in model.arrays.items()}
    with pytest.raises(calcspot.InputError, match="cannot be used"):
        detector_for(replace(model, arrays=damaged))


def with_inputs(model, **changes):
    inputs = inputs_of(model).model_dump() | changes
    return replace(model, description=model.description.model_copy(update={"inputs": inputs}))


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"reaches_mm": [3.0]}, "shapes"), ({"patch_side": 31}, "shapes"), ({"version": 9}, "newer calcspot")],
)
def test_input_settings_that_do_not_fit_the_weights_are_refused(changes, message):
    with pytest.raises(calcspot.InputError, match=message):
        detector_for(with_inputs(calcspot.load_model(), **changes))


def test_input_settings_come_from_the_model(case):
    model = calcspot.load_model()
    other = with_inputs(model, reaches_mm=[1.0, 2.0, 4.0, 8.0, 16.0])
    first, second = (calcspot.detect(case[0].image, model=one).all_calcifications[0].score for one in (model, other))
    assert first != second


def test_a_graph_that_names_another_file_is_refused(tmp_path, monkeypatch):
    onnx = pytest.importorskip("onnx")
    monkeypatch.chdir(tmp_path)
    graph = onnx.load_from_string(calcspot.load_model().arrays["context_net.onnx"].tobytes())
    onnx.save_model(graph, "graph.onnx", save_as_external_data=True, location="weights.bin")
    with pytest.raises(ValueError, match="another file"):
        Network(np.fromfile("graph.onnx", np.uint8), [(48,)], 3, batch_size=1)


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

    outlined = outline_all(normalise(breast, CURRENT_INPUTS), points, separate=True)

    assert outlined.kept.tolist() == [0]
    assert outlined.shapes.diameter_mm[0] == pytest.approx(diameter_mm, rel=0.2)
    assert breast.frame.to_stored(outlined.shapes.centres)[0] == pytest.approx((100, 100), abs=1)


def test_the_outline_of_a_faint_speck_does_not_enclose_a_bright_one_beside_it():
    y, x = np.mgrid[:200, :200]
    pixels = np.random.default_rng(0).normal(100, 1, (200, 200))
    for centre_x, height in ((100, 60), (103, 35)):
        pixels += height * np.exp(-((x - centre_x) ** 2 + (y - 100) ** 2) / 2)
    breast = prepare(calcspot.Mammogram(pixels, 0.1), 0.1)
    points = np.rint(breast.frame.to_working([(100, 100), (103, 100)])).astype(int)

    def encloses(separate):
        outlined = outline_all(normalise(breast, CURRENT_INPUTS), points, separate=separate)
        return cv2.pointPolygonTest(outlined.outlines[1], outlined.shapes.centres[0].tolist(), False) >= 0

    assert (encloses(separate=False), encloses(separate=True)) == (True, False)


def test_a_group_that_looks_arterial_is_still_proposed():
    groups = propose(candidates(calcification=-6, artery=4, member=-5), 0.1, 100, CURRENT_INPUTS.clusters)
    assert [members.tolist() for members in groups] == [[0, 1, 2, 3]]


def test_every_plain_group_of_a_crowded_breast_is_proposed():
    centres = np.concatenate([SQUARE + np.array((0, 200 * row)) for row in range(30)])
    assert len(propose(candidates(centres), 0.1, 100, CURRENT_INPUTS.clusters)) == 30


def test_an_artery_is_measured_along_its_course_and_not_from_wall_to_wall():
    along = np.arange(0, 30.1, 0.5)
    points_mm = np.c_[along, np.arange(len(along)) % 2]
    assert artery_length_mm(points_mm, np.ones(len(along), bool)) == pytest.approx(30, rel=0.1)
    assert artery_length_mm(points_mm, np.zeros(len(along), bool)) == 0


def test_an_artery_has_a_length_only_where_the_cluster_networks_agree():
    row = np.c_[np.arange(0, 200, 10.0), np.zeros(20)]
    arterial, plain = candidates(row, calcification=-5, artery=4, member=-5), candidates(row)

    def length_mm(specks, kind):
        return confirmed_arteries(specks, [ScoredGroup(np.arange(5), 0.1, kind)], 0.5, 0.1).length_mm

    assert length_mm(arterial, "arterial") == pytest.approx(19, rel=0.1)
    assert (length_mm(arterial, None), length_mm(plain, None)) == (None, 0)


@pytest.mark.parametrize(
    ("kind", "members", "detection", "words"),
    [
        ("film", 5, 2, ("amorphous", "grouped")),
        ("film", 4, 2, ("amorphous", None)),
        ("film", 5, -2, (None, None)),
        ("digital", 5, 2, (None, None)),
        (None, 5, 2, (None, None)),
    ],
)
def test_words_go_only_to_marks_of_the_kind_that_they_were_measured_on(kind, members, detection, words):
    inputs = CURRENT_INPUTS.clusters
    logits = ClusterLogits.split(np.zeros((1, output_count(inputs))), inputs)
    logits.detection[:], logits.morphology[:, 0], logits.distribution[:, 0] = detection, 9, 9
    settings = NetworkSettings(word_thresholds={"film": {"amorphous": 0.5, "grouped": 0.5}})
    (group,) = score_groups([np.arange(members)], logits, kind, inputs, settings, 0.5)
    assert (group.morphology, group.distribution) == words


def test_the_size_of_a_digital_detector_s_pixels_moves_no_score(case):
    image = case[0].image

    def best(spacing_mm):
        scale = image.spacing_mm[0] / spacing_mm
        pixels = cv2.resize(image.pixels.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        return calcspot.detect(calcspot.Mammogram(pixels, spacing_mm)).clusters[0].score

    assert best(0.05) == pytest.approx(best(0.061), abs=0.03)
