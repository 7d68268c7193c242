"""The model file: weights, settings, operating points and a card. Nothing in a loaded model can be changed."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BaseModel, Field, ValidationError

from calcspot.errors import InputError
from calcspot.mammogram import ImageKind
from calcspot.storage.archive import pack, unpack
from calcspot.storage.atomic import write_atomically
from calcspot.storage.model_migration import migrate_description
from calcspot.storage.read_only import ReadOnlyDict, read_only
from calcspot.storage.versions import check_version

FORMAT = 3
MAX_BYTES = 500_000_000

_Settings = Annotated[dict[str, Any], AfterValidator(read_only)]


class Figure(BaseModel, frozen=True):
    """A measured value, with its 95% interval and what it was measured on.

    Programs find a figure by `key`, such as `cluster@0.65`; `name` is its caption. A card may hold one key several
    times, once for each `source`, such as "INbreast, held out".
    """

    key: str = ""
    source: str = ""
    name: str
    value: float
    low: float | None = None
    high: float | None = None
    sample: str


class OperatingPoint(BaseModel, frozen=True):
    """What happens on one kind of whole image when clusters from `threshold` up are marked. None is not measured.

    Attributes:
        kind: None if the images did not state theirs.
        clusters: The number of true clusters behind `sensitivity`.
        images: The number of images behind `false_per_image`.
        held_out: Whether their patients had no part in training, nor in choosing the model's settings.
        source: Their data set, such as "INbreast".
    """

    threshold: float
    sensitivity: float | None = None
    false_per_image: float | None = None
    kind: ImageKind | None = None
    clusters: int | None = None
    images: int | None = None
    held_out: bool = False
    source: str = ""


class AnswerThresholds(BaseModel, frozen=True):
    """The scores at which a diagnosis is safe to give. An answer whose threshold is None is never given.

    Attributes:
        normal_below: A region is `normal` if its finding score is below this.
        benign_below: Any other region is `benign` if its pathology score is below this.
        malignant_from: An abnormal region is `malignant` if its pathology score reaches this.
        rates: What these thresholds gave on patients that the model had not seen.
    """

    normal_below: float | None = None
    benign_below: float | None = None
    malignant_from: float | None = None
    rates: tuple[Figure, ...] = ()


class DiagnosisCalibration(BaseModel, frozen=True):
    """Where a model's diagnosis is safe on one kind of image, and what that was measured on.

    Attributes:
        kind: None if the images did not state theirs. It then holds for no image.
        one_view: For a region that is judged alone.
        several_views: For the combined scores of a lesion's views; None if too few lesions had several.
        measured_on: The regions behind the rates, as a phrase.
        cancer_share: The share of cancers among the regions with a pathology; None if none had one.
        figures: Each step's AUC and balanced accuracy on one view.
    """

    kind: ImageKind | None = None
    one_view: AnswerThresholds
    several_views: AnswerThresholds | None = None
    measured_on: str
    cancer_share: float | None = None
    figures: tuple[Figure, ...] = ()

    def figure(self, key: str) -> Figure | None:
        return next((figure for figure in self.figures if figure.key == key), None)


class Card(BaseModel, frozen=True):
    """Where a model came from and how good it is. It holds no patient id."""

    training_data: tuple[str, ...] = ()
    seed: int = 0
    figures: tuple[Figure, ...] = ()
    terms: str = ""
    notes: tuple[str, ...] = ()
    image_hashes: tuple[str, ...] = ()

    def figure(self, key: str, source: str = "") -> Figure | None:
        """The figure with this key and source, if the card has it."""
        return next((figure for figure in self.figures if (figure.key, figure.source) == (key, source)), None)


class Description(BaseModel, frozen=True):
    """All of a model but its arrays.

    Attributes:
        threshold: Clusters are marked from this score up.
        settings: The method's options, and values that training chose.
        inputs: How the method turns an image into what its weights expect: see `methods.settings.read_inputs`.
            It is None in a model that was trained in format 1.
        operating_points: Strictest first.
        diagnosis: One for each kind of image that it was measured on. `methods.claims` says what they allow.
    """

    format: int = FORMAT
    method: str
    name: str
    threshold: float
    settings: _Settings = Field(default_factory=ReadOnlyDict)
    inputs: _Settings | None = None
    operating_points: tuple[OperatingPoint, ...] = ()
    diagnosis: tuple[DiagnosisCalibration, ...] = ()
    card: Card = Card()


@dataclass(frozen=True, eq=False)
class Model:
    """A trained detector, as `load_model` and `train` give it. It cannot be changed.

    Attributes:
        description: Its method, threshold, settings, operating points and card.
        arrays: Its weights, by name.

    Example:
        >>> import calcspot
        >>> model = calcspot.load_model(method="wavelet")
        >>> model.description.settings["variant"]
        'refined'
    """

    description: Description
    arrays: Mapping[str, np.ndarray]

    def __post_init__(self) -> None:
        object.__setattr__(self, "arrays", read_only(dict(self.arrays)))

    @cached_property
    def sha256(self) -> str:
        """The hash of the file that the model was read from, whatever its format, or else of the one it would make."""
        return hashlib.sha256(self._packed()).hexdigest()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model in the newest format."""
        write_atomically(Path(path), self._packed())

    def _packed(self) -> bytes:
        return pack(self.description.model_dump(), self.arrays)


def read_model(path: Path) -> Model:
    """Open a model file of any released format. No code in it is run."""
    remedy = "give a file made by `calcspot train`"
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")
        content = path.read_bytes()
        document, arrays = unpack(content, MAX_BYTES)
    except OSError as error:
        raise InputError(f"{path}: cannot read the model ({error.strerror}); {remedy}") from None
    except ValueError as error:
        raise InputError(f"{path}: not a model file, or a damaged one ({error}); {remedy}") from None
    check_version(path, "model", document.get("format") if isinstance(document, dict) else None, FORMAT)
    try:
        description = Description.model_validate(migrate_description(document))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}: the model's description is wrong at '{key}' ({first['msg']}); {remedy}") from None
    except (AttributeError, KeyError, TypeError):  # met while migrating
        raise InputError(f"{path}: the model's description is damaged; {remedy}") from None
    model = Model(description, arrays)
    vars(model)["sha256"] = hashlib.sha256(content).hexdigest()  # stored results name their model by this
    return model
