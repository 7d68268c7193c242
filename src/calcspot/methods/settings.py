"""A method's typed settings: the options of `train --set`, and the input settings and arrays of a model file."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from calcspot.errors import InputError
from calcspot.storage.model_file import Description


class Options(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """What `train --set` can change. A method's subclass gives each option a type, a default and a range."""


class InputSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The constants that a method's weights depend on. They are stored in the model, and the method reads them there.

    `version` stands for the code that uses them: raise it when the same settings would give other features. A
    subclass gives its fields no defaults, so that a file which lacks one is refused.
    """

    version: int


SomeOptions = TypeVar("SomeOptions", bound=Options)
SomeInputs = TypeVar("SomeInputs", bound=InputSettings)


def parse_options(kind: type[SomeOptions], method: str, options: Mapping[str, str]) -> SomeOptions:
    """The options of `train --set KEY=VALUE`, checked."""
    if unknown := sorted(options.keys() - kind.model_fields.keys()):
        raise InputError(f"the {method} method has no setting '{unknown[0]}'; it has {', '.join(kind.model_fields)}")
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        raise InputError(f"--set {key}={options[key]} is wrong: {first['msg'].lower()}") from None


def read_inputs(description: Description, *, format_1: SomeInputs, newest_version: int = 1) -> SomeInputs:
    """An older model's input settings, checked.

    Args:
        description: The model's.
        format_1: The values that were constants in the code that wrote format 1. They must never change.
        newest_version: The highest `InputSettings.version` that the method can compute.
    """
    if description.inputs is None:
        return format_1
    return stored_inputs(type(format_1), description, newest_version)


def stored_inputs(kind: type[SomeInputs], description: Description, newest_version: int) -> SomeInputs:
    """The input settings in a model's file, checked. `newest_version` is the highest that the method can compute."""
    version = (description.inputs or {}).get("version")
    if isinstance(version, int) and version > newest_version:
        raise ValueError(f"its input settings have version {version}, which needs a newer calcspot")
    try:
        return kind.model_validate(description.inputs)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"input setting '{'.'.join(map(str, first['loc']))}': {first['msg'].lower()}") from None


def check_shapes(arrays: Mapping[str, np.ndarray], shapes: Mapping[str, tuple[int | None, ...]]) -> None:
    """Raise ValueError unless each named array is there, is finite and has its shape. None stands for any length."""
    for name, shape in shapes.items():
        if name not in arrays:
            raise ValueError(f"it lacks the array '{name}'")
        array = arrays[name]
        if array.ndim != len(shape) or any(
            wanted not in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        ):
            wanted = ", ".join("any" if length is None else str(length) for length in shape)
            raise ValueError(f"its array '{name}' has shape {array.shape}, where its settings need ({wanted})")
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise ValueError(f"its array '{name}' holds values that are not finite numbers")
