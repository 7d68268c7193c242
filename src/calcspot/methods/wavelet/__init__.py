"""Detection and diagnosis with the dual-tree complex wavelet transform.

Equations and figures in this package are those of Jian, Sun and Luo, "Computer-aided diagnosis of breast
microcalcifications based on dual-tree complex wavelet transform", 2012.
"""

from collections.abc import Mapping

from calcspot.methods.interface import Fitted, Training
from calcspot.methods.settings import stored_inputs
from calcspot.methods.wavelet.detector import WaveletDetector
from calcspot.methods.wavelet.settings import VERSION, WaveletInputs
from calcspot.storage.model_file import Model


def fit(training: Training) -> Fitted:
    from calcspot.methods.wavelet.training import run  # detection does without its libraries

    return run.fit(training)


def adapts(options: Mapping[str, str], start: Model) -> bool:
    """Training from a model keeps its marks. It can only do harm by replacing a diagnosis with measured rates."""
    return bool(start.description.diagnosis)


def load(model: Model) -> WaveletDetector:
    return WaveletDetector.from_model(model, stored_inputs(WaveletInputs, model.description, VERSION))
