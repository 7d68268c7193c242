"""Images that lie in a dataset's folder, but that its table does not list."""

import os
from collections.abc import Iterable
from pathlib import Path

from calcspot.datasets import cbis_ddsm
from calcspot.datasets.folder import find_entry
from calcspot.datasets.loading import load_every_row
from calcspot.storage.index import INDEX_FOLDER

_IMAGE_SUFFIXES = {".dcm", ".dicom", ".ima", ".png", ".jpg", ".jpeg", ".jp2", ".tif", ".tiff", ".pgm", ".bmp", ".zip"}
_OTHER_SUFFIXES = {".csv", ".json", ".txt", ".xml", ".md"}
_DICOM_PREAMBLE_BYTES = 128


def unlisted_images(folder: Path, listed: Iterable[Path] | None = None) -> list[str]:
    """The image files below `folder` that its images.csv leaves out, by their paths from it.

    Hidden folders, and those that this program wrote results or plots to, are passed over. CBIS-DDSM as
    downloaded gives the DICOM files that its tables do not name, and the other public data sets give none.

    Args:
        folder: A dataset.
        listed: The file of each of its rows, chosen or not. By default the table is read.
    """
    if not find_entry(folder, "images.csv"):
        return cbis_ddsm.unmatched_files(table) if (table := cbis_ddsm.find_table(folder)) else []
    paths = (image.path for image in load_every_row(folder)) if listed is None else listed
    known = {os.path.relpath(path, folder) for path in paths}
    unlisted = []
    for parent, folders, files in os.walk(folder):
        place = Path(parent).relative_to(folder)
        if place.parts and (INDEX_FOLDER in folders or "evaluation.json" in files):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        names = (os.path.join(*place.parts, name) for name in files if not name.startswith("."))  # noqa: PTH118
        unlisted += [Path(name).as_posix() for name in names if name not in known and _is_image(folder / name)]
    return sorted(unlisted)


def _is_image(path: Path) -> bool:
    """By its suffix or, as a CD's files have none, by DICOM's signature."""
    suffix = path.suffix.lower()
    if suffix in _IMAGE_SUFFIXES:
        return True
    if suffix in _OTHER_SUFFIXES or path.name.upper() == "DICOMDIR" or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return file.read(_DICOM_PREAMBLE_BYTES + 4)[_DICOM_PREAMBLE_BYTES:] == b"DICM"
    except OSError:
        return False
