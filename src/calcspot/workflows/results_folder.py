"""The folder that `detect` writes: what in it is still good, and how a result is added."""

import errno
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from calcspot import __version__
from calcspot.datasets import is_dataset
from calcspot.errors import InputError
from calcspot.progress import Progress
from calcspot.reading.files import IMAGE_SUFFIXES
from calcspot.reports.cases import case_id
from calcspot.reports.tables import COLUMNS, write_tables
from calcspot.storage.atomic import write_atomically
from calcspot.storage.index import Entry, Index, Receipt, has_index
from calcspot.storage.model_file import Model
from calcspot.storage.results import Result, is_result, result_name, result_to_json
from calcspot.storage.stamps import has_hash, stamp_of
from calcspot.workflows.detect import DATASET_COLUMNS, as_failed
from calcspot.workflows.inputs import Input, absolute

_SKIPPED = "skipped"
_NAME_ERRORS = (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EEXIST)
_CHECKS_PER_REPORT = 5000


@dataclass(frozen=True)
class Settings:
    """All that a result depends on, beside its file."""

    model: Model
    spacing_mm: float | None = None
    force_spacing_mm: float | None = None
    pictures: bool = True

    def key(self, source: Input, *, uses_spacing: bool) -> str:
        """Equal keys mean equal results. `--spacing` is no part of it for a file that states its own."""
        fallback = self.spacing_mm if uses_spacing else "own"
        columns = source.row and [source.row.get(column) for column in DATASET_COLUMNS]
        return ascii(
            (__version__, self.model.sha256[:16], self.force_spacing_mm or source.spacing_mm, fallback, columns)
        )


class Output(NamedTuple):
    """What a worker hands back. A file that is no image has no entry."""

    input_stamp: str
    entry: Entry | None = None
    document: bytes = b""
    picture: bytes | None = None

    @classmethod
    def of(cls, source: Input, stamp: str, result: Result, picture: bytes | None = None) -> "Output":
        return cls(stamp, Entry.of(result, source.location), result_to_json(result).encode(), picture)


