import json
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers.public_layouts import add_cbis_finding
from helpers.versions import best_marks, marks_kept

import calcspot
from calcspot import InputError, Mammogram
from calcspot.datasets import LabelledImage, load_dataset, read_image
from calcspot.evaluation import evaluate
from calcspot.imaging.breast import prepare
from calcspot.methods import detector_for, wavelet
from calcspot.methods.diagnosis.wording import FINDING, PATHOLOGY
from calcspot.methods.interface import Training
from calcspot.methods.wavelet.training import first_step, samples, second_step
from calcspot.simulation.phantom import phantom_case
from calcspot.storage.checkpoints import Checkpoints
from calcspot.storage.model_file import Card, Model
from calcspot.workflows.demo import write_phantom_dataset

PUBLISHED = {"variant": "published"}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """The CC views of six women, of whom two have no calcifications."""
    views = write_phantom_dataset(tmp_path_factory.mktemp("phantoms"), 6, small=True)
    return [view for view in views if view.columns["view"] == "CC"]


def as_model(fitted):
    return Model(fitted.description("wavelet", "test", card=Card(figures=fitted.figures)), fitted.arrays)


def run(*arguments):
    call = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert call.returncode == 0, call.stderr
    return call.stdout


def test_cluster_boxes_alone_train_a_model_that_finds_a_new_womans_clusters(images):
    boxed = [replace(one, calcifications=(), marking="clusters") if one.clusters else one for one in images]
    fitted = wavelet.fit(Training(boxed))
    figures = {figure.key: figure.value for figure in fitted.figures}
    assert figures[FINDING.accuracy_key] > 0.85
    assert PATHOLOGY.accuracy_key in figures
    assert evaluate(fitted.validation)["cluster@1.85"] > 0.85

    view = phantom_case(99, small=True)[0]
    best = calcspot.detect(view.image, model=as_model(fitted)).clusters[0]
    (x0, y0), (x1, y1) = np.reshape(view.clusters[0].box, (2, 2))
    x, y = np.reshape(best.box, (2, 2)).mean(axis=0)
    assert x0 < x < x1 and y0 < y < y1
    assert len(best.calcifications) >= 3 and all(speck.marked for speck in best.calcifications)
    assert all(speck.outline for speck in best.calcifications) and 0 < best.malignancy < 1


def test_no_fold_of_the_first_step_trains_on_a_patient_that_it_scores(images, monkeypatch):
    scored, run_fold, fit = [], first_step._run_fold, first_step.fit_first_step
    trained_on = set()

    def recording_fit(learning, *arguments):
        trained_on.update(sample.image.labelled.patient for sample in learning)
        return fit(learning, *arguments)

    def checked_fold(*arguments):
        trained_on.clear()
        step, results = run_fold(*arguments)
        assert trained_on
        scored.extend(images[index].patient not in trained_on for index in results.finding_scores)
        return step, results

    monkeypatch.setattr(first_step, "fit_first_step", recording_fit)
    monkeypatch.setattr(first_step, "_run_fold", checked_fold)
    wavelet.fit(Training(images, options=PUBLISHED))
    assert scored == [True] * len(images)


def test_the_second_step_cannot_score_well_by_knowing_a_patient():
    random, patients = np.random.default_rng(0), np.repeat(np.arange(60), 4)
    features = random.normal(size=(60, 1, 200))[patients]  # each woman's regions are alike, and tell nothing else
    truths = ["malignant" if patient % 2 else "benign" for patient in patients]
    training = Training([LabelledImage(str(patient), Path(), str(patient)) for patient in range(60)])
    regions = second_step.DescribedRegions(patients, truths, np.ones(240), features)
    step, held_out = second_step.train_second_step(regions, training, "refined")
    assert np.mean((step.scores(features[:, 0]) > 0) == patients % 2) == 1
    assert np.mean((held_out > 0) == patients % 2) < 0.7


def test_training_resumes_from_its_checkpoints_and_gives_the_same_model(images, tmp_path, monkeypatch):
    training = Training(images, options=PUBLISHED, checkpoints=Checkpoints(tmp_path))
    first = as_model(wavelet.fit(training))
    for module in (samples, second_step):
        monkeypatch.setattr(module, "read_image", None)
    assert as_model(wavelet.fit(training)).sha256 == first.sha256
    assert calcspot.detect(read_image(images[0]), model=first).all_calcifications


def test_without_both_pathologies_the_second_step_is_left_undetermined(images):
    fitted = wavelet.fit(Training([one for one in images if one.pathology != "malignant"], options=PUBLISHED))
    assert PATHOLOGY.accuracy_key not in {figure.key for figure in fitted.figures}
    assert any("was not trained" in note for note in fitted.notes)
    assert detector_for(as_model(fitted)).second_step is None


@pytest.mark.parametrize(
    ("pathology", "cause"), [(None, "all its regions are normal"), ("benign", "no cluster box or crop is malignant")]
)
def test_a_training_set_with_one_class_is_refused(images, pathology, cause):
    with pytest.raises(InputError, match=f"one class.*{cause}"):
        wavelet.fit(Training([one for one in images if one.pathology == pathology]))


