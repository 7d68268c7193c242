"""The first step as published: a region is judged by the 14 features of all its stretched pixels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from calcspot.methods.assembly import ScoredGroup
from calcspot.methods.wavelet.classification import PcaSvm
from calcspot.methods.wavelet.features import ImageFeatures, published_groups
from calcspot.methods.wavelet.first_step import Detections
from calcspot.methods.wavelet.paper_features import FEATURE_COUNT, LEVELS
from calcspot.methods.wavelet.settings import WaveletInputs
from calcspot.methods.wavelet.specks import Specks
from calcspot.storage.archive import Arrays


@dataclass(frozen=True)
class PublishedFirstStep:
    inputs: WaveletInputs
    classifier: PcaSvm

    @classmethod
    def from_arrays(cls, inputs: WaveletInputs, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(inputs, PcaSvm.from_arrays(arrays, "finding.", LEVELS, FEATURE_COUNT))

    def to_arrays(self) -> Arrays:
        return self.classifier.to_arrays("finding.")

    def speck_scores(self, specks: Specks) -> np.ndarray:
        return specks.heights

    def detect(self, features: ImageFeatures, scores: np.ndarray) -> Detections:
        members = published_groups(features.specks, self.inputs)
        group_scores = self.classifier.scores(features.group_features).tolist()
        centres = np.reshape([features.specks.points[own].mean(axis=0) for own in members], (-1, 2))
        return Detections(features.specks, scores, list(map(ScoredGroup, members, group_scores)), centres)

    def finding_scores(self, features: ImageFeatures, scores: np.ndarray) -> np.ndarray:
        return self.classifier.scores(features.region_features)
