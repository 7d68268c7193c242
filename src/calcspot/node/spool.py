"""The node's folder: where each file lies, and who may use it."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from calcspot.pacs.connection import SettingError
from calcspot.storage.atomic import sync, write_atomically

FILE_MODE, FOLDER_MODE = 0o640, 0o750  # the node's group may read; other users may not


@dataclass(frozen=True)
class Spool:
    """`studies` and `trial` have one layout: STUDY/IMAGE.dcm, its result beside it, and STUDY/reports."""

    folder: Path

    @property
    def database(self) -> Path:
        return self.folder / "queue.sqlite"

    @property
    def incoming(self) -> Path:
        return self.folder / "incoming"

    @property
    def studies(self) -> Path:
        return self.folder / "studies"

    @property
    def trial(self) -> Path:
        return self.folder / "trial"

    @property
    def tables(self) -> Path:
        return self.folder / "tables"

    @property
    def store_failure(self) -> Path:
        """While this file exists, it says why the last object could not be stored. The queue may be the cause."""
        return self.folder / "store-failure.txt"

    @property
    def free_gb(self) -> float:
        return shutil.disk_usage(self.folder).free / 1e9

    def image(self, study: str, image: str) -> Path:
        return self.studies / study / f"{image}.dcm"

    def result(self, study: str, image: str) -> Path:
        return self.studies / study / f"{image}.dcm.json"

    def priors(self, study: str) -> Path:
        """Holds a folder for each earlier exam that was fetched for the study."""
        return self.studies / study / "priors"

    def report(self, study: str, revision: int, name: str) -> Path:
        return self.studies / study / "reports" / f"{revision}-{name}"

    def keep(self, received: Path, study: str, image: str) -> None:
        """Give a received file, which is on the disk already, its lasting name."""
        path = self.image(study, image)
        path.parent.mkdir(exist_ok=True)
        received.chmod(FILE_MODE)
        received.replace(path)
        sync(path.parent)
        sync(self.studies)

    def keep_report(self, path: Path, content: bytes, *, trial: bool) -> None:
        write_atomically(path, content, durable=True)
        sync(path.parents[1])
        if trial:
            self.keep_for_trial(path)

    def keep_for_trial(self, path: Path) -> None:
        """Give a study's file a second name in the trial folder, which outlives the first and takes no more room."""
        target = self.trial / path.relative_to(self.studies)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        try:
            os.link(path, target)
        except OSError:  # a file system without links, or a trial folder on another one
            write_atomically(target, path.read_bytes(), durable=True)
        sync(target.parent)
        sync(self.trial)

    def delete(self, study: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.studies / study)

    def sweep_incoming(self, older_than_s: float | None) -> None:
        """Delete what broken transfers left, which pynetdicom does not. With None, delete all."""
        for path in self.incoming.glob("*.dcm"):
            with suppress(FileNotFoundError):
                if older_than_s is None or path.stat().st_mtime <= time.time() - older_than_s:
                    path.unlink()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Make the folder, closed to other users, and hold it against a second node."""
        try:
            for folder in (self.folder, self.incoming, self.studies):
                folder.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
            lock = (self.folder / "lock").open("a")
        except OSError as error:
            raise SettingError("storage.folder", f"{error}; give a folder that this user may write") from None
        with lock:
            for _ in range(10):  # the status command holds the lock for an instant
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.05)
            else:
                raise SettingError("storage.folder", f"another node is running in {self.folder}; stop it first")
            yield

    def is_claimed(self) -> bool:
        with (self.folder / "lock").open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False
