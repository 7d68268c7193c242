"""Which kind of file a path holds, and the reader for it."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from calcspot.errors import InputError, NotAnImageError, RefusalCode
from calcspot.mammogram import Header, Mammogram
from calcspot.reading.spacing import choose_spacing

MAX_FILE_BYTES = 800_000_000
IMAGE_SUFFIXES = {".dcm", ".dicom", ".png", ".tif", ".tiff", ".pgm", ".ppm", ".jpg", ".jpeg", ".ljpeg"}
OTHER_IMAGE_SUFFIXES = {".bmp", ".gif", ".webp", ".jp2", ".j2k", ".jxl", ".heic", ".avif", ".nii", ".mha", ".nrrd"}

# DICOM comes first, as its preamble may hold a TIFF header. Old files have none, and start at group 0002 or 0008.
_SIGNATURES = {
    "DICOM": rb".{128}DICM|[\x02\x08]\x00[\x00-\x16]\x00(?:[A-Z]{2}|.\x00\x00\x00)",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "JPEG": rb"\xff\xd8\xff",
    "PGM": rb"P[2356]\s+(?:#|\d+\s+\d)",
}
_MACOS_SIDECAR = b"\x00\x05\x16\x07"  # "._scan.dcm", left beside each file on a shared drive


def read(
    path: str | Path,
    spacing_mm: float | tuple[float, float] | None = None,
    *,
    force_spacing_mm: float | tuple[float, float] | None = None,
) -> Mammogram:
    """Read a DICOM, PNG, TIFF, PGM or JPEG file. Its content decides which, not its name.

    Args:
        path: The file.
        spacing_mm: The size of a pixel, one number or (x, y), for a file that does not state it.
        force_spacing_mm: The size of a pixel, whatever the file states.

    Raises:
        NotAnImageError: The file is no image, such as a report or a table.
        InputError: The image cannot be used. The message is the path, a colon, then the cause and the remedy.
    """
    with opened(path) as kind:
        if kind == "DICOM":
            from calcspot.reading.dicom import read_dicom

            return read_dicom(Path(path), spacing_mm, force_spacing_mm)

        from calcspot.reading.pictures import read_picture

        check_file_size(Path(path).stat().st_size)
        pixels, cautions = read_picture(Path(path).read_bytes(), kind)
        spacing = choose_spacing(None, spacing_mm, force_spacing_mm)
        return Mammogram(pixels, spacing.mm, header=Header(spacing_source=spacing.source), warnings=cautions)


def read_header(path: str | Path) -> Header:
    """What a file says about its image, without decoding it. It works for images that `read` refuses, too."""
    with opened(path) as kind:
        if kind != "DICOM":
            return Header()

        from calcspot.reading.dicom import read_attributes
        from calcspot.reading.dicom_header import header_of

        return header_of(read_attributes(Path(path)))


@contextmanager
def opened(path: str | Path) -> Iterator[str]:
    """Give the file's kind, and turn whatever goes wrong in reading it into an `InputError` that names it."""
    try:
        # Libraries warn of each irregular header value, and quote it: it could be a name.
        with warnings.catch_warnings(action="ignore"):
            yield _kind_of(Path(path))
    except InputError as error:
        raise type(error)(f"{path}: {error}", error.code) from None
    except (MemoryError, ImportError):
        raise
    except Exception as error:  # decoders raise every kind of exception on damaged input
        if isinstance(error, OSError) and error.filename:
            raise InputError(
                f"{path}: the file cannot be opened ({error.strerror}); check the path", RefusalCode.UNREADABLE
            ) from error
        first_clause = re.split(r"""\bb?['"]| ['"]| - |\. |\n""", str(error))[0]  # and nothing quoted from the file
        raise InputError(
            f"{path}: {damaged(first_clause.strip() or type(error).__name__)}", RefusalCode.DAMAGED
        ) from error


def damaged(detail: str) -> InputError:
    """The refusal of a file that does not hold what it announces."""
    return InputError(f"the file is damaged or truncated ({detail}); copy or export it again", RefusalCode.DAMAGED)


def check_file_size(size_bytes: int) -> None:
    """Refuse a file that is too large to be one mammogram."""
    if size_bytes > MAX_FILE_BYTES:
        raise InputError(
            f"the file holds over {MAX_FILE_BYTES // 10**6} MB, which is the limit; crop or reduce the image",
            RefusalCode.TOO_LARGE,
        )


def _kind_of(path: Path) -> str:
    if path.exists() and not path.is_file():  # opening a pipe would wait for ever
        raise NotAnImageError("this is a folder or a device; give an image file")
    with path.open("rb") as file:
        start = file.read(132)
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return kind
    suffix = "" if start.startswith(_MACOS_SIDECAR) else path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        raise damaged(f"it does not start as a {suffix} file does" if start else "it is empty")
    if suffix in OTHER_IMAGE_SUFFIXES:
        raise InputError(f"{suffix} images are not read; convert it to PNG or TIFF", RefusalCode.UNSUPPORTED_FORMAT)
    raise NotAnImageError("this is not an image; give a DICOM, PNG, TIFF, PGM or JPEG file")
