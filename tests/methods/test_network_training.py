from dataclasses import replace

import numpy as np
import pytest

import calcspot
from calcspot.datasets import read_image
from calcspot.evaluation import evaluate
from calcspot.imaging.breast import prepare
from calcspot.methods import network
from calcspot.methods.interface import Training
from calcspot.methods.network.settings import CURRENT_INPUTS, arrays_of
from calcspot.methods.network.training.candidate_examples import Kind, ShortlistExamples, gather_shortlist
from calcspot.methods.network.training.rows import from_arrays
from calcspot.methods.network.training.sampler import Showing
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

    # What an interruption leaves: the examples, and each network's earlier epochs.
    unfinished = [*tmp_path.glob("patch_classifier-1-3-[67].zip"), *tmp_path.glob("cluster_net-1-?-[3-7].zip")]
    assert len(unfinished) == 22
    for path in unfinished:
        path.unlink()
    resumed = network.fit(replace(training, map=nothing_left_to_do))

    assert model_of(resumed).sha256 == model_of(whole).sha256
    assert figures(model_of(whole), images[8:])["calc@10"] > 0.6
    assert "patch_classifier,3,8,planted on digital" in whole.documents["validation.csv"]


def test_adapting_to_normal_images_alone_changes_the_model_and_keeps_its_finds(images):
    start = calcspot.load_model()
    normal = [replace(image, patient=image.name) for image in images if image.marking == "normal"]

    fitted = network.fit(Training(normal, options=QUICK, start=start))

    assert not np.array_equal(fitted.arrays["context_net.onnx"], arrays_of(start)["context_net.onnx"])
    assert fitted.threshold >= start.description.threshold - 1e-9
    assert fitted.diagnosis is None  # its rates were not measured again
    assert figures(model_of(fitted), images[:4])["default_sensitivity"] == 1


def test_no_unmarked_spot_of_a_partial_image_or_a_cluster_box_is_a_negative(images):
    def kinds(labelled):
        graph = arrays_of(calcspot.load_model())["candidate_net.onnx"]
        examples = from_arrays(ShortlistExamples, gather_shortlist(Showing(labelled, 0, None), CURRENT_INPUTS, graph))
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
        (lambda images: {"images": [replace(image, crop=True) for image in images]}, "all crops"),
    ],
)
def test_unusable_training_input_is_explained(images, change, message):
    with pytest.raises(calcspot.InputError, match=message):
        network.fit(Training(**change(images)))


def test_a_word_is_given_only_from_the_probability_at_which_it_is_mostly_right():
    words = ("round", "coarse", "vascular")
    # "round" is right in its 30 surest cases and wrong in 60 more; "coarse" is never right.
    logits = np.zeros((150, 3))
    logits[:90, 0], logits[90:, 1] = np.linspace(5, 1, 90), 4
    flags = np.array([word_flags(["round and regular" if row < 30 else "vascular"], words) for row in range(150)])

    thresholds = word_thresholds(logits, flags, words)

    assert list(thresholds) == ["round"]
    given = np.exp(logits[:90, 0]) / (np.exp(logits[:90, 0]) + 2) >= thresholds["round"] - 1e-4
    assert given.sum() == 42  # 30 of 42 is the last share over 0.7
