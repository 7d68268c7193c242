"""One way in for every source. Each format's reader is imported when a file needs it, as pydicom is slow to load."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO, cast

from calcspot.mammogram import Header, ImageKind, Mammogram, checked_image_kind
from calcspot.reading.display import Voi, default_window
from calcspot.reading.files import (
    ImageSource,
    check_file_size,
    errors_naming,
    is_dicom_dataset,
    kind_of,
    name_of,
    open_binary,
    size_of,
)
from calcspot.reading.spacing import SpacingMm, choose_spacing

if TYPE_CHECKING:
    from pydicom import Dataset


def read(
    path: ImageSource,
    spacing_mm: SpacingMm | None = None,
    *,
    force_spacing_mm: SpacingMm | None = None,
    image_kind: ImageKind | None = None,
) -> Mammogram:
    """Read a DICOM, PNG, TIFF, PGM or JPEG image. Its content decides which, not its name.

    Args:
        path: A path, a file that is open in binary mode, or a pydicom `Dataset`. An open file is read from its start
            and left open, and a dataset is not changed.
        spacing_mm: The size of a pixel in mm, one number or (x, y), for an image that does not state it.
        force_spacing_mm: The size of a pixel in mm, whatever the image states.
        image_kind: "digital", "synthetic" or "film", for an image that does not state it.

    Returns:
        The image. Its `pixels` have shape (rows, columns), in stored order and with dense tissue bright.

    Raises:
        InputError: The image cannot be used. The message is the file's name, a colon, then the cause and the remedy,
            and `code` says which cause it is.

    Example:
        >>> import calcspot
        >>> image = calcspot.read("demo/images/phantom-1/L-CC.dcm")
        >>> image.spacing_mm, image.header.view
        ((0.1, 0.1), 'CC')
    """
    image_kind = checked_image_kind(image_kind)
    with _opened(path) as (kind, content):
        if kind == "DICOM":
            from calcspot.reading.dicom import read_dicom

            return read_dicom(content, spacing_mm, force_spacing_mm, image_kind)

        from calcspot.reading.pictures import read_picture

        file = cast(BinaryIO, content)
        check_file_size(size_of(file))
        pixels, cautions = read_picture(file.read(), kind)
        spacing = choose_spacing(None, spacing_mm, force_spacing_mm)
        header = Header(spacing_source=spacing.source, image_kind=image_kind)
        return Mammogram(pixels, spacing.mm, header=header, warnings=cautions)


def read_header(source: ImageSource) -> Header:
    """What a source says about its image, without decoding it. It works for images that `read` refuses, too."""
    with _opened(source) as (kind, content):
        if kind != "DICOM":
            return Header()

        from calcspot.reading.dicom import attributes_of
        from calcspot.reading.dicom_header import header_of

        return header_of(attributes_of(content))


def check_header(source: ImageSource, spacing_mm: SpacingMm | None = None) -> Header:
    """Decide from the header alone, as `read` does, whether a source is a mammogram.

    Args:
        source: A path, an open binary file, or a pydicom `Dataset`, which needs no pixels.
        spacing_mm: The spacing, if any, that `read` will be given, as a fallback or forced.

    Raises:
        NotAnImageError: It is no image, such as a report.
        UnsupportedImageError: It is an image of another kind, such as tomosynthesis or a scanned form.
        InputError: It may be a mammogram, but its header cannot be read.
    """
    with _opened(source) as (kind, content):
        if kind != "DICOM":
            return Header()

        from calcspot.reading.dicom import supported_attributes
        from calcspot.reading.dicom_header import header_of

        return header_of(supported_attributes(content, spacing_given=spacing_mm is not None))


def read_vois(source: ImageSource, image: Mammogram) -> list[Voi]:
    """The ways to show `image`, which was read from `source`: its windows, then its tables, else a default."""
    # A header that was wrong about polarity has windows for other values than these.
    if image.voi_attributes is not None and not image.header.raw and not image.inverted:
        from calcspot.reading.dicom_vois import vois_of

        with errors_naming(source):
            if vois := vois_of(image.voi_attributes):
                return vois
    return [default_window(image)]


@contextmanager
def _opened(source: ImageSource) -> Iterator[tuple[str, BinaryIO | Dataset]]:
    with errors_naming(source):
        if is_dicom_dataset(source):
            yield "DICOM", cast("Dataset", source)
        else:
            with open_binary(source) as file:
                yield kind_of(file, name_of(source)), file
