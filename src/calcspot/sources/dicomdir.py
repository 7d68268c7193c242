"""The files that a DICOMDIR lists (DICOM PS3.3, annex F)."""

from collections.abc import Callable, Iterable
from pathlib import Path

from calcspot.reading.files import errors_naming
from calcspot.storage.results import result_name


def is_dicomdir(location: str) -> bool:
    return _plain(location.rpartition("/")[2]) == "dicomdir"


def referenced_files(dicomdir: Path) -> list[str]:
    """Their paths from its folder, out of which none can lead."""
    from pydicom import dcmread

    with errors_naming(dicomdir):
        records = dcmread(dicomdir).DirectoryRecordSequence
        ids = [record.ReferencedFileID for record in records if record.get("ReferencedFileID")]
        return [result_name(parts if isinstance(parts, str) else "/".join(parts)) for parts in ids]


def speller(paths: Iterable[str]) -> Callable[[str], str]:
    """What gives the one of `paths` that a DICOMDIR means. Systems show a CD's names in either case, some with ";1"."""
    exact = set(paths)
    by_plain = {_plain(path): path for path in sorted(exact)}
    return lambda path: path if path in exact else by_plain.get(_plain(path), path)


def _plain(path: str) -> str:
    return path.lower().removesuffix(";1").removesuffix(".")
