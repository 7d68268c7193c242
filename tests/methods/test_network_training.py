from dataclasses import replace

import numpy as np
import pytest

import calcspot
from calcspot.datasets import read_image
from calcspot.evaluation import evaluate
from calcspot.methods import network
from calcspot.methods.interface import Training
from calcspot.methods.network.examples import Kind, Request, gather
from calcspot.storage.checkpoints import Checkpoints
from calcspot.storage.model_file import Description, Model
from calcspot.workflows.demo import write_phantom_dataset

QUICK = {"effort": "0.1"}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_phantom_dataset(tmp_path_factory.mktemp("phantoms"), cases=4, small=True)


def model_of(fitted):
    return Model(
        Description(method="network", name="new", threshold=fitted.threshold, settings=fitted.settings), fitted.arrays
    )


def figures(model, images):
    return evaluate([(image, calcspot.detect(read_image(image), model=model)) for image in images])


def test_training_learns_and_an_interrupted_run_ends_with_the_same_weights(images, tmp_path):
    training = Training(images[:12:2], options=QUICK)
    whole = network.fit(training)

    def interrupt(stage, done, total):
        if (stage, done) == ("Second look", 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        network.fit(replace(training, checkpoints=Checkpoints(tmp_path), progress=interrupt))
    resumed = network.fit(replace(training, checkpoints=Checkpoints(tmp_path), map=None))

    assert model_of(resumed).sha256 == model_of(whole).sha256
    assert figures(model_of(whole), images[8:])["calc@10"] > 0.6
    assert "second_look,3,8,planted on fine pixels" in whole.documents["validation.csv"]


def test_adapting_to_normal_images_alone_changes_the_model_and_keeps_its_finds(images):
    start = calcspot.load_model()
    normal = [replace(image, patient=image.name) for image in images if image.marking == "normal"]

    fitted = network.fit(Training(normal, options=QUICK, start=start))

    assert not np.array_equal(fitted.arrays["second_look.onnx"], start.arrays["second_look.onnx"])
    assert fitted.threshold >= start.description.threshold - 1e-9
    assert figures(model_of(fitted), images[:4])["default_sensitivity"] == 1


def test_no_unmarked_spot_of_a_partial_image_or_a_cluster_box_is_a_negative(images):
    def kinds(labelled):
        examples = gather(
            Request(labelled, None), calcspot.load_model().arrays["first_pass.onnx"], for_second_look=True
        )
        stored = examples["frame"][0, 0] + examples["frame"][0, 1] * examples["points"]
        box = np.reshape(images[0].clusters[0].box, (2, 2))
        inside = ((stored >= box[0]) & (stored <= box[1])).all(axis=1)
        return set(examples["kinds"][inside]), set(examples["kinds"][~inside])

    boxed = replace(images[0], calcifications=())
    assert kinds(boxed)[0] <= {Kind.BOXED, Kind.UNKNOWN}
    assert Kind.UNMARKED in kinds(boxed)[1]
    assert kinds(replace(boxed, marking="partial"))[1] <= {Kind.BOXED, Kind.UNKNOWN}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda images: {"images": images[:4]}, "2 patients"),
        (lambda images: {"images": [replace(image, marking="partial") for image in images]}, "`normal` or `complete`"),
        (lambda images: {"images": images, "options": {"epochs": "3"}}, "no option 'epochs'"),
        (lambda images: {"images": images, "options": {"effort": "much"}}, "give a number"),
    ],
)
def test_unusable_training_input_is_explained(images, change, message):
    with pytest.raises(calcspot.InputError, match=message):
        network.fit(Training(**change(images)))
