import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from helpers.processes import dask_cluster
from helpers.scored_images import noisy_findings
from typer.testing import CliRunner

from calcspot import InputError, detect_archive, load_model
from calcspot.cli import app
from calcspot.datasets import TrueCluster, load_dataset, read_image, write_dataset
from calcspot.evaluation.fingerprints import fingerprint
from calcspot.methods.claims import claims_for
from calcspot.storage.model_file import Card, Model
from calcspot.storage.results import Result, result_path, write_result
from calcspot.workflows.demo import write_phantom_dataset
from calcspot.workflows.evaluation.evaluate import evaluate as evaluate_dataset


def evaluate(dataset, out, *options):
    """The command's run, and the JSON that it wrote."""
    run = CliRunner().invoke(app, ["evaluate", *map(str, (dataset, "--out", out, *options))], catch_exceptions=False)
    return run, json.loads((out / "evaluation.json").read_text())


@pytest.fixture(scope="module")
def phantoms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantoms")
    write_phantom_dataset(folder, cases=3, small=True)
    return folder


@pytest.fixture(scope="module")
def first_run(phantoms, tmp_path_factory):
    out = tmp_path_factory.mktemp("evaluation")
    return out, *evaluate(phantoms, out, "--jobs", 1)


@pytest.fixture
def trained_on_one_view(phantoms, tmp_path):
    """The bundled model's file, with a card that says it was trained on the first woman's left CC view."""
    [image] = load_dataset(phantoms, "patient=phantom-1,laterality=L,view=CC")
    bundled, card = load_model(), Card(image_hashes=[fingerprint(read_image(image))])
    Model(bundled.description.model_copy(update={"card": card}), bundled.arrays).save(tmp_path / "seen.calcspot")
    return tmp_path / "seen.calcspot"


@pytest.mark.parametrize(("name", "only"), [("inbreast", None), ("inbreast", "fold=0"), ("mias", None)])
def test_figures_agree_with_the_independent_scorer(shared, tmp_path, name, only):
    dataset, random = shared / "data" / name, np.random.default_rng(0)
    for number, image in enumerate(load_dataset(dataset)):
        result = Result(
            image.name, "analysed", findings=noisy_findings(image, random), spacing_mm=(image.spacing_mm,) * 2
        )
        if image.clusters or number % 7:  # the scorer takes an unanalysed image to have no stray marks, and we do not
            write_result(result_path(tmp_path, image.name), result)
    command = [
        sys.executable,
        shared / "tools/score.py",
        dataset,
        tmp_path,
        "--json",
        *(["--only", only] if only else []),
    ]
    expected = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    evaluation = evaluate_dataset(dataset, tmp_path / "out", results=tmp_path, only=only).evaluation
    assert len(expected) >= 10
    assert {key: evaluation.counts.get(key, round(evaluation[key], 3)) for key in expected} == expected


def test_a_model_s_evaluation_is_written_as_table_json_and_plots(first_run):
    out, run, document = first_run
    assert (run.exit_code, document["counts"]["images"]) == (0, 12)
    assert document["figures"]["calc@10"]["caution"] is None
    assert document["figures"]["cluster@1.85"]["value"] > 0
    assert document["figures"]["calc@10"]["name"] in run.stdout
    assert {"evaluation.csv", "froc-clusters.png", "roc-calcifications.png"} <= {path.name for path in out.iterdir()}


def test_results_under_other_names_are_found_by_their_input_s_hash(first_run, phantoms, tmp_path):
    shutil.copytree(first_run[0] / "results/images", tmp_path / "trial")
    assert (
        evaluate(phantoms, tmp_path / "out", "--results", tmp_path / "trial", "--method", "network")[1] == first_run[2]
    )


def test_results_of_recoded_files_are_found_by_their_uid_unless_it_repeats(first_run, phantoms, tmp_path):
    trial = shutil.copytree(first_run[0] / "results/images", tmp_path / "trial")
    for path in trial.rglob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"input_sha256": "0" * 64}))
    assert evaluate(phantoms, tmp_path / "out", "--results", trial, "--method", "network")[1] == first_run[2]
    shutil.copy(trial / "phantom-3/L-CC.dcm.json", trial / "other.json")
    assert list(evaluate_dataset(phantoms, tmp_path, results=trial).problems["not_analysed"]) == [
        "images/phantom-3/L-CC.dcm"
    ]


