"""A DICOM image's own windows and look-up tables, restated for pixels in which tissue is bright."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydicom import Dataset

from calcspot.reading.dicom import inversion_pivot
from calcspot.reading.dicom_values import numbers, text, values
from calcspot.reading.display import Lut, Voi, Window


def vois_of(dataset: Dataset) -> list[Voi]:
    """The usable windows, then the usable tables."""
    pivot = inversion_pivot(dataset)
    return [*_windows(dataset, pivot), *_tables(dataset, pivot)]


def _windows(dataset: Dataset, pivot: int | None) -> Iterator[Window]:
    stated = text(dataset, "VOILUTFunction")
    function: Any = stated if stated in ("SIGMOID", "LINEAR_EXACT") else "LINEAR"
    names = dict(enumerate(values(dataset, "WindowCenterWidthExplanation")))
    pairs = zip(numbers(dataset, "WindowCenter"), numbers(dataset, "WindowWidth"), strict=False)
    for index, (centre, width) in enumerate(pairs):
        if pivot is not None:
            centre = pivot - centre + (function == "LINEAR")  # a linear window turns about its centre less 0.5
        if width > 0:
            yield Window(str(names.get(index) or f"Window {index + 1}"), centre, width, function)


def _tables(dataset: Dataset, pivot: int | None) -> Iterator[Lut]:
    for index, item in enumerate(values(dataset, "VOILUTSequence")):
        descriptor, entries = numbers(item, "LUTDescriptor"), values(item, "LUTData")
        if len(descriptor) != 3 or not entries:
            continue
        length, first, bits = map(int, descriptor)
        if isinstance(entries[0], bytes):
            word = ">u2" if dataset.original_encoding[1] is False else "<u2"
            table = np.frombuffer(entries[0], "u1" if len(entries[0]) == length else word)
        else:
            table = np.array(entries)
        # Some files declare 16 bits for a table of 12, which would show nearly black.
        used_bits = int(table.max()).bit_length()
        white = 2 ** (bits if bits - 2 <= used_bits <= bits else used_bits) - 1
        brightness = (table / max(white, 1)).astype(np.float32)
        if pivot is not None:
            first, brightness = pivot - (first + len(table) - 1), 1 - brightness[::-1]
        yield Lut(f"{text(item, 'LUTExplanation') or index + 1} (LUT)", first, brightness)
