"""The model file: weights, settings, operating points and a card."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from calcspot.errors import InputError
from calcspot.storage.archive import Arrays, pack, unpack
from calcspot.storage.atomic import write_atomically
from calcspot.storage.versions import check_version

FORMAT = 1
MAX_BYTES = 500_000_000


class Figure(BaseModel):
    """A measured value, with its 95% interval and what it was measured on."""

    name: str
    value: float
    low: float | None = None
    high: float | None = None
    sample: str


class OperatingPoint(BaseModel):
    """What happens when clusters that score at least `threshold` are marked. None means not measured."""

    threshold: float
    sensitivity: float | None
    false_per_image: float | None


class Card(BaseModel):
    """Where a model came from and how good it is. It holds no patient id."""

    training_data: list[str] = []
    seed: int = 0
    figures: list[Figure] = []
    terms: str = ""
    notes: list[str] = []
    image_hashes: list[str] = []


class Description(BaseModel):
    """All of a model but its arrays. Clusters without a benign type are marked from `threshold` up."""

    format: int = FORMAT
    method: str
    name: str
    threshold: float
    settings: dict[str, Any] = {}
    operating_points: list[OperatingPoint] = []  # strictest first
    card: Card = Card()


@dataclass(frozen=True, eq=False)
class Model:
    """A trained detector, as it is stored."""

    description: Description
    arrays: Arrays

    @cached_property
    def sha256(self) -> str:
        """The hash of the model's file."""
        return hashlib.sha256(self._packed()).hexdigest()

    def save(self, path: Path) -> None:
        write_atomically(path, self._packed())

    def _packed(self) -> bytes:
        return pack(self.description.model_dump(), self.arrays)


def read_model(path: Path) -> Model:
    """Open a model file. No code in it is run."""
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
        model = Model(Description.model_validate(document), arrays)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}: the model's description is wrong at '{key}' ({first['msg']}); {remedy}") from None
    vars(model)["sha256"] = hashlib.sha256(content).hexdigest()  # spares packing it again
    return model
