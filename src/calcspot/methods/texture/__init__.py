"""Detection by a vote of 18 SVMs on automatically selected co-occurrence features."""

from calcspot.methods.interface import Fitted, Training
from calcspot.methods.texture.detector import TextureDetector
from calcspot.storage.model_file import Model


def fit(training: Training) -> Fitted:
    from calcspot.methods.texture.training import run  # detection does without its libraries

    return run.fit(training)


def load(model: Model) -> TextureDetector:
    return TextureDetector.from_model(model)
