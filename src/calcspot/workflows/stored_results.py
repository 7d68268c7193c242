"""Reading a folder of results, whoever wrote it: `detect`, the node, or another detector."""

import os
from collections.abc import Iterator
from pathlib import Path

from calcspot.errors import InputError
from calcspot.progress import Progress
from calcspot.storage.index import INDEX_FOLDER, Entry, read_index
from calcspot.storage.results import Result, read_result, result_name
from calcspot.workflows.workers import Pool

_BATCH = 500


def result_files(folder: Path | str) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{folder}: cannot read the folder ({error.strerror}); check the path") from None
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from result_files(entry.path)
        elif entry.name.endswith(".json") and entry.name != "evaluation.json" and entry.is_file():
            yield entry


def read_entries(folder: Path, pool: Pool, progress: Progress) -> dict[str, Entry]:
    """Each result in brief, by its file's path. The folder's index stands in for the files that are older than it."""
    indexed = {f"{result_name(entry.result.image)}.json": entry for entry in read_index(folder)}
    indexed_ns = max((file.stat().st_mtime_ns for file in (folder / INDEX_FOLDER).glob("*.sqlite*")), default=0)
    entries, unread, root = {}, [], os.path.join(folder, "")  # noqa: PTH118
    for file in result_files(folder):
        if (entry := indexed.get(file.path.removeprefix(root))) and file.stat().st_mtime_ns <= indexed_ns:
            entries[file.path] = entry
        else:
            unread.append(file.path)
    batches = [unread[start : start + _BATCH] for start in range(0, len(unread), _BATCH)]
    done = 0
    for batch in (pool.map if len(batches) > 2 else map)(_read_batch, batches):
        entries.update(batch)
        progress("Reading results", done := done + len(batch), len(unread))
    return entries


def read_or_fail(path: Path, name: str) -> Result:
    """The result in a file; a failed one if the file is missing or damaged."""
    try:
        return read_result(path) if path.exists() else Result(name, "failed", "it has no result")
    except InputError as error:
        return Result(name, "failed", str(error))


def _read_batch(paths: list[str]) -> dict[str, Entry]:
    return {path: Entry.of(read_or_fail(Path(path), path.removesuffix(".json")), "") for path in paths}
