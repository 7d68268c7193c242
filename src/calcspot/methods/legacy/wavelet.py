"""Wavelet models of releases 0.1.0 and 0.2.0. Their scores are SVM decision values, with no bounds."""

from collections.abc import Mapping

import numpy as np

from calcspot.findings import Findings
from calcspot.imaging.breast import Breast
from calcspot.methods.diagnosis.regions import points_inside
from calcspot.methods.settings import read_inputs
from calcspot.methods.wavelet.classification import PcaSvm
from calcspot.methods.wavelet.cluster_features import weighted_moments
from calcspot.methods.wavelet.detector import SECOND_STEP, SecondStep, WaveletDetector
from calcspot.methods.wavelet.features import ImageFeatures
from calcspot.methods.wavelet.first_step import unit_score
from calcspot.methods.wavelet.refined import speck_weights
from calcspot.methods.wavelet.segmentation import Segmentation
from calcspot.methods.wavelet.settings import NEW_MODELS, WaveletInputs
from calcspot.storage.model_file import Model

_SPECK_STATISTICS = 8
_REFINED_FORMAT_1 = WaveletInputs(
    version=1,
    variant="refined",
    spacing_mm=0.1,
    edge_threshold=1.0,
    wavelet_threshold=2.5,
    noise_sigma_mm=2.5,
    max_specks=800,
    border_mm=0.8,
    rings=((2.5, 0.8), (4, 1), (6.5, 1.3), (10, 1.6)),
    group_radius_mm=4.0,
    closeness_mm=2.0,
    member_score=-0.6,
    conspicuous_clearance=8,
    neighbourhoods_mm=(),
)
_PUBLISHED = {"spacing_mm": 0.2, "edge_threshold": 2.0, "wavelet_threshold": 2.0, "group_radius_mm": 5.64}
_FORMAT_1 = {
    "refined": _REFINED_FORMAT_1,
    "published": _REFINED_FORMAT_1.model_copy(update={"variant": "published", **_PUBLISHED}),
}


def load(model: Model) -> WaveletDetector:
    format_1 = _FORMAT_1[model.description.settings["variant"]]
    inputs = read_inputs(model.description, format_1=format_1, newest_version=2)
    kind = _SpeckStatisticsDetector if (inputs.variant, inputs.version) == ("refined", 1) else _UnboundedDetector
    return kind.from_model(model, inputs)


class _UnboundedDetector(WaveletDetector):
    def detect(self, breast: Breast) -> Findings:
        return self._detections(breast).findings(self.threshold, self.spacing_mm)

    def first_step_alone(self) -> WaveletDetector:
        present = NEW_MODELS[self.inputs.variant].model_dump(include={"version", "neighbourhoods_mm"})
        inputs = self.inputs.model_copy(update=present)
        return WaveletDetector(inputs, self.first_step, threshold=float(unit_score(self.threshold)))


class _SpeckStatisticsDetector(_UnboundedDetector):
    """In 0.1.0 the refined variant's second step was an SVM on eight statistics of a region's specks."""

    @staticmethod
    def _read_second_step(inputs: WaveletInputs, arrays: Mapping[str, np.ndarray]) -> SecondStep:
        return PcaSvm.from_arrays(arrays, SECOND_STEP, 1, _SPECK_STATISTICS)

    def _describe(
        self, segmentation: Segmentation, features: ImageFeatures, scores: np.ndarray, centres: np.ndarray
    ) -> np.ndarray:
        """The specks' number and spread, and the mean and variety of their size, length and height."""
        specks, weights = features.specks, speck_weights(scores)
        traits = np.log([specks.diameters_mm(self.spacing_mm), specks.elongations(), specks.heights]).T
        rows = []
        for inside in (points_inside(specks.points, box) for box in features.regions):
            means, deviations = weighted_moments(traits[inside], weights[inside])
            spread_mm = np.linalg.norm(weighted_moments(specks.points[inside] * self.spacing_mm, weights[inside])[1])
            rows.append([*np.log1p([weights[inside].sum(), spread_mm]), *means, *deviations])
        return np.reshape(rows, (-1, 1, _SPECK_STATISTICS))
