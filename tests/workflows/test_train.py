"""The training workflow round a stand-in method, whose own training is tested with the method."""

import shutil
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from helpers.dicom_files import plain_breast, write_dicom
from helpers.scored_images import noisy_findings, truth
from typer.testing import CliRunner

from calcspot import InputError, load_model
from calcspot.cli import app
from calcspot.datasets import TrueCalcification, TrueCluster, load_dataset, write_dataset
from calcspot.methods.interface import Fitted
from calcspot.workflows import train as workflow
from calcspot.workflows.train import Recipe, train

KEEP = {"keep": "parts"}


@pytest.fixture
def images(tmp_path):
    """Two normal women and two with a cluster. The last one's role is test, and the files give the spacing."""
    folder, made = tmp_path / "clinic-of-dr-who", []
    for number in range(4):
        path = write_dicom(folder / f"scan-{number}.dcm", plain_breast(seed=number))
        image = truth("clusters", boxes=[(20, 60, 50, 90)]) if number % 2 else truth("normal")
        role = {"role": "test" if number == 3 else "train"}
        made.append(replace(image, path=path, patient=f"woman-{number}", spacing_mm=None, columns=role))
    write_dataset(folder, made)
    return load_dataset(folder)


@pytest.fixture
def method(monkeypatch):
    """It takes one checkpointed step, and is then interrupted if told to be."""
    state = SimpleNamespace(steps=0, interrupt=False)

    def step():
        state.steps += 1
        return {"weights": np.arange(3)}

    def fit(training):
        state.images, arrays = training.images, training.checkpoints.step("weights", step)
        if state.interrupt:
            raise KeyboardInterrupt
        random = np.random.default_rng(training.seed)
        validation = [(image, noisy_findings(image, random)) for image in training.images]
        return Fitted(arrays, {}, 0.5, validation, documents={"table-2.csv": "a,b\n"})

    def adapts(options, start):
        return options != KEEP

    monkeypatch.setattr(workflow, "implementation", lambda name: SimpleNamespace(fit=fit, adapts=adapts))
    return state


def test_the_command_leaves_out_test_rows_and_unreadable_images_and_goes_on(images, method, tmp_path):
    images[2].path.write_bytes(images[2].path.read_bytes()[:3000])
    out = tmp_path / "models" / "site.calcspot"
    run = CliRunner().invoke(app, ["train", str(images[0].path.parent), "--method", "texture", "--out", str(out)])
    assert (run.exit_code, [image.name for image in method.images]) == (1, ["scan-0.dcm", "scan-1.dcm"])
    assert "Left out scan-2.dcm" in run.stderr
    assert load_model(out).description.name == "site"
    assert (tmp_path / "models/site-training/table-2.csv").read_text() == "a,b\n"


def test_the_card_describes_the_data_and_names_no_path_or_patient(images, method, tmp_path):
    description = train(images, Recipe("texture", seed=7), tmp_path / "m.calcspot", jobs=1).description
    card = description.card
    assert (
        "4 images of 4 patients (2 normal, 2 clusters), with 0 calcifications and 2 clusters" in card.training_data[0]
    )
    assert (card.seed, len(card.image_hashes)) == (7, 4)
    assert all(figure.low <= figure.value <= figure.high and "patients" in figure.sample for figure in card.figures)
    assert len(card.figures) >= 4
    assert 0.5 in [point.threshold for point in description.operating_points]
    text = zipfile.ZipFile(tmp_path / "m.calcspot").read("content.json").decode()
    assert not [word for word in ("woman", "scan-", "clinic", tmp_path.name) if word in text]


def test_a_model_built_on_another_keeps_its_terms_and_hashes_and_sets_nobody_aside(images, method, tmp_path):
    films = [replace(image, name=f"mdb00{number}.pgm") for number, image in enumerate(images[:2])]
    start = train(films, Recipe("texture"), tmp_path / "a.calcspot", jobs=1)
    card = train(
        images[2:], Recipe("texture", options=KEEP, start=start), tmp_path / "b.calcspot", jobs=1
    ).description.card
    assert "mini-MIAS: research use only" in card.terms
    assert (len(card.training_data), len(card.image_hashes), len(method.images)) == (2, 4, 2)
    with pytest.raises(InputError, match="--from is a model of method 'texture'"):
        Recipe("network", start=start)


def test_an_interrupted_run_resumes_only_with_the_same_data_and_settings(images, method, tmp_path):
    out, recipe = tmp_path / "out" / "m.calcspot", Recipe("texture")
    relabelled = [*images[:3], replace(images[3], clusters=(TrueCluster((1, 1, 9, 9)),))]
    method.interrupt = True
    for run in ((images, recipe), (images, replace(recipe, seed=1)), (relabelled, recipe)):
        with pytest.raises(KeyboardInterrupt):
            train(*run, out, jobs=1)
    assert (method.steps, out.exists()) == (3, False)
    method.interrupt = False
    train(load_dataset(shutil.move(images[0].path.parent, tmp_path / "moved")), recipe, out, jobs=1)
    assert (method.steps, len(list(out.with_name("m.calcspot.checkpoints").iterdir()))) == (3, 2)


def test_marks_drawn_on_another_size_of_image_are_not_trained_on(images, method, tmp_path):
    images[1] = replace(images[1], calcifications=(TrueCalcification(900, 20),))
    causes = {}
    train(images, Recipe("texture"), tmp_path / "out/m.calcspot", jobs=1, left_out=causes.__setitem__)
    assert "(900, 20) is outside the 120 x 160 image" in causes["scan-1.dcm"]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["m-training", "m.calcspot"]


def test_python_trains_from_a_folder_with_its_crops_and_warns_of_what_it_leaves_out(images, method, tmp_path):
    folder = images[0].path.parent
    write_dicom(images[1].path, plain_breast(1100, 800))
    in_air = replace(images[1], clusters=(TrueCluster((700, 0, 790, 60)),))
    write_dataset(folder, [images[0], in_air, replace(images[2], crop=True, marking="partial"), images[3]])
    with pytest.warns(UserWarning, match=r"Left out scan-1.dcm: the true box \(700, 0, 790, 60\) lies in air"):
        model = train(str(folder), "texture", str(tmp_path / "m.calcspot"), jobs=1)
    assert [(image.name, image.crop) for image in method.images] == [("scan-0.dcm", False), ("scan-2.dcm", True)]
    assert "1 crops with a cluster" in model.description.card.training_data[0]


def test_a_place_that_cannot_be_written_is_refused_before_training(images, method):
    with pytest.raises(InputError, match="cannot write there"):
        train(images, Recipe("texture"), images[0].path / "m.calcspot")