class ResultsFolder:
    """Paths here are text: resuming looks at three for each image, and `Path` would take most of that time."""

    def __init__(self, folder: Path, index: Index, settings: Settings) -> None:
        self._root, self._index, self._settings = f"{folder.resolve()}/", index, settings
        self.reused = 0

    def pending(self, inputs: Sequence[Input], progress: Progress) -> list[Input]:
        """The inputs that have no result, or one that failed or is out of date."""
        pending = []
        for checked, source in enumerate(inputs, 1):
            receipt = self._index.receipt(source.name)
            if receipt is None or not self._still_holds(receipt, source):
                self._check_nothing_is_lost(receipt, source)
                pending.append(source)
            elif receipt.status != _SKIPPED:
                self.reused += 1
            if len(inputs) > _CHECKS_PER_REPORT and (checked % _CHECKS_PER_REPORT == 0 or checked == len(inputs)):
                progress("Checking", checked, len(inputs))
        own = {source.location for source in inputs if source.location.endswith(".png")}
        for source in pending if own and self._settings.pictures else ():
            if (picture := f"{self._stem(source.name)}.png") in own:
                raise InputError(f"{picture}: the picture of {source.name} would replace it; give another --out")
        return pending

    def forget_vanished(self, given: set[str], paths: Sequence[Path]) -> None:
        """Drop from the tables what was deleted: an earlier run's result, or a file in the folders now searched."""
        searched = tuple(f"{absolute(path)}/" for path in paths)
        vanished = [
            receipt.name
            for receipt in self._index.receipts()
            if receipt.name not in given
            and not (
                stamp_of(f"{self._stem(receipt.name)}.json")
                and (not receipt.location.startswith(searched) or stamp_of(receipt.location))
            )
        ]
        for name in vanished:
            self._index.remove(name)

    def keep(self, source: Input, output: Output) -> None:
        """Write a result. One whose name the file system refuses is in the tables as failed."""
        try:
            self._write(source, output)
        except OSError as error:
            if error.errno not in _NAME_ERRORS:
                raise
            if output.entry:
                reason = f"its result cannot be written ({error.strerror}); rename the image"
                output = Output.of(source, "", as_failed(output.entry.result, reason))
        self._note(source, output)

    def update_tables(self) -> None:
        """Write the tables, unless they are up to date."""

        def stamp() -> str:
            return ascii([stamp_of(self._root + name) for name in COLUMNS])

        self._index.commit()
        if not self._index.has_tables(stamp()):
            write_tables(Path(self._root), self._index)
            self._index.add_tables(stamp())

    def _write(self, source: Input, output: Output) -> None:
        document, picture = (Path(self._stem(source.name) + suffix) for suffix in (".json", ".png"))
        if self._index.receipt(source.name):
            document.unlink(missing_ok=True)  # so that no old file stays beside a new one
            picture.unlink(missing_ok=True)
        if output.entry:
            write_atomically(document, output.document)
        if output.picture:
            write_atomically(picture, output.picture)

    def _note(self, source: Input, output: Output) -> None:
        # A file that changed while it was read, as during a copy, gets no stamp and is read again.
        stamp = output.input_stamp if output.input_stamp == stamp_of(source.location) else ""
        if output.entry is None:
            self._index.add(Receipt(source.name, source.location, __version__, stamp, None, "", None, _SKIPPED))
            return
        result = output.entry.result
        uses_spacing = result.spacing_mm in (None, (self._settings.spacing_mm,) * 2)
        receipt = Receipt(
            source.name,
            source.location,
            self._settings.key(source, uses_spacing=uses_spacing),
            stamp,
            result.input_sha256 if stamp else None,
            stamp_of(f"{self._stem(source.name)}.json"),
            hashlib.sha256(output.document).hexdigest(),
            result.status,
        )
        self._index.add(receipt, output.entry, case_id(result))

    def _still_holds(self, receipt: Receipt, source: Input) -> bool:
        stamp = stamp_of(source.location)
        if receipt.status == _SKIPPED:
            return source.found and (receipt.settings, receipt.input_stamp) == (__version__, stamp)
        if receipt.status == "failed" or not receipt.input_sha256:
            return False
        if not any(receipt.settings == self._settings.key(source, uses_spacing=uses) for uses in (False, True)):
            return False
        stem = self._stem(source.name)
        if self._settings.pictures and receipt.status == "analysed" and not stamp_of(f"{stem}.png"):
            return False
        now = source.location, stamp, stamp_of(f"{stem}.json")
        if now == (receipt.location, receipt.input_stamp, receipt.result_stamp):
            return True
        # Copied, moved or touched files may still be the same.
        if has_hash(f"{stem}.json", receipt.result_sha256) and has_hash(source.location, receipt.input_sha256):
            self._index.restamp(receipt._replace(location=now[0], input_stamp=now[1], result_stamp=now[2]))
            return True
        return False

    def _check_nothing_is_lost(self, receipt: Receipt | None, source: Input) -> None:
        result = f"{self._stem(source.name)}.json"
        if not stamp_of(result):
            return
        if receipt is None:
            if Path(result).is_file() and not is_result(Path(result)):
                raise InputError(f"{result}: it is not ours, and would be replaced; move it, or give another --out")
            return
        other_file = receipt.location != source.location and stamp_of(receipt.location)
        if other_file and receipt.input_sha256 and not has_hash(source.location, receipt.input_sha256):
            raise InputError(
                f"{source.location}: its result would replace {result}, which is that of {receipt.location}; "
                "give another --out, or give both paths in one call"
            )

    def _stem(self, name: str) -> str:
        return self._root + result_name(name)


def check_out_folder(out: Path, paths: Sequence[Path]) -> None:
    """Refuse a folder in which results would replace a user's files, or be taken for images."""
    if not out.is_dir():
        return
    remedy = f"give --out a folder of its own, such as {out / 'results'}"
    searched = [path.resolve() for path in paths if path.is_dir()]
    if is_dataset(out) or out.resolve() in searched:
        raise InputError(f"{out}: it holds the images or their dataset; {remedy}")
    if has_index(out):
        return
    tables = [name for name in COLUMNS if (out / name).is_file()]
    for name in tables:
        with (out / name).open("rb") as table:
            if not table.readline(1000).startswith(",".join(COLUMNS[name]).encode()):
                raise InputError(f"{out / name}: it is not ours, and would be replaced; {remedy}")
    left_out_of_search = not tables and any(map(out.resolve().is_relative_to, searched))
    if left_out_of_search and any(file.suffix.lower() in IMAGE_SUFFIXES for file in out.rglob("*")):
        raise InputError(f"{out}: it holds images, which would not be analysed; {remedy}")