def test_a_result_of_another_picture_under_the_same_name_is_not_scored(first_run, phantoms, tmp_path):
    dataset = shutil.copytree(phantoms, tmp_path / "dataset")
    (dataset / "images/phantom-3/L-CC.dcm").write_bytes(b"replaced")
    problems = evaluate_dataset(dataset, results=first_run[0] / "results", jobs=1).problems["not_analysed"]
    assert list(problems) == ["images/phantom-3/L-CC.dcm"]
    assert "has changed" in problems["images/phantom-3/L-CC.dcm"]


def test_a_box_in_air_and_an_unlisted_image_are_named(first_run, phantoms, tmp_path):
    dataset = shutil.copytree(phantoms, tmp_path / "dataset")
    images = load_dataset(dataset)
    image = next(image for image in images if image.clusters)
    (x0, y0, x1, y1), width = image.clusters[0].box, read_image(image).width
    corner = TrueCluster((width - 12, 0, width + 5, 9) if x0 < width / 2 else (0, 0, 12, 9))
    others = [other for other in images[:-1] if other is not image]
    write_dataset(dataset, [replace(image, clusters=(TrueCluster((x0, y0, x1, y1)), corner)), *others])
    run, document = evaluate(dataset, tmp_path / "out", "--results", first_run[0] / "results", "--jobs", 1)
    assert list(document["problems"]["truth_outside_the_breast"]) == [image.name]
    assert list(document["problems"]["images_not_listed"]) == [images[-1].name]
    assert run.stdout.count("lies in air") == 1


def test_a_model_beside_its_own_results_is_not_run_again_and_another_is_compared(first_run, phantoms, tmp_path):
    options = "--results", first_run[0] / "results", "--jobs", 1, "--method"
    assert evaluate(phantoms, tmp_path, *options, "network")[1] == first_run[2]
    _, document = evaluate(phantoms, tmp_path, *options, "wavelet", "--only", "view=CC,laterality=L")
    assert [one["subject"].count("method wavelet") for one in document["detectors"].values()] == [0, 1]


def test_a_folder_without_truth_is_pointed_to_outcomes(tmp_path):
    run = CliRunner().invoke(app, ["evaluate", str(tmp_path), "--out", str(tmp_path / "out")])
    assert "--outcomes" in str(run.exception)


def test_a_damaged_result_is_counted_as_not_analysed(first_run, phantoms, tmp_path):
    results = shutil.copytree(first_run[0] / "results", tmp_path / "results")
    (results / "images/phantom-3/L-CC.dcm.json").write_text("{")
    run, document = evaluate(phantoms, tmp_path / "out", "--results", results, "--jobs", 1)
    assert (run.exit_code, document["counts"]["not_analysed"], document["counts"]["normal_images"]) == (1, 1, 3)
    assert "images/phantom-3/L-CC.dcm: " in run.stdout


def test_another_detector_s_bare_output_is_scored_without_the_images(tmp_path):
    (tmp_path / "images.csv").write_text("image,patient,spacing_mm,marking\na.png,1,0.1,clusters\n")
    (tmp_path / "clusters.csv").write_text("image,x0,y0,x1,y1\na.png,0,0,50,50\n")
    (tmp_path / "a.png.json").write_text('{"clusters": [{"box": [5, 5, 60, 60], "score": 3}]}')
    assessment = evaluate_dataset(tmp_path, tmp_path / "out", results=tmp_path)
    assert (assessment.evaluation["default_sensitivity"], assessment.seen_patients) == (1, None)
    assert "not known whether the detector was trained" in assessment.evaluation.notes[-1]


def test_a_patient_seen_in_another_view_is_flagged_beside_each_figure(phantoms, trained_on_one_view, tmp_path):
    run, document = evaluate(phantoms, tmp_path, "--model", trained_on_one_view, "--only", "view=MLO", "--jobs", 1)
    assert run.stdout.count("(trained on 1 of these 3 patients)") == len(document["figures"])
    assert document["unseen_only"]["counts"]["patients"] == 2


