"""A trained wavelet model: its finder, and the second step if its data had both pathologies."""

from dataclasses import dataclass

import numpy as np

from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.methods.wavelet.classification import Step
from calcspot.methods.wavelet.finder import Finder, finder_class
from calcspot.storage.archive import Arrays
from calcspot.storage.model_file import Model


@dataclass(frozen=True)
class WaveletDetector:
    finder: Finder
    pathology: Step | None
    threshold: float = 0.0

    @classmethod
    def from_model(cls, model: Model) -> "WaveletDetector":
        finder = finder_class(model.description.settings["variant"]).from_arrays(model.arrays)
        pathology = Step.from_arrays(model.arrays, "pathology.") if "pathology.limits" in model.arrays else None
        return cls(finder, pathology, model.description.threshold)

    def to_arrays(self) -> Arrays:
        return self.finder.to_arrays() | (self.pathology.to_arrays("pathology.") if self.pathology else {})

    @property
    def spacing_mm(self) -> float:
        return self.finder.segmenter.spacing_mm

    def detect(self, breast: Breast) -> Findings:
        return self.finder.findings(self.finder.survey(breast, np.empty((0, 4))), self.threshold)

    def filtered_images(self, breast: Breast) -> dict[str, np.ndarray]:
        stages = self.finder.segmenter.segment(breast.pixels, breast.mask)
        return {
            "Difference image": stages.difference,
            "Kirsch edges": stages.edges,
            "Wavelet reconstruction": stages.heights,
            "Segmented specks": stages.specks.astype(np.float32),
        }

    def region_scores(self, survey: Arrays) -> np.ndarray:
        """For each region of a survey, the scores of the two steps. That of a step that was not trained is NaN."""
        finding = self.finder.finding_scores(survey)
        if self.pathology is None:
            return np.column_stack([finding, np.full(len(finding), np.nan)])
        return np.column_stack([finding, self.pathology.scores(self.finder.pathology_features(survey))])
