"""Finished steps of a training run, kept so that an interrupted run can go on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calcspot.storage.archive import Arrays, pack, unpack
from calcspot.storage.atomic import write_atomically

FORMAT = 2


@dataclass(frozen=True)
class Checkpoints:
    """Named sets of arrays in a folder that belongs to one run's data and settings. No folder keeps nothing."""

    folder: Path | None = None

    def holds(self, name: str) -> bool:
        return self.folder is not None and (self.folder / f"{name}.zip").exists()

    def load(self, name: str) -> Arrays | None:
        if self.folder is None or not (path := self.folder / f"{name}.zip").exists():
            return None
        document, arrays = unpack(path.read_bytes())
        return arrays if document["format"] == FORMAT else None

    def save(self, name: str, arrays: Mapping[str, np.ndarray]) -> None:
        if self.folder is not None:
            write_atomically(self.folder / f"{name}.zip", pack({"format": FORMAT}, arrays, compress=False))

    def step(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """The saved result of a step, or else a fresh one, which is then saved."""
        arrays = self.load(name)
        if arrays is None:
            arrays = compute()
            self.save(name, arrays)
        return arrays
