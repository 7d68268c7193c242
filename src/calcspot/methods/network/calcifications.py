"""From a normalised breast to scored candidates, by three networks that each see more than the last."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from calcspot.methods.network.candidates import CONTEXT_FEATURES, PatchCutter, find_peaks
from calcspot.methods.network.neighbourhood import feature_count, neighbourhood_features
from calcspot.methods.network.normalise import Normalised
from calcspot.methods.network.outlines import Shapes, outline_all
from calcspot.methods.network.runtime import Network, one_vs_rest_logits, turned
from calcspot.methods.network.settings import (
    CANDIDATE_NET,
    CONTEXT_NET,
    PATCH_CLASSIFIER,
    CalcificationInputs,
    graph_key,
)

TOO_MANY_SPECKS = "the image has so many specks that some may not be listed, nor their clusters marked"

_CROWDED_SHARE, _FEWEST_OF_A_CROWD = 0.6, 1000
_SECOND_LOOK_LOGIT = -2.5  # below it, more looks would not make a calcification of a candidate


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

    def __init__(self, graph: np.ndarray, inputs: CalcificationInputs) -> None:
        self._side = inputs.candidate_side
        self.network = Network(graph, [(self._side, self._side), (CONTEXT_FEATURES,)], 1, batch_size=256)

    def __call__(self, cutter: PatchCutter, peaks: np.ndarray) -> np.ndarray:
        return self.network(cutter.patches(peaks, self._side), cutter.context_features(peaks).as_input())[:, 0]


class CalcificationScorer:
    """The candidate network, the patch classifier and the context network."""

    def __init__(self, arrays: Mapping[str, np.ndarray], inputs: CalcificationInputs) -> None:
        self._inputs = inputs
        self.candidate_net = CandidateNet(arrays[graph_key(CANDIDATE_NET)], inputs)
        self.patch_classifier = patch_network(arrays[graph_key(PATCH_CLASSIFIER)], inputs)
        features = feature_count(inputs.reaches_mm)
        self.context_net = Network(arrays[graph_key(CONTEXT_NET)], [(features,)], 3, batch_size=1024)

    def __call__(self, image: Normalised) -> tuple[CandidateScores, list[np.ndarray]]:
        """The candidates, and the outline of each."""
        inputs, cutter, area_cm2 = self._inputs, PatchCutter(image, self._inputs), image.breast.searched_area_cm2
        peaks, _ = find_peaks(image, inputs.peaks)
        peaks = peaks[inputs.shortlist.choose(self.candidate_net(cutter, peaks), area_cm2)]
        patches, context = cutter.patches(peaks, inputs.patch_side), cutter.context_features(peaks).as_input()
        logits, rows = self.first_look(patches, context), np.arange(len(peaks))
        if inputs.screened:
            # Sorted, so that peaks are outlined in the shortlist's order, as they are in training.
            rows = np.sort(inputs.screened.choose(logits.max(axis=1), area_cm2))
        outlined = outline_all(image, peaks[rows], separate=inputs.separate_outlines)
        rows = rows[outlined.kept]
        logits, peaks = self.second_look(patches[rows], context[rows], logits[rows]), peaks[rows]
        features = neighbourhood_features(
            peaks * inputs.spacing_mm, logits, cutter.context_features(peaks), outlined.shapes, inputs.reaches_mm
        )
        return CandidateScores.from_logits(outlined.shapes, self.context_net(features)), outlined.outlines

    def first_look(self, patches: np.ndarray, context: np.ndarray) -> np.ndarray:
        return self.patch_classifier(patches, context)

    def second_look(self, patches: np.ndarray, context: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """The likelier candidates are also seen turned round, which evens out the classifier's chance errors."""
        likely = logits.max(axis=1) > _SECOND_LOOK_LOGIT
        logits[likely] = (logits[likely] + self.patch_classifier(turned(patches[likely]), context[likely])) / 2
        return logits


def crowding_warnings(candidates: CandidateScores, inputs: CalcificationInputs, area_cm2: float) -> tuple[str, ...]:
    """A warning if the candidates fill most of what the quotas let through, so that others may have been left out."""
    room = min(inputs.shortlist.most or np.inf, inputs.peaks.fixed + inputs.peaks.per_cm2 * area_cm2)
    crowded = len(candidates.calcification) >= max(_CROWDED_SHARE * room, _FEWEST_OF_A_CROWD)
    return (TOO_MANY_SPECKS,) if crowded else ()


def patch_network(graph: np.ndarray, inputs: CalcificationInputs) -> Network:
    return Network(graph, [(inputs.patch_side, inputs.patch_side), (CONTEXT_FEATURES,)], 2, batch_size=16)
