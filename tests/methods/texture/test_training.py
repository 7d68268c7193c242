import csv
import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import calcspot
from calcspot.datasets import read_image
from calcspot.errors import InputError
from calcspot.evaluation import evaluate
from calcspot.imaging.breast import Breast, prepare
from calcspot.imaging.frame import Frame
from calcspot.methods import detector_for, texture
from calcspot.methods.interface import Training
from calcspot.methods.texture.filters import FEATURE_IMAGES
from calcspot.methods.texture.training import selection
from calcspot.storage.checkpoints import Checkpoints
from calcspot.storage.model_file import Model
from calcspot.workflows.demo import write_phantom_dataset


@pytest.fixture(scope="module")
def phantoms(tmp_path_factory):
    """One view of each breast of three cases to train on, and the two left views of a fourth."""
    images = write_phantom_dataset(tmp_path_factory.mktemp("phantoms"), cases=4, small=True)
    return [image for image in images[:12] if "CC" in image.name], [one for one in images[12:] if "L-" in one.name]


@pytest.fixture(scope="module", params=["refined", "published"])
def trained(request, phantoms, tmp_path_factory):
    options = {"variant": request.param, "positives": "16"}
    training = Training(phantoms[0], options=options, checkpoints=Checkpoints(tmp_path_factory.mktemp("steps")))
    fitted = texture.fit(training)
    return training, fitted, Model(fitted.description("texture", "test"), fitted.arrays)


def rows_of(fitted, name):
    return list(csv.DictReader(io.StringIO(fitted.documents[name])))


def test_a_trained_model_finds_the_cluster_of_a_new_patient(trained, phantoms, tmp_path):
    trained[2].save(tmp_path / "model")
    pairs = [(image, calcspot.detect(read_image(image), model=tmp_path / "model")) for image in phantoms[1]]
    figures = evaluate(pairs)
    assert figures["default_sensitivity"] == 1
    assert figures["calc_auc_candidates"] > 0.85
    for _, findings in pairs:
        assert all(speck.outline for speck in findings.at_threshold(0).calcifications)
        assert (findings.artery_length_mm is None) == (trained[0].options["variant"] == "published")


def test_training_writes_the_papers_tables_and_vote_curve(trained):
    _, fitted, _ = trained
    areas, parameters = rows_of(fitted, "table-2.csv"), rows_of(fitted, "table-3.csv")
    assert [row["feature_image"] for row in areas] == list(FEATURE_IMAGES)
    for area, chosen in zip(areas, parameters, strict=True):
        assert area[f"{area['best']} Az"] == max(area[f"{name} Az"] for name in selection.SELECTIONS)
        assert len(chosen["features"].split("; ")) == int(area[f"{area['best']} features"])
        assert fitted.arrays[f"{chosen['feature_image']}.gamma"] == 2.0 ** int(chosen["log2_sigma"])
    curve = rows_of(fitted, "figure-10.csv")
    assert [int(row["votes"]) for row in curve] == list(range(1, 19))
    assert [float(row["false_clusters_per_image"]) < 1 for row in curve if row["chosen"] == "True"] == [True]
    assert fitted.documents["figure-10.png"].startswith(b"\x89PNG")


def test_the_stage_table_follows_the_true_calcifications_down(trained):
    training, fitted, _ = trained
    kept = {row["stage"]: int(row["true_calcifications"]) for row in rows_of(fitted, "stages.csv")}
    small = sum((speck.diameter_mm or 0) <= 1 for image in training.images for speck in image.calcifications)
    assert small == kept["marked by the readers"] >= kept["candidates"] >= kept["shape rule"]
    assert kept["shape rule"] >= kept["marked clusters"] > 0


def test_an_interrupted_run_redoes_only_what_is_missing_and_gives_the_same_model(trained):
    training, fitted, _ = trained
    for name in ("candidates-2", "selection-4", "votes-0"):
        (training.checkpoints.folder / f"{name}.zip").unlink()
    done, reports = [], []

    def counting_map(function, items):
        done.append(len(items))
        return map(function, items)

    again = texture.fit(replace(training, map=counting_map, progress=lambda *report: reports.append(report)))
    assert done == [1, 1, 1]
    assert {("Selecting features", 17, 18), ("Selecting features", 18, 18)} <= set(reports)
    assert again.threshold == fitted.threshold
    np.testing.assert_equal(again.arrays, fitted.arrays)


@pytest.mark.parametrize("pixels", [np.tile(np.arange(40), (33, 1)), np.random.default_rng(0).normal(size=(32, 32))])
def test_tiny_and_noiseless_images_get_finite_scores(trained, pixels):
    findings = calcspot.detect(calcspot.Mammogram(pixels, 0.1), model=trained[2])
    assert np.isfinite([speck.score for speck in findings.all_calcifications]).all()


def test_a_breast_without_a_candidate_has_no_findings(trained):
    flat = Breast(np.zeros((50, 50), np.float32), np.ones((50, 50), bool), 0.1, Frame(), 0.1)
    findings = detector_for(trained[2]).detect(flat)
    assert findings.all_calcifications == findings.all_clusters == ()


def test_filtered_images_have_the_working_images_shape(trained, phantoms):
    breast = prepare(read_image(phantoms[1][0]), 0.1)
    images = detector_for(trained[2]).filtered_images(breast)
    assert {"Top-hat", "Wavelet", "Laws LS"} <= images.keys()
    assert {image.shape for image in images.values()} == {breast.pixels.shape}


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"colour": "red"}, {}, "no setting 'colour'; it has variant"),
        ({"variant": "best"}, {}, "variant=best is wrong.*'published'"),
        ({"levels": "1000"}, {}, "levels=1000 is wrong.*256"),
        ({}, {"crop": True}, "all crops"),
        ({}, {"marking": "partial"}, "only 'normal' and 'complete' images"),
        ({}, {"calcifications": (), "clusters": ()}, "points in calcifications.csv"),
        ({"variant": "published"}, {"calcifications": ()}, "points in calcifications.csv"),
    ],
)
def test_what_cannot_be_trained_is_refused_with_the_remedy(phantoms, options, change, message):
    with pytest.raises(InputError, match=message):
        texture.fit(Training([replace(image, **change) for image in phantoms[0]], options=options))


def test_the_bundled_model_marks_a_phantoms_cluster_and_lists_a_whole_froc(phantoms):
    pairs = [(image, calcspot.detect(read_image(image), method="texture")) for image in phantoms[1]]
    assert evaluate(pairs)["default_sensitivity"] == 1
    assert all(len(found.all_calcifications) > 100 and len(found.all_clusters) > 3 for _, found in pairs)


def test_detection_does_not_load_the_training_libraries():
    code = (
        "import sys, calcspot.methods.texture; sys.exit(bool({'sklearn', 'matplotlib', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
