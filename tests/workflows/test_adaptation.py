"""`train --from`, round a stand-in method whose "adapted" model is the bundled one at another threshold."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from helpers.dicom_files import write_dicom
from helpers.scored_images import found, truth
from typer.testing import CliRunner

from calcspot import detect, load_model
from calcspot.cli import app
from calcspot.datasets import load_dataset, read_image, write_dataset
from calcspot.evaluation import evaluate
from calcspot.methods.interface import Fitted
from calcspot.simulation.phantom import phantom_case
from calcspot.storage.model_file import Card, Model
from calcspot.workflows import adaptation
from calcspot.workflows import train as workflow
from calcspot.workflows.check_images import CheckedImage
from calcspot.workflows.planted_clusters import plant_clusters

BOX, FAR = (100, 100, 200, 200), (700, 700, 760, 760)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Three women, none with a cluster."""
    folder = tmp_path_factory.mktemp("site")
    images = []
    for woman in range(3):
        pixels = phantom_case(woman, normal=True, small=True)[0].image.pixels
        images.append(replace(truth("normal", patient=str(woman)), path=write_dicom(folder / f"{woman}.dcm", pixels)))
    write_dataset(folder, images)
    return folder


@pytest.fixture
def adapt(site, tmp_path, monkeypatch):
    """Runs the command on the site, and gives the patients that were trained on."""
    monkeypatch.setattr(adaptation, "PLANTED_IMAGES", 3)

    def adapt(threshold):
        start, trained = load_model(), set()

        class Rethresholded(Fitted):
            def description(self, method, name, **measured):
                return start.description.model_copy(
                    update={"name": name, "threshold": threshold, "card": measured["card"]}
                )

        def fit(training):
            trained.update(image.patient for image in training.images)
            return Rethresholded(dict(start.arrays), {}, threshold)

        monkeypatch.setattr(workflow, "implementation", lambda name: SimpleNamespace(fit=fit))
        options = ["--method", "network", "--from", "network", "--jobs", "1", "--out"]
        command = ["train", str(site), *options, str(tmp_path / "site.calcspot")]
        return CliRunner().invoke(app, command, catch_exceptions=False), trained

    return adapt


def test_a_model_that_lost_sensitivity_on_a_site_without_clusters_is_not_handed_over(adapt, site, tmp_path):
    run, trained = adapt(threshold=2.0)
    kept, rejected = (load_model(tmp_path / name) for name in ("site.calcspot", "site-training/rejected.calcspot"))
    assert run.exit_code == 1
    assert trained < {image.patient for image in load_dataset(site)}
    assert (kept.description.threshold, rejected.description.threshold) == (load_model().description.threshold, 2.0)
    assert "was worse on" in run.stdout
    for model in (kept, rejected):
        before, after = (
            model.description.card.figure("planted_sensitivity", f"patients set aside, {when} adapting")
            for when in ("before", "after")
        )
        assert before.value > after.value == 0
        assert f"{before.value:.3f}" in run.stdout
        assert any("was worse" in note for note in model.description.card.notes)


def test_a_model_that_is_no_worse_is_handed_over_and_not_called_better(adapt, tmp_path):
    run, _ = adapt(threshold=load_model().description.threshold)
    model = load_model(tmp_path / "site.calcspot")
    assert (run.exit_code, model.description.name) == (0, "site")
    assert "no worse on" in model.description.card.notes[-1]
    assert not (tmp_path / "site-training/rejected.calcspot").exists()


def test_planted_clusters_lie_where_their_truth_says_and_most_can_be_found(site):
    pairs = []
    for seed, labelled in enumerate(load_dataset(site) * 2):
        image = read_image(labelled)
        planted_truth, planted = plant_clusters(labelled, image, np.random.default_rng(seed))
        added = planted.pixels - image.pixels
        for x0, y0, x1, y1 in (np.rint(cluster.box).astype(int) for cluster in planted_truth.clusters):
            assert added[y0 : y1 + 1, x0 : x1 + 1].any()
            added[max(y0 - 20, 0) : y1 + 20, max(x0 - 20, 0) : x1 + 20] = 0
        assert not added.any()
        pairs.append((replace(planted_truth, spacing_mm=image.spacing_mm[0]), detect(planted)))
    assert evaluate(pairs)["default_sensitivity"] >= 0.5


def evaluation(marked_clusters, false_marks):
    """Of ten women, each with a cluster and a normal image."""
    pairs = []
    for woman in range(10):
        pairs.append((truth("clusters", boxes=[BOX], patient=woman), found(boxes=[(BOX, woman < marked_clusters)])))
        pairs.append((truth("normal", patient=woman), found(boxes=[(FAR, woman < false_marks)])))
    return evaluate(pairs)


@pytest.mark.parametrize(
    ("marked_clusters", "false_marks", "loss"),
    [(8, 4, None), (8, 0, None), (10, 7, None), (7, 0, "from 0.80 to 0.70"), (8, 7, "from 0.40 to 0.70")],
)
def test_a_lost_cluster_or_false_positives_for_no_gain_make_a_model_worse(marked_clusters, false_marks, loss):
    losses = adaptation.losses_of(evaluation(marked_clusters, false_marks), evaluation(8, 4))
    assert [phrase[-len(loss) :] for phrase in losses] == ([loss] if loss else [])


@pytest.mark.parametrize(("patients", "seen", "aside"), [(2, 0, 0), (3, 0, 1), (8, 0, 2), (8, 7, 1), (40, 40, 10)])
def test_a_quarter_is_set_aside_from_the_patients_that_the_start_has_not_seen(patients, seen, aside):
    hashes = [np.random.default_rng(number).bytes(64).hex() for number in range(patients)]
    images = [CheckedImage(truth("normal", patient=str(number)), text, "") for number, text in enumerate(hashes)] * 2
    start = Model(load_model().description.model_copy(update={"card": Card(image_hashes=hashes[:seen])}), {})
    learning, set_aside = (
        {int(one.image.patient) for one in part} for part in adaptation.split_for_check(images, start, 0)
    )
    assert (len(set_aside), learning | set_aside, learning & set_aside) == (aside, set(range(patients)), set())
    assert seen == patients or all(patient >= seen for patient in set_aside)
