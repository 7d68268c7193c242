"""One exam's mammograms, from a PACS into a folder of its own."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from pydicom import dcmread

from calcspot.pacs.connection import Pacs, PacsAccessError, PacsError, PacsUnavailableError, is_uid
from calcspot.pacs.search import Exam, ListedImage, is_mammogram, mammograms_of
from calcspot.reading.dicom_values import text
from calcspot.storage.atomic import write_atomically

_RECORD = ".fetched.json"  # only a cache: without it, the PACS is asked again


class Download(NamedTuple):
    """The exam's files, how many other things it holds, and why each missing mammogram is missing."""

    files: list[Path]
    skipped: int
    failures: list[str]
    asked_pacs: bool = True


def download(
    pacs: Pacs,
    exam: Exam,
    parent: Path,
    choose: Callable[[list[ListedImage]], Sequence[ListedImage]] = list,
) -> Download:
    """Get what `parent`/STUDY_UID lacks. A file is there whole or not at all, so one that is there is not asked for.

    Raises:
        PacsError: The exam cannot be listed, or the PACS is away. One image that it will not give is only a failure.
    """
    if not is_uid(exam.uid):
        raise PacsError("its study UID is missing or invalid")
    folder = parent / exam.uid
    objects, names, skipped, unwanted = _read_record(folder)
    files = [folder / name for name in names]
    if objects and objects == exam.objects and all(file.is_file() for file in files):
        return Download(files, skipped, [], asked_pacs=False)
    images, skipped = mammograms_of(pacs, exam)
    files, failures = [], []
    for image in choose(images):
        file = folder / f"{image.uid}.dcm"
        try:
            if not (file.is_file() or image.uid in unwanted or _retrieve(pacs, exam, image, file)):
                unwanted.append(image.uid)
        except (PacsUnavailableError, PacsAccessError):
            raise
        except PacsError as error:
            failures.append(str(error))
        files += [file] if file.is_file() else []
    skipped += len(unwanted)
    if files or unwanted:
        record = ["" if failures else exam.objects, [file.name for file in files], skipped, unwanted]
        write_atomically(folder / _RECORD, json.dumps(record))
    return Download(files, skipped, failures)


def _retrieve(pacs: Pacs, exam: Exam, image: ListedImage, file: Path) -> bool:
    """Keep the image, unless its own header shows what the query did not: that it is no 2-D mammogram."""
    content = pacs.retrieve(exam.uid, image.series_uid, image.uid)
    try:
        attributes = dcmread(BytesIO(content), stop_before_pixels=True)
        wanted, uid = is_mammogram(attributes), text(attributes, "SOPInstanceUID")
    except Exception:  # damage raises every kind, and the message may quote a name
        raise PacsError("it sent a file whose header cannot be read") from None
    if uid != image.uid:
        raise PacsError("it sent another image than the one asked for")
    if wanted:
        write_atomically(file, content, durable=True)
    return wanted


def _read_record(folder: Path) -> tuple[str, list[str], int, list[str]]:
    with suppress(OSError, ValueError, TypeError):
        objects, names, skipped, unwanted = json.loads((folder / _RECORD).read_text())
        return objects, names, skipped, unwanted
    return "", [], 0, []
