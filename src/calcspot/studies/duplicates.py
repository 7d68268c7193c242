"""Which files of a study show one exposure: copies, corrections, raw images, and synthetic views beside true ones.

Images with different pixels are never copies, whatever their UIDs claim.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from calcspot.errors import RefusalCode
from calcspot.mammogram import NO_PLACE, Header
from calcspot.storage.results import Result
from calcspot.studies.view import is_same_view

# Faults that sending the same image again can mend.
_MENDABLE = (
    RefusalCode.DAMAGED,
    RefusalCode.UNREADABLE,
    RefusalCode.UNSUPPORTED_FORMAT,
    RefusalCode.NO_SPACING,
    RefusalCode.IMPLAUSIBLE_SPACING,
    RefusalCode.IMPOSSIBLE_SIZE,
)


def find_duplicates(results: Sequence[Result]) -> dict[str, str]:
    """For the name of each file that repeats an exposure, the name of the file that stands for it.

    An analysed file stands before one that is not, a correction before what it corrects, a presentation image before
    its raw one, a true 2-D view before a synthetic one, and else the first given.
    """
    duplicates: dict[str, str] = {}
    for find in (_copies, _raw_twins, _synthetic_twins):
        found = find([result for result in results if result.image not in duplicates])
        duplicates = {name: found.get(original, original) for name, original in duplicates.items()} | found
    return duplicates


def with_open_corrections(results: Sequence[Result], duplicates: Mapping[str, str]) -> tuple[Result, ...]:
    """The results, with a warning and no place on each image of which two files disagree, and neither is the later."""
    by_name = {result.image: result for result in results}
    for name, original in duplicates.items():
        kept, other = by_name[original], by_name[name]
        same_image = kept.header.image_uid and kept.header.image_uid == other.header.image_uid
        if not (same_image and kept.findings and other.findings) or _revised(kept) > _revised(other):
            continue
        ours, theirs = _description(kept), _description(other)
        if differing := [fact for fact in ours if ours[fact] and theirs[fact] and ours[fact] != theirs[fact]]:
            said = " and ".join(f"{fact} ({ours[fact]} or {theirs[fact]})" for fact in differing)
            warning = f"{NO_PLACE}two files of this image conflict on its {said}: remove the one that was corrected"
            findings = replace(kept.findings, landmarks=None, warnings=(*kept.findings.warnings, warning))
            header = replace(kept.header, laterality=None) if "side" in differing else kept.header
            by_name[original] = replace(kept, header=header, findings=findings, warnings=(*kept.warnings, warning))
    return tuple(by_name[result.image] for result in results)


def _description(result: Result) -> dict[str, str | None]:
    header = result.header
    return {
        "side": header.laterality,
        "view": header.view and " ".join((header.view, *header.view_modifiers)),
        "orientation": header.orientation and "\\".join(header.orientation),
        "spacing": result.spacing_mm and "{:.4g} x {:.4g} mm".format(*result.spacing_mm),
    }


def _revised(result: Result) -> str:
    return result.header.revised or ""


def _copies(results: Sequence[Result]) -> dict[str, str]:
    copies = {}
    kept_by_key: dict[str | None, list[Result]] = defaultdict(list)
    latest_first = sorted(results, key=_revised, reverse=True)
    for result in sorted(latest_first, key=lambda one: (one.findings is None, one.header.image_kind == "synthetic")):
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
        if raw := next((raw for raw in named if _may_be_one_view(raw.header, shown.header)), None):
            named.remove(raw)
            repeat, original = (shown, raw) if raw.findings and not shown.findings else (raw, shown)
            twins[repeat.image] = original.image
    return twins


def _synthetic_twins(results: Sequence[Result]) -> dict[str, str]:
    """A synthetic view counts only where its breast has no true 2-D image of that view that can be analysed."""
    synthetic = [result for result in results if result.header.image_kind == "synthetic" and not result.unsupported]
    true = [one for one in results if one.header.image_kind != "synthetic" and one.status in ("analysed", "pending")]
    return {
        made.image: taken.image
        for made in synthetic
        for taken in reversed(true)
        if is_same_view(made.header, taken.header)
    }


def _is_copy(kept: Result, other: Result) -> bool:
    """Pixels decide where both were read. The UID decides only for a file whose pixels were not."""
    if kept.unsupported != other.unsupported:
        return False
    same_uid = kept.header.image_uid is not None and kept.header.image_uid == other.header.image_uid
    if kept.content_hash and other.content_hash:
        return kept.content_hash == other.content_hash and (same_uid or _may_be_one_view(kept.header, other.header))
    if not _may_be_one_view(kept.header, other.header):
        return False
    if kept.input_sha256 and other.input_sha256 and other.status in ("analysed", "pending"):
        # Without a hash of the pixels, as in the first release's results, equal findings show equal pixels.
        return kept.input_sha256 == other.input_sha256 or (same_uid and _same_findings(kept, other))
    return same_uid and other.status != "analysed" and other.code in (None, kept.code, *_MENDABLE)


def _same_findings(first: Result, second: Result) -> bool:
    if first.findings is None or second.findings is None:
        return False
    return first.findings.all_clusters == second.findings.all_clusters and first.counts == second.counts


def _may_be_one_view(first: Header, second: Header) -> bool:
    """Whether nothing that both state differs."""
    stated = (first.laterality, second.laterality), (first.view, second.view)
    return all(one == other or None in (one, other) for one, other in stated)
