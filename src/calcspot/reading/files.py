"""Which kind of file a source holds, and errors that name it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, BytesIO, FileIO
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

from calcspot.errors import InputError, NotAnImageError, RefusalCode, warnings_ignored

if TYPE_CHECKING:
    from pydicom import Dataset

ImageSource: TypeAlias = "str | os.PathLike[str] | BinaryIO | Dataset"

MAX_FILE_BYTES = 800_000_000
IMAGE_SUFFIXES = {".dcm", ".dicom", ".ima", ".png", ".tif", ".tiff", ".pgm", ".ppm", ".jpg", ".jpeg", ".ljpeg"}
OTHER_IMAGE_SUFFIXES = {".bmp", ".gif", ".webp", ".jp2", ".j2k", ".jxl", ".heic", ".avif", ".nii", ".mha", ".nrrd"}

# DICOM comes first, as its preamble may hold a TIFF header. Old files have none, and start at group 0002 or 0008.
_SIGNATURES = {
    "DICOM": rb".{128}DICM|[\x02\x08]\x00[\x00-\x16]\x00(?:[A-Z]{2}|.\x00\x00\x00)",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "JPEG": rb"\xff\xd8\xff",
    "PGM": rb"P[2356]\s+(?:#|\d+\s+\d)",
}
_SIGNATURE_BYTES = 132
_MACOS_SIDECAR = b"\x00\x05\x16\x07"  # "._scan.dcm", left beside each file on a shared drive
# Images on a CD or from a PACS have no extension, or end in a number of their UID.
_NO_EXTENSION = re.compile(r"[^._][^.]*|[^._].*\.[0-9]+")
_NUMBERED_IMAGE = re.compile(r"(IM|IMG|IMAGE)[-_]?[0-9]+", re.IGNORECASE)
_OFTEN_EMPTY = re.compile(r"lock|readme|version|licen[cs]e|notes|done|success|dicomdir|^icon", re.IGNORECASE)


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[str]:
    """Give the file's kind, and turn whatever goes wrong in reading it into an `InputError` that names it."""
    with errors_naming(path), open_binary(path) as file:
        yield kind_of(file, name_of(path))


def name_of(source: ImageSource) -> str:
    """What an error calls the source. A dataset's own text would be its whole header, with the patient's name."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    if is_dicom_dataset(source):
        return "the DICOM dataset"
    if not hasattr(source, "read"):
        raise InputError(
            f"cannot read a {type(source).__name__}; give a path, an open binary file or a pydicom Dataset, "
            "or wrap an array in calcspot.Mammogram"
        )
    name = getattr(source, "name", None)
    return name if isinstance(name, str) else "the open file"


def is_dicom_dataset(source: object) -> bool:
    """Asked of the object, so that reading a PNG file never imports pydicom."""
    return hasattr(source, "group_dataset")


@contextmanager
def errors_naming(source: ImageSource) -> Iterator[None]:
    """Turn whatever goes wrong in reading a source into an `InputError` that names it, and quotes nothing from it."""
    name = name_of(source)
    try:
        # Libraries warn of each irregular header value, and quote it: it could be a name.
        with warnings_ignored():
            yield
    except InputError as error:
        raise type(error)(f"{name}: {error}", error.code) from None
    except (MemoryError, ImportError):
        raise
    except Exception as error:  # decoders raise every kind of exception on damaged input
        if isinstance(error, OSError) and error.filename:
            message = f"{name}: the file cannot be opened ({error.strerror}); check the path"
            raise InputError(message, RefusalCode.UNREADABLE) from None
        unquoted = re.split(r"""\bb?['"]| ['"]| - |\. |\n""", str(error))[0]
        raise InputError(f"{name}: {damaged(unquoted.strip() or type(error).__name__)}", RefusalCode.DAMAGED) from None


def open_binary(source: ImageSource) -> BinaryIO:
    """A seekable file of our own, at its start. The caller's open file is read from its start, and is left open."""
    if not isinstance(source, str | os.PathLike):
        return _in_memory(source)  # type: ignore[arg-type]
    path = Path(source)
    if path.exists() and not path.is_file():  # opening a pipe would wait for ever
        raise NotAnImageError("this is a folder or a device; give an image file")
    return _BoundedFile(path)


def kind_of(file: BinaryIO, name: str) -> str:
    """DICOM, PNG, TIFF, JPEG or PGM, by the first bytes. The name only tells a damaged image from another file."""
    start = file.read(_SIGNATURE_BYTES)
    file.seek(0)
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return kind
    path = PurePath(name)
    if not start.startswith(_MACOS_SIDECAR):
        suffix = path.suffix.lower()
        named_as_image = suffix in IMAGE_SUFFIXES or _NUMBERED_IMAGE.fullmatch(path.name)
        may_be_image = _NO_EXTENSION.fullmatch(path.name) and not _OFTEN_EMPTY.search(path.name)
        if not any(start) and (named_as_image or may_be_image):
            raise damaged("it holds only zeros where its header should be" if start else "it is empty")
        if named_as_image:
            raise damaged(f"it does not start as a {suffix or 'DICOM'} file does")
        if suffix in OTHER_IMAGE_SUFFIXES:
            raise InputError(f"{suffix} images are not read; convert it to PNG or TIFF", RefusalCode.UNSUPPORTED_FORMAT)
    raise NotAnImageError("this is not an image; give a DICOM, PNG, TIFF, PGM or JPEG file")


def damaged(detail: str) -> InputError:
    """The refusal of a file that does not hold what it announces."""
    return InputError(f"the file is damaged or truncated ({detail}); copy or export it again", RefusalCode.DAMAGED)


def size_of(file: BinaryIO) -> int:
    """The file's length in bytes."""
    position, size_bytes = file.tell(), file.seek(0, os.SEEK_END)
    file.seek(position)
    return size_bytes


def check_file_size(size_bytes: int) -> None:
    """Refuse a file that is too large to be one mammogram."""
    if size_bytes > MAX_FILE_BYTES:
        raise InputError(
            f"the file holds over {MAX_FILE_BYTES // 10**6} MB, which is the limit; crop or reduce the image",
            RefusalCode.TOO_LARGE,
        )


class _BoundedFile(BufferedReader):
    """A file that sets aside no more memory than its own size, though a damaged length may ask for gigabytes."""

    def __init__(self, path: Path) -> None:
        super().__init__(FileIO(str(path)))
        self._size = path.stat().st_size

    def read(self, size: int | None = -1) -> bytes:
        return super().read(size and min(size, self._size))


def _in_memory(file: BinaryIO) -> BytesIO:
    if getattr(file, "closed", False) or not isinstance(file.read(0), bytes):
        raise InputError("it is closed, or open as text; open it with mode 'rb'", RefusalCode.UNREADABLE)
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)
    copy = BytesIO()
    while chunk := file.read(2**24):
        copy.write(chunk)
        check_file_size(copy.tell())
    copy.seek(0)
    return copy
