import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from helpers.dicom_files import write_dicom
from helpers.scored_images import crop, found
from typer.testing import CliRunner

from calcspot import InputError
from calcspot.cli import app
from calcspot.datasets import LabelledImage, load_dataset, write_dataset
from calcspot.datasets.tables import csv_text
from calcspot.findings import Cluster, Findings
from calcspot.simulation.phantom import phantom_case
from calcspot.storage.results import Result, result_path, write_result
from calcspot.workflows.evaluation.evaluate import evaluate

BOX = (0, 0, 9, 9)
ANSWER_COLUMNS = ("image", "finding", "pathology", "pathology_score")


def test_detection_figures_worked_out_by_hand():
    scores = [
        (crop("worked up", "malignant"), 0.9),
        (crop("worked up", "malignant"), 0.3),
        (crop("worked up", "benign"), 0.6),
        (crop("left alone", "benign"), 0.7),
        (crop("mass"), 0.1),
    ]
    pairs = [(image, found(boxes=[(BOX, score)])) for image, score in scores]
    assessment = evaluate([*pairs, (crop("worked up", "malignant"), None)], resamples=0)
    assert {key: figure.value for key, figure in assessment.figures.items()} == pytest.approx(
        {
            "marked_malignant": 1 / 3,
            "marked_worked_up": 2 / 4,
            "marked_left_alone": 1,
            "marked_mass": 0,
            "missed_as_benign": 0,
            "detection_auc": 4 / 8,
            "malignant@0.1": 1 / 3,
        }
    )


def test_every_figure_agrees_with_the_independent_scorer(shared, tmp_path):
    dataset, random, answers = shared / "data/cbis", np.random.default_rng(0), []
    for number, image in enumerate(load_dataset(dataset, "fold=1")):
        if number % 40 == 7:
            continue  # neither analysed nor diagnosed
        lean = image.has_cluster + (image.pathology == "malignant")
        scores = random.normal(lean, 1, random.integers(3)).round(1).tolist()
        clusters = tuple(Cluster(BOX, score, score > 1, type="coarse" if score < 0 else None) for score in scores)
        write_result(result_path(tmp_path, image.name), Result(image.name, "analysed", findings=Findings((), clusters)))
        score = round(random.normal(lean), 1)
        words = ("normal", "") if score < -1 else ("abnormal", "benign" if score < 0.3 else "malignant")
        answers.append(dict(zip(ANSWER_COLUMNS, (image.name, *words, score), strict=True)))
    table = tmp_path / "answers.csv"
    table.write_text(csv_text(ANSWER_COLUMNS, answers))
    options = [str(part) for part in (dataset, "--results", tmp_path, "--answers", table, "--only", "fold=1")]
    scorer = [sys.executable, shared / "tools/score_crops.py", *options, "--json"]
    expected = json.loads(subprocess.run(scorer, capture_output=True, check=False).stdout)

    run = CliRunner().invoke(app, ["evaluate", *options, "--out", str(tmp_path / "out")], catch_exceptions=False)
    document = json.loads((tmp_path / "out/evaluation.json").read_text())
    ours = document["counts"] | {key: round(figure["value"], 3) for key, figure in document["figures"].items()}
    assert (len(expected), run.exit_code) == (18, 1)
    assert {key: ours[key] for key in expected} == expected
    assert all(figure["low"] < figure["value"] < figure["high"] for figure in document["figures"].values())


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    """Both views of four lesions, cut from phantoms."""
    folder, images = tmp_path_factory.mktemp("crops"), []
    for seed in range(4):
        for view in (view for view in phantom_case(seed, small=True) if view.clusters):
            x, y = np.reshape(view.clusters[0].box, (2, 2)).mean(axis=0).astype(int)
            pixels = view.image.pixels[max(y - 70 - seed, 0) : y + 70, max(x - 70, 0) : x + 70]
            path = write_dicom(folder / f"{len(images)}.dcm", pixels)
            image = LabelledImage(path.name, path, str(seed), view.image.spacing_mm[0], crop=True, lesion="1")
            images.append(replace(image, laterality="L", pathology=("benign", "malignant")[seed % 2]))
    write_dataset(folder, images)
    return folder


def test_a_model_s_diagnosis_is_scored_as_its_table_of_answers_is(crops, tmp_path):
    table = tmp_path / "answers.csv"
    command = ["diagnose", str(crops / "images.csv"), "--method", "wavelet", "--jobs", "1", "--out", str(table)]
    CliRunner().invoke(app, command, catch_exceptions=False)
    of_table, of_model = evaluate(crops, answers=table, jobs=1), evaluate(crops, method="wavelet", jobs=1)
    assert {"malignancy_auc", "size_auc", "cancers_cleared", "called_right"} <= of_table.figures.keys()
    assert {key: of_model.figures[key] for key in of_table.figures} == of_table.figures
    assert "marked_malignant" in of_model.figures.keys() - of_table.figures.keys()


@pytest.mark.parametrize(
    ("rows", "message"),
    [("other.dcm,1\n", "no row is a crop of this dataset"), ("0.dcm,1\n0.dcm,2\n", "row 3: .* has another answer")],
)
def test_a_doubtful_table_of_answers_is_refused(crops, tmp_path, rows, message):
    (tmp_path / "answers.csv").write_text("image,pathology_score\n" + rows)
    with pytest.raises(InputError, match=message):
        evaluate(crops, answers=tmp_path / "answers.csv", jobs=1)
