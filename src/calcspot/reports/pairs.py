"""One exposure stored more than once."""

from collections.abc import Sequence

from calcspot.storage.results import Result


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


def _preference(result: Result) -> tuple[bool, bool]:
    return result.status != "analysed", result.header.raw
