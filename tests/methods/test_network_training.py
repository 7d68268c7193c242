from dataclasses import replace

import numpy as np
import pytest

import calcspot
from calcspot.datasets import read_image
from calcspot.evaluation import evaluate
from calcspot.imaging.breast import prepare
from calcspot.methods import network
from calcspot.methods.interface import Training
from calcspot.methods.network.cluster_scoring import reliable_words
from calcspot.methods.network.settings import CURRENT_INPUTS
from calcspot.methods.network.training.candidate_examples import Kind, ShortlistExamples, gather_candidates
from calcspot.methods.network.training.rows import from_arrays
from calcspot.methods.network.training.sampler import RoundImage, folds_by_site
from calcspot.methods.network.training.words import word_flags, word_thresholds
from calcspot.storage.checkpoints import Checkpoints
from calcspot.storage.model_file import Model
from calcspot.workflows.demo import write_phantom_dataset

QUICK = {"effort": "0.1"}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_phantom_dataset(tmp_path_factory.mktemp("phantoms"), cases=4, small=True)


def model_of(fitted):
    return Model(fitted.description("network", "new"), fitted.arrays)


def figures(model, images):
    return evaluate([(image, calcspot.detect(read_image(image), model=model)) for image in images])


def test_training_learns_and_an_interrupted_run_ends_with_the_same_weights(images, tmp_path):
    training = Training(images[:12:2], options=QUICK, checkpoints=Checkpoints(tmp_path))
    whole = network.fit(training)

    def nothing_left_to_do(work, items):
        assert not items
        return []

    # What an interruption leaves: the examples, and the earlier epochs.
    for path in sorted(tmp_path.iterdir(), key=lambda path: path.stat().st_mtime_ns)[-3:]:
        path.unlink()
    resumed = network.fit(replace(training, map=nothing_left_to_do))

    assert model_of(resumed).sha256 == model_of(whole).sha256
    assert figures(model_of(whole), images[8:])["calc@10"] > 0.6
    assert whole.documents["validation.csv"].startswith("site,image_kind,images,marks")


def test_adapting_to_normal_images_alone_changes_the_model_and_keeps_its_finds(images):
    start = calcspot.load_model()
    normal = [replace(image, patient=image.name) for image in images if image.marking == "normal"]

    fitted = network.fit(Training(normal, options=QUICK, start=start))

    assert not np.array_equal(fitted.arrays["context_net.onnx"], start.arrays["context_net.onnx"])
    assert fitted.threshold >= start.description.threshold - 1e-9
    assert fitted.diagnosis is None  # its rates were not measured again
    assert figures(model_of(fitted), images[:4])["default_sensitivity"] == 1


def test_no_unmarked_spot_of_a_partial_image_or_a_cluster_box_is_a_negative(images):
    def kinds(labelled):
        graph = calcspot.load_model().arrays["candidate_net.onnx"]
        examples = from_arrays(
            ShortlistExamples, gather_candidates(RoundImage(labelled, 0, None), CURRENT_INPUTS, graph), "shortlist"
        )
        stored = prepare(read_image(labelled), 0.1, anchored=True).frame.to_stored(examples.points)
        box = np.reshape(images[0].clusters[0].box, (2, 2))
        inside = ((stored >= box[0]) & (stored <= box[1])).all(axis=1)
        return set(examples.peaks.kind[inside]), set(examples.peaks.kind[~inside])

    boxed = replace(images[0], calcifications=())
    assert kinds(boxed)[0] <= {Kind.BOXED, Kind.UNKNOWN}
    assert Kind.UNMARKED in kinds(boxed)[1]
    assert kinds(replace(boxed, marking="partial"))[1] <= {Kind.BOXED, Kind.UNKNOWN}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda images: {"images": images[:4]}, "2 patients"),
        (lambda images: {"images": [replace(image, marking="partial") for image in images]}, "`normal` or `complete`"),
        (lambda images: {"images": images, "options": {"epochs": "3"}}, "no setting 'epochs'"),
        (lambda images: {"images": images, "options": {"effort": "much"}}, "valid number"),
        (lambda images: {"images": images, "options": {"keep": "calcifications"}}, "add --from"),
        (lambda images: {"images": images, "options": {"pretrained": __file__}}, "cannot be used"),
        (lambda images: {"images": [replace(image, crop=True) for image in images]}, "all crops"),
    ],
)
def test_unusable_training_input_is_explained(images, change, message):
    with pytest.raises(calcspot.InputError, match=message):
        network.fit(Training(**change(images)))


def test_a_site_stays_in_one_fold(images):
    sites = ["a", "a", "b", "c"]
    patients = sorted({image.patient for image in images})
    placed = [replace(image, columns={"site": sites[patients.index(image.patient)]}) for image in images]
    folds = {(image.columns["site"], fold) for image, fold in zip(placed, folds_by_site(placed, 0), strict=True)}
    assert folds == {("a", 0), ("b", 1), ("c", 1)}


WORDS = ("fine pleomorphic", "amorphous", "coarse", "coarse heterogeneous")


def pleomorphic_given(terms):
    """To which of these marks it is given, if the network is the surer of it the earlier the mark."""
    logits = np.zeros((len(terms), len(WORDS)))
    logits[:, 0] = np.linspace(6, 2, len(terms))
    thresholds = word_thresholds(logits, np.array([word_flags([term], WORDS) for term in terms]), WORDS)
    return np.array(reliable_words(logits, WORDS, {word: at - 1e-4 for word, at in thresholds.items()})) == WORDS[0]


def test_a_word_is_given_only_as_far_as_it_tells_marks_apart():
    given = pleomorphic_given(["pleomorphic"] * 150 + ["amorphous"] * 50)
    assert (given[:150].sum(), given[150:].sum()) == (150, 6)


def test_the_commonest_word_is_not_given_for_being_common():
    assert not pleomorphic_given((["pleomorphic"] * 4 + ["amorphous"]) * 50).any()


def test_coarse_heterogeneous_is_not_coarse():
    assert word_flags(["coarse heterogeneous"], WORDS).tolist() == [False, False, False, True]
