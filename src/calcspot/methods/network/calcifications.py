"""From a normalised breast to scored candidates, by three networks that each see more than the last."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calcspot.methods.network.candidates import CONTEXT_FEATURES, PatchCutter, find_peaks
from calcspot.methods.network.neighbourhood import feature_count, neighbourhood_features
from calcspot.methods.network.normalise import Normalised
from calcspot.methods.network.outlines import Shapes, outline_all
from calcspot.methods.network.runtime import Network, one_vs_rest_logits
from calcspot.methods.network.settings import (
    CANDIDATE_NET,
    CONTEXT_NET,
    ENSEMBLE_SIZE,
    PATCH_CLASSIFIER,
    PATCH_SCREEN,
    NetworkInputs,
    graph_key,
)
from calcspot.storage.archive import Arrays


@dataclass(frozen=True)
class CandidateScores:
    """One row a candidate. The other fields are log odds: of being a calcification, calcium in an artery's wall, and a
    member of a cluster."""

    shapes: Shapes
    calcification: np.ndarray
    artery: np.ndarray
    member: np.ndarray

    @classmethod
    def from_logits(cls, shapes: Shapes, context_logits: np.ndarray) -> Self:
        """From the context network's output, shape (n, 3)."""
        return cls(shapes, *one_vs_rest_logits(context_logits[:, :2]), member=context_logits[:, 2])


class CandidateNet:
    """The first and quickest network. It gives each peak a logit for calcium of any kind."""

    def __init__(self, graph: np.ndarray, inputs: NetworkInputs) -> None:
        self._side = inputs.candidate_side
        self.network = Network(graph, [(self._side, self._side), (CONTEXT_FEATURES,)], 1, batch_size=256)

    def __call__(self, cutter: PatchCutter, peaks: np.ndarray) -> np.ndarray:
        return self.network(cutter.patches(peaks, self._side), cutter.context_features(peaks).as_input())[:, 0]


class CalcificationScorer:
    """The candidate network, the patch classifier and the context network.

    In a model with a `screened` quota, one member of the patch classifier's ensemble sees the whole shortlist, and the
    other members see only its best.
    """

    def __init__(self, arrays: Arrays, inputs: NetworkInputs) -> None:
        def patch_network(name: str) -> Network:
            row_shapes = [(inputs.patch_side, inputs.patch_side), (CONTEXT_FEATURES,)]
            return Network(arrays[graph_key(name)], row_shapes, 2, batch_size=16)

        self._inputs = inputs
        self.candidate_net = CandidateNet(arrays[graph_key(CANDIDATE_NET)], inputs)
        self.patch_screen = patch_network(PATCH_SCREEN) if inputs.screened else None
        self.patch_classifier = patch_network(PATCH_CLASSIFIER)
        features = feature_count(inputs.reaches_mm)
        self.context_net = Network(arrays[graph_key(CONTEXT_NET)], [(features,)], 3, batch_size=1024)

    def __call__(self, image: Normalised) -> tuple[CandidateScores, list[np.ndarray]]:
        """The candidates, and the outline of each."""
        inputs, cutter = self._inputs, PatchCutter(image, self._inputs)

        def classify(network: Network, peaks: np.ndarray) -> np.ndarray:
            return network(cutter.patches(peaks, inputs.patch_side), cutter.context_features(peaks).as_input())

        peaks, _ = find_peaks(image, inputs.peaks)
        peaks = peaks[inputs.shortlist.choose(self.candidate_net(cutter, peaks), image.breast.searched_area_cm2)]
        if self.patch_screen and inputs.screened:
            screen_logits = classify(self.patch_screen, peaks)
            # Sorted, so that peaks are outlined in the shortlist's order, as they are in training.
            passed = np.sort(inputs.screened.choose(screen_logits.max(axis=1), image.breast.searched_area_cm2))
            peaks, screen_logits = peaks[passed], screen_logits[passed]
        outlined = outline_all(image, peaks, separate=inputs.separate_outlines)
        peaks = peaks[outlined.kept]
        patch_logits = classify(self.patch_classifier, peaks)
        if self.patch_screen:
            patch_logits += (screen_logits[outlined.kept] - patch_logits) / ENSEMBLE_SIZE
        points_mm, context = peaks * inputs.spacing_mm, cutter.context_features(peaks)
        features = neighbourhood_features(points_mm, patch_logits, context, outlined.shapes, inputs.reaches_mm)
        return CandidateScores.from_logits(outlined.shapes, self.context_net(features)), outlined.outlines
