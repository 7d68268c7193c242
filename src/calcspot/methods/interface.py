"""What every method offers. Its package exports `fit(training) -> Fitted` and `load(model) -> Detector`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np

from calcspot.datasets.truth import LabelledImage
from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.methods.settings import InputSettings
from calcspot.progress import Mapper, Progress, silent
from calcspot.storage.archive import Arrays
from calcspot.storage.checkpoints import Checkpoints
from calcspot.storage.model_file import Description, DiagnosisCalibration, Figure, Model

Item = TypeVar("Item")


class Detector(Protocol):
    """A loaded model. It sees the working image alone, and answers in that image's pixels."""

    @property
    def spacing_mm(self) -> float:
        """The pixel size that it works at."""

    def detect(self, breast: Breast) -> Findings:
        """Each member of a cluster is also among the calcifications."""

    def filtered_images(self, breast: Breast) -> dict[str, np.ndarray]:
        """The images behind its marks, by name, each of the working image's shape."""


@dataclass(frozen=True)
class RegionScores:
    """What a model makes of one region. Both scores are finite, even where the region holds no calcification.

    Attributes:
        finding: Above zero if the region holds a cluster of calcifications.
        pathology: A logit, higher for malignant; None only if the model has not learnt pathology.
    """

    finding: float
    pathology: float | None


@runtime_checkable
class Diagnoser(Detector, Protocol):
    """A detector that also judges given regions. A model diagnoses if its method's `load` returns one of these."""

    def score_regions(self, breast: Breast, boxes: np.ndarray) -> list[RegionScores]:
        """Score each box (x0, y0, x1, y1) of an array of shape (n, 4), in working pixels.

        A box may reach past the image, or be all of it. The scores are those of the most suspicious cluster in the
        box, as `detect` would frame it: the box's own size must not count.
        """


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

    def checkpointed_map(
        self, key: str, caption: str, work: Callable[[Item], Arrays], items: Sequence[Item]
    ) -> Iterator[Arrays]:
        """Yield `work` of each item, in order. What an interrupted run has finished is not done again.

        Args:
            key: Names the checkpoints, `KEY-0`, `KEY-1` and so on. Each step of a run needs its own.
            caption: Shown with the progress.
            work: It may run in another process, so it and the items must pickle.
            items: The same, in the same order, whenever the run is repeated.
        """
        names = [f"{key}-{index}" for index in range(len(items))]
        finished = [self.checkpoints.holds(name) for name in names]
        fresh = iter(self.map(work, [item for item, done in zip(items, finished, strict=True) if not done]))
        self.progress(caption, 0, len(items))
        for index, (name, done) in enumerate(zip(names, finished, strict=True)):
            if done:
                arrays = self.checkpoints.step(name, partial(work, items[index]))
            else:
                self.checkpoints.save(name, arrays := next(fresh))
            self.progress(caption, index + 1, len(items))
            yield arrays


@dataclass(frozen=True)
class Fitted:
    """What training gives.

    Attributes:
        arrays: The weights.
        settings: The method's options, and values that training chose.
        threshold: The score from which clusters are marked.
        validation: Findings, in stored pixels, that were made without training on that image's patient. The model's
            operating points and figures are measured on them.
        figures: More figures for the card.
        notes: Sentences for the card.
        documents: Tables and plots, by file name.
        built_on: A model whose parts were kept, though the run did not start from one.
        inputs: The constants that the weights depend on.
        diagnosis: From `methods.diagnosis.calibration.calibrate`, if the model diagnoses.
    """

    arrays: Arrays
    settings: dict[str, Any]
    threshold: float
    validation: Sequence[tuple[LabelledImage, Findings]] = ()
    figures: Sequence[Figure] = ()
    notes: Sequence[str] = ()
    documents: Mapping[str, bytes | str] = field(default_factory=dict)
    built_on: Model | None = None
    inputs: InputSettings | None = None
    diagnosis: Sequence[DiagnosisCalibration] | None = None

    def description(self, method: str, name: str, **measured: Any) -> Description:
        """The description of the model that was fitted. `measured` may give its `operating_points` and `card`."""
        return Description(
            method=method,
            name=name,
            threshold=self.threshold,
            settings=self.settings,
            inputs=self.inputs.model_dump() if self.inputs else None,
            diagnosis=tuple(self.diagnosis or ()),
            **measured,
        )
