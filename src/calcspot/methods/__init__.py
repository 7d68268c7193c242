"""The detection methods, behind one call."""

from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType

from calcspot.errors import InputError
from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.imaging.landmarks import find_landmarks
from calcspot.imaging.upright import prepare_upright
from calcspot.mammogram import Mammogram
from calcspot.methods import legacy
from calcspot.methods.interface import Detector
from calcspot.methods.thresholds import marking_threshold
from calcspot.storage.model_file import Model, read_model

METHODS = ("network", "texture", "wavelet")
DEFAULT_METHOD = "network"

ModelSource = Model | str | PathLike[str]


def detect(
    image: Mammogram,
    *,
    method: str | None = None,
    model: ModelSource | None = None,
    threshold: float | None = None,
    false_marks: float | None = None,
) -> Findings:
    """Find calcifications and their clusters, in the image's stored pixel coordinates.

    Args:
        image: The mammogram.
        method: The bundled model to use: "network" (the default), "texture" or "wavelet".
        model: A model file, or a model from `load_model`, in place of a bundled one.
        threshold: Mark clusters from this score up, in place of the model's own threshold.
        false_marks: Or use the model's most sensitive measured threshold with at most this many false marks per image,
            on images of this kind.

    Returns:
        The findings, marked and not. `Findings.at_threshold` marks them anew without another analysis.

    Example:
        >>> findings = calcspot.detect(calcspot.read("demo/images/phantom-1/L-CC.dcm"), threshold=0.5)
        >>> x0, y0, x1, y1 = findings.clusters[0].box
    """
    if not isinstance(image, Mammogram):
        raise InputError(f"detect needs a Mammogram, not {type(image).__name__}; use calcspot.read or Mammogram")
    loaded = load_model(model, method=method)
    threshold = marking_threshold(loaded, threshold=threshold, false_marks=false_marks, kind=image.header.image_kind)
    detector = detector_for(loaded)
    breast = prepare_for(detector, image)
    landmarks, unplaced = (None, ()) if image.is_crop else find_landmarks(breast, image.header)
    found = detector.detect(breast)
    findings = replace(
        found,
        spacing_mm=image.spacing_mm,
        warnings=tuple(dict.fromkeys((*image.warnings, *breast.warnings, *found.warnings, *unplaced))),
        searched_area_cm2=round(float(breast.searched_area_cm2), 1),
        landmarks=landmarks,
    )
    return breast.frame.findings_to_stored(findings, image.width, image.height).at_threshold(threshold)


def prepare_for(detector: Detector, image: Mammogram) -> Breast:
    """The working image that this detector expects. It asks for an anchored grid by a true attribute `anchored`."""
    return prepare_upright(image, detector.spacing_mm, anchored=getattr(detector, "anchored", False))


def load_model(model: ModelSource | None = None, *, method: str | None = None) -> Model:
    """Open a model. It is read once, and cannot be altered: give `detect` a `threshold` to mark otherwise.

    Args:
        model: A model file, or a bundled model's name. A `Model` is handed back as it is.
        method: Without `model`, whose bundled model to open: "network" (the default), "texture" or "wavelet".

    Returns:
        The model. Its `description` has its threshold, its measured operating points and its card.

    Example:
        >>> calcspot.load_model("texture").description.method
        'texture'
    """
    if not isinstance(model, Model):
        path = bundled_path(method or DEFAULT_METHOD) if model is None else Path(model)
        if str(path) in METHODS and not path.is_file():
            path = bundled_path(str(path))
        model = _read_once(path, _stamp(path))
    if method not in (None, model.description.method):
        raise InputError(f"the model is of method '{model.description.method}', not '{method}'; give only one of them")
    return model


def bundled_path(method: str) -> Path:
    return Path(__file__).parents[1] / "models" / f"{_known(method)}.calcspot"


def implementation(method: str) -> ModuleType:
    """The package that has this method's `fit` and `load`."""
    return import_module(f"calcspot.methods.{_known(method)}")


@lru_cache(maxsize=8)
def detector_for(model: Model) -> Detector:
    """The model, made ready to run."""
    method = _known(model.description.method)
    try:
        package = import_module(f"{legacy.__name__}.{method}") if legacy.is_older(model.description) else None
        return (package or implementation(method)).load(model)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"model '{model.description.name}' cannot be used ({error}); give a file made by `calcspot train`"
        ) from error


@lru_cache(maxsize=8)
def _read_once(path: Path, stamp: object) -> Model:
    return read_model(path)


def _stamp(path: Path) -> object:
    """What tells a file from its namesake in another working directory, and from what it was before."""
    status = path.stat() if path.exists() else None
    return status and (path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _known(method: str) -> str:
    if method not in METHODS:
        raise InputError(f"unknown method '{method}'; choose one of {', '.join(METHODS)}")
    return method
