"""The network method: three small networks find calcifications, and two more judge their groups.

`detector.py` runs the steps in order. Everything that only training needs is in `training`.
"""

from collections.abc import Mapping

from calcspot.errors import InputError
from calcspot.methods.interface import Fitted, Training
from calcspot.methods.network.detector import load
from calcspot.methods.network.settings import NetworkOptions
from calcspot.methods.settings import parse_options
from calcspot.storage.model_file import Model

__all__ = ["adapts", "fit", "load"]


def fit(training: Training) -> Fitted:
    """Train the networks. This alone needs PyTorch."""
    try:
        from calcspot.methods.network.training.recipe import train
    except ModuleNotFoundError as error:
        raise InputError(
            f"training the network needs {error.name}; install calcspot's `train` extra: pip install '.[train]'"
        ) from None
    return train(training)


def adapts(options: Mapping[str, str], start: Model | None) -> bool:
    """Whether training would adjust `start` to a site, and not just borrow its calcification networks."""
    return start is not None and parse_options(NetworkOptions, "network", options).keep == "nothing"
