"""Network models of versions 0.1.0 and 0.2.0. They keep the scores that they gave, so nothing here may change those."""

from calcspot.methods.legacy.network.detectors import load
from calcspot.methods.legacy.network.stored import as_start

__all__ = ["as_start", "load"]
