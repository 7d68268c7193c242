"""Detection and diagnosis with the dual-tree complex wavelet transform (Jian, Sun and Luo, 2012)."""

from calcspot.methods.interface import Fitted, Training
from calcspot.methods.wavelet.detector import WaveletDetector
from calcspot.storage.model_file import Model


def fit(training: Training) -> Fitted:
    from calcspot.methods.wavelet import training as stages  # detection does without its libraries

    return stages.fit(training)


def load(model: Model) -> WaveletDetector:
    return WaveletDetector.from_model(model)
