"""Which files of a study are one exposure. Images with different pixels never are, whatever their UIDs claim."""

from collections import defaultdict
from collections.abc import Sequence

from calcspot.errors import RefusalCode
from calcspot.mammogram import Header
from calcspot.storage.results import Result

# Faults that sending the same image again can mend.
_MENDABLE = (
    RefusalCode.DAMAGED,
    RefusalCode.UNREADABLE,
    RefusalCode.UNSUPPORTED_FORMAT,
    RefusalCode.NO_SPACING,
    RefusalCode.IMPLAUSIBLE_SPACING,
)


def find_duplicates(results: Sequence[Result]) -> dict[str, str]:
    """For the name of each file that repeats an exposure, the name of the file that stands for it.

    An analysed file stands before one that is not, a presentation image before its raw one, and else the first given.
    """
    copies = _copies(results)
    twins = _raw_twins([result for result in results if result.image not in copies])
    return {name: twins.get(original, original) for name, original in copies.items()} | twins


def _copies(results: Sequence[Result]) -> dict[str, str]:
    copies = {}
    kept_by_key: dict[str | None, list[Result]] = defaultdict(list)
    for result in sorted(results, key=lambda result: result.findings is None):
        hashes, uid = (result.content_hash, result.input_sha256), result.header.image_uid
        keys = hashes if result.content_hash else (*hashes, uid)
        candidates = (kept for key in filter(None, keys) for kept in kept_by_key[key])
        if original := next((kept for kept in candidates if _is_copy(kept, result)), None):
            copies[result.image] = original.image
        else:
            for key in (*hashes, uid):
                kept_by_key[key].append(result)
    return copies


def _raw_twins(results: Sequence[Result]) -> dict[str, str]:
    """Each presentation image is paired with one raw image that it names. A shared view alone proves nothing."""
    mammograms = sorted((result for result in results if not result.unsupported), key=lambda one: one.findings is None)
    unpaired: dict[str | None, list[Result]] = defaultdict(list)
    for result in mammograms:
        if result.header.raw and result.header.image_uid:
            unpaired[result.header.image_uid].append(result)
    twins = {}
    for shown in (result for result in mammograms if not result.header.raw):
        named = unpaired[shown.header.source_uid]
        if raw := next((raw for raw in named if _same_view(raw.header, shown.header)), None):
            named.remove(raw)
            repeat, original = (shown, raw) if raw.findings and not shown.findings else (raw, shown)
            twins[repeat.image] = original.image
    return twins


def _is_copy(kept: Result, other: Result) -> bool:
    """Pixels decide where both were read. The UID decides only for a file whose pixels were not."""
    if kept.unsupported != other.unsupported:
        return False
    same_uid = kept.header.image_uid is not None and kept.header.image_uid == other.header.image_uid
    if kept.content_hash and other.content_hash:
        return kept.content_hash == other.content_hash and (same_uid or _same_view(kept.header, other.header))
    if not _same_view(kept.header, other.header):
        return False
    if kept.input_sha256 and other.input_sha256 and other.status in ("analysed", "pending"):
        # Without a hash of the pixels, as in the first release's results, equal findings show equal pixels.
        return kept.input_sha256 == other.input_sha256 or (same_uid and _same_findings(kept, other))
    return same_uid and other.status != "analysed" and other.code in (None, kept.code, *_MENDABLE)


def _same_findings(first: Result, second: Result) -> bool:
    if first.findings is None or second.findings is None:
        return False
    return first.findings.all_clusters == second.findings.all_clusters and first.counts == second.counts


def _same_view(first: Header, second: Header) -> bool:
    """Whether nothing that both state differs."""
    stated = (first.laterality, second.laterality), (first.view, second.view)
    return all(one == other or None in (one, other) for one, other in stated)
