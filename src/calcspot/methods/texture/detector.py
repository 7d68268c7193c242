"""A trained texture model, ready to run."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.learning.svm import Svm
from calcspot.methods.texture.clustering import voted_findings, weighed_findings
from calcspot.methods.texture.examination import examine
from calcspot.methods.texture.filters import LAWS_IMAGES, SPACING_MM, Filtered, laws_image
from calcspot.methods.texture.settings import Settings
from calcspot.methods.texture.vote import Committee, arbiter_scores, vote_scores
from calcspot.storage.model_file import Model

ARBITER = "arbiter."


@dataclass(frozen=True)
class TextureDetector:
    """The published variant has no `arbiter`, and its `threshold` stands for the number of votes needed."""

    settings: Settings
    committee: Committee
    arbiter: Svm | None
    threshold: float
    spacing_mm: float = SPACING_MM

    @classmethod
    def from_model(cls, model: Model) -> Self:
        settings = Settings.model_validate(model.description.settings)
        arbiter = Svm.from_arrays(model.arrays, ARBITER) if settings.refined else None
        return cls(settings, Committee.from_arrays(model.arrays), arbiter, model.description.threshold)

    def detect(self, breast: Breast) -> Findings:
        examination = examine(breast, self.settings)
        specks, decisions = examination.specks, self.committee.decisions(examination.textures)
        if self.arbiter is None:
            return voted_findings(specks, vote_scores(decisions), self.threshold)
        return weighed_findings(specks, arbiter_scores(self.arbiter, decisions, specks), self.threshold)

    def filtered_images(self, breast: Breast) -> dict[str, np.ndarray]:
        filtered = Filtered(breast)
        images = {"Top-hat": filtered.top_hat, "Wavelet": filtered.wavelet}
        if self.settings.refined:
            images["Spots"] = filtered.spots
        return images | {f"Laws {name}": laws_image(breast.pixels, name) for name in LAWS_IMAGES}
