"""A trained texture model, ready to run."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.learning.svm import Svm
from calcspot.methods.settings import check_shapes
from calcspot.methods.texture.clustering import Grouping, weighted_groups
from calcspot.methods.texture.extraction import extract_features
from calcspot.methods.texture.features import MEASUREMENT_COUNT
from calcspot.methods.texture.filters import LAWS_IMAGES, FilteredImages, laws_image
from calcspot.methods.texture.listing import published_findings, refined_findings
from calcspot.methods.texture.settings import TextureInputs
from calcspot.methods.texture.vote import SvmEnsemble, stacked_scores, vote_scores
from calcspot.storage.model_file import Model

STACKING_SVM = "arbiter."  # the prefix of its arrays in a model file


@dataclass(frozen=True)
class TextureDetector:
    """The published variant has no `stacking_svm`, and its `threshold` stands for the number of votes needed."""

    inputs: TextureInputs
    ensemble: SvmEnsemble
    stacking_svm: Svm | None
    threshold: float
    grouping: Grouping = weighted_groups

    @classmethod
    def from_model(cls, model: Model, inputs: TextureInputs) -> Self:
        arrays, stacking_svm = model.arrays, None
        if inputs.refined:
            check_shapes(arrays, Svm.array_shapes(arrays, 1 + MEASUREMENT_COUNT, STACKING_SVM))
            stacking_svm = Svm.from_arrays(arrays, STACKING_SVM)
        return cls(inputs, SvmEnsemble.from_arrays(arrays), stacking_svm, model.description.threshold)

    @property
    def spacing_mm(self) -> float:
        return self.inputs.spacing_mm

    def detect(self, breast: Breast) -> Findings:
        extracted = extract_features(breast, self.inputs)
        candidates, decisions = extracted.candidates, self.ensemble.decisions(extracted.textures)
        if self.stacking_svm is None:
            return published_findings(candidates, vote_scores(decisions), self.threshold, self.inputs)
        scores = stacked_scores(self.stacking_svm, decisions, candidates)
        return refined_findings(candidates, scores, self.threshold, self.inputs, self.grouping)

    def filtered_images(self, breast: Breast) -> dict[str, np.ndarray]:
        filtered = FilteredImages(breast, self.inputs)
        images = {"Top-hat": filtered.top_hat, "Wavelet": filtered.wavelet}
        if self.inputs.refined:
            images["Spots"] = filtered.spots
        return images | {f"Laws {name}": laws_image(breast.pixels, name) for name in LAWS_IMAGES}
