"""A trained wavelet model: its first step, and the second if its data had both pathologies."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.learning.logistic import LogisticModel
from calcspot.methods.diagnosis.regions import regions_round
from calcspot.methods.interface import RegionScores
from calcspot.methods.settings import check_shapes
from calcspot.methods.wavelet import cluster_features, paper_features
from calcspot.methods.wavelet.classification import PcaSvm
from calcspot.methods.wavelet.features import ImageFeatures, extract_features
from calcspot.methods.wavelet.first_step import FirstStep
from calcspot.methods.wavelet.published import PublishedFirstStep
from calcspot.methods.wavelet.refined import RefinedFirstStep
from calcspot.methods.wavelet.segmentation import Segmentation, segment
from calcspot.methods.wavelet.settings import WaveletInputs, inputs_of
from calcspot.storage.archive import Arrays
from calcspot.storage.model_file import Model

SecondStep = PcaSvm | LogisticModel

_SECOND_STEP = "pathology."


@dataclass(frozen=True)
class WaveletDetector:
    """It is both a `Detector` and a `Diagnoser`."""

    inputs: WaveletInputs
    first_step: FirstStep
    second_step: SecondStep | None = None
    threshold: float = 0.0

    @classmethod
    def from_model(cls, model: Model) -> Self:
        inputs = inputs_of(model.description)
        kind = RefinedFirstStep if inputs.variant == "refined" else PublishedFirstStep
        first_step, second_step = kind.from_arrays(inputs, model.arrays), _read_second_step(inputs, model.arrays)
        return cls(inputs, first_step, second_step, model.description.threshold)

    def to_arrays(self) -> Arrays:
        return self.first_step.to_arrays() | (self.second_step.to_arrays(_SECOND_STEP) if self.second_step else {})

    @property
    def spacing_mm(self) -> float:
        return self.inputs.spacing_mm

    def detect(self, breast: Breast) -> Findings:
        segmentation, features, scores = self._analyse(breast, np.empty((0, 4)))
        found = self.first_step.detect(features, scores)
        if self.second_step:
            squares = regions_round(found.centres, self.spacing_mm)
            clusters = replace(features, regions=squares, region_features=features.group_features)
            logits = self.second_step.scores(self._describe(segmentation, clusters, scores, found.centres)).tolist()
            groups = [replace(one, pathology_score=logit) for one, logit in zip(found.groups, logits, strict=True)]
            found = replace(found, groups=groups)
        return found.findings(self.threshold, self.spacing_mm)

    def score_regions(self, breast: Breast, boxes: np.ndarray) -> list[RegionScores]:
        finding_scores, described = self.describe_regions(breast, boxes)
        logits = self.second_step.scores(described).tolist() if self.second_step else [None] * len(boxes)
        return list(map(RegionScores, finding_scores.tolist(), logits))

    def describe_regions(self, breast: Breast, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first step's score of each region, and the features that the second step sees of it."""
        segmentation, features, scores = self._analyse(breast, boxes)
        centres = cluster_features.region_centres(features.specks, scores, boxes, self.inputs)
        return self.first_step.finding_scores(features, scores), self._describe(segmentation, features, scores, centres)

    def filtered_images(self, breast: Breast) -> dict[str, np.ndarray]:
        stages = segment(breast.pixels, breast.mask, self.inputs)
        return {
            "Difference image": stages.difference,
            "Kirsch edges": stages.edges,
            "Wavelet reconstruction": stages.heights,
            "Segmented specks": stages.specks.astype(np.float32),
        }

    def _analyse(self, breast: Breast, boxes: np.ndarray) -> tuple[Segmentation, ImageFeatures, np.ndarray]:
        """The image's segmentation, its features, and its specks' scores."""
        segmentation = segment(breast.pixels, breast.mask, self.inputs)
        features = extract_features(breast, segmentation, boxes, self.inputs)
        return segmentation, features, self.first_step.speck_scores(features.specks)

    def _describe(
        self, segmentation: Segmentation, features: ImageFeatures, scores: np.ndarray, centres: np.ndarray
    ) -> np.ndarray:
        """What the second step sees of each region of `features`, whose cluster is at its (x, y) centre."""
        if self.inputs.variant == "published":
            return features.region_features
        if self.inputs.version == 1:
            return cluster_features.speck_statistics(features.specks, scores, features.regions, self.spacing_mm)
        return cluster_features.describe_clusters(segmentation, features.specks, scores, centres, self.inputs)


def _read_second_step(inputs: WaveletInputs, arrays: Mapping[str, np.ndarray]) -> SecondStep | None:
    if not any(name.startswith(_SECOND_STEP) for name in arrays):
        return None
    if inputs.variant == "published":
        return PcaSvm.from_arrays(arrays, _SECOND_STEP, paper_features.LEVELS, paper_features.FEATURE_COUNT)
    if inputs.version == 1:
        return PcaSvm.from_arrays(arrays, _SECOND_STEP, 1, cluster_features.SPECK_STATISTICS)
    count = cluster_features.cluster_feature_count(inputs)
    shapes = {"limits": (2, count), "weights": (count,), "bias": ()}
    check_shapes(arrays, {_SECOND_STEP + name: shape for name, shape in shapes.items()})
    return LogisticModel(**{name: arrays[_SECOND_STEP + name] for name in shapes})
