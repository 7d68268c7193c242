"""The errors that users are meant to see."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import StrEnum
from typing import Any


class RefusalCode(StrEnum):
    """Why input was refused, for a program to act on. Results store these values, so they never change."""

    UNREADABLE = "unreadable"
    NOT_AN_IMAGE = "not_an_image"
    DAMAGED = "damaged"
    UNSUPPORTED_FORMAT = "unsupported_format"
    TOO_LARGE = "too_large"
    TOO_SMALL = "too_small"
    NO_SPACING = "no_spacing"
    IMPLAUSIBLE_SPACING = "implausible_spacing"
    INVALID_PIXELS = "invalid_pixels"
    FLAT = "flat"
    MASK = "mask"
    COLOUR = "colour"
    NOISE = "noise"
    NO_BREAST = "no_breast"
    IMPOSSIBLE_SIZE = "impossible_size"
    TOMOSYNTHESIS = "tomosynthesis"
    SYNTHETIC = "synthetic"  # only in results of 0.2.0 and earlier
    CONTRAST = "contrast"
    BIOPSY = "biopsy"
    SPECIMEN = "specimen"
    SCREEN_CAPTURE = "screen_capture"
    OTHER_MODALITY = "other_modality"
    OTHER = "other"

    @property
    def cause(self) -> str:
        """A short phrase for a summary. Unlike an error's message, it holds nothing from the file."""
        return _CAUSES[self]


_CAUSES = {
    RefusalCode.UNREADABLE: "the file cannot be opened",
    RefusalCode.NOT_AN_IMAGE: "not an image",
    RefusalCode.DAMAGED: "the file is damaged or truncated",
    RefusalCode.UNSUPPORTED_FORMAT: "a file format that is not read",
    RefusalCode.TOO_LARGE: "the image is too large",
    RefusalCode.TOO_SMALL: "the image is too small",
    RefusalCode.NO_SPACING: "the file states no usable pixel spacing",
    RefusalCode.IMPLAUSIBLE_SPACING: "the pixel spacing is implausible",
    RefusalCode.INVALID_PIXELS: "the pixels are not a 2-D array of finite numbers",
    RefusalCode.FLAT: "the image is flat",
    RefusalCode.MASK: "a mask, not a mammogram",
    RefusalCode.COLOUR: "a colour picture",
    RefusalCode.NOISE: "noise, not a mammogram",
    RefusalCode.NO_BREAST: "no breast was found in the image",
    RefusalCode.IMPOSSIBLE_SIZE: "the size is impossible at this spacing",
    RefusalCode.TOMOSYNTHESIS: "a tomosynthesis image",
    RefusalCode.SYNTHETIC: "a synthetic 2-D image",
    RefusalCode.CONTRAST: "a contrast-enhanced image",
    RefusalCode.BIOPSY: "a biopsy image",
    RefusalCode.SPECIMEN: "a specimen image",
    RefusalCode.SCREEN_CAPTURE: "a screen capture or a document",
    RefusalCode.OTHER_MODALITY: "another modality or body part",
    RefusalCode.OTHER: "another cause",
}


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the cause and the remedy.

    Attributes:
        code: The cause as a `RefusalCode`. Messages may be reworded; codes stay.

    Example:
        >>> import calcspot
        >>> try:
        ...     calcspot.Mammogram([[0, 1]], spacing_mm=0.07)
        ... except calcspot.InputError as error:
        ...     print(error.code)
        too_small
    """

    def __init__(self, message: str, code: RefusalCode = RefusalCode.OTHER) -> None:
        super().__init__(message)
        self.code = code


class NotAnImageError(InputError):
    """A file that is no image at all, such as a report or a DICOMDIR. A folder search skips it."""

    def __init__(self, message: str, code: RefusalCode = RefusalCode.NOT_AN_IMAGE) -> None:
        super().__init__(message, code)


class UnsupportedImageError(InputError):
    """A sound image of a kind that is not analysed, such as tomosynthesis or another modality."""


def without_place(error: object, place: object) -> str:
    """An error's message without the file or row that it starts with, for where that is said already or is private."""
    return str(error).removeprefix(f"{place}: ")


_ignoring = ContextVar("ignoring", default=False)


class _WhileIgnoring(type):
    def __subclasscheck__(cls, _category: type) -> bool:
        return _ignoring.get()


class _IgnoredWarning(Warning, metaclass=_WhileIgnoring):
    """As the category of a filter, it matches every warning inside `warnings_ignored`, and none elsewhere."""


@contextmanager
def warnings_ignored() -> Iterator[None]:
    """Ignore this thread's warnings. `warnings.catch_warnings` acts on all threads, and two at once never undo it."""
    filters: Any = warnings.filters
    ignore, token = ("ignore", None, _IgnoredWarning, None, 0), _ignoring.set(True)
    filters.insert(0, ignore)
    try:
        yield
    finally:
        _ignoring.reset(token)
        with suppress(ValueError):  # the filters were reset meanwhile
            filters.remove(ignore)
