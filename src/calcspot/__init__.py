"""Find microcalcification clusters in mammograms. Research software, not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from calcspot.errors import InputError

if TYPE_CHECKING:
    from calcspot.findings import Calcification, Cluster, Findings
    from calcspot.mammogram import Mammogram
    from calcspot.methods import detect, load_model
    from calcspot.reading import read
    from calcspot.workflows.diagnose import diagnose

__version__ = "0.1.0"
__all__ = [
    "Calcification",
    "Cluster",
    "Findings",
    "InputError",
    "Mammogram",
    "detect",
    "diagnose",
    "load_model",
    "read",
]

# Loaded on first use, so that `import calcspot` stays quick.
_MODULES = {
    "Calcification": "findings",
    "Cluster": "findings",
    "Findings": "findings",
    "Mammogram": "mammogram",
    "detect": "methods",
    "diagnose": "workflows.diagnose",
    "load_model": "methods",
    "read": "reading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'calcspot' has no attribute {name!r}")
    return getattr(import_module(f"calcspot.{_MODULES[name]}"), name)
