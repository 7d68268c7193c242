"""Detection by a vote of 18 SVMs on automatically selected co-occurrence features.

Sections and equations in this package are those of Huang et al., "Automated Feature Set Selection and Its Application
to MCC Identification in Digital Mammograms for Breast Cancer Detection", Sensors, 2013, doi:10.3390/s130404855.
"""

from calcspot.methods.interface import Fitted, Training
from calcspot.methods.settings import stored_inputs
from calcspot.methods.texture.detector import TextureDetector
from calcspot.methods.texture.settings import VERSION, TextureInputs
from calcspot.storage.model_file import Model


def fit(training: Training) -> Fitted:
    from calcspot.methods.texture.training import run  # detection does without its libraries

    return run.fit(training)


def load(model: Model) -> TextureDetector:
    return TextureDetector.from_model(model, stored_inputs(TextureInputs, model.description, VERSION))
