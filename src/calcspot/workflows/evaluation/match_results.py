"""A folder of results, whoever wrote it, matched with a dataset's truth."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean

from calcspot.datasets import LabelledImage
from calcspot.errors import InputError
from calcspot.evaluation.match_table import ImageMatches, MatchTable, match_image
from calcspot.mammogram import Header
from calcspot.parallel.pool import Pool
from calcspot.progress import Progress
from calcspot.reading import read_header
from calcspot.results.store import ResultStore, read_or_fail
from calcspot.sources.inputs import Input
from calcspot.storage.results import ModelIdentity, Result
from calcspot.storage.stamps import file_sha256
from calcspot.workflows.check_images import fitted_to_size

_BATCH = 500
_BATCHES_WORTH_WORKERS = 8  # fewer are read in less time than a worker takes to start


@dataclass(frozen=True, slots=True)
class MatchedResult:
    """What evaluation keeps of one result. `problem` says why it has no findings."""

    matches: ImageMatches
    problem: str | None = None
    header: Header = field(default_factory=Header)
    model: ModelIdentity | None = None
    threshold: float | None = None
    warnings: tuple[str, ...] = ()


def table_of(results: Sequence[MatchedResult]) -> MatchTable:
    return MatchTable(result.matches for result in results)


def match_results(images: Sequence[LabelledImage], folder: Path, pool: Pool, progress: Progress) -> list[MatchedResult]:
    """Each image's result: the one under its name, or else the one with its file's hash or its image's UID."""
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder; give --results the folder that `calcspot detect` wrote")
    batches = [images[start : start + _BATCH] for start in range(0, len(images), _BATCH)]
    by_name: dict[str, MatchedResult] = {}
    absent: dict[str, str] = {}
    for matched, causes in (pool.map if len(batches) > _BATCHES_WORTH_WORKERS else map)(
        partial(_match_by_name, folder), batches
    ):
        by_name |= matched
        absent |= causes
        progress("Scoring", len(by_name) + len(absent), len(images))
    if absent:
        with ResultStore(folder) as store:
            by_name |= dict(_match_by_content(images, absent, store, pool, progress))
            if not (by_name or any(store.has(name) for name in absent)):
                raise InputError(f"{folder}: it holds no result of these images; run `calcspot detect` on the dataset")
    return [by_name.get(one.name) or MatchedResult(match_image(one, None), absent[one.name]) for one in images]


def _match_by_name(folder: Path, images: Sequence[LabelledImage]) -> tuple[dict[str, MatchedResult], dict[str, str]]:
    """By name, the images that have a result of their present bytes, and the cause for each of the others."""
    matched, absent = {}, {}
    with ResultStore(folder) as store:
        for image in images:
            try:
                result = store.result(Input.of(image))
            except InputError as error:
                absent[image.name] = str(error)
            else:
                matched[image.name] = _match(image, result)
    return matched, absent


def _match_by_content(
    images: Sequence[LabelledImage], absent: dict[str, str], store: ResultStore, pool: Pool, progress: Progress
) -> Iterator[tuple[str, MatchedResult]]:
    """A file that has crossed a DICOM network has other bytes but the same UID. A repeated UID identifies nothing."""
    wanted = {image.name: image for image in images if image.name in absent and image.path.is_file()}
    if not wanted:
        return
    summaries = {Path(path): summary for path, summary in store.summaries(pool.map, progress).items()}
    by_hash = {summary.input_sha256: path for path, summary in summaries.items()}
    by_uid = {summary.header.image_uid: path for path, summary in summaries.items()}
    paths = {name: path for name, image in wanted.items() if (path := by_hash.get(file_sha256(image.path)))}
    uids = {name: uid for name, image in wanted.items() if name not in paths and (uid := _image_uid(image.path))}
    uses = Counter([*uids.values(), *(summary.header.image_uid for summary in summaries.values())])
    taken = {*paths.values(), *(store.path_of(image.name) for image in images if image.name not in absent)}
    for name, uid in uids.items():
        if uid in by_uid and uses[uid] == 2 and by_uid[uid] not in taken:
            paths[name] = by_uid[uid]
    for name, path in paths.items():
        yield name, _match(wanted[name], read_or_fail(path, name))


def _image_uid(path: Path) -> str | None:
    try:
        return read_header(path).image_uid
    except InputError:
        return None


def _match(image: LabelledImage, result: Result) -> MatchedResult:
    if result.width and result.height:
        try:
            image = fitted_to_size(image, result.width, result.height)
        except InputError as error:
            raise InputError(f"{image.path}: {error}") from None
    if image.spacing_mm is None and result.spacing_mm:
        image = replace(image, spacing_mm=fmean(result.spacing_mm))
    if result.header.image_kind not in (None, image.image_kind):
        image = replace(image, image_kind=result.header.image_kind)
    matches = match_image(image, result.findings)
    if result.findings is None:
        return MatchedResult(matches, result.reason or result.status, result.header)
    return MatchedResult(matches, None, result.header, result.model, result.findings.threshold, result.warnings)
