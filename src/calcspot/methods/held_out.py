"""A training image, with what is needed to judge findings that were made on its working image."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from calcspot.datasets.truth import LabelledImage
from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.imaging.frame import Frame
from calcspot.mammogram import Mammogram
from calcspot.storage.archive import Arrays


@dataclass(frozen=True)
class HeldOutImage:
    """The truth and the geometry of one image. It holds no pixels, so a whole dataset's fit in memory.

    A worker returns `geometry_arrays` among its results, and `from_arrays` reads them, fresh or from a checkpoint.
    """

    labelled: LabelledImage
    frame: Frame
    stored_size: tuple[int, int]  # width, height
    stored_spacing_mm: float

    @classmethod
    def from_arrays(cls, labelled: LabelledImage, arrays: Mapping[str, np.ndarray]) -> Self:
        width, height = arrays["stored_size"].tolist()
        return cls(labelled, Frame.from_array(arrays["frame"]), (width, height), arrays["stored_spacing_mm"].item())

    @property
    def is_film(self) -> bool:
        return self.labelled.image_kind == "film"

    def paired(self, findings: Findings) -> tuple[LabelledImage, Findings]:
        """The truth, and these working findings in stored pixels: an item of `Fitted.validation`."""
        return self.labelled, self.frame.findings_to_stored(findings, *self.stored_size)


def geometry_arrays(image: Mammogram, breast: Breast) -> Arrays:
    """What `HeldOutImage.from_arrays` reads."""
    return {
        "frame": breast.frame.to_array(),
        "stored_size": np.array([image.width, image.height]),
        "stored_spacing_mm": np.array(breast.stored_spacing_mm),
    }
