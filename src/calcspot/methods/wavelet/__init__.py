"""Detection and diagnosis with the dual-tree complex wavelet transform (Jian, Sun and Luo, 2012)."""

from collections.abc import Mapping

from calcspot.methods.interface import Fitted, Training
from calcspot.methods.wavelet.detector import WaveletDetector
from calcspot.storage.model_file import Model


def fit(training: Training) -> Fitted:
    from calcspot.methods.wavelet.training import run  # detection does without its libraries

    return run.fit(training)


def adapts(options: Mapping[str, str], start: Model) -> bool:
    """Training from a model keeps its marks. It can only do harm by replacing a diagnosis with measured rates."""
    return bool(start.description.diagnosis)


def load(model: Model) -> WaveletDetector:
    return WaveletDetector.from_model(model)
