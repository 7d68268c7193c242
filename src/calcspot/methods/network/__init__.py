"""The network method: a quick first pass, a second look at its candidates, and a cluster stage."""

from calcspot.errors import InputError
from calcspot.methods.interface import Fitted, Training
from calcspot.methods.network.detector import load

__all__ = ["fit", "load"]


def fit(training: Training) -> Fitted:
    """Train the three stages. This alone needs PyTorch."""
    try:
        from calcspot.methods.network.training import train
    except ModuleNotFoundError as error:
        raise InputError(
            f"training the network needs {error.name}; install calcspot's `train` extra: pip install '.[train]'"
        ) from None
    return train(training)