def test_only_held_out_figures_are_recorded_on_a_card(phantoms, trained_on_one_view, tmp_path):
    options = "--model", trained_on_one_view, "--record", "--jobs", 1, "--only"
    with pytest.raises(InputError, match="nothing was recorded"):
        evaluate(phantoms, tmp_path, *options, "view=MLO,laterality=R")
    assert not load_model(trained_on_one_view).description.card.figures
    for view in ("CC", "MLO"):
        _, document = evaluate(phantoms, tmp_path, *options, f"patient=phantom-2,phantom-3,view={view}")
    recorded = [
        figure for figure in load_model(trained_on_one_view).description.card.figures if figure.key == "default_false"
    ]
    assert [(figure.name.endswith("held out)"), figure.value) for figure in recorded] == [
        (True, document["figures"]["default_false"]["value"])
    ]
    description = load_model(trained_on_one_view).description
    (own,) = (point for point in claims_for(description, "digital").points if point.threshold == description.threshold)
    assert (own.sensitivity, own.clusters) == (document["figures"]["default_sensitivity"]["value"], 2)
    assert (own.false_per_image, own.images) == (recorded[0].value, 2)
    assert claims_for(description, "film").points == claims_for(load_model().description, "film").points


def test_a_zip_of_a_dataset_gives_its_folder_s_figures(first_run, phantoms, tmp_path):
    zipped = shutil.make_archive(tmp_path / "dataset", "zip", phantoms)
    _, document = evaluate(zipped, tmp_path / "out", "--results", first_run[0] / "results", "--jobs", 1)
    assert document["figures"]["cluster@0.65"] == first_run[2]["figures"]["cluster@0.65"]
    assert (document["counts"]["images"], document["counts"]["not_analysed"]) == (12, 0)


def test_figures_at_another_threshold_are_not_recorded_as_the_model_s(phantoms, trained_on_one_view, tmp_path):
    only = "patient=phantom-2,view=CC,laterality=L"
    detect_archive(
        phantoms, tmp_path / "run", trained_on_one_view, threshold=0.123, only=only, formats=["json"], jobs=1
    )
    options = "--results", tmp_path / "run", "--model", trained_on_one_view, "--only", only, "--jobs", 1
    with pytest.raises(InputError, match="the results have another threshold"):
        evaluate(phantoms, tmp_path / "out", *options, "--record")


def test_a_model_without_hashes_is_not_said_to_be_held_out(phantoms, tmp_path):
    bundled = load_model()
    bare = Model(bundled.description.model_copy(update={"card": Card()}), bundled.arrays)
    only = "patient=phantom-3,view=CC,laterality=L"
    assert evaluate_dataset(phantoms, tmp_path, model=bare, only=only, jobs=1).seen_patients is None


def test_a_dask_cluster_gives_the_local_figures(first_run, phantoms, tmp_path):
    with dask_cluster(tmp_path, workers=1) as cluster:
        assert evaluate(phantoms, tmp_path / "out", "--scheduler", cluster.address)[1] == first_run[2]


def test_each_fold_is_scored_by_a_model_that_never_saw_it_and_is_kept(tmp_path):
    write_phantom_dataset(tmp_path / "data", cases=6, small=True)
    options = "--method", "wavelet", "--folds", 2, "--only", "view=CC", "--jobs", 1
    _, document = evaluate(tmp_path / "data", tmp_path / "out", *options)
    first, second = (
        set(load_model(path).description.card.image_hashes) for path in tmp_path.glob("out/folds/*.calcspot")
    )
    assert (len(first), len(second), first & second) == (6, 6, set())
    assert (document["seen_patients"], document["counts"]["images"]) == (0, 12)
    assert {"cluster@0.65", "normal_or_abnormal_balanced_accuracy"} <= document["figures"].keys()
    again, repeated = evaluate(tmp_path / "data", tmp_path / "out", *options)
    assert ("Fold 1" in again.stderr, repeated) == (False, document)


def test_an_unreadable_image_does_not_stop_the_rest(phantoms, tmp_path):
    sound, lost = load_dataset(phantoms, "patient=phantom-3,view=CC")
    write_dataset(tmp_path, [sound, replace(lost, path=tmp_path / "gone.dcm", spacing_mm=None)])
    assessment = evaluate_dataset(tmp_path, tmp_path / "out", jobs=1)
    assert (list(assessment.problems["not_analysed"]), assessment.evaluation.counts["normal_images"]) == (
        ["gone.dcm"],
        1,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--folds", "2", "--results", "."], "--folds trains its own models"),
        (["--record"], "--record needs --model"),
        (["--set", "a=b"], "add --folds"),
        (["--results", "nowhere"], "not a folder"),
    ],
)
def test_a_wrong_call_is_refused(phantoms, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(phantoms, tmp_path, *options)
