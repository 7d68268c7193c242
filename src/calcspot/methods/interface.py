"""What every method offers. Its package exports `fit(training) -> Fitted` and `load(model) -> Detector`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from calcspot.datasets.truth import LabelledImage
from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.progress import Mapper, Progress, silent
from calcspot.storage.archive import Arrays
from calcspot.storage.checkpoints import Checkpoints
from calcspot.storage.model_file import Figure, Model


class Detector(Protocol):
    """A loaded model. It sees the working image alone, and answers in that image's pixels."""

    @property
    def spacing_mm(self) -> float:
        """The pixel size that it works at."""

    def detect(self, breast: Breast) -> Findings:
        """Each member of a cluster is also, as the same object, among the calcifications."""

    def filtered_images(self, breast: Breast) -> dict[str, np.ndarray]:
        """The images behind its marks, by name, each of the working image's shape."""


@dataclass(frozen=True)
class Training:
    """One training run. `options` are the method's own, from `train --set KEY=VALUE`."""

    images: Sequence[LabelledImage]
    seed: int = 0
    options: Mapping[str, str] = field(default_factory=dict)
    start: Model | None = None
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    progress: Progress = silent
    map: Mapper = map


@dataclass(frozen=True)
class Fitted:
    """What training gives.

    `validation` holds findings, in stored pixels, that were made without training on that image's patient: the
    model's operating points and figures are measured on them. `documents` are tables and plots, by file name.
    """

    arrays: Arrays
    settings: dict[str, Any]
    threshold: float
    validation: Sequence[tuple[LabelledImage, Findings]] = ()
    figures: Sequence[Figure] = ()
    notes: Sequence[str] = ()
    documents: Mapping[str, bytes | str] = field(default_factory=dict)
    built_on: Model | None = None  # a model whose parts were kept, though the run did not start from one