@pytest.mark.parametrize(("options", "known"), [({"variant": "best"}, "published"), ({"levels": "3"}, "variant")])
def test_an_unknown_setting_is_refused_with_the_known_ones(images, options, known):
    with pytest.raises(InputError, match=known):
        wavelet.fit(Training(images, options=options))


def made_up_crop(patient, malignant):
    """20 mm of noise at 0.05 mm, with many small specks or a few large ones."""
    random = np.random.default_rng(patient)
    specks = np.zeros((400, 400))
    count, blur = (25, 2.5) if malignant else (5, 4.5)
    specks[*random.integers(120, 280, (2, count))] = 2 * np.pi * blur**2
    noise = cv2.GaussianBlur(random.normal(size=specks.shape), (0, 0), 1)
    return (30000 + 1000 * noise + 2500 * cv2.GaussianBlur(specks, (0, 0), blur)).astype(np.uint16)


def test_a_model_trained_on_cbis_ddsm_as_downloaded_ranks_new_crops_but_clears_none_on_so_few_women(tmp_path):
    root, model = tmp_path / "cbis-ddsm", tmp_path / "cbis.calcspot"
    for patient in range(32):
        pathology = ("BENIGN", "MALIGNANT", "BENIGN_WITHOUT_CALLBACK", "MALIGNANT")[patient % 4]
        add_cbis_finding(root, patient, pathology, crop=made_up_crop(patient, patient % 2), test=patient >= 24)

    assert str(PATHOLOGY) in run("-m", "calcspot", "train", root, "--method", "wavelet", "--out", model)
    scored = run("-m", "calcspot", "evaluate", root, "--model", model, "--only", "role=test", "--out", tmp_path / "out")
    assert "4 malignant and 4 benign regions" in " ".join(scored.split())

    bundled, trained = (calcspot.load_model(source, method="wavelet").description.card for source in (None, model))
    assert set(bundled.image_hashes) < set(trained.image_hashes)
    for image in load_dataset(root, "role=test")[:2]:
        answers = json.loads(
            run("-m", "calcspot", "diagnose", image.path, "--spacing", 0.05, "--model", model, "--json")
        )
        assert (answers["pathology_score"] > 0) == (image.pathology == "malignant")
        assert answers["finding"]["answer"] == "abnormal" and answers["pathology"]["answer"] != "benign"


def test_the_benchmark_writes_the_papers_tables_and_figures(images, tmp_path):
    script = Path(__file__).parents[3] / "benchmarks" / "wavelet_paper.py"
    run(script, images[0].path.parents[2], "--only", "view=CC", "--out", tmp_path, "--draws", 1, "--jobs", 1)
    assert {path.stem for path in tmp_path.glob("*.png")} == {"segmentation", "scores", "roc", "froc"}
    assert (tmp_path / "table-1.md").read_text().count("| DT-CWT |") == 2
    assert "| refined |" in (tmp_path / "variants.md").read_text()


def test_the_filtered_images_have_the_working_images_shape():
    detector = detector_for(calcspot.load_model(method="wavelet"))
    breast = prepare(phantom_case(0, small=True)[0].image, detector.spacing_mm)
    assert {image.shape for image in detector.filtered_images(breast).values()} == {breast.mask.shape}


def test_an_image_without_specks_has_no_findings():
    slope = Mammogram(np.add.outer(np.arange(64.0), np.arange(64.0)), 0.1)
    assert calcspot.detect(slope, method="wavelet").clusters == []


def test_real_normal_images_list_enough_findings_for_a_whole_froc(shared):
    normal = load_dataset(shared / "data/inbreast", "marking=normal,fold=1")[:4]
    normal += load_dataset(shared / "data/mias", "marking=normal")[:4]
    findings = [calcspot.detect(read_image(image), method="wavelet") for image in normal]
    assert min(len(one.all_calcifications) for one in findings) >= 50
    assert np.mean([len(one.all_clusters) for one in findings]) >= 3


def test_curves_that_flatten_the_highlights_keep_the_best_marks_of_a_real_image(shared, tmp_path):
    image = calcspot.read(shared / "data/inbreast-native/images/22580192.png", 0.07)
    best = best_marks(image, "wavelet", 20)
    assert min(marks_kept(best, image, version, "wavelet", tmp_path) for version in ("gamma 0.6", "S-curve")) >= 16


def test_the_benchmarks_on_crops_and_outside_them_print_their_tables(images, tmp_path, capsys, monkeypatch):
    for patient in range(10):
        add_cbis_finding(
            tmp_path, patient, ("BENIGN", "MALIGNANT")[patient % 2], crop=made_up_crop(patient, patient % 2)
        )
    for script, *arguments in (["wavelet_crops.py", tmp_path], ["diagnosis.py", "--mias", images[0].path.parents[2]]):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments), "--jobs", "1"])
        runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / script), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed.count("| DT-CWT |") == 2 and "5 malignant and 5 benign regions" in printed
    assert "| mini-MIAS, malignant against benign | 8 against 8, 4 women |" in printed
