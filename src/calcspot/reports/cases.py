"""Which images make a case, and which of them are one exposure stored more than once."""

import hashlib
from collections.abc import Sequence

from calcspot.mammogram import Header
from calcspot.storage.index import Entry
from calcspot.storage.results import Result


def case_key(name: str, header: Header) -> str:
    """What the images of one case share: the study, else the patient and date. Failing both, an image stands alone."""
    if header.study_uid or header.patient_id:
        return f"{header.patient_id or ''}\n{header.study_uid or header.study_date or ''}"
    return name


def case_id(result: Result) -> str:
    """The name of a result's case, in a results folder's index and reports."""
    return short_id(case_key(result.image, result.header))


def short_id(text: str) -> str:
    """A stand-in for any text that is safe in an address or a file name."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:20]


def counted_once(results: Sequence[Result]) -> list[Result]:
    """One result for each exposure among a study's results, in their order.

    Copies share an image UID, and a presentation image names its raw image. Of these an analysed one stands for
    the exposure, the presentation image before the raw one. Images of one view are never paired by that alone.
    """
    raw_uids = {result.header.image_uid for result in results if result.header.raw} - {None}
    chosen: dict[str | int, int] = {}
    for index in sorted(range(len(results)), key=lambda index: _preference(results[index])):
        header = results[index].header
        exposure = header.source_uid if header.source_uid in raw_uids else header.image_uid
        chosen.setdefault(exposure or index, index)
    return [results[index] for index in sorted(chosen.values())]


def entries_counted_once(entries: Sequence[Entry]) -> list[Entry]:
    """The entries whose results `counted_once` keeps."""
    kept = {result.image for result in counted_once([entry.result for entry in entries])}
    return [entry for entry in entries if entry.result.image in kept]


def _preference(result: Result) -> tuple[bool, bool]:
    return result.status != "analysed", result.header.raw
