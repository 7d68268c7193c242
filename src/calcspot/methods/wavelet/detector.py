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
from calcspot.methods.wavelet.first_step import Detections, FirstStep
from calcspot.methods.wavelet.published import PublishedFirstStep
from calcspot.methods.wavelet.refined import RefinedFirstStep
from calcspot.methods.wavelet.segmentation import Segmentation, segment
from calcspot.methods.wavelet.settings import WaveletInputs
from calcspot.storage.archive import Arrays
from calcspot.storage.model_file import Model

SecondStep = PcaSvm | LogisticModel

SECOND_STEP = "pathology."


@dataclass(frozen=True)
class WaveletDetector:
    """It is both a `Detector` and a `Diagnoser`."""

    inputs: WaveletInputs
    first_step: FirstStep
    second_step: SecondStep | None = None
    threshold: float = 0.5

    @classmethod
    def from_model(cls, model: Model, inputs: WaveletInputs) -> Self:
        kind = RefinedFirstStep if inputs.variant == "refined" else PublishedFirstStep
        has_second_step = any(name.startswith(SECOND_STEP) for name in model.arrays)
        second_step = cls._read_second_step(inputs, model.arrays) if has_second_step else None
        return cls(inputs, kind.from_arrays(inputs, model.arrays), second_step, model.description.threshold)

    def first_step_alone(self) -> "WaveletDetector":
        """A detector with the same marks, for which a second step can be trained."""
        return replace(self, second_step=None)

    def to_arrays(self) -> Arrays:
        return self.first_step.to_arrays() | (self.second_step.to_arrays(SECOND_STEP) if self.second_step else {})

    @property
    def spacing_mm(self) -> float:
        return self.inputs.spacing_mm

    def detect(self, breast: Breast) -> Findings:
        return self._detections(breast).from_0_to_1().findings(self.threshold, self.spacing_mm)

    def _detections(self, breast: Breast) -> Detections:
        segmentation, features, scores = self._analyse(breast, np.empty((0, 4)))
        found = self.first_step.detect(features, scores)
        if self.second_step:
            squares = regions_round(found.centres, self.spacing_mm)
            clusters = replace(features, regions=squares, region_features=features.group_features)
            logits = self.second_step.scores(self._describe(segmentation, clusters, scores, found.centres)).tolist()
            groups = [replace(one, pathology_score=logit) for one, logit in zip(found.groups, logits, strict=True)]
            found = replace(found, groups=groups)
        return found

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
        return cluster_features.describe_clusters(segmentation, features.specks, scores, centres, self.inputs)

    @staticmethod
    def _read_second_step(inputs: WaveletInputs, arrays: Mapping[str, np.ndarray]) -> SecondStep:
        if inputs.variant == "published":
            return PcaSvm.from_arrays(arrays, SECOND_STEP, paper_features.LEVELS, paper_features.FEATURE_COUNT)
        count = cluster_features.cluster_feature_count(inputs)
        shapes = {"limits": (2, count), "weights": (count,), "bias": ()}
        check_shapes(arrays, {SECOND_STEP + name: shape for name, shape in shapes.items()})
        return LogisticModel(**{name: arrays[SECOND_STEP + name] for name in shapes})
