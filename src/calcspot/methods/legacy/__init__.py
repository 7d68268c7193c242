"""What serves only the models that older releases stored, so that they keep their scores.

Each module has its method's `load(model) -> Detector`. The present methods know nothing of them.
"""

import math

from calcspot.storage.model_file import Description, Model

_LAST_OLDER_VERSION = {"network": 1, "texture": 1, "wavelet": 2}


def is_older(description: Description) -> bool:
    """Whether a model's input settings are those of an older release. Format 1 stored none."""
    version = 1 if description.inputs is None else description.inputs.get("version")
    return version in range(1, _LAST_OLDER_VERSION.get(description.method, 0) + 1)


def lowest_score(description: Description) -> float:
    """Every model scores from 0 to 1, but for the older wavelet models."""
    return -math.inf if description.method == "wavelet" and is_older(description) else 0.0


def as_start(model: Model, bundled: Model) -> Model:
    """What training starts from, when it is given this model. `bundled` is today's model of the same method."""
    if model.description.method == "network" and is_older(model.description):
        from calcspot.methods.legacy import network

        return network.as_start(model, bundled)
    return model
